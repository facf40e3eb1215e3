"""Processing of a file's records, for `import` and `replay`."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import batched

from foodsignal.alerts.announcements import announce_recent_alerts
from foodsignal.readers.ordering import OrderedRecords
from foodsignal.readers.spool import SizedRecords, batch_records
from foodsignal.utils.progress import track_progress
from foodsignal_schemas.messages import Summary
from foodsignal_streamer.pipeline import BatchResult, Pipeline

_MERCHANT_BATCH_SIZE = 10_000


def replay_records(
    pipeline: Pipeline, records: SizedRecords, batch_size: int, *, backfill: bool = False
) -> Iterator[BatchResult]:
    """Yield the result of each batch, classifying the next two while one is stored."""
    batches = batch_records(records, batch_size)
    # Two threads: one holds the GIL while the other runs the networks.
    with track_progress("Comments", len(records)) as advance, ThreadPoolExecutor(2) as executor:
        for batch in executor.map(pipeline.classify_records, batches, buffersize=2):
            yield pipeline.store_batch(batch, backfill=backfill)
            advance(batch.record_count)


def announce_imported_alerts(pipeline: Pipeline, records: OrderedRecords) -> Iterator[BatchResult]:
    """Announce the recent alerts of every merchant in `records`, after a backfill of them.

    Merchants whose comments were all duplicates are included, because an interrupted import may
    have stored them without announcing.
    """
    for merchant_ids in batched(records.read_merchant_ids(), _MERCHANT_BATCH_SIZE, strict=False):
        events = announce_recent_alerts(pipeline.settings, pipeline.database, merchant_ids)
        yield BatchResult(Summary(), events, rejects=[], seconds=0)
