"""The pipeline, on SQLite and on Postgres."""

import threading
from concurrent.futures import ThreadPoolExecutor
from itertools import batched, chain

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sqlalchemy import select

from foodsignal.alerts.queries import AlertFilter, list_alert_summaries
from foodsignal.settings import Settings
from foodsignal.storage.database import Database
from foodsignal_schemas import limits
from foodsignal_schemas.messages import Summary
from foodsignal_schemas.tables import (
    alerts,
    audit,
    comment_revisions,
    comments,
    daily_counts,
    outbox,
    rejects,
    reports,
)
from foodsignal_streamer.pipeline import Pipeline
from foodsignal_streamer.replay import replay_records
from foodsignal_streamer.replay_snapshot import ReplaySnapshot
from tests.support.comments import (
    COCKROACH_TEXT,
    ILLNESS_TEXT,
    SAFE_TEXT,
    START,
    make_comment,
    make_comment_stream,
    make_records,
)
from tests.support.failing_scorer import create_failing_model

NOON = "2026-06-01T12:00:00Z"
EVENING = "2026-06-01T20:00:00Z"


@pytest.fixture
def pipeline(store_settings, database, model):
    # Disables the rules on report counts, which `test_rules.py` covers.
    relaxed_settings = store_settings.model_copy(update={"least_excess": 1e9})
    return Pipeline(relaxed_settings, database, lambda: model)


def get_rows(pipeline, table):
    with pipeline.database.open_connection() as connection:
        return connection.execute(select(table).order_by(*table.primary_key)).all()


def process_messages(pipeline, *messages, **options):
    return pipeline.process_records(make_records(messages), **options)


def test_every_field_is_stored_with_the_verdict(pipeline, model):
    details = {
        "platform": "p",
        "merchant_name": "Tab\t\\N",
        "chain_id": "c",
        "region": "r",
        "item": "i",
        "rating": 1.5,
    }
    process_messages(pipeline, make_comment("1", COCKROACH_TEXT, updated_at=NOON, **details))

    (row,) = get_rows(pipeline, comments)
    (verdict,) = model.classify([COCKROACH_TEXT])
    expected = details | {
        "text": COCKROACH_TEXT,
        "created_at": START,
        "updated_at": START.replace(hour=12),
        "unsafe": True,
        "score": verdict.score,
        "model": model.name,
        "facts": {"foods": ["饺子"], "object": "蟑螂"},
        "hazards": ["foreign_object"],
        "evidence": [[0, len(COCKROACH_TEXT)]],
    }
    assert {name: getattr(row, name) for name in expected} == expected


def test_a_report_opens_a_notice_and_later_ones_join_it(pipeline):
    (event,) = process_messages(
        pipeline, make_comment("0"), make_comment("1", ILLNESS_TEXT, minute=1)
    ).events
    later = process_messages(
        pipeline,
        make_comment("2", COCKROACH_TEXT, minute=2),
        make_comment("3", ILLNESS_TEXT, "other"),
    )

    assert event.type == "alert.opened"
    assert event.severity == "notice"
    assert event.comment_ids == ["1"]
    assert event.at.minute == 1
    assert event.quotes[0].text == ILLNESS_TEXT
    later_events = [(event.merchant_id, event.type) for event in later.events]
    assert later_events == [("m", "alert.updated"), ("other", "alert.opened")]
    alert = list_alert_summaries(pipeline.database, AlertFilter(merchant_id="m")).items[0]
    assert alert.alert_id == event.alert_id
    assert alert.comment_ids == ["2", "1"]
    assert len(get_rows(pipeline, outbox)) == 3


def test_redelivery_changes_nothing(pipeline):
    batch = [
        make_comment("1", ILLNESS_TEXT),
        make_comment("1", ILLNESS_TEXT, platform="other"),
        b"{",
        make_comment("2", ""),
    ]
    assert process_messages(pipeline, *batch).summary == Summary(
        received=4, stored=2, skipped=1, rejected=1
    )
    tables = (comments, alerts, reports, outbox, rejects, daily_counts, audit)
    before = [get_rows(pipeline, table) for table in tables]

    redelivery = process_messages(pipeline, *batch)

    assert redelivery.summary == Summary(received=4, duplicates=2, skipped=1, rejected=1)
    assert redelivery.events == []
    assert [get_rows(pipeline, table) for table in tables] == before


def test_edit_is_reclassified_and_redelivered_old_text_is_a_duplicate(pipeline):
    process_messages(pipeline, make_comment("1", SAFE_TEXT))
    assert len(process_messages(pipeline, make_comment("1", ILLNESS_TEXT)).events) == 1
    assert process_messages(pipeline, make_comment("1", SAFE_TEXT)).summary.duplicates == 1

    assert [(row.text, row.unsafe) for row in get_rows(pipeline, comments)] == [
        (ILLNESS_TEXT, True)
    ]
    assert [row.text for row in get_rows(pipeline, comment_revisions)] == [SAFE_TEXT]


