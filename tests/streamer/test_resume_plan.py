"""Where a group resumes, and the batch size, without servers."""

from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st
from kafka import OffsetAndMetadata, TopicPartition

from foodsignal.settings import Settings
from foodsignal_streamer.kafka.batches import compute_batch_size
from foodsignal_streamer.kafka.positions import (
    Position,
    PositionMismatchError,
    advance_positions,
    read_positions,
    write_positions,
)
from foodsignal_streamer.kafka.resume import WORKER_METADATA, compute_plan
from foodsignal_streamer.kafka.topics import PartitionState

NOW = datetime(2026, 6, 1, tzinfo=UTC)
SETTINGS = Settings()
PARTITION = TopicPartition("comments", 0)


def create_position(next_offset, topic_id="a"):
    return Position(topic_id, next_offset, 0, NOW)


def create_state(start_offset, end_offset, committed_offset=None, metadata=""):
    commit = None if committed_offset is None else OffsetAndMetadata(committed_offset, metadata)
    return PartitionState("a", start_offset, end_offset, end_offset, commit)


@pytest.mark.parametrize(
    ("position", "state", "expected_offset", "expected_gaps"),
    [
        pytest.param(None, create_state(10, 90), 10, [], id="new group"),
        pytest.param(None, create_state(10, 90, 50), 50, [], id="upgraded group"),
        pytest.param(None, create_state(60, 90, 50), 60, [(50, 60)], id="upgraded, retention"),
        pytest.param(None, create_state(0, 90, 50, WORKER_METADATA), 0, [], id="empty database"),
        pytest.param(create_position(30), create_state(10, 90, 50), 30, [], id="restore"),
        pytest.param(create_position(30), create_state(10, 90), 30, [], id="expired commit"),
        pytest.param(create_position(30), create_state(40, 90, 50), 40, [(30, 40)], id="retention"),
        pytest.param(create_position(50), create_state(10, 90, 20), 20, [], id="reset backwards"),
        pytest.param(create_position(50), create_state(10, 90, 0), 10, [], id="reset below start"),
        pytest.param(create_position(50, "b"), create_state(0, 90), 0, [(50, None)], id="new id"),
        pytest.param(create_position(50), create_state(5, 20, 50), 5, [(50, None)], id="truncated"),
        pytest.param(create_position(50, None), create_state(0, 90), 50, [], id="first topic id"),
    ],
)
def test_plan_returns_resume_offset_and_gaps(position, state, expected_offset, expected_gaps):
    stored = {PARTITION: position} if position else {}

    plan = compute_plan(SETTINGS, stored, {PARTITION: state}, NOW)

    assert plan.starts[PARTITION].next_offset == expected_offset
    assert [(gap.start_offset, gap.end_offset) for gap in plan.gaps] == expected_gaps


def test_partition_added_to_a_consumed_topic_is_due_from_offset_zero():
    added = TopicPartition("comments", 1)

    plan = compute_plan(SETTINGS, {PARTITION: create_position(5)}, {added: create_state(3, 9)}, NOW)

    assert [(gap.start_offset, gap.end_offset) for gap in plan.gaps] == [(0, 3)]
    assert plan.starts[added].backfill_end_offset == 0


@pytest.mark.parametrize(("committed_offset", "expected"), [(None, 90), (50, 0)])
def test_only_a_new_group_has_history_to_backfill(committed_offset, expected):
    plan = compute_plan(SETTINGS, {}, {PARTITION: create_state(0, 90, committed_offset)}, NOW)

    assert plan.starts[PARTITION].backfill_end_offset == expected
    assert plan.starts[PARTITION].backfill_before == NOW - timedelta(days=14)


@given(st.lists(st.integers(0, 20), min_size=3, max_size=3), st.none() | st.integers(0, 20))
def test_each_unstored_offset_is_read_or_in_a_gap_recorded_once(offsets, committed_offset):
    stored_offset, start_offset, _ = offsets
    end_offset = max(offsets)
    states = {PARTITION: create_state(start_offset, end_offset, committed_offset)}

    plan = compute_plan(SETTINGS, {PARTITION: create_position(stored_offset)}, states, NOW)

    readable = set(range(plan.starts[PARTITION].next_offset, end_offset))
    lost = {n for gap in plan.gaps for n in range(gap.start_offset, gap.end_offset)}
    assert lost == set(range(stored_offset, start_offset))
    assert readable | lost >= set(range(stored_offset, end_offset))
    assert compute_plan(SETTINGS, plan.positions, states, NOW).changes == {}


def test_position_neither_skips_nor_moves_backwards(database):
    with database.begin_transaction() as connection:
        write_positions(connection, "group", {PARTITION: create_position(10)})
        advance_positions(connection, "group", {PARTITION: create_position(10)}, {PARTITION: 20})
        advance_positions(connection, "group", {PARTITION: create_position(5)}, {PARTITION: 15})
        for start in (create_position(21), create_position(0, "recreated")):
            with pytest.raises(PositionMismatchError):
                advance_positions(connection, "group", {PARTITION: start}, {PARTITION: 30})

        assert read_positions(connection, "group") == {PARTITION: create_position(20)}


@pytest.mark.parametrize(
    ("batch_size", "record_count", "classify_seconds", "store_seconds", "expected"),
    [
        pytest.param(2_000, 2_000, 8, 0.1, 500, id="slow model"),
        pytest.param(2_000, 2_000, 0.1, 10, 400, id="slow store"),
        pytest.param(100, 100, 0.01, 10, 100, id="constant store latency"),
        pytest.param(100, 100, 0.01, 0.01, 200, id="full and fast"),
        pytest.param(2_000, 3, 0.01, 0.01, 2_000, id="idle"),
    ],
)
def test_batch_size_follows_the_slower_step(
    batch_size, record_count, classify_seconds, store_seconds, expected
):
    assert compute_batch_size(batch_size, record_count, classify_seconds, store_seconds) == expected
