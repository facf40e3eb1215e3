"""Storing Kafka records together with their positions, and choosing the batch size."""

import time
from collections.abc import Iterator, Sequence
from itertools import groupby

from kafka import TopicPartition
from sqlalchemy import Connection

from foodsignal_schemas.errors import ServiceUnavailableError
from foodsignal_schemas.messages import Record
from foodsignal_streamer.kafka.positions import Positions, advance_positions
from foodsignal_streamer.kafka.topics import Offsets
from foodsignal_streamer.pipeline import BatchResult, ClassifiedBatch, Pipeline

INITIAL_BATCH_SIZE = 100
# Two polls share the cores, so each has about half of this.
_TARGET_CLASSIFY_SECONDS = 2.0
_TARGET_STORE_SECONDS = 2.0
# Bounds one transaction, even for a poll of the longest texts.
_MAX_BATCH_BYTES = 2_000_000
# statement_timeout, idle_in_transaction_session_timeout and transaction_timeout.
_TIMEOUT_SQLSTATES = ("57014", "25P03", "25P04")


class BatchTimeoutError(Exception):
    """The batch's transaction timed out: store its records in batches of `retry_size`."""

    def __init__(self, record_count: int, seconds: float) -> None:
        super().__init__(f"storing {record_count:,} records timed out after {seconds:.1f} s")
        fitting_size = int(record_count * _TARGET_STORE_SECONDS / seconds)
        self.retry_size = max(1, min(record_count // 2, fitting_size))


def store_batch(
    pipeline: Pipeline, batch: ClassifiedBatch, starts: Positions, ends: Offsets, *, backfill: bool
) -> BatchResult:
    """Store `batch` and advance the positions from `starts` to `ends`, in one transaction.

    Raises `PositionMismatchError`, `ServiceUnavailableError`, or `BatchTimeoutError` if a
    smaller batch may succeed.
    """
    start_time: float | None = None

    def write_positions(connection: Connection) -> None:
        nonlocal start_time
        start_time = time.monotonic()
        advance_positions(connection, pipeline.settings.kafka_group, starts, ends)

    try:
        return pipeline.store_batch(batch, backfill=backfill, before_write=write_positions)
    except ServiceUnavailableError as error:
        if start_time is None or batch.record_count <= 1:
            raise
        seconds = time.monotonic() - start_time
        cause = getattr(error.__cause__, "orig", error.__cause__)
        # A proxy's timeout, and sometimes the server's, only closes the connection.
        if (
            seconds > _TARGET_STORE_SECONDS
            or getattr(cause, "sqlstate", None) in _TIMEOUT_SQLSTATES
        ):
            raise BatchTimeoutError(batch.record_count, seconds) from error
        raise


def compute_batch_size(
    batch_size: int, record_count: int, classify_seconds: float, store_seconds: float
) -> int:
    """Return the next batch size, from the durations of a poll of `record_count` records.

    Small batches keep alerts prompt, shutdown short and transactions within their timeouts.
    """
    is_slow = classify_seconds > _TARGET_CLASSIFY_SECONDS or store_seconds > _TARGET_STORE_SECONDS
    if not is_slow and record_count < batch_size:
        return batch_size
    classify_limit = record_count * _TARGET_CLASSIFY_SECONDS / classify_seconds
    # A lock wait or a slow network delays a batch of any size, and must not reduce it to 1.
    store_limit = max(INITIAL_BATCH_SIZE, record_count * _TARGET_STORE_SECONDS / store_seconds)
    return max(1, int(min(classify_limit, store_limit, 2 * batch_size)))


def split_records(
    records: Sequence[Record], starts: Positions
) -> Iterator[tuple[list[Record], bool]]:
    """Yield consecutive runs of `records`, bounded in bytes, and whether to backfill each."""
    for is_backfill, run in _group_by_backfill(records, starts):
        start = 0
        byte_count = 0
        for end, record in enumerate(run, 1):
            byte_count += len(record.value or b"")
            if byte_count >= _MAX_BATCH_BYTES or end == len(run):
                yield run[start:end], is_backfill
                start = end
                byte_count = 0


def get_end_offsets(records: Sequence[Record]) -> Offsets:
    """Return the offset after the last of `records` in each partition."""
    last_records = {(record.source, record.partition): record for record in records}
    return {_get_partition(record): record.offset + 1 for record in last_records.values()}


def _group_by_backfill(
    records: Sequence[Record], starts: Positions
) -> list[tuple[bool, list[Record]]]:
    # The usual case, which needs no lookup per record.
    if all(start.next_offset >= start.backfill_end_offset for start in starts.values()):
        return [(False, list(records))]
    runs = groupby(records, lambda record: starts[_get_partition(record)].should_backfill(record))
    return [(is_backfill, list(run)) for is_backfill, run in runs]


def _get_partition(record: Record) -> TopicPartition:
    return TopicPartition(record.source, record.partition)
