"""Ranking an upload. Its comments are classified once, into a database beside the file."""

import sqlite3
from contextlib import closing
from pathlib import Path

from foodsignal.inspections.records import MatchDecision
from foodsignal.storage.database import Database
from foodsignal_console.services.backup import open_sqlite_file
from foodsignal_console.services.constants import MAX_UPLOAD_ROWS
from foodsignal_console.services.ingestion import ProgressCallback
from foodsignal_console.services.inspections import decide_match
from foodsignal_console.services.ranking import (
    LoadedFiles,
    Ranking,
    RankingRequest,
    load_files,
    rank_period,
)
from foodsignal_console.services.server_context import ServerContext
from foodsignal_console.services.uploads.jobs import Job
from foodsignal_console.services.uploads.preview import load_preview
from foodsignal_console.services.uploads.store import Upload, UploadStore
from foodsignal_schemas.errors import ConflictError, UserError


def start_ranking(context: ServerContext, store: UploadStore, upload: Upload) -> None:
    """Classify the upload in the background, as its preview shows it. Replaces any result."""
    file_request = load_preview(context.settings, upload).request

    def load_upload(on_progress: ProgressCallback) -> LoadedFiles:
        def check_row_count(processed_count: int, total_count: int) -> None:
            if total_count > MAX_UPLOAD_ROWS:
                raise UserError(
                    "the file has {count:,} rows, and an upload may have {limit:,}; "
                    "split it, or use `foodsignal ranking`",
                    count=total_count,
                    limit=MAX_UPLOAD_ROWS,
                )
            on_progress(processed_count, total_count)

        database, loaded = load_files(context, file_request, check_row_count)
        _save_database(database, _get_database_path(upload))
        upload.byte_count = sum(
            path.stat().st_size for path in (upload.path, _get_database_path(upload))
        )
        return loaded

    if upload.ranking_job:
        upload.ranking_job.cancel()
    upload.ranking_job = store.submit_job(Job(load_upload))


def get_loaded_files(upload: Upload) -> LoadedFiles:
    """Return the result of `start_ranking`. Raises `ConflictError` until there is one."""
    if not (upload.ranking_job and upload.ranking_job.result):
        raise ConflictError("the file has no ranking yet; rank it first")
    return upload.ranking_job.result


def rank_upload(upload: Upload, request: RankingRequest) -> Ranking:
    settings = get_loaded_files(upload).settings
    with open_sqlite_file(_get_database_path(upload)) as database:
        return rank_period(settings, database, request, request.days)


def decide_upload_match(context: ServerContext, upload: Upload, decision: MatchDecision) -> None:
    """Store `decision` for every ranking, and apply it to the upload's copy of the records."""
    get_loaded_files(upload)
    decide_match(context.database, decision)
    with open_sqlite_file(_get_database_path(upload)) as database:
        decide_match(database, decision)


def _get_database_path(upload: Upload) -> Path:
    # No uploaded file can have this name, because the id is random.
    return upload.path.with_name(f"{upload.id}.db")


def _save_database(database: Database, path: Path) -> None:
    """Replace the content of the file `path` by that of the temporary `database`."""
    with (
        closing(database.engine.raw_connection()) as source,
        closing(sqlite3.connect(path)) as target,
    ):
        source.backup(target)
