"""Labels correct the verdicts of their text, and change its reports and alerts."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sqlalchemy import text as sql

from foodsignal.comments.labels import get_label
from foodsignal.comments.search import find_comment
from foodsignal_console.services import labeling
from foodsignal_console.services.alert_actions import AlertAction, perform_alert_action
from foodsignal_console.services.server_context import ServerContext
from foodsignal_schemas import tables
from foodsignal_streamer.pipeline import Pipeline
from foodsignal_streamer.rescore import rescore_comments
from foodsignal_trainer.examples import Example
from tests.console.services.helpers import erase_id, only_sqlite, read_column, read_rows
from tests.support.system import wait_until
from tests.support.timeline import NOTICE, KeywordModel, create_timeline

MISSED_TEXT = "the sauce fizzed on my tongue"
FLAGGED_TEXT = "no illness here, only a lovely lunch"
HISTORY_FIELDS = {"events", "audit_entry_count", "touched_at"}


class RefreshedModel(KeywordModel):
    name = "refreshed"

    def classify(self, texts, ids=None):
        return super().classify(texts, ids or ["1"] * len(texts))


class Reviewers:
    """People who label through a context of their own, as in another process than the worker's."""

    def __init__(self, timeline):
        self.timeline = timeline
        self.context = ServerContext(timeline.settings, timeline.database, lambda _: None)
        self.context.set_model_source(RefreshedModel)

    def add_label(self, comment_id, label, *hazards, by="ana", replaces=0):
        request = labeling.LabelRequest(label, hazards, replaces)
        return labeling.label_comment(self.context, by, comment_id, None, request)

    def undo_label(self, label):
        labeling.undo_label(self.context, label.labelled_by, label.position)

    def perform_action(self, action, merchant="m", **fields):
        perform_alert_action(self.context, "bo", merchant, AlertAction(action, **fields))


@pytest.fixture
def reviewers(timeline):
    return Reviewers(timeline)


def send_text(timeline, comment_id, text, merchant="m", hour=0):
    return timeline.send_comment(hour, "", id=comment_id, text=text, merchant_id=merchant)


def get_verdict(timeline, comment_id):
    return find_comment(timeline.database, comment_id, None).verdict


def get_open_merchants(timeline):
    alerts = read_rows(timeline.database, tables.alerts)
    return sorted(alert.merchant_id for alert in alerts if not alert.resolution)


def read_state(timeline):
    """Return what an undo must restore, without withdrawn reports and alerts."""
    database = timeline.database
    counts = {}
    for row in read_rows(database, tables.daily_counts):
        counts[row[:4]] = counts.get(row[:4], 0) + row[-1]
    return {
        "comments": read_rows(database, tables.comments),
        "labels": read_rows(database, tables.labels),
        "counts": {key: count for key, count in counts.items() if count},
        "reports": [row for row in read_rows(database, tables.reports) if row.state != "withdrawn"],
        "alerts": [
            {name: value for name, value in row._asdict().items() if name not in HISTORY_FIELDS}
            for row in read_rows(database, tables.alerts)
            if row.resolution != "withdrawn"
        ],
    }


def test_labels_apply_to_their_comments_and_to_later_repeats(timeline, reviewers):
    send_text(timeline, "missed", MISSED_TEXT, "a")
    send_text(timeline, "flagged", FLAGGED_TEXT, "b")

    reviewers.add_label("missed", "unsafe", "spoilage")
    reviewers.add_label("flagged", "safe")

    assert send_text(timeline, "missed again", MISSED_TEXT, "c") == [NOTICE]
    assert send_text(timeline, "flagged again", FLAGGED_TEXT, "d") == []
    assert send_text(timeline, "similar", f"{FLAGGED_TEXT}?", "e") == [NOTICE]
    assert get_open_merchants(timeline) == ["a", "c", "e"]
    assert get_verdict(timeline, "missed").hazards == ["spoilage"]
    assert get_verdict(timeline, "missed again").model == "label"
    assert not get_verdict(timeline, "flagged").unsafe


@only_sqlite
def test_rescore_keeps_corrections(timeline, reviewers):
    send_text(timeline, "missed", MISSED_TEXT, "a")
    send_text(timeline, "flagged", FLAGGED_TEXT, "b")
    reviewers.add_label("missed", "unsafe")
    reviewers.add_label("flagged", "safe")

    pipeline = Pipeline(timeline.settings, timeline.database, RefreshedModel)
    (result,) = rescore_comments(pipeline, None, announce=True)

    assert result.flagged == 0
    assert result.cleared == 0
    assert get_open_merchants(timeline) == ["a"]


