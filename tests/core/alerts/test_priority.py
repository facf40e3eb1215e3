"""The ranking's order by expected harm, its evidence and its filters."""

from datetime import UTC

import pytest
from hypothesis import given
from hypothesis import strategies as st

from foodsignal.alerts import ranking_scores
from foodsignal.alerts.priority import HarmEvidence, compute_priority
from foodsignal.alerts.ranking import RankingOptions, list_past_ranking, rank_merchants
from foodsignal.alerts.ranking_rows import explain_rank
from foodsignal_console.services.comment_erasure import erase_comments
from tests.support.timeline import DAY, create_timeline, to_timestamp

LAST_DAY = to_timestamp(0).date()


def get_page(timeline, day_count=30, **options):
    return rank_merchants(
        timeline.settings, timeline.database, LAST_DAY, day_count, RankingOptions(**options)
    )


def list_ids(timeline, day_count=30, **options):
    return [row.merchant_id for row in get_page(timeline, day_count, **options).items]


def test_old_hospital_stay_at_a_large_merchant_outranks_fresh_notices(timeline):
    timeline.send_messages(
        [
            timeline.make_message(-5 * 365 * DAY, "illness admitted", merchant_id="hospital"),
            *timeline.make_safe_messages(300, -DAY, 0, merchant_id="hospital"),
            timeline.make_message(-300 * DAY, "foreign_object sharp", merchant_id="wire"),
            *timeline.make_safe_messages(20, -DAY, 0, merchant_id="wire"),
            *timeline.make_messages([1, 2], "undercooked", merchant_id="rotis"),
        ]
    )

    assert list_ids(timeline, 2_000) == ["hospital", "wire", "rotis"]
    assert list_ids(timeline, 2_000, sort="risk") == ["rotis", "wire", "hospital"]


@given(
    severity=st.sampled_from(["notice", "warning", "critical"]),
    score=st.floats(0.1, 1),
    age_days=st.integers(0, 4_000),
    expected_count=st.floats(0, 100),
)
def test_priority_falls_with_doubt_age_and_volume(severity, score, age_days, expected_count):
    day = LAST_DAY.toordinal()
    report = HarmEvidence(severity, False, score, to_timestamp(-age_days * DAY))
    priority = compute_priority([report], day, expected_count)

    assert compute_priority([report._replace(score=score / 2)], day, expected_count) < priority
    assert compute_priority([report], day + 1, expected_count) < priority
    assert compute_priority([report], day, expected_count + 1) < priority


def test_row_cites_the_gravest_report_first_and_says_why():
    timeline = create_timeline()
    for day, words in enumerate(["illness admitted", "illness", "illness", "hygiene"], -3):
        timeline.send_comment(day * DAY, words)

    (row,) = get_page(timeline).items

    assert [report.comment_id for report in row.evidence] == ["c1", "c3", "c2"]
    assert row.severity == "critical"
    assert row.latest_evidence.startswith("hygiene")
    assert row.why == (
        "Reported: a hospital admission, illness (2 times), poor hygiene; "
        f"4 of 4 comments, {row.expected} expected; last on 2026-06-01"
    )
    assert "卫生问题" in explain_rank(row, "zh", UTC)


def test_gravest_report_of_an_author_counts_and_the_others_are_marked_as_repeats():
    timeline = create_timeline()
    timeline.send_comment(0, "hygiene", author_id="ana")
    timeline.send_comment(1, "illness admitted", author_id="ana")

    (row,) = get_page(timeline, cite_all_reports=True).items

    assert row.findings == {"hospital_admission": 1}
    assert [(item.comment_id, item.is_repeat) for item in row.evidence] == [
        ("c2", False),
        ("c1", True),
    ]


def test_erased_report_keeps_its_priority():
    timeline = create_timeline()
    timeline.send_comment(0, "illness admitted")
    (before,) = get_page(timeline).items

    timeline.database.run_in_transaction(
        lambda connection: erase_comments(connection, [("c1", "")], "salt")
    )

    (after,) = get_page(timeline).items
    assert after.priority == before.priority
    assert after.evidence[0].quote == "[erased]"


def test_filters_count_only_the_matching_reports(timeline):
    timeline.send_comment(0, "illness admitted", merchant_id="a")
    timeline.send_comment(0, "hygiene", merchant_id="a")
    timeline.send_messages(timeline.make_messages([0, 1], "hygiene", merchant_id="b"))
    timeline.send_comment(0, "chemical", merchant_id="c")

    hygiene_rows = get_page(timeline, hazard="hygiene").items

    assert [(row.merchant_id, row.findings) for row in hygiene_rows] == [
        ("b", {"hygiene": 2}),
        ("a", {"hygiene": 1}),
    ]
    assert list_ids(timeline, severity="warning") == ["a", "c"]
    assert list_ids(timeline, severity="critical") == ["a"]


@pytest.mark.parametrize("order", ["priority", "risk"])
def test_pages_that_stop_scoring_early_equal_the_whole_ranking(timeline, monkeypatch, order):
    monkeypatch.setattr(ranking_scores, "_MERCHANT_BATCH_SIZE", 2)
    texts = ["hygiene", "illness", "chemical", "illness admitted", "spoilage"]
    messages = []
    for index in range(18):
        fields = {"merchant_id": f"m{index}", "platform": f"p{index % 2}"}
        hours = [-index * 5 * DAY] * (1 + index % 4)
        messages += timeline.make_messages(hours, texts[index % 5], **fields)
        messages += timeline.make_safe_messages(index * 7 % 30, -DAY, 0, **fields)
    timeline.send_messages(messages)

    pages = [get_page(timeline, 90, sort=order, limit=3)]
    while cursor := pages[-1].next:
        pages.append(get_page(timeline, 90, sort=order, limit=3, cursor=cursor))

    assert [row for page in pages for row in page.items] == get_page(timeline, 90, sort=order).items
    assert len(pages) == 6


def test_past_ranking_knows_neither_later_reports_nor_later_dismissals():
    timeline = create_timeline()
    timeline.send_comment(0, "hygiene", merchant_id="dismissed")
    timeline.send_comment(DAY, "illness admitted", merchant_id="later")
    timeline.person.dismiss_report("dismissed", "c1")

    ranking = list_past_ranking(timeline.settings, timeline.database, "priority", 30, LAST_DAY)

    assert ranking == ["dismissed"]
    assert list_ids(timeline) == []
