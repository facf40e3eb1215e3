import os
import signal
from datetime import UTC, datetime, timedelta

import pytest
from sqlalchemy import insert, update

from foodsignal.classifier.bundle import Bundle
from foodsignal.classifier.model import Model
from foodsignal.registry import Registry
from foodsignal_schemas.tables import comments, refreshes
from foodsignal_streamer.pipeline import Pipeline
from foodsignal_trainer.examples import Example
from foodsignal_trainer.refresh import cross_validation, history, run
from foodsignal_trainer.refresh.drift import measure_drift
from foodsignal_trainer.refresh.labels import add_labels
from foodsignal_trainer.refresh.suspect_labels import list_suspect_labels
from tests.support.comments import (
    ILLNESS_TEXT,
    SAFE_TEXT,
    make_comment_stream,
    make_examples,
    make_records,
)
from tests.support.system import wait_until
from tests.support.unknown_word_examples import UNSEEN, make_unknown_word_examples

LABELLED = make_unknown_word_examples(80) + make_examples(200, seed=3)
REGRESSION = make_examples(200, seed=5)


@pytest.fixture
def registry(store_settings, database, small_bundle, monkeypatch):
    """Promote the small model, and substitute rehearsal and regression sets that match it."""
    monkeypatch.setattr(
        cross_validation,
        "load_rehearsal_and_regression_sets",
        lambda: (make_examples(400, seed=6), REGRESSION),
    )
    model_registry = Registry(store_settings, database)
    bundle = Bundle.load(small_bundle)
    model_registry.publish_bundle(bundle)
    model_registry.promote_model(bundle.name, "test", "")
    return model_registry


def list_refresh_outcomes(registry):
    return [
        entry.outcome for entry in history.list_history(registry.database) if entry.by == "trainer"
    ]


def test_refresh_does_not_promote_a_rolled_back_model_again(registry, store_settings):
    original_champion = registry.get_champion()
    add_labels(registry.database, LABELLED, "test")
    assert history.is_refresh_due(store_settings, registry.database)

    assert run.run_refresh(registry).promote
    promoted = registry.fetch_bundle(registry.get_champion())
    assert Model.from_bundle(promoted).classify([UNSEEN])[0].unsafe
    assert promoted.manifest.provenance.parent == original_champion

    registry.roll_back("safety", "test", "")
    assert not history.is_refresh_due(store_settings, registry.database)
    assert "rolled back" in str(run.run_refresh(registry).reason)
    assert registry.get_champion() == original_champion
    assert list_refresh_outcomes(registry) == ["promoted", "refused"]


def test_history_translates_nested_templates_and_keeps_untemplated_reasons(registry):
    database = registry.database
    with database.begin_transaction() as connection:
        row = {"started_at": datetime.now(UTC), "last_label": 0, "outcome": "refused"}
        connection.execute(insert(refreshes).values(reason="no {template}", **row))
    add_labels(database, LABELLED[:9], "test")
    result = run.run_refresh(registry)

    def translate_template(template):
        return f"<{template}>"

    old_entry, new_entry = history.list_history(database, translate_template)[-2:]
    assert old_entry.reason == "no {template}"
    assert new_entry.reason == result.reason.format_with(translate_template)
    assert new_entry.reason.count("<") == 6
    assert history.list_history(database)[-1].reason == str(result.reason)


def test_a_wrong_label_is_listed_until_it_is_labelled_again(registry):
    database = registry.database
    mistakes = [Example(ILLNESS_TEXT, "safe"), Example(SAFE_TEXT, "unsafe")]
    add_labels(database, LABELLED + mistakes, "test")
    assert list_suspect_labels(database) == []

    assert run.run_refresh(registry).promote

    scores = {suspect.text: suspect.score for suspect in list_suspect_labels(database)}
    assert scores == pytest.approx({ILLNESS_TEXT: 1, SAFE_TEXT: 0}, abs=0.05)
    add_labels(database, [Example(ILLNESS_TEXT, "unsafe")], "test")
    assert [suspect.text for suspect in list_suspect_labels(database)] == [SAFE_TEXT]


def test_a_promotion_made_during_a_refresh_is_not_overruled(registry, monkeypatch):
    add_labels(registry.database, LABELLED, "test")
    publish_bundle = registry.publish_bundle

    def publish_then_roll_back(bundle):
        publish_bundle(bundle)
        registry.roll_back("safety", "test", "")

    monkeypatch.setattr(registry, "publish_bundle", publish_then_roll_back)
    assert "changed meanwhile" in str(run.run_refresh(registry).reason)
    assert registry.get_champion() is None


def test_refresh_is_due_for_few_labels_only_after_the_interval(registry, store_settings):
    database = registry.database
    add_labels(database, LABELLED[:3], "test")
    assert "too few" in str(run.run_refresh(registry).reason)
    add_labels(database, LABELLED[3:6], "test")
    assert not history.is_refresh_due(store_settings, database)
    with database.begin_transaction() as connection:
        connection.execute(
            update(refreshes).values(started_at=datetime.now(UTC) - timedelta(hours=25))
        )
    assert history.is_refresh_due(store_settings, database)


def test_refresh_is_exclusive_and_a_killed_one_publishes_nothing(registry, store_settings, cli):
    champion = registry.get_champion()
    url = store_settings.database_url
    add_labels(
        registry.database, make_unknown_word_examples(300) + make_examples(600, seed=3), "test"
    )
    process = cli.start(
        "trainer", "--once", model=None, database_url=url and url.get_secret_value()
    )
    wait_until(lambda: list_refresh_outcomes(registry) == ["running"])
    process.send_signal(signal.SIGSTOP)
    assert os.getpriority(os.PRIO_PROCESS, process.pid) == min(os.nice(0) + 5, 19)
    assert run.run_refresh(registry) is None

    process.kill()
    process.wait()

    assert registry.get_champion() == champion
    assert len(registry.list_versions()) == 2
    assert wait_until(lambda: run.run_refresh(registry)).promote
    assert list_refresh_outcomes(registry) == ["failed", "promoted"]


@pytest.mark.parametrize(("unsafe_share", "drifting"), [(0.05, False), (0.25, True)])
def test_drift_in_the_flag_rate_is_reported(
    store_settings, database, model, unsafe_share, drifting
):
    pipeline = Pipeline(store_settings, database, lambda: model)
    pipeline.process_records(make_records(make_comment_stream(2_000, seed=1)))
    assert measure_drift(database).score_shift is None
    with database.begin_transaction() as connection:
        connection.execute(update(comments).values(stored_at=datetime.now(UTC) - timedelta(days=2)))
    pipeline.process_records(
        make_records(make_comment_stream(1_000, seed=2, unsafe_share=unsafe_share))
    )

    drift = measure_drift(database)

    assert drift.comments == (2_000, 1_000)
    assert drift.drifting == drifting
    assert drift.flag_rate == pytest.approx((0.05, unsafe_share), abs=0.03)