def test_worker_sees_a_label_that_follows_an_undone_one(timeline, reviewers):
    send_text(timeline, "1", "a first text")
    send_text(timeline, "2", MISSED_TEXT)
    label = reviewers.add_label("1", "unsafe")
    send_text(timeline, "3", "the worker has now read that label")
    reviewers.undo_label(label)
    reviewers.add_label("2", "unsafe")

    assert send_text(timeline, "4", "a first text", "a") == []
    assert send_text(timeline, "5", MISSED_TEXT, "b") == [NOTICE]


@pytest.mark.parametrize("store_settings", ["postgres"], indirect=True)
def test_label_reaches_a_copy_whose_batch_is_in_flight(timeline, reviewers, monkeypatch):
    send_text(timeline, "1", MISSED_TEXT, "a")
    correct_comments = timeline.pipeline.corrector.correct_comments
    futures = []

    def is_label_waiting_or_done():
        query = "SELECT count(*) FROM pg_stat_activity WHERE wait_event = 'advisory' AND datname = "
        with timeline.database.open_connection() as connection:
            return connection.scalar(sql(query + "current_database()")) or futures[0].done()

    def correct_then_label(connection, batch):
        corrected = correct_comments(connection, batch)
        futures.append(executor.submit(reviewers.add_label, "1", "unsafe"))
        wait_until(is_label_waiting_or_done)
        return corrected

    monkeypatch.setattr(timeline.pipeline.corrector, "correct_comments", correct_then_label)
    with ThreadPoolExecutor() as executor:
        send_text(timeline, "2", MISSED_TEXT, "b")

    assert get_open_merchants(timeline) == ["a", "b"]


@only_sqlite
def test_erasure_removes_the_correction(timeline, reviewers):
    send_text(timeline, "1", FLAGGED_TEXT)
    reviewers.add_label("1", "safe")
    assert send_text(timeline, "2", FLAGGED_TEXT, "a") == []

    erase_id(timeline, "comment", "1")

    assert read_rows(timeline.database, tables.labels) == []
    assert send_text(timeline, "3", FLAGGED_TEXT, "b") == [NOTICE]


def test_hazard_label_raises_an_alert_for_every_merchant_even_if_dismissed(timeline, reviewers):
    for merchant in "abc":
        send_text(timeline, f"missed {merchant}", MISSED_TEXT, merchant)
    send_text(timeline, "flagged", FLAGGED_TEXT, "d")
    reviewers.perform_action("dismiss", "d", comment_id="flagged")
    assert get_open_merchants(timeline) == []

    missed_label = reviewers.add_label("missed a", "unsafe")
    flagged_label = reviewers.add_label("flagged", "unsafe", "illness")

    assert get_open_merchants(timeline) == ["a", "b", "c", "d"]
    assert len(missed_label.alert_ids) == 3
    assert flagged_label.alert_ids == [timeline.get_alert("d").alert_id]


@only_sqlite
def test_imported_labels_correct_stored_comments_and_skip_conflicts(timeline, reviewers):
    send_text(timeline, "missed", MISSED_TEXT, "a")
    send_text(timeline, "flagged", FLAGGED_TEXT, "b")
    reviewers.add_label("flagged", "unsafe")
    examples = [Example(MISSED_TEXT, "unsafe"), Example(FLAGGED_TEXT, "safe")]

    result = labeling.import_labels(reviewers.context, "bo", examples)

    assert result.changed_count == 1
    assert [label.text for label in result.conflicts] == [FLAGGED_TEXT]
    assert get_open_merchants(timeline) == ["a", "b"]
    labeling.import_labels(reviewers.context, "bo", examples, replace_others=True)
    assert get_open_merchants(timeline) == ["a"]


@only_sqlite
def test_safe_label_does_not_close_a_protected_alert(timeline, reviewers):
    send_text(timeline, "1", "illness and a night in hospital")

    label = reviewers.add_label("1", "safe")

    assert label.alert_ids == []
    assert timeline.get_alert().comment_ids == ["1"]
    assert get_open_merchants(timeline) == ["m"]


@only_sqlite
def test_hazard_label_removes_no_hazard_that_the_model_found(timeline, reviewers):
    send_text(timeline, "1", FLAGGED_TEXT)

    reviewers.add_label("1", "unsafe", "hygiene")
    reviewers.add_label("1", "unsafe", "spoilage")

    assert get_verdict(timeline, "1").hazards == ["spoilage", "illness"]


