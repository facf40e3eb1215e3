"""How a worker fills its polls and overlaps them, against real servers."""

import threading
from unittest.mock import Mock

from foodsignal_schemas.tables import comments
from foodsignal_streamer.kafka import faust_app
from tests.support.comments import make_comment
from tests.support.workers import consume_topic, run_worker

TIMEOUT_SECONDS = 30


def test_polls_are_classified_concurrently_and_stored_in_order(system, model):
    is_edit_classified = threading.Event()

    def classify_edit_first(texts, ids):
        if texts == ["The original"]:
            assert is_edit_classified.wait(TIMEOUT_SECONDS)
        verdicts = model.classify(texts, ids)
        is_edit_classified.set()
        return verdicts

    system.overrides["batch_size"] = 1
    system.send_messages([make_comment("1", "The original"), make_comment("1", "The edit")])

    results = consume_topic(system, Mock(classify=classify_edit_first))

    assert [result.summary.stored for result in results] == [1, 1]
    assert [row.text for row in system.get_rows(comments)] == ["The edit"]


def test_poll_includes_messages_that_arrived_after_the_prefetch(system, model, monkeypatch):
    # A busy machine may need longer than the default for one fetch.
    monkeypatch.setattr(faust_app, "_SECOND_FETCH_TIMEOUT_SECONDS", 1)
    is_released = threading.Event()
    batches = []

    def classify_when_released(texts, ids):
        batches.append(ids)
        assert is_released.wait(TIMEOUT_SECONDS)
        return model.classify(texts, ids)

    with run_worker(system, Mock(classify=classify_when_released)) as (_, wait_for):
        system.send_messages([make_comment("first")])
        wait_for(lambda: len(batches) == 1)
        system.send_messages([make_comment("second")])
        wait_for(lambda: len(batches) == 2)
        # No poll is issued while two are in flight, but aiokafka prefetches.
        system.send_messages([make_comment("prefetched")])
        system.send_messages([make_comment("latest")])
        is_released.set()
        wait_for(lambda: system.measure_lag() == 0)

    assert batches[2:] == [["prefetched", "latest"]]
