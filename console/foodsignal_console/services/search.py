"""Searching stored comments by calendar day, and exporting the matches."""

from datetime import date, datetime, time, timedelta, tzinfo

from msgspec.structs import replace

from foodsignal.comments.search import SearchFilter, StoredComment, query_comments
from foodsignal_console.services.context import AppContext
from foodsignal_console.services.spreadsheets import Sheet, build_sheet
from foodsignal_schemas.errors import UserError
from foodsignal_schemas.limits import MAX_EXPORT_ROWS

_EXPORT_PAGE_SIZE = 5_000
_EXPORT_FIELDS = (
    "id",
    "platform",
    "created_at",
    "merchant_id",
    "merchant_name",
    "region",
    "rating",
    "text",
    "unsafe",
    "score",
    "hazards",
    "annotations",
    "order_id",
    "url",
    "address",
    "deleted",
    "time_is_approximate",
    "is_undated",
    "dismissed",
)


def restrict_to_days(
    search_filter: SearchFilter, first_day: date | None, last_day: date | None, zone: tzinfo
) -> SearchFilter:
    """Return `search_filter` limited to an inclusive range of calendar days in `zone`."""
    since = datetime.combine(first_day, time(), zone) if first_day else None
    until = datetime.combine(last_day + timedelta(days=1), time(), zone) if last_day else None
    return replace(search_filter, since=since, until=until)


def export_comments(context: AppContext, search_filter: SearchFilter, zone: tzinfo) -> Sheet:
    """Return every matching comment as a sheet, with times in `zone`."""
    comments: list[StoredComment] = []
    cursor = None
    while True:
        page = query_comments(context.database, search_filter, _EXPORT_PAGE_SIZE, cursor)
        comments.extend(
            replace(comment, created_at=comment.created_at.astimezone(zone))
            for comment in page.items
        )
        if len(comments) > MAX_EXPORT_ROWS:
            raise UserError(
                "too many comments match for one file (the limit is {limit:,}); choose fewer days",
                limit=MAX_EXPORT_ROWS,
            )
        if not (cursor := page.next):
            return build_sheet(comments, *_EXPORT_FIELDS)
