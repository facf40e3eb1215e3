"""`train` and `models promote` compare a model with a constant prediction."""

import pytest

from foodsignal.classifier.model import Model
from foodsignal_schemas.errors import UserError
from foodsignal_trainer.examples import Example
from tests.support.comments import make_examples, write_examples
from tests.support.system import ROOT


def test_a_model_of_random_labels_is_promoted_only_by_force(commands, tmp_path, caplog):
    examples = [
        Example(example.text, "unsafe" if index % 4 == 0 else "safe")
        for index, example in enumerate(make_examples(120))
    ]
    path = write_examples(tmp_path / "random.jsonl", examples)

    header, f1_row, *_ = commands.run("train", path, "--out", tmp_path / "m").splitlines()

    assert header.split() == ["120", "validation", "rows", "model", "constant"]
    assert f1_row.split()[::2] == ["F1", "0.400"]
    assert "no better than flagging every text" in caplog.text
    with pytest.raises(UserError, match=r"no better than flagging every text.*--force"):
        commands.run("models", "promote", tmp_path / "m")
    assert len(commands.run_json("models")) == 1
    assert "is the champion" in commands.run("models", "promote", tmp_path / "m", "--force")


def test_the_example_file_trains_a_working_model(commands, tmp_path):
    commands.run("train", ROOT / "examples/labelled.csv", "--out", tmp_path / "m")
    commands.run("models", "promote", tmp_path / "m")

    texts = ["hello", "The delivery was late", "I got food poisoning", "菜里有蟑螂"]
    verdicts = Model.load(tmp_path / "m").classify(texts)
    assert [verdict.unsafe for verdict in verdicts] == [False, False, True, True]
