"""The daily counts of comments and reports, and the subjects that they are kept for."""

from collections import Counter, defaultdict
from datetime import UTC, date, datetime, time
from typing import Literal

from foodsignal.alerts.ingredients import Ingredient
from foodsignal.alerts.reports import Report, normalize_item_name
from foodsignal_schemas.messages import Comment, Hazard

type Scope = Literal["merchant", "chain", "item", "platform", "region", "food"]
# A scope and an id or name within it, such as ("chain", "noodle-house").
type Subject = tuple[Scope, str]
# A merchant's "foods" are its illness reports that name any ingredient.
type CountKind = Literal["comments", "reports", "foods"] | Hazard | Ingredient
# One subject's counts by kind, then by day number.
type DailyCounts = defaultdict[CountKind, Counter[int]]


def create_daily_counts() -> DailyCounts:
    return defaultdict(Counter)


def aggregate_counts(counts: Counter[int], days: range) -> int:
    """Return the sum of `counts` over `days`, iterating over whichever is shorter."""
    if len(counts) < len(days):
        return sum(count for day, count in counts.items() if day in days)
    return sum(counts.get(day, 0) for day in days)


def to_day_number(timestamp: datetime) -> int:
    """Return the ordinal of the day of `timestamp`, which must be in UTC."""
    return timestamp.toordinal()


def get_day_start(day: int) -> datetime:
    return datetime.combine(date.fromordinal(day), time(), UTC)


def list_comment_subjects(comment: Comment) -> list[Subject]:
    item = comment.item and normalize_item_name(comment.item)
    return _list_subjects(comment.merchant_id, comment.chain_id, item, comment.platform)


def list_report_subjects(report: Report) -> list[Subject]:
    """Return the subjects of `report`, with its merchant first and its platform last."""
    return _list_subjects(report.merchant_id, report.chain_id, report.item, report.platform)


def list_count_kinds(report: Report) -> list[CountKind]:
    """Return the counts that `report` adds to. One with only a watch term adds to none."""
    return ["reports", *report.hazards] if report.hazards else []


def _list_subjects(
    merchant_id: str, chain_id: str | None, item: str | None, platform: str
) -> list[Subject]:
    subjects: list[Subject] = [("merchant", merchant_id)]
    if chain_id:
        subjects.append(("chain", chain_id))
    if item:
        subjects.append(("item", item))
    subjects.append(("platform", platform))
    return subjects
