"""A stated reason agrees with the quote beside it, and its counts are current."""

import pytest
from sqlalchemy import select, update

from foodsignal.alerts.announcements import announce_recent_alerts
from foodsignal.alerts.outbox import list_entries_after
from foodsignal.alerts.queries import AlertFilter, get_alert_detail, list_alert_summaries
from foodsignal.delivery.channels.text_format import format_chat_message
from foodsignal.settings import Settings
from foodsignal.storage.database import Database
from foodsignal_console.services.comment_erasure import erase_comments
from foodsignal_schemas.tables import reports
from foodsignal_streamer.pipeline import Pipeline
from foodsignal_streamer.rescore import rescore_comments
from tests.support.timeline import DAY, KeywordModel, Timeline, create_timeline


def send_spaced_comments(timeline, *texts, **options):
    """Send `texts` ten days apart, which is too far for any pattern."""
    messages = [timeline.make_message(10 * DAY * index, words) for index, words in enumerate(texts)]
    return timeline.send_messages(messages, **options)


def rescore_with_words(timeline, words):
    """Rescore with a model that reads `words` in place of every text."""

    class FixedModel(KeywordModel):
        name = words

        def classify(self, texts, ids):
            return super().classify([words] * len(texts), ids)

    pipeline = Pipeline(timeline.settings, timeline.database, FixedModel)
    return list(rescore_comments(pipeline, None, announce=True))


def list_report_severities(timeline):
    with timeline.database.open_connection() as connection:
        return connection.execute(select(reports.c.severity, reports.c.state)).all()


@pytest.mark.parametrize(
    ("texts", "expected_why", "expected_id"),
    [
        (("illness", "hygiene"), "A report of illness", "c1"),
        (("illness several", "illness", "spoilage"), "at least 3 people ill", "c1"),
        (("chemical", "illness hospital", "allergen"), "medical care", "c2"),
        (("illness many", "illness admitted", "illness many"), "a hospital admission", "c2"),
    ],
)
def test_summary_quotes_the_report_of_its_reason_first(texts, expected_why, expected_id):
    timeline = create_timeline()
    send_spaced_comments(timeline, *texts)

    alert = timeline.get_alert()

    assert alert.why.removeprefix("A severe report: ") == expected_why
    assert alert.quotes[0].comment_id == expected_id


def test_update_states_only_what_its_quote_says():
    timeline = create_timeline()

    send_spaced_comments(timeline, "illness admitted", "hygiene")

    event = timeline.events[-1]
    assert event.severity == "critical"
    assert event.why == "New: poor hygiene"
    assert [quote.comment_id for quote in event.quotes] == ["c2"]


def test_chat_message_after_an_import_quotes_the_report_of_its_reason():
    timeline = Timeline(Settings(quiet_days=3_650), Database.create_temporary())
    texts = "illness", "illness admitted", "hygiene", "spoilage", "undercooked", "illness"
    send_spaced_comments(timeline, *texts, backfill=True)

    (event,) = announce_recent_alerts(timeline.settings, timeline.database, ["m"])

    assert event.why.endswith("A severe report: a hospital admission")
    assert event.report_count == 6
    assert event.quotes[0].comment_id == "c2"
    assert "illness admitted" in format_chat_message([event], "en", 4_000).text


def test_moved_report_takes_its_reason_with_it():
    timeline = create_timeline()
    moved = timeline.make_message(0, "illness hospital")
    timeline.send_messages([moved, timeline.make_message(10 * DAY, "chemical")])

    timeline.send_messages([moved | {"merchant_id": "other"}])

    assert timeline.get_alert().why == "A severe report: a chemical"


def test_cluster_headline_counts_all_its_reports(timeline):
    timeline.send_messages(timeline.make_messages(range(0, 35 * 6, 6), "illness"))
    expected = "A suspected cluster: 35 people report illness in 9 days; 0.1 expected"

    (listed,) = list_alert_summaries(timeline.database, AlertFilter()).items
    timeline.person.acknowledge_alert("m")

    assert listed.why == expected
    assert timeline.get_alert().why == expected
    assert expected in list_entries_after(timeline.database, 0)[-1].event


def test_cluster_headline_follows_a_dismissal_and_a_later_outbreak():
    timeline = create_timeline()
    timeline.send_messages(timeline.make_messages(range(4), "illness"))

    timeline.person.dismiss_report("m", "c4")
    assert timeline.get_alert().reason.reports == 3

    timeline.send_comment(40 * DAY, "illness")
    assert timeline.get_alert().reason.reports == 3

    timeline.send_messages(timeline.make_messages(range(80 * DAY, 80 * DAY + 5), "illness"))
    assert timeline.get_alert().reason.reports == 5


def test_cluster_on_a_critical_alert_is_one_update():
    timeline = create_timeline()
    timeline.send_comment(0, "illness admitted")

    assert timeline.send_comment(1, "illness") == ["updated critical cluster"]
    assert timeline.events[-1].changes == ["suspected_cluster"]
    assert timeline.send_comment(2, "illness") == []
    assert [reason.reports for reason in timeline.get_alert().other_reasons] == [3]


@pytest.mark.parametrize("field", ["chain_id", "item"])
def test_chain_or_item_warning_lists_the_reports_of_every_merchant(timeline, field):
    for hour, shop in enumerate("abca"):
        name = shop.upper()
        timeline.send_comment(
            hour, "spoilage", merchant_id=shop, merchant_name=name, **{field: "x"}
        )

    detail = get_alert_detail(timeline.database, "b")

    (pattern,) = detail.linked
    assert detail.case.reason.reports == 4
    assert [(shop.merchant_name, len(shop.reports)) for shop in pattern.merchants] == [
        ("A", 2),
        ("C", 1),
        ("B", 1),
    ]


def test_erasure_keeps_a_reports_severity_and_its_alert():
    timeline = create_timeline()
    send_spaced_comments(timeline, "illness admitted", "hygiene")
    with timeline.database.begin_transaction() as connection:
        erase_comments(connection, [("c1", "")], "salt")

    timeline.person.dismiss_report("m", "c2")

    assert timeline.get_alert().why == "A severe report: a hospital admission"


def test_rescore_with_graver_facts_escalates_the_report_and_its_alert(timeline):
    timeline.send_comment(0, "illness")

    (result,) = rescore_with_words(timeline, "illness admitted")

    assert result.flagged == 0
    assert list_report_severities(timeline) == [("critical", "counts")]
    assert timeline.get_alert().severity == "critical"


def test_rescore_with_the_same_claims_only_updates_the_score():
    timeline = create_timeline()
    timeline.send_comment(0, "illness")
    with timeline.database.begin_transaction() as connection:
        connection.execute(update(reports).values(score=0.5))
    audit_trail = get_alert_detail(timeline.database, "m").audit

    rescore_with_words(timeline, "illness")

    detail = get_alert_detail(timeline.database, "m")
    assert detail.reports[0].score == 1
    assert detail.audit == audit_trail


def test_rescore_reverses_no_decision_of_a_person():
    timeline = create_timeline()
    send_spaced_comments(timeline, "illness", "illness")
    timeline.person.dismiss_report("m", "c1")
    timeline.person.resolve_alert("m", "confirmed")

    rescore_with_words(timeline, "illness admitted")

    assert sorted(list_report_severities(timeline)) == [
        ("critical", "counts"),
        ("notice", "dismissed"),
    ]
    assert timeline.get_alert().resolution == "confirmed"
