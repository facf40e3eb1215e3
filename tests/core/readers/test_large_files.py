"""Reading and sorting in bounded memory. The buffers are shrunk so that small files exceed them."""

import gzip
import heapq
import io
import json
import tracemalloc
from datetime import timedelta
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from foodsignal.readers import ReadOptions, spool, spool_records, streams
from foodsignal.readers.ordering import OrderedRecords
from foodsignal.readers.rows import OVERSIZED_ROW_PROBLEM
from foodsignal_schemas import limits
from foodsignal_schemas.decoding import Decoder, parse_fields
from foodsignal_schemas.errors import UserError
from foodsignal_schemas.messages import Record
from foodsignal_schemas.timestamps import EPOCH
from tests.support.files import create_workbook, get_texts

MAX_ROW_CHARS = 5_000


@pytest.fixture
def small_buffers(monkeypatch):
    monkeypatch.setattr(limits, "MAX_ROW_CHARS", MAX_ROW_CHARS)
    monkeypatch.setattr(spool, "MAX_BATCH_BYTES", 20_000)
    monkeypatch.setattr("foodsignal.readers.ordering.MAX_BATCH_BYTES", 20_000)
    monkeypatch.setattr(streams, "_BLOCK_BYTES", 1_024)
    monkeypatch.setattr(streams, "_MAX_BUFFERED_BYTES", 20_000)
    monkeypatch.setattr(streams, "_ENCODING_SAMPLE_BYTES", 4_096)
    monkeypatch.setattr("foodsignal.readers.json_formats._FORMAT_SAMPLE_CHARS", 1_000)


def read_content(content):
    data = content if isinstance(content, bytes) else content.encode()
    return spool_records(Path("export"), ReadOptions(), io.BytesIO(data))


def create_rows(row_count):
    text = "the soup was cold " * 50
    return [{"merchant_id": "m", "text": f"{text}{index}"} for index in range(row_count)]


def format_csv(rows):
    return "merchant_id,text\n" + "".join(f"m,{row['text']}\n" for row in rows)


def format_recording(rows):
    return "\n".join(
        json.dumps({"topic": "t", "partition": 0, "offset": offset, "payload": row})
        for offset, row in enumerate(rows)
    )


FORMATTERS = {
    "csv": format_csv,
    "gzip": lambda rows: gzip.compress(format_csv(rows).encode()),
    "unclosed quote": lambda rows: format_csv(rows).replace("m,", '"m,', 1),
    "json lines": lambda rows: "\n".join(map(json.dumps, rows)),
    "json array": json.dumps,
    "api response": lambda rows: json.dumps({"tags": [1], "data": rows, "next": {}}, indent=1),
    "recording": format_recording,
    "xlsx": lambda rows: create_workbook([list(rows[0]), *(list(row.values()) for row in rows)]),
}


@pytest.mark.parametrize("file_format", FORMATTERS)
def test_peak_memory_does_not_grow_with_row_count(small_buffers, file_format):
    def measure_peak_bytes(row_count):
        rows = create_rows(row_count)
        content = FORMATTERS[file_format](rows)
        data = content if isinstance(content, bytes) else content.encode()
        tracemalloc.start()
        try:
            records = OrderedRecords(read_content(data), Decoder(), None)
            for record, row in zip(records, rows, strict=True):
                assert parse_fields(record)["text"] == row["text"]
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    small_peak = measure_peak_bytes(200)
    large_peak = measure_peak_bytes(1_200)

    # The additional rows hold 900 kB of text.
    assert large_peak - small_peak < 200_000


@pytest.mark.parametrize("encoding", ["utf-8", "gb18030", "utf-16", "utf-16-le", "utf-16-be"])
def test_encoding_is_detected_after_a_long_ascii_prefix(small_buffers, encoding):
    expected = ["fine"] * 2_000 + ["吃完就拉肚子了，再也不来这家店"] * 500
    content = format_csv({"text": text} for text in expected).encode(encoding)
    assert get_texts(read_content(content)) == expected


def test_last_row_resolves_the_date_order_of_spilled_rows(small_buffers):
    content = "shop,text,date\n" + "m,fine,1/2/2026\n" * 300 + "m,fine,25/2/2026\n"
    months = [Decoder().decode_comment(record).created_at.month for record in read_content(content)]
    assert months == [2] * 301


@pytest.mark.parametrize("file_format", ["csv", "json lines"])
def test_oversized_row_is_rejected_and_other_rows_are_read(small_buffers, file_format):
    rows = [{"merchant_id": "m", "text": text} for text in ("a", "x" * 3 * MAX_ROW_CHARS, "b")]
    records = read_content(FORMATTERS[file_format](rows))
    assert get_texts(records) == ["a", OVERSIZED_ROW_PROBLEM, "b"]


@pytest.mark.parametrize("indent", [None, 1])
@pytest.mark.parametrize("wrap", [list, lambda rows: {"data": rows}], ids=["array", "response"])
def test_truncated_large_json_document_is_an_error(small_buffers, wrap, indent):
    content = json.dumps(wrap(create_rows(30)), indent=indent)[:-20]
    with pytest.raises(UserError, match=r"not JSON: .* at character"):
        read_content(content)


def test_batch_ends_early_when_its_records_are_large():
    records = [Record(bytes(2**20), "export", offset) for offset in range(20)]
    assert [len(batch) for batch in spool.batch_records(records, 1_000)] == [16, 4]


@given(st.lists(st.lists(st.integers(0, 5), max_size=6), max_size=4))
def test_recording_is_merged_by_timestamp_without_reordering_a_partition(partition_seconds):
    partitions = [
        [
            Record(b"{}", "topic", offset, partition, EPOCH + timedelta(seconds=second))
            for offset, second in enumerate(seconds)
        ]
        for partition, seconds in enumerate(partition_seconds)
    ]
    reversed_records = [record for records in partitions for record in records][::-1]
    expected = list(heapq.merge(*partitions, key=lambda record: record.timestamp))
    assert list(OrderedRecords(reversed_records, Decoder(), None)) == expected


def test_only_rows_without_id_time_or_author_are_numbered_across_sheets():
    header = ["merchant", "text", "id", "author", "date", "platform"]
    first_sheet = [
        ["a", "so good"],
        ["a", "so good", "7"],
        ["a", "so good", "7"],
        ["a", "so good", "", "kim"],
        ["a", "so good", "", "kim"],
        ["b", "so good"],
        ["a", "so good", "", "", "", "other"],
    ]
    second_sheet = [["a", " so\n good"], ["a", "so good"]]
    date_only_rows = [["a", "so good", "", "", "2026-06-01 00:00"]] * 2
    dated_rows = date_only_rows + [["a", "so good", "", "", "2026-06-01 12:30"]] * 2
    content = create_workbook([header, *dated_rows, *first_sheet], [header, *second_sheet])

    records = OrderedRecords(read_content(content), Decoder(), None)

    assert [record.occurrence for record in records] == [0, 1] + [0] * 9 + [1, 2]
