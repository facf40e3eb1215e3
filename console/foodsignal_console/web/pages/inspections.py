"""Uploading inspection and licence tables, and reviewing their matches to merchants."""

from pathlib import Path
from typing import Annotated

from fastapi import APIRouter, Form, Response, UploadFile

from foodsignal_console.services import inspections
from foodsignal_console.services.constants import MAX_INSPECTION_UPLOAD_BYTES
from foodsignal_console.services.context import AppContext
from foodsignal_console.services.uploads.store import sanitize_filename
from foodsignal_console.web.dependencies import ContextDep, Reviewer, Viewer
from foodsignal_console.web.notices import Notice
from foodsignal_console.web.rendering import Renderer, RendererDep
from foodsignal_console.web.request_models import MatchDecisionForm
from foodsignal_schemas.timestamps import DateOrder

router = APIRouter(prefix="/inspections")

_MAX_MATCHES_SHOWN = 50


@router.get("")
def show_inspections(renderer: RendererDep, context: ContextDep, _: Viewer) -> Response:
    return _render_page(renderer, context, None)


@router.post("")
def import_inspections(
    renderer: RendererDep,
    context: ContextDep,
    _: Reviewer,
    file: UploadFile,
    date_order: Annotated[DateOrder | None, Form()] = None,
) -> Response:
    path = Path(sanitize_filename(file.filename or ""))
    request = inspections.ImportRequest(
        path, {}, date_order, file.file, MAX_INSPECTION_UPLOAD_BYTES
    )
    return _render_page(renderer, context, inspections.import_inspections(context, request))


@router.post("/matches")
def decide_match(
    renderer: RendererDep,
    context: ContextDep,
    caller: Reviewer,
    form: Annotated[MatchDecisionForm, Form()],
) -> Response:
    inspections.decide_match(context.database, form.to_decision(caller.name))
    return renderer.redirect_to("/inspections", Notice.DONE)


def _render_page(
    renderer: Renderer, context: AppContext, summary: inspections.ImportSummary | None
) -> Response:
    return renderer.render_page(
        "inspections.html",
        summary=summary,
        counts=inspections.count_records(context.database),
        matches=inspections.list_uncertain_matches(context.database, _MAX_MATCHES_SHOWN),
    )
