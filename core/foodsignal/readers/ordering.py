"""Sorting a file's records by time, and numbering its repeated rows, in bounded memory."""

import pickle
import sqlite3
import weakref
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta

from msgspec.structs import astuple, replace

from foodsignal.readers.spool import MAX_BATCH_BYTES, measure_record
from foodsignal_schemas.decoding import Decoder, get_id_field, parse_fields
from foodsignal_schemas.errors import InvalidMessageError, UserError
from foodsignal_schemas.messages import Comment, Record
from foodsignal_schemas.timestamps import EPOCH

# Stands in for a file's modification time where a result must be the same on every machine.
FIXED_REFERENCE_TIME = datetime(2026, 1, 1, tzinfo=UTC)

_UNDATED = datetime.fromisoformat("9999-01-01T00:00Z")
_MICROSECOND = timedelta(microseconds=1)

_SCHEMA = """
    PRAGMA page_size = 16384;
    PRAGMA cache_size = -32768;
    PRAGMA temp_store = FILE;
    PRAGMA journal_mode = OFF;
    CREATE TABLE records (time, topic, partition, offset, merchant_id, repeat_key, record);
    CREATE TABLE occurrences (record_id INTEGER PRIMARY KEY, occurrence);
"""
_NUMBER_REPEATS = """
    INSERT INTO occurrences
    SELECT * FROM (
        SELECT rowid, row_number() OVER (PARTITION BY repeat_key ORDER BY rowid) - 1 AS occurrence
        FROM records WHERE repeat_key IS NOT NULL
    ) WHERE occurrence > 0
"""
# Sorting by the running maximum merges the partitions by time and reorders none of them.
_SELECT_MESSAGES = """
    SELECT rowid, record, 0 FROM records WHERE partition IS NOT NULL
    ORDER BY
        max(time) OVER (PARTITION BY topic, partition ORDER BY offset, rowid),
        topic, partition, offset, rowid
"""
_SELECT_ROWS = """
    SELECT records.rowid, record, coalesce(occurrence, 0)
    FROM records LEFT JOIN occurrences ON record_id = records.rowid
    WHERE partition IS NULL ORDER BY time, records.rowid
"""


