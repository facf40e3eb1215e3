"""Erasing a comment, or all of an author's, from the tables and streams that the pipeline writes.

A report stays on its alert without its text, author, order id, URL or address. That a hazard was
reported is part of the merchant's record, and whoever can request an erasure must not be able to
remove it.
"""

from collections.abc import Collection

import msgspec
from sqlalchemy import ColumnElement, Connection, delete, or_, select, tuple_, update

from foodsignal.comments.platforms import resolve_platform
from foodsignal.comments.pseudonyms import load_pseudonymizer
from foodsignal.comments.repository import build_source_id_condition
from foodsignal.comments.search_index import unindex_comments
from foodsignal.comments.tombstones import (
    Tombstone,
    get_tombstones,
    write_comment_tombstones,
    write_tombstones,
)
from foodsignal.delivery.redis_relay import EventStream
from foodsignal.delivery.subscriptions import list_subscriptions, parse_stream_name
from foodsignal.settings import Settings
from foodsignal.storage.database import Database
from foodsignal_console.services.constants import ErasureKind
from foodsignal_console.services.reject_search import find_rejects
from foodsignal_schemas.decoding import dump_json
from foodsignal_schemas.errors import NotFoundError
from foodsignal_schemas.identifiers import normalize_id
from foodsignal_schemas.messages import AlertEvent, CommentKey, compute_stable_id
from foodsignal_schemas.tables import comment_revisions, comments, outbox, reports
from foodsignal_schemas.translatable import Translatable

ERASED_TEXT = "[erased]"

_comment_key = tuple_(comments.c.id, comments.c.platform)
_revision_key = tuple_(comment_revisions.c.comment_id, comment_revisions.c.platform)
_report_key = tuple_(reports.c.comment_id, reports.c.platform)


def mark_for_erasure(
    settings: Settings,
    database: Database,
    kind: ErasureKind,
    id_: str,
    platform: str | None,
    *,
    force: bool,
) -> tuple[list[CommentKey], list[str]]:
    """Write the tombstones for `id_`, and return the comment keys and reject ids to erase.

    A `platform` of None means the only platform that has `id_`. An unknown id raises
    `NotFoundError` unless `force` is set, because its tombstone would skip a later comment.
    """
    # Older rows have `7.0` where newer ones have `7`.
    spellings = {id_, normalize_id(id_)}
    condition: ColumnElement[bool]
    if kind == "author":
        stored_ids = set(map(load_pseudonymizer(settings, database), spellings))
        condition = comments.c.author_id.in_(spellings | stored_ids)
    else:
        stored_ids = spellings
        condition = build_source_id_condition(id_)
    query = select(comments.c.id, comments.c.platform).where(condition)

    # None stands for a reject whose platform cannot be read.
    platforms = set(find_rejects(database, settings.field_mapping, kind, id_).values())
    with database.open_connection() as connection:
        platforms.update(row.platform for row in connection.execute(query))
        erased_platforms = _get_erased_platforms(connection, kind, stored_ids)
    if platform is None:
        known_platforms = {name for name in platforms if name is not None}
        platform = resolve_platform(id_, known_platforms or erased_platforms) or ""
    if not force and not {platform, None} & (platforms | erased_platforms):
        raise _build_not_found_error(kind, id_, platform)

    tombstones: list[Tombstone] = [(stored_id, kind, platform) for stored_id in stored_ids]
    database.run_in_transaction(lambda connection: write_tombstones(connection, tombstones))

    # Search again: batches that were in flight have committed by now.
    with database.open_connection() as connection:
        rows = connection.execute(query.where(comments.c.platform == platform))
        keys = [(row.id, row.platform) for row in rows]
    platform_by_reject_id = find_rejects(database, settings.field_mapping, kind, id_)
    reject_ids = [
        reject_id
        for reject_id, reject_platform in platform_by_reject_id.items()
        if reject_platform in (platform, None)
    ]

    def write_match_tombstones(connection: Connection) -> None:
        write_comment_tombstones(connection, keys)
        write_tombstones(connection, [(reject_id, "reject", "") for reject_id in reject_ids])

    database.run_in_transaction(write_match_tombstones)
    return keys, reject_ids


def _get_erased_platforms(
    connection: Connection, kind: ErasureKind, ids: Collection[str]
) -> set[str]:
    tombstones = get_tombstones(connection, ids)
    return {platform for _, tombstone_kind, platform in tombstones if tombstone_kind == kind}


