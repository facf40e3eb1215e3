"""Holding and batching records in bounded memory."""

import pickle
import sys
import tempfile
import weakref
from collections.abc import Iterable, Iterator
from typing import Protocol

from foodsignal_schemas.messages import Record

MAX_BATCH_BYTES = 16 * 2**20
# The size of a `Record` and its attributes, excluding the content of `value`.
_RECORD_OVERHEAD_BYTES = 200


class SizedRecords(Protocol):
    """Records that can be counted and iterated, whether they are in memory or on disk."""

    def __len__(self) -> int: ...
    def __iter__(self) -> Iterator[Record]: ...


def measure_record(record: Record) -> int:
    """Return the approximate number of bytes that `record` occupies in memory."""
    return len(record.value or b"") + _RECORD_OVERHEAD_BYTES


def batch_records(
    records: Iterable[Record], batch_size: int = sys.maxsize
) -> Iterator[list[Record]]:
    """Yield lists of `batch_size` records, ending a list early once it occupies 16 MiB."""
    batch = []
    byte_count = 0
    for record in records:
        batch.append(record)
        byte_count += measure_record(record)
        if len(batch) == batch_size or byte_count >= MAX_BATCH_BYTES:
            yield batch
            batch = []
            byte_count = 0
    if batch:
        yield batch


class RecordSpool:
    """Records in input order: the first batch in memory, the rest in an unlinked file."""

    def __init__(self, records: Iterable[Record]) -> None:
        batches = batch_records(records)
        self._first_batch = next(batches, [])
        self._record_count = len(self._first_batch)
        self._batch_offsets = []
        # With `max_size=1`, the file is created by the first write.
        self._file = tempfile.SpooledTemporaryFile(max_size=1)  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        for batch in batches:
            self._batch_offsets.append(self._file.tell())
            self._record_count += len(batch)
            pickle.dump(batch, self._file)

    def __len__(self) -> int:
        return self._record_count

    def __iter__(self) -> Iterator[Record]:
        yield from self._first_batch
        for offset in self._batch_offsets:
            self._file.seek(offset)
            yield from pickle.load(self._file)
