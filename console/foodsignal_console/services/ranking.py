"""Ranking the merchants of the database, or of a file."""

import logging
from dataclasses import dataclass
from datetime import date

from foodsignal.alerts.ranking import (
    RankingOptions,
    check_inspection_options,
    get_last_comment_day,
    rank_merchants,
)
from foodsignal.alerts.ranking_rows import RankedMerchant
from foodsignal.inspections.repository import copy_records, has_records
from foodsignal.settings import Settings
from foodsignal.storage.database import Database
from foodsignal.storage.pagination import Page
from foodsignal_console.services.constants import DEFAULT_PERIOD_DAYS
from foodsignal_console.services.context import AppContext
from foodsignal_console.services.files import FileRequest, read_files
from foodsignal_console.services.ingestion import (
    ProgressCallback,
    log_rejects,
    report_progress,
    summarize_results,
)
from foodsignal_console.services.read_report import ReadReport
from foodsignal_console.services.replay import create_temporary_pipeline
from foodsignal_schemas.errors import UserError
from foodsignal_schemas.messages import Summary
from foodsignal_streamer.replay import replay_records

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class RankingRequest(RankingOptions):
    # The length of the period. None means `DEFAULT_PERIOD_DAYS`, or all of a file.
    days: int | None = None
    # The last day of the period. None means the last day that has comments.
    until: date | None = None


@dataclass(frozen=True)
class Ranking:
    page: Page[RankedMerchant]
    last_day: date
    # None if the period has no start.
    days: int | None
    # Whether an inspection or licence table has been imported.
    has_inspections: bool


@dataclass(frozen=True)
class LoadedFiles:
    """The outcome of storing files in a temporary database."""

    # Those that the temporary database was filled under.
    settings: Settings
    report: ReadReport
    summary: Summary
    # The first few.
    rejects: list[str]


@dataclass(frozen=True)
class FileRanking:
    ranking: Ranking
    report: ReadReport


def rank_database(context: AppContext, request: RankingRequest) -> Ranking:
    """Rank the stored merchants that have a report in the period."""
    days = request.days or DEFAULT_PERIOD_DAYS
    return rank_period(context.settings, context.database, request, days)


def rank_file(context: AppContext, files: FileRequest, request: RankingRequest) -> FileRanking:
    """Rank the merchants of one or more files, in a temporary database."""
    # Before the files are classified, which can take minutes.
    check_inspection_options(
        request, has_inspections=_has_inspections(context.open_existing_database())
    )
    database, loaded = load_files(context, files)
    return FileRanking(rank_period(loaded.settings, database, request, request.days), loaded.report)


def load_files(
    context: AppContext, files: FileRequest, on_progress: ProgressCallback | None = None
) -> tuple[Database, LoadedFiles]:
    """Return a temporary database with the files' comments and the stored inspection records."""
    records, report = read_files(context.settings, files)
    pipeline = create_temporary_pipeline(context)
    results = replay_records(pipeline, records, context.settings.batch_size, backfill=True)
    results = report_progress(log_rejects(results), len(records), on_progress)
    summary, rejects = summarize_results(results)
    names = ", ".join(file.name for file in report.files)
    # An empty ranking would look like a file without hazards.
    if not summary.stored:
        raise UserError(
            "no comment of {path} could be used: {summary}", path=names, summary=summary
        )
    log.info("%s: %s", names, summary)
    if database := context.open_existing_database():
        with database.open_snapshot() as source, pipeline.database.begin_transaction() as target:
            copy_records(source, target)
    return pipeline.database, LoadedFiles(pipeline.settings, report, summary, rejects)


def rank_period(
    settings: Settings, database: Database, request: RankingRequest, days: int | None
) -> Ranking:
    """Rank the `days` days that end with the request's last day, or all days up to it."""
    last_day = request.until or get_last_comment_day(database)
    page = rank_merchants(settings, database, last_day, days or last_day.toordinal(), request)
    return Ranking(page, last_day, days, _has_inspections(database))


def _has_inspections(database: Database | None) -> bool:
    if not database:
        return False
    with database.open_connection() as connection:
        return has_records(connection)
