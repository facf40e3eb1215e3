"""Storing, searching, classifying and explaining comments."""

from functools import partial
from http import HTTPStatus
from typing import Annotated

import anyio
from fastapi import APIRouter, Header, HTTPException, Query, Request
from pydantic import BaseModel, Field

from foodsignal.classifier.explanation import Explanation, compute_explanation
from foodsignal.comments.search import SearchPage, StoredComment, find_comment, query_comments
from foodsignal_console.services import classification
from foodsignal_console.services.intake import Receipt, RequestTooLargeError, ingest_request
from foodsignal_console.web.api.routing import JSON_MEDIA_TYPE, MsgspecRoute, build_schema
from foodsignal_console.web.dependencies import AuthenticatedCaller, ContextDep, Producer, Viewer
from foodsignal_console.web.field_types import CommentText, ShortText
from foodsignal_console.web.request_models import CommentQuery
from foodsignal_schemas import incoming, limits
from foodsignal_schemas.messages import Verdict

router = APIRouter(tags=["comments"], route_class=MsgspecRoute)

_JSON_LINES_MEDIA_TYPES = ("application/x-ndjson", "application/jsonl")
# More concurrent batches would share the same cores, and hold the connections that pages need.
_BATCH_LIMITER = anyio.CapacityLimiter(2)
_COMMENTS_BODY = {
    "required": True,
    "content": {
        JSON_MEDIA_TYPE: {"schema": build_schema(incoming.Comment | list[incoming.Comment])}
    },
}


class ClassifyBody(BaseModel):
    texts: Annotated[list[CommentText], Field(max_length=limits.MAX_REQUEST_COMMENTS)]


class ExplainBody(BaseModel):
    text: CommentText


@router.post("/comments", openapi_extra={"requestBody": _COMMENTS_BODY})
async def post_comments(
    request: Request,
    context: ContextDep,
    caller: Producer,
    idempotency_key: Annotated[str, Header()] = "",
) -> Receipt:
    """Store one comment, an array or JSON Lines. Responds after the commit, and is safe to retry.

    An invalid comment is listed in `rejects` and does not affect the others. If all are invalid,
    the status is 422. A single comment with no id, time or author is a new comment each time,
    unless the request repeats an `Idempotency-Key`.
    """
    ingest = partial(
        ingest_request,
        context,
        caller.name,
        await request.body(),
        is_json_lines=request.headers.get("content-type", "").startswith(_JSON_LINES_MEDIA_TYPES),
        idempotency_key=idempotency_key,
    )
    try:
        return await anyio.to_thread.run_sync(ingest, limiter=_BATCH_LIMITER)
    except RequestTooLargeError as error:
        raise HTTPException(HTTPStatus.CONTENT_TOO_LARGE, error.message) from None


@router.get("/comments")
def search_comments(
    query: Annotated[CommentQuery, Query()], context: ContextDep, _: Viewer
) -> SearchPage:
    """Search comments, newest first. Any page may be empty; continue until `next` is null."""
    search_filter = query.to_filter(context.settings.timezone)
    return query_comments(context.database, search_filter, query.limit, query.cursor)


@router.get("/comments/{comment_id:path}")
def get_comment(
    comment_id: str, context: ContextDep, _: Viewer, platform: ShortText | None = None
) -> StoredComment:
    return find_comment(context.database, comment_id, platform)


@router.post("/classify", name="classify")
async def classify_texts(
    body: ClassifyBody, context: ContextDep, _: AuthenticatedCaller
) -> list[Verdict]:
    """Return one verdict per text, in order. Labels apply, and nothing is stored."""
    return await anyio.to_thread.run_sync(
        classification.classify_texts, context, body.texts, limiter=_BATCH_LIMITER
    )


@router.post("/explain")
def explain_text(body: ExplainBody, context: ContextDep, _: Viewer) -> Explanation:
    """Return the LIME weights of the words behind a text's score."""
    return compute_explanation(context.model, body.text)
