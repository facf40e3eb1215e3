import csv
import gzip
import io
import json
from datetime import datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from foodsignal.readers import ReadOptions, read_records
from foodsignal_schemas.decoding import Decoder, parse_fields
from foodsignal_schemas.errors import UserError
from tests.support.files import create_workbook, get_texts

HEADER = ["id", "merchant_id", "text", "created_at"]
ROWS = [
    ["007", "店一", '吃完就拉肚子, "真的"\n再也不来了', "2026-06-01 08:05"],
    ["1234567890123456789", "m2", "Lovely; would return", "2026-06-25 09:00"],
]
EXPECTED = [(*row[:3], datetime.fromisoformat(row[3] + "Z")) for row in ROWS]


def format_csv(rows=(HEADER, *ROWS), **dialect):
    text = io.StringIO()
    csv.writer(text, **dialect).writerows(rows)
    return text.getvalue()


def format_csv_with_dates(*dates):
    return format_csv([HEADER, *([*row[:3], date] for row, date in zip(ROWS, dates, strict=True))])


OBJECTS = [dict(zip(HEADER, row, strict=True)) for row in ROWS]
KCAT = [
    {"topic": "t", "partition": 0, "offset": offset, "payload": json.dumps(message)}
    for offset, message in enumerate(OBJECTS)
]
CONTENT_BY_FORMAT = {
    "csv": format_csv(),
    "tabs": format_csv(delimiter="\t"),
    "semicolons": "sep=;\n" + format_csv(delimiter=";"),
    "title and empty rows": format_csv(
        [["Comments, June"], ["Review"], [], HEADER, [], ROWS[0], [""] * 4, ROWS[1]]
    ),
    "code fence": f"```csv\n{format_csv()}```\n",
    "rule under the header": format_csv([HEADER, ["---", ":--", "===", "-"], *ROWS]),
    "units row": format_csv([HEADER, ["", "-", "", "UTC+0 (24 h)"], *ROWS]),
    "cells padded with NUL": format_csv([HEADER, *([f"{c}\0\0" for c in row] for row in ROWS)]),
    "json text padded with NUL": json.dumps([o | {"text": o["text"] + "\0"} for o in OBJECTS]),
    "other headers": format_csv([[" Review ID", "SHOP-ID", "Review Text ", "Date"], *ROWS]),
    "chinese headers": format_csv([["评论ID", "店铺", "评价内容", "评论时间"], *ROWS]),
    "date and time apart": format_csv(
        [[*HEADER[:3], "Date", "Time"], *(row[:3] + row[3].split() for row in ROWS)]
    ),
    "day number and time apart": format_csv(
        [
            [*HEADER[:3], "Date", "Time"],
            [*ROWS[0][:3], "46174", "08:05"],
            [*ROWS[1][:3], "46198", "09:00"],
        ]
    ),
    "month first": format_csv_with_dates("6/1/2026 8:05", "6/25/2026 9:00"),
    "day first": format_csv_with_dates("01.06.2026 08:05", "25.06.2026 09:00"),
    "byte-order mark": format_csv().encode("utf-8-sig"),
    "gb18030": format_csv().encode("gb18030"),
    "utf-16": format_csv(delimiter="\t").encode("utf-16"),
    "gzip": gzip.compress(format_csv().encode()),
    "json lines": "\r\n\r\n".join(map(json.dumps, OBJECTS)),
    "api response": json.dumps({"message": "ok", "data": OBJECTS}),
    "json with aliases": json.dumps(
        [dict(zip(["review_id", *HEADER[1:3], "date"], row, strict=True)) for row in ROWS]
    ),
    "json array": json.dumps(OBJECTS, indent=2),
    "json array in a code fence": f"```json\n{json.dumps(OBJECTS, indent=2)}\n```\n",
    "json array after a comment": f"// Exported in June\n{json.dumps(OBJECTS, indent=2)}",
    "json lines in a code fence": "\n".join(["```", *map(json.dumps, OBJECTS), "```"]),
    "kcat": "\n".join(map(json.dumps, KCAT)),
    "xlsx": create_workbook(
        [["Notes"]],
        [["June"], [], HEADER, ROWS[0]],
        [HEADER, [*ROWS[1][:3], EXPECTED[1][3].replace(tzinfo=None)]],
    ),
}


@pytest.fixture(scope="module")
def read_content(tmp_path_factory):
    def read_content(content, name="export.csv", **options):
        path = tmp_path_factory.mktemp("files") / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_records(path, ReadOptions(**options))

    return read_content


@pytest.mark.parametrize("file_format", CONTENT_BY_FORMAT)
def test_every_format_gives_the_same_comments(read_content, file_format):
    comments = map(Decoder().decode_comment, read_content(CONTENT_BY_FORMAT[file_format]))
    assert [
        (comment.id, comment.merchant_id, comment.text, comment.created_at) for comment in comments
    ] == EXPECTED


