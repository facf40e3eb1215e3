"""The generated JSON Schemas and reference pages."""

import jsonschema
import pytest

from foodsignal.settings import Settings
from scripts.generate_reference import ROOT, build_json_schemas, render_generated_files
from tests.support.comments import ILLNESS_TEXT, make_comment, write_lines


def validate_message(message, schema_name):
    jsonschema.validate(message, build_json_schemas()[f"{schema_name}.schema.json"])


def test_generated_files_are_current():
    for path, expected in render_generated_files().items():
        assert path.read_text() == expected, "run python -m scripts.generate_reference"


def test_schema_directory_has_only_generated_files():
    assert {path.name for path in (ROOT / "schemas/json").iterdir()} == build_json_schemas().keys()


def test_every_setting_has_a_description():
    assert [name for name, field in Settings.model_fields.items() if not field.description] == []


def test_input_and_output_messages_match_their_schemas(commands, tmp_path):
    message = make_comment(7, ILLNESS_TEXT, merchant=12, rating=1, unknown=True)
    path = write_lines(tmp_path / "one.jsonl", [message])

    event, summary = commands.run_json("replay", path)
    (verdict,) = commands.run_json("classify", path)

    validate_message(message, "comment")
    validate_message(event, "alert-event")
    validate_message(summary, "summary")
    validate_message(verdict, "verdict")


def test_comment_schema_requires_merchant_id():
    with pytest.raises(jsonschema.ValidationError, match="merchant_id"):
        validate_message({"text": "no merchant"}, "comment")
