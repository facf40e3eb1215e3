"""Importing an upload, with the service that the command uses."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from foodsignal_console.services.ingestion import ProgressCallback, import_file, summarize_results
from foodsignal_console.services.read_report import ReadReport
from foodsignal_console.services.server_context import ServerContext
from foodsignal_console.services.uploads.jobs import Job
from foodsignal_console.services.uploads.preview import load_preview
from foodsignal_console.services.uploads.ranking import get_loaded_files
from foodsignal_console.services.uploads.store import Upload, UploadStore
from foodsignal_schemas.messages import Summary
from foodsignal_streamer.pipeline import BatchResult


@dataclass(frozen=True)
class ImportResult:
    report: ReadReport
    summary: Summary
    # The first few, each with its position and reason.
    rejects: list[str]


def start_import(context: ServerContext, store: UploadStore, upload: Upload) -> None:
    """Import a ranked upload in the background, unless its import is already pending."""
    # The ranking has checked the row limit, and has shown the user how the file is read.
    get_loaded_files(upload)
    file_request = load_preview(context.settings, upload).request

    def report_batches(results: Iterable[BatchResult]) -> Iterator[BatchResult]:
        for result in results:
            context.on_batch(result)
            yield result

    def import_upload(on_progress: ProgressCallback) -> ImportResult:
        imported = import_file(context, file_request, on_progress=on_progress)
        summary, rejects = summarize_results(report_batches(imported.results))
        return ImportResult(imported.report, summary, rejects)

    if not upload.is_importing:
        upload.import_job = store.submit_job(Job(import_upload))
