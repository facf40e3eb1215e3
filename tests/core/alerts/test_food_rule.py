"""Warnings for one ingredient in the illness reports of several merchants."""

import random
from concurrent.futures import ThreadPoolExecutor
from itertools import batched
from threading import Barrier

import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from scipy.stats import betabinom

from foodsignal.alerts.announcements import announce_recent_alerts
from foodsignal.alerts.queries import get_alert_detail
from foodsignal.alerts.rate_model import BetaShare
from foodsignal.alerts.reason_formatting import format_reason
from foodsignal.alerts.rule_settings import update_rule_settings
from foodsignal.delivery.subscriptions import SubscriptionFilter
from foodsignal.settings import Settings
from foodsignal.storage.database import Database
from foodsignal.storage.migrate import open_database
from foodsignal_console.services.comment_erasure import ERASED_TEXT, erase_comments
from tests.support.comments import make_records
from tests.support.timeline import DAY, NOTICE, Timeline, create_timeline

FOOD = "opened warning food"
USUAL_FOODS = ("chicken", "chicken", "chicken", "rice", "rice", "beef", "pork", "noodles", "fish")


def make_reports(timeline, shops, words="oysters", first_hour=12, **fields):
    """Return one illness report for each of `shops`, an hour apart."""
    return [
        timeline.make_message(hour, f"illness {words}", merchant_id=shop, **fields)
        for hour, shop in enumerate(shops, first_hour)
    ]


def send_reports(timeline, *arguments, **options):
    return timeline.send_messages(make_reports(timeline, *arguments, **options))


def send_usual_reports(timeline, foods, day_count):
    """Send three illness reports a day, each at its own merchant, up to the first day's noon."""
    rng = random.Random(0)
    return timeline.send_messages(
        [
            timeline.make_message(hour, f"illness {rng.choice(foods)}", merchant_id=f"u{hour}")
            for hour in range(-day_count * DAY, 12, 8)
        ]
    )


def list_linked_reports(timeline, merchant_id):
    (pattern,) = get_alert_detail(timeline.database, merchant_id).linked
    return sorted((report.merchant_id, report.comment_id) for report in pattern.reports)


def test_six_oyster_illnesses_at_six_shops_warn_without_history(timeline):
    dishes = ["oysters", "an oyster po'boy", "生蚝", "生蠔", "牡蛎", "Oyster"]
    messages = [
        timeline.make_message(12 + index, f"illness {dish}", merchant_id=f"s{index}")
        for index, dish in enumerate(dishes)
    ]

    assert timeline.send_messages(messages) == [NOTICE] * 2 + [FOOD] * 4

    event = timeline.events[-1]
    assert event.why == "6 illness reports name oysters at 6 merchants in 5 hours; 0.1 expected"
    assert event.comment_ids == [message["id"] for message in messages]
    assert "生蚝" in format_reason(event.reason, "zh")
    assert SubscriptionFilter("warning", hazards=["illness"]).matches_event(event)


@pytest.mark.parametrize("food", ["chicken", "rice"])
@pytest.mark.parametrize("history_days", [0, 30])
def test_six_reports_of_a_staple_are_notices(food, history_days):
    timeline = create_timeline()
    send_usual_reports(timeline, USUAL_FOODS, history_days)

    assert send_reports(timeline, "abcdef", food) == [NOTICE] * 6


def test_many_reports_of_a_staple_warn():
    timeline = create_timeline()
    send_usual_reports(timeline, USUAL_FOODS, 30)

    assert send_reports(timeline, "abcdefghijklmnopqrstuvwx", "chicken", first_hour=0)[-1] == FOOD


@pytest.mark.parametrize(("usual_food", "expected"), [("oysters", NOTICE), ("beef", FOOD)])
def test_usual_share_is_learned_from_the_regions_history(usual_food, expected):
    timeline = create_timeline()
    send_usual_reports(timeline, (usual_food, "chicken"), 60)

    assert send_reports(timeline, "abcd")[-1] == expected


