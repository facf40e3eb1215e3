"""Importing inspection tables, reviewing their matches to merchants, and the backtest."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date
from functools import partial
from itertools import islice
from pathlib import Path
from typing import IO

import msgspec
from sqlalchemy import Connection, func, select

from foodsignal.alerts.ranking import list_past_ranking
from foodsignal.inspections import repository
from foodsignal.inspections.backtest import Backtest, BacktestPlan, MerchantHistory, run_backtest
from foodsignal.inspections.columns import Field
from foodsignal.inspections.matching import PossibleMatch, iter_all_matches
from foodsignal.inspections.reading import read_inspection_file
from foodsignal.inspections.records import MatchDecision
from foodsignal.inspections.status import load_histories
from foodsignal.readers import ReadOptions
from foodsignal.storage.database import Database
from foodsignal.storage.stored_settings import load_effective_settings
from foodsignal_console.services.context import AppContext
from foodsignal_console.services.files import ColumnMapping
from foodsignal_schemas import limits
from foodsignal_schemas.constants import RankingOrder
from foodsignal_schemas.errors import UserError
from foodsignal_schemas.tables import daily_counts
from foodsignal_schemas.timestamps import DateOrder

_MAX_REPORTED_REJECTS = 10


@dataclass(frozen=True)
class ImportRequest:
    path: Path
    columns: ColumnMapping
    # None means the setting's order.
    date_order: DateOrder | None = None
    # The content, if `path` is only a name.
    open_file: IO[bytes] | None = None
    max_bytes: int = limits.MAX_FILE_BYTES


class ImportSummary(msgspec.Struct):
    rows: int
    rejected: int
    establishments: int
    inspections: int
    # The inspections with a serious violation.
    serious: int
    first_date: date | None
    last_date: date | None
    # Of the stored merchants, against the records of all imports.
    matched: int
    uncertain: int
    unmatched: int
    # For each table, the columns of each field.
    layouts: list[dict[Field, list[str]]]
    skipped_sheets: list[str]
    # The first few.
    rejects: list[str]


class UncertainMatch(msgspec.Struct):
    merchant_id: str
    merchant_name: str | None
    merchant_address: str | None
    candidates: list[PossibleMatch]


def import_inspections(context: AppContext, request: ImportRequest) -> ImportSummary:
    """Store a file's inspections and licences in one transaction. Safe to repeat."""
    options = ReadOptions(
        columns=request.columns,
        date_order=request.date_order or context.settings.date_order,
        max_bytes=request.max_bytes,
        zone=context.settings.timezone,
    )
    file = read_inspection_file(request.path, options, request.open_file)
    context.database.run_in_transaction(
        lambda connection: repository.save_records(
            connection, file.establishments, file.inspections
        )
    )
    with context.database.open_connection() as connection:
        all_matches = list(iter_all_matches(connection))
    matched_count = sum(bool(matches.establishments) for matches in all_matches)
    uncertain_count = sum(bool(matches.possible_matches) for matches in all_matches)
    days = [inspection.day for inspection in file.inspections]
    return ImportSummary(
        rows=file.row_count,
        rejected=len(file.rejects),
        establishments=len({establishment.id for establishment in file.establishments}),
        inspections=len(file.inspections),
        serious=sum(bool(inspection.is_serious) for inspection in file.inspections),
        first_date=min(days, default=None),
        last_date=max(days, default=None),
        matched=matched_count,
        uncertain=uncertain_count,
        unmatched=len(all_matches) - matched_count - uncertain_count,
        layouts=file.layouts,
        skipped_sheets=file.skipped_sheets,
        rejects=file.rejects[:_MAX_REPORTED_REJECTS],
    )


def count_records(database: Database) -> repository.RecordCounts:
    with database.open_connection() as connection:
        return repository.count_records(connection)


def list_uncertain_matches(database: Database, limit: int | None) -> list[UncertainMatch]:
    """Return the merchants whose match needs a decision, those that have had an alert first."""
    with database.open_connection() as connection:
        if not repository.has_records(connection):
            return []
        uncertain = (
            UncertainMatch(*matches.merchant, matches.possible_matches)
            for matches in iter_all_matches(connection)
            if matches.possible_matches
        )
        return list(islice(uncertain, limit))


def decide_match(database: Database, decision: MatchDecision) -> None:
    """Store `decision`. Raises `NotFoundError` if its establishment is unknown."""
    database.run_in_transaction(lambda connection: repository.save_decision(connection, decision))


def clear_inspections(database: Database) -> None:
    """Delete every imported record and decision, also from the database's file."""
    database.run_in_transaction(repository.delete_records)
    database.purge_deleted_rows()


def backtest_ranking(
    context: AppContext, plan: BacktestPlan, order: RankingOrder, day_count: int
) -> Backtest:
    """Backtest the ranking of `day_count` days. Raises `UserError` if there is nothing to test."""
    database = context.database
    with database.open_connection() as connection:
        settings = load_effective_settings(connection, context.settings)
        histories = dict(_iter_histories(connection))
    if not histories:
        raise UserError(
            "no stored merchant has an inspection; run `foodsignal import` on the comments and "
            "`foodsignal inspections import` on the inspections, "
            "then check `foodsignal inspections review`"
        )
    backtest = run_backtest(
        histories, partial(list_past_ranking, settings, database, order, day_count), plan
    )
    if not backtest:
        raise UserError(
            "no merchant with a report in {day_count} days had an inspection with a known outcome "
            "in the next {horizon_days} days; raise --days or --within",
            day_count=day_count,
            horizon_days=plan.horizon_days,
        )
    return backtest


def _iter_histories(connection: Connection) -> Iterator[tuple[str, MerchantHistory]]:
    """Yield the id and the history of each merchant that has a comment and an inspection."""
    inspections_by_merchant = load_histories(connection, list(iter_all_matches(connection)))
    query = (
        select(daily_counts.c.subject, func.min(daily_counts.c.day))
        .where(daily_counts.c.scope == "merchant", daily_counts.c.kind == "comments")
        .group_by(daily_counts.c.subject)
    )
    for merchant_id, first_day in connection.execute(query):
        if inspections := inspections_by_merchant.get(merchant_id):
            yield merchant_id, MerchantHistory(date.fromordinal(first_day), inspections)