def test_updated_at_determines_the_latest_text(pipeline):
    process_messages(
        pipeline,
        make_comment("1", ILLNESS_TEXT, updated_at=NOON),
        make_comment("1", "late", updated_at="2026-06-01T09:00Z"),
    )
    assert get_rows(pipeline, comments)[0].text == ILLNESS_TEXT
    process_messages(
        pipeline,
        make_comment("2", ILLNESS_TEXT),
        make_comment("2", SAFE_TEXT),
        make_comment("2", ILLNESS_TEXT, updated_at=EVENING),
    )
    assert get_rows(pipeline, comments)[1].text == ILLNESS_TEXT


def test_an_alert_from_a_backfill_is_announced_by_its_first_live_report(pipeline):
    assert process_messages(pipeline, make_comment("old", ILLNESS_TEXT), backfill=True).events == []
    assert get_rows(pipeline, outbox) == []

    (event,) = process_messages(pipeline, make_comment("new", COCKROACH_TEXT, minute=9)).events

    assert event.comment_ids == ["old", "new"]
    assert event.alert_id == get_rows(pipeline, alerts)[0].id


def test_values_at_the_limits_do_not_fail_the_batch(pipeline):
    longest_id = "".join(chr(0x20000 + 97 * index) for index in range(limits.MAX_ID_CHARS))
    message = make_comment(
        longest_id, f"\0\ud83d {ILLNESS_TEXT}", longest_id, platform=longest_id[::-1], rating=1e-60
    )
    assert process_messages(pipeline, message, b"\0\xff").summary == Summary(
        received=2, stored=1, rejected=1
    )
    assert get_rows(pipeline, rejects)[0].payload == b"\0\xff"


def test_a_batch_may_exceed_the_parameters_of_one_statement(pipeline):
    batch = make_records(make_comment(str(number), "ok") for number in range(66_000))
    assert pipeline.process_records(batch).summary.stored == 66_000


def test_failure_rolls_back_the_whole_batch(pipeline, monkeypatch):
    monkeypatch.setattr("foodsignal.alerts.unit_of_work.write_events", lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        process_messages(pipeline, make_comment("1", ILLNESS_TEXT), b"{")
    assert [get_rows(pipeline, table) for table in (comments, alerts, rejects)] == [[], [], []]


def test_text_that_makes_the_model_raise_is_rejected_alone(store_settings, database, model):
    failing_model = create_failing_model(model, "☠")
    pipeline = Pipeline(store_settings, database, lambda: failing_model)

    result = process_messages(
        pipeline, make_comment("1"), make_comment("2", "☠"), make_comment("3", ILLNESS_TEXT)
    )

    assert result.summary.stored == 2
    assert len(result.events) == 1
    assert "the model failed" in get_rows(pipeline, rejects)[0].reason


def test_a_model_that_fails_on_everything_rejects_nothing(store_settings, database, model):
    failing_model = create_failing_model(model, "")
    pipeline = Pipeline(store_settings, database, lambda: failing_model)

    with pytest.raises(RuntimeError, match="injected scorer failure"):
        process_messages(pipeline, make_comment("1"), make_comment("2"))

    assert get_rows(pipeline, rejects) == []


def test_racing_writers_store_each_comment_once_and_open_one_alert(pipeline):
    messages = make_comment_stream(600, merchants=5, unsafe_share=0.3)
    barrier = threading.Barrier(4)

    def write_messages(writer_index):
        barrier.wait()
        records = make_records(messages if writer_index % 2 else messages[::-1])
        return [pipeline.process_records(batch) for batch in batched(records, 100, strict=True)]

    with ThreadPoolExecutor(4) as executor:
        results = list(chain.from_iterable(executor.map(write_messages, range(4))))

    assert sum(result.summary.stored for result in results) == 600
    assert len(get_rows(pipeline, comments)) == 600
    event_types = [event.type for result in results for event in result.events]
    assert event_types.count("alert.opened") == 5
    assert len(get_rows(pipeline, alerts)) == 5


MESSAGES = st.builds(
    make_comment,
    st.sampled_from("1234"),
    st.sampled_from([SAFE_TEXT, ILLNESS_TEXT, COCKROACH_TEXT, ""]),
    st.sampled_from("ab"),
    st.integers(0, 2),
    updated_at=st.sampled_from([None, NOON, EVENING]),
)


@settings(max_examples=25)
@given(st.lists(MESSAGES | st.just(b"{"), max_size=20), st.integers(2, 20))
def test_result_is_independent_of_batch_size(model, messages, batch_size):
    def replay_messages(batch_size):
        pipeline = Pipeline(Settings(), Database.create_temporary(), lambda: model)
        results = replay_records(pipeline, make_records(messages), batch_size)
        snapshot = ReplaySnapshot.from_results(results)
        return {
            "events": snapshot.events,
            "summary": snapshot.summary,
            "comments": [
                row._asdict() | {"stored_at": None} for row in get_rows(pipeline, comments)
            ],
            "reports": get_rows(pipeline, reports),
            "audit": get_rows(pipeline, audit),
        }

    expected = replay_messages(batch_size=1)

    assert replay_messages(batch_size) == expected
    summary = expected["summary"]
    assert summary.stored + summary.duplicates + summary.skipped + summary.rejected == len(messages)
