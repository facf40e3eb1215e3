"""The Models page: measured accuracy, the schedule, the versions and the history."""

import re
from datetime import UTC, datetime, timedelta

import pytest
from sqlalchemy import insert

from foodsignal.classifier.bundle import Bundle
from foodsignal.storage.locks import try_acquire_job_lock
from foodsignal_schemas import tables
from foodsignal_trainer.examples import Example
from foodsignal_trainer.refresh.history import begin_refresh, finish_refresh, list_history
from foodsignal_trainer.refresh.measured_accuracy import measure_accuracy
from foodsignal_trainer.training import TrainingConfig, train_bundle
from tests.support.comments import ILLNESS_TEXT, SAFE_TEXT, make_comment, make_examples

MONDAY = datetime(2026, 6, 1, tzinfo=UTC)


@pytest.fixture
def admin(sqlite_server):
    return sqlite_server.create_session_client("ana", "admin")


def get_confirmations(client):
    return re.findall(r'data-confirm="(.*?)"', client.get("/models").text)


def insert_samples(database, drawn_at, stratum, probability, labels):
    """Insert a sample for each of `labels`, which is None for an unlabelled one."""
    with database.begin_transaction() as connection:
        for index, label in enumerate(labels):
            text = f"{drawn_at} {stratum} {index}"
            shared = {"digest": hash(text), "text": text, "comment_id": text, "platform": ""}
            sample = {"reason": stratum, "probability": probability, "drawn_at": drawn_at}
            connection.execute(insert(tables.samples), shared | sample)
            if label:
                row = {"label": label, "hazards": [], "labelled_by": "", "labelled_at": drawn_at}
                verdict = {"model": "first", "flagged": stratum == "flagged"}
                connection.execute(insert(tables.labels), shared | row | verdict)


def test_accuracy_weights_each_stratum_by_its_population(database):
    # 20 flagged comments, of which 15 are unsafe, and 100 others, of which 10 are.
    insert_samples(database, MONDAY, "flagged", 0.2, ["unsafe"] * 3 + ["safe"])
    insert_samples(database, MONDAY, "random", 0.2, ["unsafe"] + ["safe"] * 9 + [None] * 10)
    insert_samples(database, MONDAY + timedelta(days=8), "flagged", 1, ["unsafe"] * 5)
    insert_samples(database, MONDAY + timedelta(days=14), "random", 1, ["unsafe"])

    measured = measure_accuracy(database)

    third_week, second_week, first_week = measured.weeks.values()
    assert list(map(str, measured.weeks)) == ["2026-06-15", "2026-06-08", "2026-06-01"]
    assert first_week.label_count == 14
    assert first_week.precision.value == pytest.approx(15 / 20)
    assert first_week.recall.value == pytest.approx(15 / 25)
    # The Jeffreys interval of 3 in 4.
    assert first_week.precision.low == pytest.approx(0.28, abs=0.04)
    assert first_week.precision.high == pytest.approx(0.97, abs=0.02)
    assert second_week.recall is None
    assert third_week.recall is None
    assert measured.models["first"].precision.value == pytest.approx(20 / 25)


def test_page_measures_the_model_and_not_its_corrections(sqlite_server, admin):
    texts = [ILLNESS_TEXT, f"{ILLNESS_TEXT} twice", SAFE_TEXT]
    sqlite_server.send_messages(*(make_comment(str(i), text) for i, text in enumerate(texts)))
    sqlite_server.post_json("labels", comment_id="0", label="safe")
    sqlite_server.get_json("labels/queue")
    sqlite_server.post_json("labels", comment_id="1", label="unsafe")
    sqlite_server.post_json("labels", comment_id="2", label="safe")

    html = admin.get("/models").text

    assert re.findall(r"<div>([\d.]+) \([\d.]+–[\d.]+\)</div>", html) == ["0.50", "1.00"]
    assert "3, of which 1 unsafe" in html
    assert "or after 97 more labels" in html


def test_dialogs_name_the_model_and_a_stale_rollback_is_refused(sqlite_server, admin, small_bundle):
    registry = sqlite_server.context.registry
    (packaged,) = registry.list_versions()
    bundle = Bundle.load(small_bundle)
    registry.publish_bundle(bundle)
    assert get_confirmations(admin) == [f"Make {bundle.name} the champion of Safety?"]

    admin.post("/models/promote", data={"name": bundle.name, "reason": "a trial"})
    assert get_confirmations(admin)[0] == f"Roll back from {bundle.name} to {packaged.name}?"
    assert admin.post("/models/rollback", data={"champion": "another"}).status_code == 409
    admin.post("/models/rollback", data={"champion": bundle.name, "reason": "too noisy"})

    assert [
        (entry["replaced"], entry["model"], entry["reason"])
        for entry in sqlite_server.get_json("models/decisions")
    ] == [(packaged.name, bundle.name, "a trial"), (bundle.name, packaged.name, "too noisy")]
    (metrics,) = bundle.manifest.provenance.metrics["calibration"]
    metric_cells = "<td>{rows:,.0f}</td><td>{precision:.2f}</td><td>{recall:.2f}</td>".format(
        **metrics
    )
    assert metric_cells in admin.get("/models").text


def test_model_of_another_task_can_be_rolled_back(sqlite_server, admin):
    examples = [Example(item.text, str(item.text.isascii())) for item in make_examples(60)]
    bundle = train_bundle(examples, TrainingConfig(task="language"))
    sqlite_server.context.registry.publish_and_promote(bundle, "ana", "")

    assert get_confirmations(admin) == [
        f"Roll back {bundle.name}, and leave Language without a model?"
    ]
    fields = re.findall(r'type="hidden" name="(\w+)" value="(.*?)"', admin.get("/models").text)
    admin.post("/models/rollback", data=dict(fields))

    assert sqlite_server.context.registry.get_champion("language") is None


def test_history_lists_a_refresh_when_it_finished(sqlite_server, small_bundle):
    database = sqlite_server.database
    position = begin_refresh(database, 0)
    sqlite_server.context.registry.publish_and_promote(Bundle.load(small_bundle), "ana", "")
    with database.begin_transaction() as connection:
        finish_refresh(connection, position, "refused", "label 40 more unsafe comments")

    assert [entry.outcome for entry in list_history(database)] == ["promoted", "refused"]
    page = sqlite_server.create_token_client("viewer").get("/models")
    assert "label 40 more unsafe comments" in page.text


def test_refresh_is_running_only_while_a_process_holds_its_lock(database):
    with try_acquire_job_lock(database, "refresh"):
        begin_refresh(database, 0)
        assert list_history(database)[0].outcome == "running"

    (entry,) = list_history(database)

    assert entry.outcome == "failed"
    assert entry.reason == "it was interrupted"


def test_page_says_when_the_model_is_pinned(sqlite_server, admin, small_bundle, model):
    assert "FOODSIGNAL_MODEL" not in admin.get("/models").text

    sqlite_server.context.model_directory = small_bundle

    assert f"pinned to {model.name} by FOODSIGNAL_MODEL" in admin.get("/models").text
