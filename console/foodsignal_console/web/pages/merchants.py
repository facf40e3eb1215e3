"""The merchant ranking, one merchant, and the overview."""

from typing import Annotated

from fastapi import APIRouter, Query, Response

from foodsignal.alerts.merchants import find_merchant
from foodsignal.alerts.queries import AlertFilter, count_alerts, list_alert_summaries
from foodsignal.comments.search import SearchFilter, query_comments
from foodsignal_console.services import constants
from foodsignal_console.services.ranking import rank_database
from foodsignal_console.services.ranking_export import render_ranking
from foodsignal_console.web.dependencies import ContextDep, Viewer
from foodsignal_console.web.field_types import DayCount, ExportFormat
from foodsignal_console.web.rendering import RendererDep, build_download_response
from foodsignal_console.web.request_models import RankingQuery

router = APIRouter()

_RECENT_ITEM_COUNT = 15


@router.get("/merchants", name="ranked_list")
def show_ranking(
    renderer: RendererDep, context: ContextDep, query: Annotated[RankingQuery, Query()], _: Viewer
) -> Response:
    ranking = rank_database(context, query.to_request())
    return renderer.render_page("ranking.html", query=query, ranking=ranking)


@router.get("/merchants.{extension}")
def export_ranking(
    renderer: RendererDep,
    context: ContextDep,
    extension: ExportFormat,
    query: Annotated[RankingQuery, Query()],
    _: Viewer,
) -> Response:
    request = query.to_request(limit=None, cursor=None, cite_all_reports=True)
    merchants = rank_database(context, request).page.items
    content = render_ranking(merchants, extension, renderer.formatter.zone)
    return build_download_response(f"merchants.{extension}", content)


@router.get("/merchant", name="merchant_page")
def show_merchant(
    renderer: RendererDep,
    context: ContextDep,
    merchant_id: Annotated[str, Query(alias="id")],
    _: Viewer,
) -> Response:
    alert_filter = AlertFilter("all", merchant_id=merchant_id)
    search_filter = SearchFilter(merchant_id=merchant_id)
    return renderer.render_page(
        "merchant.html",
        merchant=find_merchant(context.settings, context.database, merchant_id),
        alerts=list_alert_summaries(context.database, alert_filter, _RECENT_ITEM_COUNT).items,
        comments=query_comments(context.database, search_filter, _RECENT_ITEM_COUNT).items,
    )


@router.get("/overview", name="overview_page")
def show_overview(
    renderer: RendererDep,
    context: ContextDep,
    _: Viewer,
    days: DayCount = constants.DEFAULT_PERIOD_DAYS,
) -> Response:
    return renderer.render_page(
        "overview.html",
        days=days,
        overview=context.get_overview(days),
        counts=count_alerts(context.database, AlertFilter()),
        system_status=context.monitor.get_status(),
        has_kafka=bool(context.settings.kafka_url),
    )