@given(
    st.lists(st.text('ab 好,;"\t\n|', min_size=1).map(lambda text: f"x{text}"), min_size=1),
    st.sampled_from(",;\t"),
)
def test_any_text_round_trips_through_csv(read_content, texts, separator):
    # Tabs within a text of several lines cannot be told from rows of unquoted TSV.
    texts = [text.replace("\t", " ") if separator == "\t" else text for text in texts]
    rows = [["merchant_id", "text"], *(["m", text] for text in texts)]
    assert get_texts(read_content(format_csv(rows, delimiter=separator))) == texts


@pytest.mark.parametrize(
    ("first_row", "expected_text"), [("5,", ""), (",🤮", "🤮"), (",???", "???")]
)
def test_first_row_with_only_a_rating_or_a_text_is_kept(read_content, first_row, expected_text):
    records = read_content(f"rating,text\n{first_row}\n4,Lovely\n")
    assert get_texts(records) == [expected_text, "Lovely"]


def test_column_mapping_overrides_aliases(read_content):
    records = read_content(
        "Where,text,Said\nm,no,yes\n", columns={"text": "said", "merchant_id": "Where"}
    )
    assert parse_fields(records[0]) == {
        "text": "yes",
        "merchant_id": "m",
        "time_is_approximate": True,
    }


def test_unclosed_quote_does_not_affect_later_rows(read_content):
    content = 'shop\ttext\nm\t"never closed\nm\tfine\nm\t"Fresh" fish\n'
    assert get_texts(read_content(content)) == ['"never closed', "fine", '"Fresh" fish']


def test_two_stray_quotes_do_not_enclose_the_rows_between(read_content):
    texts = ['"Worst ever', "glass in my soup", 'a pizza of 12"']
    assert (
        get_texts(read_content("shop\ttext\n" + "".join(f"m\t{text}\n" for text in texts))) == texts
    )


def test_truncated_last_character_does_not_affect_other_rows(read_content):
    content = ("shop,text\n" + "m,吃完就拉肚子了\n" * 50).encode() + "m,好".encode()[:-1]
    assert get_texts(read_content(content))[:50] == ["吃完就拉肚子了"] * 50


def test_nulls_and_rounded_authors_are_absent(read_content):
    (row,) = read_content("shop,text,user_id,updated_at,region\nm,hello,1.23457E+17,NULL,\\N\n")
    comment = Decoder().decode_comment(row)

    assert comment.author_id is None
    assert comment.updated_at is None
    assert comment.region is None


def test_invalid_csv_row_has_a_problem_and_other_rows_are_read(read_content):
    invalid, valid = read_content("shop,text\nm,one, two\nm,three\n")

    assert invalid.offset == 2
    assert invalid.value == b"m,one,two"
    assert invalid.problem == "3 cells under 2 headers; quote a text that holds commas"
    assert get_texts([valid]) == ["three"]


def test_invalid_json_line_has_a_problem_and_other_lines_are_read(read_content):
    invalid, valid = read_content('{"text": "cut\n{"text": "whole", "merchant_id": 1}')

    assert invalid.problem.startswith("not JSON")
    assert get_texts([valid]) == ["whole"]


def test_row_with_a_rounded_id_is_rejected(read_content):
    assert "rounded id" in read_content("id,shop,text\n1.23457E+18,m,hello\n")[0].problem


def test_list_of_texts_needs_no_quotes_or_header(read_content):
    lines = ["cold, late, salty", "评价", "bad food, product, store"]
    assert get_texts(read_content("\n".join(["text", *lines]), required_fields=("text",))) == lines
    assert (
        get_texts(read_content("\n".join(lines), "notes.txt", required_fields=("text",))) == lines
    )


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("shop,words\nm,hi\n", "no text column among 'shop', 'words'; name it with --column"),
        ("thing,text\nTwo Herons,hi\nRed Lark,ho\n", "no merchant_id column .*_name=thing"),
        ('{"payload": {"words": "hi"}}', "--column text=payload.words"),
        (
            format_csv_with_dates("6/1/2026", "6/2/2026"),
            "row 2: '6/1/2026' may be day or month first",
        ),
        (gzip.compress(b"shop,text\n" * 99)[:-9], "cannot read"),
        (b"PK\x03\x04 not really", "not a readable spreadsheet"),
        (json.dumps(OBJECTS, indent=2)[:-9], "not JSON"),
    ],
    ids=["text", "merchant", "nested", "dates", "gzip", "xlsx", "json"],
)
def test_unreadable_file_raises_user_error_with_the_cause(read_content, content, message):
    with pytest.raises(UserError, match=message):
        read_content(content)
