"""The `labels`, `models`, `train` and `evaluate` commands."""

import csv

import pytest

from foodsignal.classifier.bundle import Bundle
from foodsignal_schemas.errors import UserError
from tests.support.comments import (
    COCKROACH_TEXT,
    ILLNESS_TEXT,
    SAFE_TEXT,
    make_comment,
    make_examples,
    write_examples,
    write_lines,
)
from tests.support.system import parse_json_lines

FORMULA = '=HYPERLINK("x","tasty")'


def test_review_queue_round_trips_through_csv(commands, tmp_path):
    texts = {"1": ILLNESS_TEXT, "2": FORMULA, "3": SAFE_TEXT}
    comments = [make_comment(comment_id, text) for comment_id, text in texts.items()]
    commands.run("import", write_lines(tmp_path / "comments.jsonl", comments))
    labels_by_text = {ILLNESS_TEXT: "是", f"'{FORMULA}": "no", SAFE_TEXT: ""}

    header, *rows = csv.reader(commands.run("labels", "queue").splitlines())
    assert sorted(text for _, _, text, *_ in rows) == sorted(labels_by_text)

    labelled_rows = [[labels_by_text[row[2]], *row[1:]] for row in rows]
    review_path = tmp_path / "review.csv"
    with review_path.open("w", encoding="utf-16") as file:
        csv.writer(file).writerows([["label", *header[1:]], *labelled_rows])
    assert "2 new" in commands.run("labels", "import", review_path, "--by", "day-shift")
    assert "0 new" in commands.run("labels", "import", review_path)
    assert [sample["text"] for sample in commands.run_json("labels", "queue")] == [SAFE_TEXT]

    commands.run("labels", "add", "1", "safe", "--by", "night-shift", "--replace")
    exported = parse_json_lines(commands.run("labels", "export"))
    assert [row["label"] for row in exported] == ["safe", "safe"]
    assert [row["labelled_by"] for row in exported] == ["day-shift", "night-shift"]


def test_commands_use_the_promoted_model(commands, small_bundle):
    name = Bundle.load(small_bundle).name
    assert [version["champion"] for version in commands.run_json("models")] == [True]

    commands.run("models", "promote", small_bundle)

    promoted, packaged = commands.run_json("models", "list")
    assert promoted["name"] == name
    assert promoted["champion"]
    assert not packaged["champion"]
    (verdict,) = commands.run_json("classify", "-", input=ILLNESS_TEXT, model=None)
    assert verdict["model"] == name
    assert commands.run("models", "card") == (small_bundle / "card.md").read_text()


def test_trained_model_and_recipe_are_evaluated(commands, tmp_path):
    training_path = write_examples(tmp_path / "training.jsonl", make_examples(150, 1))
    test_path = write_examples(tmp_path / "test.jsonl", make_examples(150, 2))

    commands.run("train", training_path, "--recipe", "linear", "--out", tmp_path / "model")

    (evaluation,) = commands.run_json("evaluate", test_path, "--model", tmp_path / "model")
    assert evaluation["classes"]["unsafe"]["f1"]["value"] > 0.95
    assert commands.run_json("evaluate", test_path, "--folds", 3)[0]["rows"] == 150
    assert "false reports per 10,000" in commands.run("evaluate", test_path)
    with pytest.raises(UserError, match="no model of 'mood'"):
        commands.run("evaluate", test_path, "--task", "mood")


def test_evaluate_writes_report_and_warns_of_training_rows(commands, tmp_path, caplog):
    path = write_examples(tmp_path / "x.jsonl", make_examples(30) + make_examples(20, seed=1))

    commands.run("evaluate", path, "--report", tmp_path / "report.html")

    assert "trained on 30 of these 50 rows" in caplog.text
    assert "Precision against recall" in (tmp_path / "report.html").read_text()


def test_model_of_another_task_classifies_but_cannot_raise_alerts(commands, tmp_path):
    rows = [
        {"text": example.text, "label": "English" if example.text.isascii() else "Chinese"}
        for example in make_examples(80)
    ]
    training_path = write_lines(tmp_path / "training.jsonl", rows)
    comment_path = write_lines(tmp_path / "comments.jsonl", [make_comment("1")])
    model_directory = tmp_path / "model"
    commands.run("train", training_path, "--task", "language", "--out", model_directory)

    (annotation,) = commands.run_json("classify", "-", input=COCKROACH_TEXT, model=model_directory)

    assert list(annotation) == ["id", "label", "score", "model"]
    assert annotation["label"] == "chinese"
    with pytest.raises(UserError, match="alerts need one of 'safety'"):
        commands.run("replay", comment_path, model=model_directory)
