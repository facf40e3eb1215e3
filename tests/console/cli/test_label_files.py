"""Texts survive the export and import of labels, and stay text in a spreadsheet."""

import csv
import io

import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from foodsignal.utils.formula_escaping import escape_formula, unescape_formula
from foodsignal_schemas.errors import UserError
from tests.support.comments import ILLNESS_TEXT, make_comment, write_lines
from tests.support.system import parse_json_lines

TEXTS = ["@shop cold", "=1+1", "+1 tasty", "-2 stars", "'tis good", "'@quoted", "''=twice", " =gap"]


def get_exported_texts(commands, **settings):
    exported = parse_json_lines(commands.run("labels", "export", **settings))
    return sorted(row["text"] for row in exported)


@given(st.text("'=@+- \ta＝"))
def test_escaping_is_reversible_and_leaves_no_formula(text):
    cell = escape_formula(text)

    assert unescape_formula(cell) == text
    assert not cell.lstrip().startswith(tuple("=@+-＝"))


@pytest.mark.parametrize("suffix", ["jsonl", "csv", "xlsx"])
def test_exported_texts_import_unchanged_into_another_installation(commands, tmp_path, suffix):
    rows = [{"text": text, "label": "safe"} for text in TEXTS]
    commands.run("labels", "import", write_lines(tmp_path / "labels.jsonl", rows))
    path = tmp_path / f"exported.{suffix}"
    if suffix == "jsonl":
        path.write_text(commands.run("labels", "export"))
    else:
        commands.run("labels", "export", "--out", path)

    commands.run("labels", "import", path, home=tmp_path / "other")

    assert get_exported_texts(commands, home=tmp_path / "other") == sorted(TEXTS)


@pytest.mark.parametrize("prefix_length", [0, 1], ids=["keeps apostrophe", "drops apostrophe"])
def test_queue_survives_a_spreadsheet_that_saves_it_as_xlsx(commands, tmp_path, prefix_length):
    comments = [make_comment(str(index), text) for index, text in enumerate(TEXTS)]
    commands.run("import", write_lines(tmp_path / "comments.jsonl", comments))
    workbook = openpyxl.Workbook()
    workbook.active.append(["label", "text"])
    for row in csv.DictReader(io.StringIO(commands.run("labels", "queue"))):
        assert row["text"].startswith("'")
        workbook.active.append([0, row["text"][prefix_length:]])
        workbook.active.cell(workbook.active.max_row, 2).data_type = "s"
    workbook.save(tmp_path / "review.xlsx")

    commands.run("labels", "import", tmp_path / "review.xlsx")

    assert get_exported_texts(commands) == sorted(TEXTS)


def test_exports_have_ids_merchants_and_evidence(commands, tmp_path):
    text = f"lovely pizza, {ILLNESS_TEXT}"
    comment = make_comment("c-7", text, "m-1", merchant_name="Harbour Curry", platform="app")
    commands.run("import", write_lines(tmp_path / "comments.jsonl", [comment]))
    expected = {
        "comment_id": "c-7",
        "platform": "app",
        "merchant_id": "m-1",
        "merchant_name": "Harbour Curry",
        "evidence_text": ILLNESS_TEXT,
    }

    (queued,) = csv.DictReader(io.StringIO(commands.run("labels", "queue")))
    label_path = write_lines(tmp_path / "labels.jsonl", [{"text": text, "label": 1}])
    commands.run("labels", "import", label_path)
    (exported,) = parse_json_lines(commands.run("labels", "export"))

    assert expected.items() <= queued.items()
    assert expected.items() <= exported.items()


def test_commands_name_the_option_that_replaces_another_persons_label(commands, tmp_path):
    commands.run("import", write_lines(tmp_path / "c.jsonl", [make_comment("1", ILLNESS_TEXT)]))
    commands.run("labels", "add", "1", "unsafe", "--by", "ana")
    path = write_lines(tmp_path / "labels.jsonl", [{"text": ILLNESS_TEXT, "label": 0}])

    with pytest.raises(UserError, match=r"as a hazard by ana .* --replace"):
        commands.run("labels", "add", "1", "safe", "--by", "bo")
    with pytest.raises(UserError, match=r"1 rows contradict .* --replace"):
        commands.run("labels", "import", path, "--by", "bo")
    commands.run("labels", "import", path, "--by", "bo", "--replace")

    (verdict,) = commands.run_json("classify", "-", input=ILLNESS_TEXT, model=None)
    assert not verdict["unsafe"]
    assert verdict["model"] == "label"