def _build_not_found_error(kind: ErasureKind, id_: str, platform: str) -> NotFoundError:
    if platform:
        cause = Translatable(
            "no {kind} {id!r} is stored on platform {platform!r}",
            kind=kind,
            id=id_,
            platform=platform,
        )
    else:
        cause = Translatable("no {kind} {id!r} is stored", kind=kind, id=id_)
    return NotFoundError(
        '{cause}; check the id, or use --force ("force": true in the API) '
        "to skip it when it arrives",
        cause=cause,
    )


def get_all_revision_texts(connection: Connection, keys: Collection[CommentKey]) -> set[str]:
    """Return the current and all earlier texts of the comments."""
    current_texts = select(comments.c.text).where(_comment_key.in_(keys))
    earlier_texts = select(comment_revisions.c.text).where(_revision_key.in_(keys))
    return set(connection.scalars(current_texts.union(earlier_texts)))


def erase_comments(connection: Connection, keys: Collection[CommentKey], salt: str) -> None:
    """Delete the comments, and redact their reports and the outbox events that quote them.

    The reports get an author id derived from `salt`, so they still count as one person's.
    """
    unindex_comments(connection, {comment_id for comment_id, _ in keys})
    connection.execute(delete(comments).where(_comment_key.in_(keys)))
    connection.execute(delete(comment_revisions).where(_revision_key.in_(keys)))
    redact_reports = (
        update(reports)
        .where(_report_key.in_(keys))
        .values(
            excerpt=ERASED_TEXT,
            facts=None,
            text_digest=None,
            author_id=compute_stable_id(salt),
            order_id=None,
            url=None,
            address=None,
        )
        .returning(reports.c.comment_id)
    )
    for comment_id in connection.scalars(redact_reports).all():
        _redact_outbox(connection, comment_id, keys)


def _redact_outbox(connection: Connection, comment_id: str, keys: Collection[CommentKey]) -> None:
    # Older events have `101.0` for the comment that is now `101`.
    literals = (dump_json(spelling).decode() for spelling in (comment_id, f"{comment_id}.0"))
    mentions_id = or_(*(outbox.c.event.contains(literal, autoescape=True) for literal in literals))
    query = select(outbox.c.position, outbox.c.event).where(mentions_id)
    for row in connection.execute(query).all():
        if redacted_event := _redact_quotes(_decode_event(row.event), keys):
            connection.execute(
                update(outbox).where(outbox.c.position == row.position).values(event=redacted_event)
            )


def erase_from_streams(settings: Settings, database: Database) -> None:
    """Redact every erased comment in the main Redis Stream and in the subscriptions' streams.

    An entry is immutable and may be unread, so its redacted copy is appended to the stream.
    """
    if not settings.redis_url:
        return
    subscription_streams = [
        parse_stream_name(subscription.url)
        for subscription in list_subscriptions(database)
        if subscription.channel == "redis"
    ]
    for name in (settings.redis_stream, *subscription_streams):
        _redact_stream(database, EventStream(name, settings))


def _redact_stream(database: Database, stream: EventStream) -> None:
    for page in stream.iter_pages():
        events = {entry_id: _decode_event(payload) for entry_id, payload in page.items()}
        quoted_ids = {
            normalize_id(quote.comment_id) for event in events.values() for quote in event.quotes
        }
        with database.open_connection() as connection:
            tombstones = get_tombstones(connection, quoted_ids)
        erased_keys = {(id_, platform) for id_, kind, platform in tombstones if kind == "comment"}
        for entry_id, event in events.items():
            if redacted_event := _redact_quotes(event, erased_keys):
                stream.replace_event(entry_id, redacted_event)


def _decode_event(payload: str | bytes) -> AlertEvent:
    return msgspec.json.decode(payload, type=AlertEvent)


def _redact_quotes(event: AlertEvent, keys: Collection[CommentKey]) -> str | None:
    """Redact the quotes of `keys` in place. Return the event's JSON, or None if none changed."""
    quotes = [
        quote
        for quote in event.quotes
        if (normalize_id(quote.comment_id), quote.platform) in keys and quote.text != ERASED_TEXT
    ]
    for quote in quotes:
        quote.text = ERASED_TEXT
        quote.order_id = None
        quote.url = None
        quote.address = None
    return dump_json(event).decode() if quotes else None
