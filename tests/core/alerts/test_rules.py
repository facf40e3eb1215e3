"""The events that the rules emit for comments at given hours."""

import itertools
import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from foodsignal.alerts.watch_terms import add_watch_term, remove_watch_term
from tests.support.timeline import CLUSTER, NOTICE, create_timeline, to_timestamp

EXCESS = "escalated warning excess"
PASTED_TEXT = "illness struck my whole family, never eat here"


@pytest.mark.parametrize(
    "words", ["illness hospital", "illness several", "foreign_object sharp", "allergen", "chemical"]
)
def test_one_severe_report_is_a_warning(words):
    assert create_timeline().send_comment(0, words) == ["opened warning severe_report"]


@pytest.mark.parametrize(
    ("words", "expected_factor"),
    [("illness admitted", "a hospital admission"), ("illness many", "at least 30 people ill")],
)
def test_one_grave_report_is_critical(words, expected_factor):
    timeline = create_timeline()

    assert timeline.send_comment(0, words) == ["opened critical severe_report"]
    assert timeline.events[0].why == f"A severe report: {expected_factor}"


def test_two_illness_reports_at_a_small_merchant_escalate_once(timeline):
    timeline.send_messages(timeline.make_safe_messages(3, 0, 40))

    assert timeline.send_comment(0, "illness") == [NOTICE]
    assert timeline.send_comment(41, "illness") == [CLUSTER]
    assert timeline.send_comment(50, "illness") == []

    event = timeline.events[-1]
    assert event.why == "A suspected cluster: 2 people report illness in 41 hours; 0.01 expected"
    assert event.comment_ids == ["c4", "c5"]
    assert len(event.quotes) == 2
    assert event.sequence == 2


def test_two_illness_reports_in_500_comments_are_no_cluster(timeline):
    timeline.send_messages(timeline.make_safe_messages(498, 0, 40))

    assert timeline.send_comment(0, "illness") == [NOTICE]
    assert timeline.send_comment(41, "illness") == []


def test_illness_reports_over_72_hours_apart_are_no_cluster():
    timeline = create_timeline()

    assert timeline.send_comment(0, "illness") == [NOTICE]
    assert timeline.send_comment(73, "illness") == [EXCESS]


@pytest.mark.parametrize(
    ("shared_fields", "expected"),
    [
        pytest.param({"author_id": "angry"}, [NOTICE], id="one author"),
        pytest.param({"text": PASTED_TEXT}, [NOTICE], id="pasted"),
        pytest.param({"author_id": None}, [NOTICE, CLUSTER], id="anonymous"),
        pytest.param({"author_id": 0}, [NOTICE, CLUSTER], id="user zero"),
        pytest.param({"text": "illness"}, [NOTICE, CLUSTER], id="too short to be pasted"),
    ],
)
def test_reports_are_deduplicated_by_author_and_text(shared_fields, expected):
    timeline = create_timeline()
    messages = timeline.make_messages(range(20), "illness", **shared_fields)

    assert timeline.send_messages(messages) == expected


def test_review_spam_is_no_cluster_and_does_not_hide_a_later_one():
    timeline = create_timeline()
    variants = [f"illness {PASTED_TEXT}!", f"illness {PASTED_TEXT.upper()}"]
    spam = [
        timeline.make_message(index / 100, "", text=variants[index % 2]) for index in range(300)
    ]

    assert timeline.send_messages(spam) == [NOTICE]
    assert timeline.send_messages(timeline.make_messages([500, 510, 520], "illness"))[-1] == CLUSTER


@pytest.mark.parametrize("hours", list(itertools.permutations([0, 30, 60])))
def test_cluster_is_found_in_any_arrival_order(hours):
    timeline = create_timeline()
    timeline.send_messages(timeline.make_safe_messages(30, 0, 60))
    timeline.send_comment(hours[0], "illness")

    assert CLUSTER not in timeline.send_comment(hours[1], "illness")
    assert CLUSTER in timeline.send_comment(hours[2], "illness")


def test_comment_dated_in_the_future_counts_from_its_arrival(timeline):
    timeline.send_comment(0, "illness")
    message = timeline.make_message(0, "illness", created_at="2150-01-01")

    assert timeline.send_messages([message], arrival_hour=5) == [CLUSTER]
    assert timeline.events[-1].at == to_timestamp(5)


def test_large_merchant_has_a_notice_for_its_baseline_and_a_cluster_for_an_outbreak():
    timeline = create_timeline()
    rng = random.Random(0)
    baseline = [
        timeline.make_message(index * 24 / 400, "illness" if rng.random() < 0.012 else "tasty")
        for index in range(24_000)
    ]
    outbreak = timeline.make_messages([1440 + index / 10 for index in range(60)], "illness")

    assert timeline.send_messages(baseline) == [NOTICE]
    assert timeline.send_messages(outbreak)[-1] == CLUSTER


@pytest.mark.parametrize(("past_report_count", "expected"), [(0, [NOTICE, EXCESS]), (20, [NOTICE])])
def test_excess_is_relative_to_the_merchants_history(past_report_count, expected):
    timeline = create_timeline()
    timeline.send_messages(timeline.make_safe_messages(300, -1800, -400))
    past_hours = [-1800 + 70 * index for index in range(past_report_count)]
    timeline.send_messages(timeline.make_messages(past_hours, "spoilage"), backfill=True)
    timeline.send_messages(timeline.make_safe_messages(20, 0, 100))

    assert timeline.send_messages(timeline.make_messages(range(100, 104), "spoilage")) == expected


