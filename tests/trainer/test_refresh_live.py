"""Refreshes, promotions and rollbacks under running workers, on the real servers."""

import pytest

from foodsignal.classifier.bundle import WEIGHTS_FILE, Bundle
from foodsignal.classifier.model import Model
from foodsignal.registry import Registry
from foodsignal_schemas.tables import comments
from foodsignal_trainer.examples import Example
from foodsignal_trainer.refresh.history import list_history
from foodsignal_trainer.refresh.labels import add_labels
from foodsignal_trainer.refresh.sampler import load_review_queue
from foodsignal_trainer.training import TrainingConfig, train_bundle
from tests.support.comments import (
    COCKROACH_TEXT,
    ILLNESS_TEXT,
    SAFE_TEXT,
    make_comment,
    make_comment_stream,
    make_examples,
)
from tests.support.normal_priority import NORMAL_PRIORITY_PYTHONPATH, TRAINING_TIMEOUT_SECONDS
from tests.support.system import wait_until
from tests.support.unknown_word_examples import UNSEEN, make_unknown_word_examples


@pytest.fixture
def live(system):
    """Make the workers follow the registry, starting with the default model."""
    system.overrides["model"] = None
    return system


def classify_in_stream(system, comment_id, text):
    """Send a comment, and return its row once a worker has stored it."""
    system.send_messages([make_comment(comment_id, text, merchant=comment_id, created_at=None)])
    (row,) = wait_until(lambda: [row for row in system.get_rows(comments) if row.id == comment_id])
    return row


def label_review_queue(database, examples):
    label_by_text = {example.text: example.label for example in examples}
    labelled = [
        Example(sample.text, label_by_text[sample.text])
        for sample in load_review_queue(database, size=1_500)
        if sample.text in label_by_text
    ]
    add_labels(database, labelled, "night-shift")


def test_a_new_word_is_learned_from_labels_without_a_restart(live):
    worker = live.start("stream")
    trainer = live.start("trainer", python_path=NORMAL_PRIORITY_PYTHONPATH)
    examples = make_unknown_word_examples(120) + make_examples(280, seed=3, unsafe_share=0.1)
    messages = [
        make_comment(f"t{index}", example.text, f"m{index % 40}")
        for index, example in enumerate(examples)
    ]
    live.send_messages(messages)
    before = classify_in_stream(live, "before", UNSEEN)
    live.wait_until_caught_up()
    assert not before.unsafe

    # Nothing is sent until the decision, because the challenger depends on the latest comments.
    label_review_queue(live.database, examples)

    def list_finished_refreshes():
        assert trainer.poll() is None
        return [entry for entry in list_history(live.database) if entry.outcome != "running"]

    (decision,) = wait_until(list_finished_refreshes, TRAINING_TIMEOUT_SECONDS)
    assert decision.outcome == "promoted", decision

    # One batch at a time while the worker swaps models, so a slow machine builds no backlog.
    def send_batch_and_check_swap():
        batch = make_comment_stream(20, seed=len(messages))
        live.send_messages(batch)
        messages.extend(batch)
        live.wait_until_caught_up()
        return decision.model in worker.log()

    wait_until(send_batch_and_check_swap, 400)

    after = [
        classify_in_stream(live, f"after{index}", text)
        for index, text in enumerate([UNSEEN, ILLNESS_TEXT, COCKROACH_TEXT, SAFE_TEXT])
    ]
    assert [row.unsafe for row in after] == [True, True, True, False]
    assert {row.model for row in after} == {decision.model}
    live.wait_until_caught_up()
    expected_ids = [message["id"] for message in messages] + [row.id for row in (before, *after)]
    assert sorted(row.id for row in live.get_rows(comments)) == sorted(expected_ids)
    assert worker.poll() is None

    live.run("rescore")
    assert {row.model for row in live.get_rows(comments)} - {"label"} == {decision.model}
    wait_until(lambda: ["before"] in [event["comment_ids"] for event in live.get_events()])


def test_workers_follow_promotions_and_rollbacks_but_not_a_damaged_bundle(live, small_bundle):
    default_name = Model.load().name
    small_name = Bundle.load(small_bundle).name
    worker = live.start("stream")
    assert classify_in_stream(live, "1", ILLNESS_TEXT).model == default_name

    live.run("models", "promote", small_bundle)
    wait_until(lambda: small_name in worker.log())
    assert classify_in_stream(live, "2", ILLNESS_TEXT).model == small_name

    registry = Registry(live.settings, live.database)
    damaged = train_bundle(make_examples(60, seed=9), TrainingConfig())
    registry.publish_bundle(damaged)
    (live.settings.home / "models" / damaged.name / WEIGHTS_FILE).write_bytes(b"damaged")
    registry.promote_model(damaged.name, "test", "")
    second_worker = live.start("stream")
    wait_until(
        lambda: f"Cannot load {damaged.name}" in worker.log() and small_name in second_worker.log()
    )
    assert classify_in_stream(live, "3", ILLNESS_TEXT).model == small_name

    for _ in range(2):
        live.run("models", "rollback")
    wait_until(
        lambda: worker.log().count(default_name) == 2 and default_name in second_worker.log()
    )
    assert classify_in_stream(live, "4", ILLNESS_TEXT).model == default_name
    outcomes = [entry["outcome"] for entry in live.run_json("models", "history")]
    assert outcomes == ["promoted", "promoted", "rolled back", "rolled back"]
