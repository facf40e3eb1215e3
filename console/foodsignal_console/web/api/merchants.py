"""Merchants, the overview and the system status."""

from typing import Annotated

from fastapi import APIRouter, Query

from foodsignal.alerts.merchants import Merchant, find_merchant
from foodsignal.alerts.overview import Overview
from foodsignal.alerts.ranking_rows import RankedMerchant
from foodsignal.storage.pagination import Page
from foodsignal_console.services import constants
from foodsignal_console.services.ranking import rank_database
from foodsignal_console.services.status import SystemStatus
from foodsignal_console.web.api.routing import MsgspecRoute
from foodsignal_console.web.dependencies import ContextDep, Viewer
from foodsignal_console.web.field_types import Day, DayCount
from foodsignal_console.web.request_models import RankingQuery

router = APIRouter(tags=["merchants"], route_class=MsgspecRoute)


@router.get("/merchants")
def list_merchants(
    query: Annotated[RankingQuery, Query()], context: ContextDep, _: Viewer
) -> Page[RankedMerchant]:
    """List the merchants with a report in the period, by priority or by risk."""
    return rank_database(context, query.to_request()).page


@router.get("/merchants/{merchant_id:path}")
def get_merchant(
    merchant_id: str, context: ContextDep, _: Viewer, until: Day | None = None
) -> Merchant:
    """Return a merchant with 30 days of actual and expected report counts."""
    return find_merchant(context.settings, context.database, merchant_id, until)


@router.get("/overview")
def get_overview(
    context: ContextDep, _: Viewer, days: DayCount = constants.DEFAULT_PERIOD_DAYS
) -> Overview:
    return context.get_overview(days)


@router.get("/vitals", name="get_vitals")
def get_system_status(context: ContextDep, _: Viewer) -> SystemStatus:
    """Return the consumer lag and the counts of rejects and failed deliveries."""
    return context.monitor.get_status()
