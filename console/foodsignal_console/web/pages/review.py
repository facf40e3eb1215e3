"""The review queue, which shows one text at a time for labelling."""

from typing import Annotated

from fastapi import APIRouter, Form, Query, Response

from foodsignal.comments.labels import compute_label_key, get_label, get_label_at
from foodsignal_console.services import labeling, review
from foodsignal_console.web.dependencies import ContextDep, Reviewer
from foodsignal_console.web.field_types import Position, ShortText
from foodsignal_console.web.notices import Notice
from foodsignal_console.web.rendering import RendererDep, build_url
from foodsignal_console.web.request_models import LabelForm, RequestModel

router = APIRouter(prefix="/review")


class ReviewState(RequestModel):
    # True for the second review of probable mistakes.
    second: bool = False
    # The reviewer's position in the queue, which is sorted by label key.
    cursor: int | None = None
    # The position of the reviewer's last label, so that it can be undone.
    undo: Position = 0
    # The position of another person's label, if it prevented the reviewer's last one.
    conflict: Position = 0


class ReviewForm(LabelForm):
    # Empty in a second review.
    comment_id: ShortText = ""
    second: bool = False


@router.get("", name="review_page")
def show_next_item(
    renderer: RendererDep,
    context: ContextDep,
    reviewer: Reviewer,
    state: Annotated[ReviewState, Query()],
) -> Response:
    database = context.database
    sampled_items = review.load_sampled_items(database)
    suspect_items = review.load_suspect_items(database)
    items = suspect_items if state.second else sampled_items
    # Each reviewer starts at a different key, so that two seldom label the same comment.
    cursor = compute_label_key(reviewer.name) if state.cursor is None else state.cursor
    keys_from_cursor = [key for key in items if key >= cursor]
    key = min(keys_from_cursor or items, default=0)
    item = items.get(key)
    last_label = get_label_at(database, state.undo)
    return renderer.render_page(
        "review.html",
        state=state,
        item=item,
        key=key,
        clause=item and review.find_suspicious_clause(context.model, item.text),
        label=item and get_label(database, item.text),
        remaining_count=len(items),
        suspect_count=len(suspect_items),
        last_label=last_label,
        changed_alerts=review.list_changed_alerts(database, last_label),
        conflict=get_label_at(database, state.conflict),
    )


@router.post("", name="judge_sample")
def label_item(
    renderer: RendererDep,
    context: ContextDep,
    reviewer: Reviewer,
    form: Annotated[ReviewForm, Form()],
) -> Response:
    request = labeling.LabelRequest(form.label, form.hazards, form.replaces)
    comment_key = form.comment_id, form.platform
    try:
        label = review.label_shown_text(context, reviewer.name, comment_key, form.key, request)
        outcome = {"undo": label.position}
    except labeling.LabelConflictError as error:
        outcome = {"conflict": error.label.position}
    next_url = build_url("/review", second=form.second or None, cursor=form.key, **outcome)
    return renderer.redirect_to(next_url)


@router.post("/undo", name="undo")
def undo_last_label(
    renderer: RendererDep,
    context: ContextDep,
    reviewer: Reviewer,
    state: Annotated[ReviewState, Form()],
) -> Response:
    labeling.undo_label(context, reviewer.name, state.undo)
    next_url = build_url("/review", second=state.second or None, cursor=state.cursor)
    return renderer.redirect_to(next_url, Notice.LABEL_REMOVED)
