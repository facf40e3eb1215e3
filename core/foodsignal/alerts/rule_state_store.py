"""The SQL that reads and writes the rules' state: reports, daily counts and subject locks."""

import random
from collections.abc import Collection, Iterable
from operator import attrgetter

import msgspec
from msgspec.structs import asdict
from sqlalchemy import ColumnElement, Connection, select, text

from foodsignal.alerts.daily_counts import (
    CountKind,
    DailyCounts,
    Subject,
    create_daily_counts,
    get_day_start,
)
from foodsignal.alerts.food_subjects import split_food_subject
from foodsignal.alerts.reports import Report
from foodsignal.storage.sql import (
    build_json_contains_condition,
    convert_row,
    upsert_rows,
)
from foodsignal_schemas.tables import daily_counts, reports, subject_locks

# A subject, a day number, a kind, and the amount to add to that count.
type CountChange = tuple[Subject, int, CountKind, int]

# These scopes have many writers that hold no lock on them, so each process adds to its own shard
# and rarely waits for a row lock.
_SHARDED_SCOPES = ("chain", "item", "platform")
_PROCESS_SHARD = random.randrange(16)
_SUBJECT_COLUMNS = {
    "merchant": reports.c.merchant_id,
    "chain": reports.c.chain_id,
    "item": reports.c.item,
}
# One index lookup for each pair of scope and name in a JSON array. Until a table is analyzed,
# Postgres would run `subject IN (...)` as a scan of the whole scope. These are text, because
# building the expression would take longer than running it.
_COUNT_QUERIES = {
    "postgresql": text("""
        SELECT pair ->> 0, pair ->> 1, totals.*
        FROM json_array_elements(CAST(:subjects AS JSON)) AS pair, LATERAL (
            SELECT kind, day, sum(count) FROM daily_counts
            WHERE scope = pair ->> 0 AND subject = pair ->> 1
                AND day BETWEEN :first_day AND :last_day
            GROUP BY kind, day
        ) AS totals
    """),
    "sqlite": text("""
        SELECT scope, subject, kind, day, count
        FROM json_each(:subjects) AS pair CROSS JOIN daily_counts
        WHERE scope = json_extract(pair.value, '$[0]')
            AND subject = json_extract(pair.value, '$[1]')
            AND day BETWEEN :first_day AND :last_day
    """),
}


def build_day_range_condition(days: range) -> ColumnElement[bool]:
    """Return the condition that a report's time is on one of `days`."""
    return (reports.c.at >= get_day_start(days.start)) & (reports.c.at < get_day_start(days.stop))


class RuleStateStore:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    def lock_subjects(self, subjects: Iterable[Subject]) -> None:
        """Make other transactions that lock one of `subjects` wait until this one ends."""
        # In key order here and below, or two workers can deadlock.
        rows = [{"scope": scope, "subject": name} for scope, name in sorted(subjects)]
        upsert_rows(self._connection, subject_locks, rows)

    def load_daily_counts(
        self, subjects: Collection[Subject], days: range
    ) -> dict[Subject, DailyCounts]:
        """Return the counts of each of `subjects` on `days`, summed over shards."""
        counts = {subject: create_daily_counts() for subject in subjects}
        parameters = {
            "subjects": msgspec.json.encode(list(counts)).decode(),
            "first_day": days.start,
            "last_day": days.stop - 1,
        }
        query = _COUNT_QUERIES[self._connection.dialect.name]
        for scope, name, kind, day, count in self._connection.execute(query, parameters).all():
            counts[scope, name][kind][day] += count
        return counts

    def load_subject_reports(self, subject: Subject, days: range) -> list[Report]:
        return self.load_reports(_build_subject_condition(subject), build_day_range_condition(days))

    def load_reports(self, *conditions: ColumnElement[bool]) -> list[Report]:
        rows = self._connection.execute(select(reports).where(*conditions))
        return [convert_row(row, Report) for row in rows]

    def save_reports(self, changed_reports: Iterable[Report]) -> None:
        rows = [asdict(report) for report in sorted(changed_reports, key=attrgetter("key"))]
        upsert_rows(self._connection, reports, rows)

    def add_counts(self, changes: Iterable[CountChange]) -> None:
        """Apply `changes`, of which no two may be to the same count."""
        rows = [
            {
                "scope": scope,
                "subject": name,
                "day": day,
                "kind": kind,
                "shard": _PROCESS_SHARD if scope in _SHARDED_SCOPES else 0,
                "count": count,
            }
            for (scope, name), day, kind, count in sorted(changes)
            if count
        ]
        upsert_rows(self._connection, daily_counts, rows, increment_column="count")


def _build_subject_condition(subject: Subject) -> ColumnElement[bool]:
    scope, name = subject
    if scope != "food":
        return _SUBJECT_COLUMNS[scope] == name
    ingredient, region = split_food_subject(subject)
    has_ingredient = build_json_contains_condition(reports.c.ingredients, ingredient)
    return (reports.c.region == region) & has_ingredient