@only_sqlite
def test_contradicting_an_unseen_label_raises_and_changes_nothing(timeline, reviewers):
    send_text(timeline, "1", MISSED_TEXT)
    first_label = reviewers.add_label("1", "unsafe", "illness")

    with pytest.raises(labeling.LabelConflictError, match="as a hazard by ana"):
        reviewers.add_label("1", "safe", by="bo")
    assert get_open_merchants(timeline) == ["m"]

    reviewers.add_label("1", "safe", by="bo", replaces=first_label.position)
    assert get_open_merchants(timeline) == []
    with pytest.raises(labeling.LabelConflictError, match="as safe by bo"):
        reviewers.undo_label(first_label)


def test_undo_resolves_the_confirmed_alert_that_a_label_reopened(timeline, reviewers):
    send_text(timeline, "1", "illness after the soup")
    send_text(timeline, "2", MISSED_TEXT)
    reviewers.perform_action("resolve", resolution="confirmed")
    state = read_state(timeline)

    label = reviewers.add_label("2", "unsafe", "spoilage")
    assert get_open_merchants(timeline) == ["m"]
    reviewers.undo_label(label)

    assert read_state(timeline) == state
    events = read_column(timeline.database, tables.alerts.c.events)
    assert events == [["alert.opened", "alert.resolved", "alert.opened", "alert.resolved"]]


@only_sqlite
def test_undo_keeps_later_changes_and_withdraws_later_repeats(timeline, reviewers):
    send_text(timeline, "1", MISSED_TEXT)
    label = reviewers.add_label("1", "unsafe")
    send_text(timeline, "2", "illness after the soup")
    send_text(timeline, "3", MISSED_TEXT, "other")

    reviewers.undo_label(label)

    assert get_open_merchants(timeline) == ["m"]
    assert timeline.get_alert().comment_ids == ["2"]
    assert not get_verdict(timeline, "3").unsafe


@settings(max_examples=25)
@given(
    texts=st.lists(st.sampled_from([MISSED_TEXT, FLAGGED_TEXT, "illness hospital"]), min_size=1),
    action=st.sampled_from(["acknowledge", "confirmed", "false_alarm", "not_confirmed", None]),
    choice=st.sampled_from([("safe",), ("unsafe",), ("unsafe", "illness"), ("unsafe", "allergen")]),
)
def test_undo_restores_the_whole_state(texts, action, choice):
    timeline = create_timeline()
    reviewers = Reviewers(timeline)
    for index, text in enumerate(texts[:5]):
        send_text(timeline, str(index), text, "ab"[index % 2], hour=index)
    if action == "acknowledge" and "a" in get_open_merchants(timeline):
        reviewers.perform_action(action, "a")
    elif action and "a" in get_open_merchants(timeline):
        reviewers.perform_action("resolve", "a", resolution=action)
    state = read_state(timeline)

    reviewers.undo_label(reviewers.add_label("0", *choice, replaces=None))

    assert read_state(timeline) == state
    for alert in read_rows(timeline.database, tables.alerts):
        assert (alert.events[-1] == "alert.resolved") == bool(alert.resolution)


@pytest.mark.parametrize(
    ("resolution", "expected_labels"),
    [("confirmed", ["unsafe"]), ("false_alarm", ["safe"]), ("not_confirmed", [])],
)
@only_sqlite
def test_resolution_labels_the_reports_until_reopened(
    timeline, reviewers, resolution, expected_labels
):
    send_text(timeline, "1", FLAGGED_TEXT)

    reviewers.perform_action("resolve", resolution=resolution)
    assert read_column(timeline.database, tables.labels.c.label) == expected_labels

    reviewers.perform_action("reopen")
    assert read_rows(timeline.database, tables.labels) == []
    assert get_verdict(timeline, "1").unsafe
    assert timeline.get_alert().comment_ids == ["1"]


@only_sqlite
def test_dismissal_holds_for_a_copy_but_hides_no_other_report(timeline, reviewers):
    send_text(timeline, "long", FLAGGED_TEXT)
    send_text(timeline, "short", "illness again")
    reviewers.perform_action("resolve", resolution="false_alarm")

    assert send_text(timeline, "copy", FLAGGED_TEXT, "a") == []
    assert send_text(timeline, "coincidence", "illness again", "b") == [NOTICE]
    assert send_text(timeline, "long", FLAGGED_TEXT, "corrected merchant") == [NOTICE]


@only_sqlite
def test_dismissal_does_not_replace_a_direct_label(timeline, reviewers):
    send_text(timeline, "1", MISSED_TEXT)
    reviewers.add_label("1", "unsafe")

    reviewers.perform_action("dismiss", comment_id="1")

    assert get_label(timeline.database, MISSED_TEXT).labelled_by == "ana"
    assert get_open_merchants(timeline) == []
