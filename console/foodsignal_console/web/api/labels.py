"""Labels and the review queue."""

from http import HTTPStatus
from typing import Annotated

from fastapi import APIRouter, Query

from foodsignal.comments import labels
from foodsignal.comments.labels import Label
from foodsignal.storage.pagination import Page
from foodsignal_console.services import labeling, review
from foodsignal_console.web.api.routing import MsgspecRoute
from foodsignal_console.web.dependencies import ContextDep, Reviewer, Viewer
from foodsignal_console.web.field_types import Position
from foodsignal_console.web.request_models import LabelBody, PageQuery
from foodsignal_trainer.refresh.suspect_labels import SuspectLabel, list_suspect_labels

router = APIRouter(prefix="/labels", tags=["labels"], route_class=MsgspecRoute)


@router.get("")
def list_labels(
    query: Annotated[PageQuery, Query()], context: ContextDep, _: Viewer
) -> Page[Label]:
    """List labels, newest first. The latest label of each text applies."""
    return labels.list_labels(context.database, query.limit, query.cursor)


@router.post("", status_code=HTTPStatus.CREATED)
def add_label(body: LabelBody, context: ContextDep, reviewer: Reviewer) -> Label:
    """Label a stored comment's text. This corrects every comment that has the text.

    The status is 409 if another person has labelled the text otherwise and `replaces` is not the
    position of that label.
    """
    request = labeling.LabelRequest(body.label, body.hazards, body.replaces)
    return labeling.label_comment(context, reviewer.name, body.comment_id, body.platform, request)


@router.get("/queue")
def get_review_queue(context: ContextDep, _: Reviewer) -> list[review.QueuedComment]:
    """Return the comments to label. If the queue is empty, up to 100 are sampled first."""
    return review.list_queued_comments(context)


@router.get("/suspects")
def list_suspects(context: ContextDep, _: Viewer) -> list[SuspectLabel]:
    """List the labels that the latest refresh found to be probable mistakes."""
    return list_suspect_labels(context.database)


@router.delete("/{position}", status_code=HTTPStatus.NO_CONTENT)
def undo_label(position: Position, context: ContextDep, reviewer: Reviewer) -> None:
    """Withdraw a label of your own, and restore the verdicts, reports and alerts before it."""
    labeling.undo_label(context, reviewer.name, position)
