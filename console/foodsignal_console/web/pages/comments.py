"""Comment search, and one comment with the explanation of its verdict."""

from typing import Annotated

from fastapi import APIRouter, Form, Query, Response

from foodsignal.classifier.explanation import compute_explanation
from foodsignal.comments.labels import compute_label_key, get_label
from foodsignal.comments.search import find_comment, query_comments
from foodsignal_console.services import labeling, review
from foodsignal_console.services.search import export_comments
from foodsignal_console.web.dependencies import ContextDep, Reviewer, Viewer
from foodsignal_console.web.field_types import ExportFormat
from foodsignal_console.web.notices import Notice
from foodsignal_console.web.rendering import RendererDep, build_url
from foodsignal_console.web.request_models import CommentQuery, CommentReference, LabelForm

router = APIRouter()


@router.get("/search", name="search_page")
def show_search(
    renderer: RendererDep, context: ContextDep, query: Annotated[CommentQuery, Query()], _: Viewer
) -> Response:
    search_filter = query.to_filter(renderer.formatter.zone)
    results = query_comments(context.database, search_filter, query.limit, query.cursor)
    return renderer.render_page("search.html", query=query, results=results)


@router.get("/search.{extension}")
def export_search(
    renderer: RendererDep,
    context: ContextDep,
    extension: ExportFormat,
    query: Annotated[CommentQuery, Query()],
    _: Viewer,
) -> Response:
    zone = renderer.formatter.zone
    sheet = export_comments(context, query.to_filter(zone), zone)
    return renderer.render_download("comments", extension, sheet)


@router.get("/comment", name="comment_page")
def show_comment(
    renderer: RendererDep,
    context: ContextDep,
    query: Annotated[CommentReference, Query()],
    _: Viewer,
) -> Response:
    comment = find_comment(context.database, query.comment_id, query.platform)
    label = get_label(context.database, comment.text)
    return renderer.render_page(
        "comment.html",
        comment=comment,
        explanation=compute_explanation(context.model, comment.text),
        key=compute_label_key(comment.text),
        label=label,
        changed_alerts=review.list_changed_alerts(context.database, label),
    )


@router.post("/comment", name="judge_comment")
def submit_label(
    renderer: RendererDep,
    context: ContextDep,
    reviewer: Reviewer,
    form: Annotated[LabelForm, Form()],
) -> Response:
    request = labeling.LabelRequest(form.label, form.hazards, form.replaces)
    comment_key = form.comment_id, form.platform
    review.label_shown_text(context, reviewer.name, comment_key, form.key, request)
    comment_url = build_url("/comment", comment_id=form.comment_id, platform=form.platform)
    return renderer.redirect_to(comment_url, Notice.LABEL_SAVED)
