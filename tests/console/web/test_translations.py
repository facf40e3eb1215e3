"""The Chinese catalog, and the pages that use it."""

import ast
import subprocess
import sys
from html import unescape
from string import Formatter
from typing import get_args

import numpy as np
import pytest

from foodsignal.alerts.queries import StatusFilter
from foodsignal_console.auth.roles import ROLES
from foodsignal_console.web.display_names import get_display_name
from foodsignal_schemas.messages import HAZARDS, SEVERITIES, Resolution, Symptom
from foodsignal_schemas.translatable import Translatable
from foodsignal_trainer.refresh.history import begin_refresh, finish_refresh
from foodsignal_trainer.refresh.promotion_gate import check_sample_size
from scripts.update_translations import (
    MESSAGE_CLASSES,
    extract_messages,
    iter_python_files,
    read_catalog,
)
from tests.support.comments import ILLNESS_TEXT, make_comment


@pytest.fixture(scope="module")
def extracted_catalog():
    return extract_messages()


@pytest.fixture(scope="module")
def syntax_nodes():
    return [
        (path.name, node)
        for path in iter_python_files()
        for node in ast.walk(ast.parse(path.read_text()))
    ]


@pytest.fixture(scope="module")
def template_arguments(syntax_nodes):
    """Return the first argument of every call to a message class, with its file name."""
    return [
        (file_name, node.args[0])
        for file_name, node in syntax_nodes
        if isinstance(node, ast.Call) and ast.unparse(node.func) in MESSAGE_CLASSES and node.args
    ]


@pytest.fixture
def chinese_client(sqlite_server):
    client = sqlite_server.create_session_client("ana", "admin")
    client.headers["accept-language"] = "zh-CN"
    return client


def get_placeholders(template):
    return {tuple(field) for _, *field in Formatter().parse(template) if field[0] is not None}


def get_first_form(text):
    return text if isinstance(text, str) else text[0]


def test_every_message_has_a_translation_with_the_same_placeholders(extracted_catalog):
    translations = {
        get_first_form(entry.id): get_first_form(entry.string) for entry in read_catalog()
    }
    templates = {get_first_form(message.id) for message in extracted_catalog if message.id}

    assert len(templates) > 400
    assert sorted(template for template in templates if not translations.get(template)) == []
    for template in templates:
        assert get_placeholders(translations[template]) == get_placeholders(template), template


def test_no_template_is_built_by_formatting_or_concatenation(template_arguments):
    def is_built_at_runtime(node):
        is_format_call = isinstance(node, ast.Call) and ast.unparse(node.func).endswith(".format")
        return is_format_call or isinstance(node, ast.JoinedStr | ast.BinOp)

    violations = [
        f"{file_name}:{node.lineno}"
        for file_name, node in template_arguments
        if is_built_at_runtime(node)
    ]

    assert violations == []


def test_babel_extracts_every_literal_template(template_arguments, extracted_catalog):
    literals = [node.value for _, node in template_arguments if isinstance(node, ast.Constant)]

    assert [literal for literal in literals if literal not in extracted_catalog] == []


def test_every_translatable_error_class_is_an_extraction_keyword(syntax_nodes):
    base_names = {*MESSAGE_CLASSES, "TranslatableError"}
    subclass_names = {
        node.name
        for _, node in syntax_nodes
        if isinstance(node, ast.ClassDef) and base_names & set(map(ast.unparse, node.bases))
    }

    assert subclass_names <= set(MESSAGE_CLASSES)


def test_every_enumerated_value_has_a_translatable_display_name():
    codes = [*HAZARDS, *SEVERITIES, *ROLES]
    codes += [*get_args(Symptom), *get_args(Resolution), *get_args(StatusFilter)]

    assert [code for code in codes if not isinstance(get_display_name(code), Translatable)] == []


def test_english_does_not_import_babel():
    program = (
        "import sys; from foodsignal.alerts.reason_formatting import translate_term;"
        "print(translate_term('notice', 'en'), 'babel' in sys.modules)"
    )
    python_path = ":".join(sys.path)

    output = subprocess.check_output(
        [sys.executable, "-c", program], env={"PYTHONPATH": python_path}, text=True
    )

    assert output == "Notice False\n"


def test_error_with_a_parameter_is_chinese_on_a_page_and_english_in_the_api(chinese_client):
    action = {"action": "resolve"}

    page = chinese_client.post("/alerts/m", data=action)
    problem = chinese_client.post("/api/v1/alerts/m/actions", json=action)

    assert "操作 resolve 需要提供 resolution" in unescape(page.text)
    assert problem.json()["detail"] == "resolve needs resolution"


def test_stored_reason_of_the_promotion_gate_is_translated(chinese_client, sqlite_server):
    reason = check_sample_size(np.zeros(0, bool), np.zeros(0, bool))
    position = begin_refresh(sqlite_server.database, 0)
    with sqlite_server.database.begin_transaction() as connection:
        finish_refresh(connection, position, "refused", reason)

    assert "标注太少" in chinese_client.get("/models").text
    assert chinese_client.get("/api/v1/models/decisions").json()[0]["reason"] == str(reason)


def test_validation_error_is_translated(chinese_client):
    assert "：必须小于或等于 366" in chinese_client.get("/overview?days=400").text


def test_values_in_a_translated_message_are_escaped(chinese_client, sqlite_server):
    sqlite_server.post_json("watch-terms", term="<b>curry")
    sqlite_server.send_messages(make_comment("1", "a <b>curry", "<i>shop"))
    alert_id = sqlite_server.get_json("alerts")["items"][0]["alert_id"]

    html = chinese_client.get(f"/alerts/{alert_id}/report").text

    assert "有评论提到“&lt;b&gt;curry”" in html
    assert "商家 &lt;i&gt;shop。" in html


def test_counts_use_the_plural_forms_of_each_language(chinese_client, sqlite_server):
    english_client = sqlite_server.create_token_client("viewer")
    sqlite_server.send_messages(make_comment("1", ILLNESS_TEXT), make_comment("2"))

    assert ">1 report<" in english_client.get("/").text
    assert ">1 条反馈<" in chinese_client.get("/").text


def test_notice_is_translated_and_shown_once(chinese_client):
    chinese_client.post("/alerts", data={"choice": "acknowledge"})

    assert 'data-notice="请先选择告警"' in chinese_client.get("/").text
    assert 'data-notice=""' in chinese_client.get("/").text


def test_unknown_notice_cookie_is_ignored(chinese_client):
    chinese_client.cookies["notice"] = "Inbox"

    assert 'data-notice=""' in chinese_client.get("/").text