class OrderedRecords:
    """Records in the order in which a worker consumed them, or would have.

    A recording keeps each partition's order and is merged by Kafka timestamp. Rows are sorted by
    when they were written. Undated rows come last and get `now` as their timestamp; if `now` is
    None, the latest past time of any row, or else `fallback_time`, so that every replay is
    identical. Rows with no id, time of day or author get their `occurrence` within their file.

    A private SQLite database, which spills to an unlinked temporary file, sorts the records. It
    also stores those after the first `MAX_BATCH_BYTES`, which stay in memory.
    """

    def __init__(
        self,
        records: Iterable[Record],
        decoder: Decoder,
        now: datetime | None,
        fallback_time: datetime = FIXED_REFERENCE_TIME,
    ) -> None:
        # The numbers of invalid records and of records without text, by `Record.source`.
        self.invalid_counts: Counter[str] = Counter()
        self.textless_counts: Counter[str] = Counter()
        self._decoder = decoder
        self._first_records: list[Record] = []
        self._byte_count = 0
        self._connection = sqlite3.connect("", check_same_thread=False)
        weakref.finalize(self, self._connection.close)
        with _translate_disk_errors():
            self._connection.executescript(_SCHEMA)
            self._record_count = self._connection.executemany(
                "INSERT INTO records VALUES (?, ?, ?, ?, ?, ?, ?)", map(self._create_row, records)
            ).rowcount
            self._connection.execute(_NUMBER_REPEATS)
        self._default_timestamp = now or self._find_latest_past_time() or fallback_time

    def __len__(self) -> int:
        return self._record_count

    def __iter__(self) -> Iterator[Record]:
        for query in (_SELECT_MESSAGES, _SELECT_ROWS):
            with _translate_disk_errors():
                rows = self._connection.execute(query)
            for row_id, pickled, occurrence in rows:
                record = self._load_record(row_id, pickled)
                timestamp = record.timestamp or self._default_timestamp
                yield replace(record, timestamp=timestamp, occurrence=occurrence)

    def read_merchant_ids(self) -> Iterator[str]:
        """Yield the id of each merchant that has a comment, once."""
        query = "SELECT DISTINCT merchant_id FROM records WHERE merchant_id IS NOT NULL"
        return (merchant_id for (merchant_id,) in self._connection.execute(query))

    def get_time_range(self) -> tuple[datetime | None, datetime | None]:
        """Return the earliest and the latest time of the dated comments."""
        query = "SELECT min(time), max(time) FROM records WHERE time > 0 AND time < ?"
        first, last = self._connection.execute(query, [_to_microseconds(_UNDATED)]).fetchone()
        return _to_datetime(first), _to_datetime(last)

    def sample_texts(self, sample_size: int) -> list[str]:
        """Return the texts of about `sample_size` records, evenly spaced in input order."""
        query = "SELECT record FROM records WHERE rowid = ? AND merchant_id IS NOT NULL"
        step = max(1, self._record_count // sample_size)
        comments = (
            self._decoder.decode_outline(self._load_record(row_id, pickled))
            for row_id in range(1, self._record_count + 1, step)
            for (pickled,) in self._connection.execute(query, [row_id])
        )
        return [comment.text for comment in comments if comment]

    def _create_row(self, record: Record) -> tuple[object, ...]:
        # The source selects the topic's field mapping.
        undated_record = Record(record.value, record.source, 0, timestamp=_UNDATED)
        try:
            comment = self._decoder.decode_outline(undated_record)
        except InvalidMessageError:
            comment = None
            self.invalid_counts[record.source] += 1
        else:
            if comment is None:
                self.textless_counts[record.source] += 1
        if record.partition is None:
            sort_time = comment.written_at if comment else _UNDATED
            position: tuple[object, ...] = (None, None, None)
            repeat_key = comment and self._get_repeat_key(record, comment)
        else:
            sort_time = record.timestamp or EPOCH
            topic = record.source.encode(errors="surrogatepass")
            position = (topic, record.partition, record.offset)
            # A worker does not number repeated messages, so neither does a replay.
            repeat_key = None
        merchant_id = comment.merchant_id if comment and not comment.deleted else None
        pickled = self._store_record(record)
        return _to_microseconds(sort_time), *position, merchant_id, repeat_key, pickled

    def _store_record(self, record: Record) -> bytes | None:
        """Return the value of the `record` column, which is None if the record stays in memory."""
        self._byte_count += measure_record(record)
        if self._byte_count > MAX_BATCH_BYTES:
            return pickle.dumps(astuple(record))
        self._first_records.append(record)
        return None

    def _load_record(self, row_id: int, pickled: bytes | None) -> Record:
        return Record(*pickle.loads(pickled)) if pickled else self._first_records[row_id - 1]

    def _get_repeat_key(self, record: Record, comment: Comment) -> str | None:
        """Return the key that equal rows share, or None if the row has an id, time or author."""
        if not comment.id or comment.author_id or self._has_time_of_day(comment):
            return None
        if get_id_field(self._decoder.field_mapping.map_fields(parse_fields(record))) == comment.id:
            return None
        # The derived id is a digest of the merchant and the whitespace-normalised text.
        return f"{comment.id} {comment.platform} {record.source!a}"

    def _has_time_of_day(self, comment: Comment) -> bool:
        """Return False for a bare date too: many customers write the same words on one day."""
        if comment.created_at == _UNDATED or comment.time_is_approximate:
            return False
        return self._decoder.has_time_of_day(comment.created_at)

    def _find_latest_past_time(self) -> datetime | None:
        query = "SELECT max(time) FROM records WHERE partition IS NULL AND time <= ?"
        cursor = self._connection.execute(query, [_to_microseconds(datetime.now(UTC))])
        return _to_datetime(cursor.fetchone()[0])


@contextmanager
def _translate_disk_errors() -> Iterator[None]:
    try:
        yield
    except sqlite3.OperationalError as error:
        raise UserError(
            "cannot write a temporary file: {cause}; set TMPDIR to a disk with free space",
            cause=str(error),
        ) from error


def _to_microseconds(timestamp: datetime) -> int:
    return (timestamp - EPOCH) // _MICROSECOND


def _to_datetime(microseconds: int | None) -> datetime | None:
    return EPOCH + _MICROSECOND * microseconds if microseconds else None
