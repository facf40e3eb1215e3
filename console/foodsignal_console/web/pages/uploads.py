"""Uploading a file, correcting its columns, and ranking or importing it."""

from typing import Annotated, Literal

from fastapi import APIRouter, Depends, Form, Query, Request, Response, UploadFile

from foodsignal_console.services.ranking_export import render_ranking
from foodsignal_console.services.uploads import processing, ranking
from foodsignal_console.services.uploads.preview import (
    add_previewed_upload,
    correct_preview,
    load_preview,
)
from foodsignal_console.web.dependencies import (
    ContextDep,
    Reviewer,
    UploadDep,
    UploadStoreDep,
    Viewer,
)
from foodsignal_console.web.display_names import FIELD_LABELS
from foodsignal_console.web.field_types import ExportFormat, FormText
from foodsignal_console.web.notices import Notice
from foodsignal_console.web.rendering import RendererDep, build_download_response
from foodsignal_console.web.request_models import MatchDecisionForm, RankingFilterQuery
from foodsignal_schemas.timestamps import DateOrder

router = APIRouter(prefix="/uploads")

_MAX_MERCHANTS_SHOWN = 200


async def _read_column_choices(request: Request) -> dict[str, str]:
    """Return the column that the form's select names for each field."""
    form = await request.form()
    choices = {field: form.get(f"column.{field}") for field in FIELD_LABELS}
    return {field: name for field, name in choices.items() if isinstance(name, str)}


@router.get("")
def show_uploads(renderer: RendererDep, store: UploadStoreDep, caller: Viewer) -> Response:
    return renderer.render_page("uploads.html", uploads=store.list_uploads(caller.name))


@router.post("")
def add_upload(
    renderer: RendererDep,
    context: ContextDep,
    store: UploadStoreDep,
    caller: Viewer,
    file: UploadFile,
) -> Response:
    filename = file.filename or ""
    upload = add_previewed_upload(context.settings, store, caller.name, filename, file.file.read())
    return renderer.redirect_to(f"/uploads/{upload.id}")


@router.get("/{upload_id}")
def show_upload_preview(renderer: RendererDep, context: ContextDep, upload: UploadDep) -> Response:
    preview = load_preview(context.settings, upload)
    return renderer.render_page(
        "upload_preview.html", upload=upload, preview=preview, fields=FIELD_LABELS
    )


@router.post("/{upload_id}")
def submit_upload_mapping(
    renderer: RendererDep,
    context: ContextDep,
    store: UploadStoreDep,
    upload: UploadDep,
    columns: Annotated[dict[str, str], Depends(_read_column_choices)],
    merchant: FormText = "",
    date_order: Annotated[DateOrder | None, Form()] = None,
    next_step: Annotated[Literal["preview", "ranking"], Form()] = "preview",
) -> Response:
    preview = correct_preview(
        context.settings, upload, columns, merchant.strip() or None, date_order
    )
    if preview.main_table.missing_fields:
        return renderer.redirect_to(f"/uploads/{upload.id}", Notice.COLUMNS_MISSING)
    if next_step == "preview":
        return renderer.redirect_to(f"/uploads/{upload.id}", Notice.PREVIEW_UPDATED)
    ranking.start_ranking(context, store, upload)
    return renderer.redirect_to(f"/uploads/{upload.id}/ranking")


@router.post("/{upload_id}/delete")
def delete_upload(renderer: RendererDep, store: UploadStoreDep, upload: UploadDep) -> Response:
    store.remove_upload(upload)
    return renderer.redirect_to("/uploads", Notice.DONE)


@router.get("/{upload_id}/ranking")
def show_upload_ranking(
    renderer: RendererDep, upload: UploadDep, query: Annotated[RankingFilterQuery, Query()]
) -> Response:
    job = upload.ranking_job
    if not job:
        return renderer.redirect_to(f"/uploads/{upload.id}")
    # Read once, because the job may finish while the page is rendered.
    is_pending = job.is_pending
    request = query.to_request(cite_all_reports=True)
    return renderer.render_page(
        "upload_ranking.html",
        upload=upload,
        job=job,
        is_pending=is_pending,
        query=query,
        ranking=None if is_pending or job.error else ranking.rank_upload(upload, request),
        max_merchant_count=_MAX_MERCHANTS_SHOWN,
    )


@router.get("/{upload_id}/ranking.{extension}")
def export_upload_ranking(
    context: ContextDep,
    upload: UploadDep,
    extension: ExportFormat,
    query: Annotated[RankingFilterQuery, Query()],
) -> Response:
    merchants = ranking.rank_upload(upload, query.to_request(cite_all_reports=True)).page.items
    content = render_ranking(merchants, extension, context.settings.timezone)
    # The file is read without the page, so its name carries the warning.
    name = "incomplete-ranking" if ranking.get_loaded_files(upload).report.failure else "ranking"
    return build_download_response(f"{name}.{extension}", content)


@router.post("/{upload_id}/matches")
def decide_upload_match(
    renderer: RendererDep,
    context: ContextDep,
    caller: Reviewer,
    upload: UploadDep,
    form: Annotated[MatchDecisionForm, Form()],
) -> Response:
    ranking.decide_upload_match(context, upload, form.to_decision(caller.name))
    return renderer.redirect_to(f"/uploads/{upload.id}/ranking", Notice.DONE)


@router.post("/{upload_id}/import")
def import_upload(
    renderer: RendererDep,
    context: ContextDep,
    store: UploadStoreDep,
    _: Reviewer,
    upload: UploadDep,
) -> Response:
    processing.start_import(context, store, upload)
    return renderer.redirect_to(f"/uploads/{upload.id}/import")


@router.get("/{upload_id}/import")
def show_upload_import(renderer: RendererDep, _: Reviewer, upload: UploadDep) -> Response:
    if not upload.import_job:
        return renderer.redirect_to(f"/uploads/{upload.id}/ranking")
    return renderer.render_page("upload_import.html", upload=upload, job=upload.import_job)