@pytest.mark.parametrize(("peer_rate", "expected"), [(0.01, [NOTICE, EXCESS]), (0.2, [NOTICE])])
def test_excess_is_relative_to_the_peer_rate(peer_rate, expected):
    timeline = create_timeline()
    rng = random.Random(0)
    peer_messages = [
        timeline.make_message(
            -200, "spoilage" if rng.random() < peer_rate else "tasty", merchant_id=f"p{index % 99}"
        )
        for index in range(3_000)
    ]
    timeline.send_messages(peer_messages)
    timeline.send_messages(timeline.make_safe_messages(10, 0, 9))

    assert timeline.send_messages(timeline.make_messages([10, 10, 10], "spoilage")) == expected


@pytest.mark.parametrize(("field", "rule"), [("chain_id", "chain"), ("item", "item")])
def test_one_hazard_at_two_merchants_of_a_chain_or_item_is_a_warning(timeline, field, rule):
    fields = {field: "salad"}
    timeline.send_comment(0, "spoilage", merchant_id="north", **fields)

    assert timeline.send_comment(1, "hygiene", merchant_id="east", **fields) == [NOTICE]
    assert timeline.send_comment(2, "spoilage", merchant_id="south", **fields) == [
        f"opened warning {rule}"
    ]
    assert timeline.events[-1].comment_ids == ["c1", "c3"]
    assert timeline.events[-1].reason.about == "salad"


@pytest.mark.parametrize("field", ["chain_id", "item"])
def test_two_reports_in_a_large_chain_or_item_are_notices(field):
    timeline = create_timeline()
    fields = {field: "salad"}
    timeline.send_messages(timeline.make_safe_messages(400, 0, 2, merchant_id="west", **fields))

    assert timeline.send_comment(3, "spoilage", merchant_id="north", **fields) == [NOTICE]
    assert timeline.send_comment(3, "spoilage", merchant_id="south", **fields) == [NOTICE]


def test_edits_open_withdraw_and_escalate_a_notice(timeline):
    message = timeline.make_message(0, "tasty")
    timeline.send_messages([message])

    assert timeline.send_edit(message, "illness") == [NOTICE]
    assert timeline.send_edit(message, "sorry, wrong shop") == ["resolved withdrawn"]
    assert timeline.send_edit(message, "illness") == [NOTICE]
    assert timeline.send_edit(message, "illness hospital") == ["escalated warning severe_report"]
    assert len({event.id for event in timeline.events}) == 4


def test_dismissed_report_stops_counting(timeline):
    timeline.send_messages(timeline.make_messages([0, 1], "illness"))

    timeline.person.dismiss_report("m", "c2")

    assert timeline.get_alert().severity == "notice"
    assert timeline.get_alert().comment_ids == ["c1"]
    assert timeline.send_comment(2, "illness") == [CLUSTER]
    assert timeline.events[-1].comment_ids == ["c1", "c3"]


def test_edit_without_new_claims_keeps_a_cluster_and_a_dismissal(timeline):
    first, second = timeline.make_messages([0, 5], "illness", author_id=None)
    timeline.send_messages([first, second])

    timeline.send_edit(first | {"updated_at": to_timestamp(120).isoformat()}, "still the illness")
    assert timeline.get_alert().severity == "critical"

    timeline.person.dismiss_report("m", second["id"])
    assert timeline.send_edit(second, "illness I said") == []
    assert timeline.send_edit(second, "illness hospital") == [CLUSTER]


def test_watch_term_raises_an_alert_for_a_safe_verdict(timeline):
    add_watch_term(timeline.database, "Almond  Butter", "warning", "test")
    add_watch_term(timeline.database, "预制菜", "notice", "test")
    add_watch_term(timeline.database, "rat", "critical", "test")

    assert timeline.send_comment(0, "top rating") == []
    assert timeline.send_comment(0, "那是預製菜吧") == ["opened notice watch_term"]
    assert timeline.send_comment(0, "loved the ALMOND-BUTTERS") == ["escalated warning watch_term"]
    assert "ALMOND-BUTTERS" in timeline.events[-1].quotes[0].text

    remove_watch_term(timeline.database, "RAT")
    assert timeline.send_comment(0, "a rat") == []


MESSAGE_ARGUMENTS = st.fixed_dictionaries(
    {
        "hour": st.integers(0, 100) | st.integers(0, 4_000),
        "words": st.sampled_from(["tasty", "illness", "illness", "spoilage", "illness hospital"]),
        "merchant_id": st.sampled_from("ab"),
    },
    optional={
        "id": st.sampled_from("123"),
        "author_id": st.sampled_from([None, "x"]),
        "chain_id": st.just("chain"),
        "item": st.just("item"),
        "text": st.just(PASTED_TEXT),
    },
)


@given(st.lists(MESSAGE_ARGUMENTS, max_size=25), st.randoms())
def test_batch_size_and_redelivery_change_no_event(message_arguments, rng):
    reference = create_timeline()
    messages = [reference.make_message(**arguments) for arguments in message_arguments]
    for message in messages:
        reference.send_messages([message])

    redelivered = create_timeline()
    end = 0
    while end < len(messages):
        start = rng.randint(0, end)
        end += rng.randint(1, len(messages))
        redelivered.send_messages(messages[start:end])

    assert redelivered.events == reference.events