@pytest.mark.parametrize(
    "fields",
    [
        pytest.param({"author_id": "angry"}, id="one author"),
        pytest.param({"text": "illness from the oysters, never again"}, id="pasted"),
        pytest.param({"time_is_approximate": True}, id="approximate times"),
        pytest.param({"text": "spoilage 生蚝"}, id="no illness"),
    ],
)
def test_reports_that_show_no_outbreak_are_notices(fields):
    assert send_reports(create_timeline(), "abcdef", **fields) == [NOTICE] * 6


def test_outbreak_at_two_merchants_is_no_food_warning():
    timeline = create_timeline()

    send_reports(timeline, "abababab")

    assert {event.rule for event in timeline.events} == {"report", "cluster"}


def test_regions_are_separate_and_ignore_case():
    timeline = create_timeline()
    send_reports(timeline, "ab", region="York")
    send_reports(timeline, "cd")

    assert send_reports(timeline, "ef", region="Leeds") == [NOTICE, NOTICE]
    assert send_reports(timeline, "g", region="LEEDS") == [FOOD]
    assert timeline.events[-1].reason.merchants == 3


def test_item_field_names_the_food():
    timeline = create_timeline()
    items = ("Oysters (6)", "Oyster po'boy", "烤生蚝")

    for shop, item in zip("abc", items, strict=True):
        events = send_reports(timeline, shop, "", item=item)

    assert events == [FOOD]


def test_late_report_completes_a_later_window():
    timeline = create_timeline()
    send_reports(timeline, "ab", first_hour=4 * DAY)

    assert send_reports(timeline, "c", first_hour=0) == [FOOD]


def test_reports_further_apart_than_food_days_are_notices():
    timeline = create_timeline()
    send_reports(timeline, "ab", first_hour=0)

    assert send_reports(timeline, "c", first_hour=7 * DAY) == [NOTICE]


@pytest.mark.parametrize(
    ("words", "severity", "expected_rule"),
    [("oysters several", "warning", "food"), ("oysters admitted", "critical", "severe_report")],
)
def test_food_is_an_update_on_an_alert_that_is_as_severe(words, severity, expected_rule):
    timeline = create_timeline()
    send_reports(timeline, "ab", words)

    assert send_reports(timeline, "c", words, first_hour=14) == [
        f"opened {severity} severe_report",
        f"updated {severity} food",
    ]
    assert timeline.events[-1].changes == ["shared_food"]
    assert timeline.events[-1].comment_ids == ["c1", "c2", "c3"]
    alert = timeline.get_alert("c")
    assert alert.rule == expected_rule
    assert "food" in [reason.rule for reason in (alert.reason, *alert.other_reasons)]


def test_edit_that_names_the_food_counts_on_a_protected_alert():
    timeline = create_timeline()
    (message,) = make_reports(timeline, "a", "hospital")
    timeline.send_messages([message])
    send_reports(timeline, "bc")

    assert timeline.send_edit(message, "illness hospital oysters") == ["updated warning food"]


@pytest.mark.parametrize("change", ["dismissal", "deletion", "correction"])
def test_report_that_stops_counting_in_the_region_leaves_the_pattern(change):
    timeline = create_timeline()
    first, second = make_reports(timeline, "ab")
    timeline.send_messages([first, second])

    if change == "dismissal":
        timeline.person.dismiss_report("a", first["id"])
    elif change == "deletion":
        timeline.send_messages([first | {"deleted": True}])
    else:
        timeline.send_messages([first | {"merchant_id": "elsewhere", "region": "York"}])

    assert send_reports(timeline, "cd") == [NOTICE, FOOD]
    assert list_linked_reports(timeline, "d") == [("b", "c2"), ("c", "c3"), ("d", "c4")]


