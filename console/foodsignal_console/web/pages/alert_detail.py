"""One alert: its reason, its reports and its audit trail."""

from collections import Counter
from datetime import UTC, datetime
from typing import Annotated, Any

from fastapi import APIRouter, Form, Query, Response

from foodsignal.alerts.merchants import find_merchant
from foodsignal.alerts.queries import get_alert_detail
from foodsignal.comments.search import get_comments_by_id
from foodsignal_console.services.alert_actions import perform_alert_action
from foodsignal_console.services.server_context import ServerContext
from foodsignal_console.web.dependencies import ContextDep, Reviewer, Viewer
from foodsignal_console.web.field_types import ShortText
from foodsignal_console.web.notices import Notice
from foodsignal_console.web.rendering import RendererDep
from foodsignal_console.web.request_models import AlertActionBody

router = APIRouter(prefix="/alerts/{alert_id}")

_REPORTS_PER_PAGE = 30
_MAX_FOODS_SHOWN = 12


class AlertActionForm(AlertActionBody):
    # FastAPI drops a form's empty fields, so a missing platform is the empty one.
    platform: ShortText = ""


@router.get("", name="case_page")
def show_alert(
    renderer: RendererDep,
    context: ContextDep,
    alert_id: str,
    _: Viewer,
    start: Annotated[int, Query(ge=0)] = 0,
) -> Response:
    values = _load_template_values(context, alert_id, slice(start, start + _REPORTS_PER_PAGE))
    merchant = values["merchant"]
    alternatives = None
    if service := context.recommendations.get_service():
        alternatives = service.get_alternatives(
            merchant.merchant_id, merchant.region, merchant.chain_id
        )
    return renderer.render_page("alert_detail.html", alternatives=alternatives, **values)


@router.get("/report", name="printable_report")
def show_printable_report(
    renderer: RendererDep, context: ContextDep, alert_id: str, _: Viewer
) -> Response:
    values = _load_template_values(context, alert_id, slice(None))
    return renderer.render_page("alert_report.html", now=datetime.now(UTC), **values)


@router.post("", name="act")
def submit_action(
    renderer: RendererDep,
    context: ContextDep,
    reviewer: Reviewer,
    alert_id: str,
    form: Annotated[AlertActionForm, Form()],
) -> Response:
    perform_alert_action(context, reviewer.name, alert_id, form.to_action())
    notice = Notice.REPORT_DISMISSED if form.action == "dismiss" else Notice.DONE
    return renderer.redirect_to(renderer.build_current_url(), notice)


def _load_template_values(context: ServerContext, alert_id: str, page: slice) -> dict[str, Any]:
    """Return the values that `alert_sections.html` needs, with the reports in `page`."""
    detail = get_alert_detail(context.database, alert_id)
    alert = detail.case
    reports = detail.reports[page]
    comment_ids = {report.comment_id for report in reports}
    for pattern in detail.linked:
        comment_ids.update(report.comment_id for report in pattern.reports)
    all_facts = [report.facts for report in detail.reports if report.facts and report.is_active]
    symptoms = Counter(symptom for facts in all_facts for symptom in facts.symptoms)
    foods = Counter(food.casefold() for facts in all_facts for food in facts.foods)
    last_day = alert.last_report_at.date()
    return {
        "alert": alert,
        "reports": reports,
        "linked": detail.linked,
        "comments": get_comments_by_id(context.database, comment_ids),
        "next_start": page.stop if page.stop and page.stop < len(detail.reports) else None,
        # The page lists the reports separately, and their entries would outnumber the actions.
        "audit": [entry for entry in detail.audit if entry.action != "reported"],
        "approximate_times": detail.approximate_times,
        "symptoms": symptoms.most_common(),
        "foods": foods.most_common(_MAX_FOODS_SHOWN),
        "merchant": find_merchant(context.settings, context.database, alert.merchant_id, last_day),
    }
