"""The ranking, the overview, and looking up one merchant."""

from foodsignal.alerts.merchants import find_merchant
from foodsignal.alerts.overview import compute_overview
from foodsignal.alerts.ranking import RankingOptions, rank_merchants
from tests.support.timeline import DAY, to_timestamp


def send_merchant_comments(timeline, merchant_id, report_count, safe_count, **fields):
    reports = timeline.make_messages(
        [5] * report_count, "spoilage", merchant_id=merchant_id, region="York", **fields
    )
    safe_messages = timeline.make_safe_messages(safe_count, 0, 9, merchant_id=merchant_id)
    timeline.send_messages(reports + safe_messages)


def get_ranking(timeline, last_hour, region):
    until = to_timestamp(last_hour).date()
    options = RankingOptions("risk", region)
    return rank_merchants(timeline.settings, timeline.database, until, 30, options).items


def test_ranking_shrinks_small_merchants_and_ignores_repeats(timeline):
    send_merchant_comments(timeline, "one of one", 1, 0)
    send_merchant_comments(timeline, "eight of sixty", 8, 52)
    send_merchant_comments(timeline, "large", 15, 2_000)
    send_merchant_comments(timeline, "spammed", 30, 40, author_id="angry")

    ranking = get_ranking(timeline, DAY, "york")

    assert [(row.merchant_id, row.reports, row.comments) for row in ranking] == [
        ("eight of sixty", 8, 60),
        ("one of one", 1, 1),
        ("spammed", 1, 41),
        ("large", 15, 2_015),
    ]
    for row in ranking:
        assert row.low < row.risk < row.high
    assert get_ranking(timeline, DAY, "Leeds") == []
    assert get_ranking(timeline, 40 * DAY, None) == []


def test_merchant_with_an_open_warning_is_found_after_its_only_comment_moves(timeline):
    message = timeline.make_message(0, "chemical", merchant_name="Wrong Shop")
    timeline.send_messages([message])

    timeline.send_messages([message | {"merchant_id": "right", "merchant_name": "Right Shop"}])

    merchant = find_merchant(timeline.settings, timeline.database, "m")
    assert merchant.merchant_name == "Wrong Shop"
    assert sum(day.reports for day in merchant.timeline) == 0


def test_overview_counts_comments_by_day_and_reports_by_hazard_and_region(timeline):
    send_merchant_comments(timeline, "m", 2, 3)

    overview = compute_overview(timeline.database, 2)

    assert list(overview.comments.values()) == [0, 5]
    assert overview.hazards == {"spoilage": 2}
    assert overview.regions == {"York": 2}