def test_earlier_warning_lists_and_counts_the_later_reports(timeline):
    send_reports(timeline, "abc")
    send_reports(timeline, "dea", first_hour=2 * DAY)
    timeline.person.dismiss_report("b", "c2")

    assert timeline.get_alert("c").why.startswith("5 illness reports name oysters at 4 merchants")
    assert list_linked_reports(timeline, "c") == [
        ("a", "c1"),
        ("a", "c6"),
        ("c", "c3"),
        ("d", "c4"),
        ("e", "c5"),
    ]


def test_erased_report_still_counts_without_its_text():
    timeline = create_timeline()
    send_reports(timeline, "ab")
    with timeline.database.begin_transaction() as connection:
        erase_comments(connection, [("c1", "")], "salt")

    assert send_reports(timeline, "c", first_hour=14) == [FOOD]
    assert timeline.events[-1].quotes[0].text == ERASED_TEXT


def test_import_announces_the_food_with_all_its_reports():
    timeline = Timeline(Settings(quiet_days=3_650), Database.create_temporary())
    timeline.send_messages(make_reports(timeline, "abcd"), backfill=True)

    (event,) = announce_recent_alerts(timeline.settings, timeline.database, ["c"])

    assert event.reason.merchants == 4
    assert event.comment_ids == ["c1", "c2", "c4", "c3"]


def test_rules_page_settings_apply_to_the_next_batch():
    timeline = create_timeline()
    update_rule_settings(timeline.settings, timeline.database, {"food_merchants": 5}, "admin")

    assert send_reports(timeline, "abcde") == [NOTICE] * 4 + [FOOD]


def test_concurrent_workers_see_each_others_reports(postgres_url):
    database_settings = Settings(database_url=postgres_url)
    database = open_database(database_settings)
    timeline = Timeline(database_settings, database)
    barrier = Barrier(3)
    pipeline = timeline.pipeline
    batches = [
        pipeline.classify_records(make_records([message]))
        for message in make_reports(timeline, "abc", author_id=None)
    ]

    def store_batch(batch):
        return pipeline.store_batch(batch, before_write=lambda _: barrier.wait(30)).events

    with ThreadPoolExecutor(3) as executor:
        rules = [event.rule for events in executor.map(store_batch, batches) for event in events]
    database.engine.dispose()

    assert sorted(rules) == ["food", "report", "report"]


MESSAGE_ARGUMENTS = st.fixed_dictionaries(
    {
        "hour": st.integers(0, 60) | st.integers(0, 400),
        "words": st.sampled_from(
            ["tasty", "illness oysters", "illness oysters admitted", "illness clams and oysters"]
        ),
        "merchant_id": st.sampled_from("abcde"),
    },
    optional={
        "id": st.sampled_from("12"),
        "author_id": st.just("x"),
        "region": st.sampled_from([None, None, "York"]),
        "deleted": st.booleans(),
    },
)


@settings(max_examples=8, phases=[Phase.generate])
@given(st.lists(MESSAGE_ARGUMENTS, min_size=8, max_size=16), st.integers(2, 16))
def test_batch_size_changes_no_food_event(message_arguments, batch_size):
    reference = create_timeline()
    messages = make_reports(reference, "xyz")
    messages += [reference.make_message(**arguments) for arguments in message_arguments]
    for message in messages:
        reference.send_messages([message])

    batched_timeline = create_timeline()
    for batch in batched(messages, batch_size, strict=False):
        batched_timeline.send_messages(batch)

    assert batched_timeline.events == reference.events
    assert reference.events[2].rule == "food"


@pytest.mark.parametrize(("count", "total_count"), [(0, 5), (3, 3), (40, 900)])
def test_beta_share_p_value_matches_scipy(count, total_count):
    expected = betabinom.sf(count - 1, total_count, 2.5, 80)

    assert BetaShare(2.5, 80).compute_p_value(count, total_count) == pytest.approx(expected)
