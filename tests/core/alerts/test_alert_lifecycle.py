"""Protected alerts, retained evidence, new harm and merchant corrections."""

from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from sqlalchemy import func, select

from foodsignal.alerts.actions import expire_quiet_notices
from foodsignal.alerts.batch_evaluation import raise_alerts
from foodsignal.alerts.queries import get_alert_detail
from foodsignal.alerts.ranking import rank_merchants
from foodsignal.comments.repository import CommentChange
from foodsignal.comments.search import find_comment
from foodsignal_schemas.messages import Verdict
from foodsignal_schemas.tables import alerts, audit, daily_counts, reports
from foodsignal_streamer.pipeline import Pipeline
from foodsignal_streamer.rescore import rescore_comments
from tests.support.timeline import DAY, NOTICE, KeywordModel, create_timeline, to_timestamp

PERSON_ACTIONS = {
    "acknowledge": lambda person: person.acknowledge_alert("m"),
    "assign": lambda person: person.assign_alert("m", "north-team"),
    "note": lambda person: person.add_note("m", "Called the owner"),
    "snooze": lambda person: person.snooze_alert("m", timedelta(hours=1)),
}


class AlwaysSafeModel(KeywordModel):
    name = "always-safe"

    def classify(self, texts, ids):
        return [Verdict(comment_id, False, 0.0, [], [], self.name) for comment_id in ids]


def get_ranking(timeline):
    until = to_timestamp(DAY).date()
    return rank_merchants(timeline.settings, timeline.database, until, 30, None).items


def read_rows(timeline, table):
    # Each store has its own pseudonym key.
    columns = [column for column in table.columns if column.name != "author_id"]
    with timeline.database.open_connection() as connection:
        return connection.execute(select(*columns).order_by(*table.primary_key)).all()


def get_count_totals(timeline):
    key = daily_counts.c.subject, daily_counts.c.kind
    query = select(*key, func.sum(daily_counts.c.count)).where(daily_counts.c.scope != "platform")
    with timeline.database.open_connection() as connection:
        rows = connection.execute(query.group_by(*key))
        return {(subject, kind): count for subject, kind, count in rows if count}


def test_edits_keep_a_critical_alert_and_its_original_evidence(timeline):
    messages = timeline.make_messages([0, 1], "illness")
    timeline.send_messages(messages)
    timeline.person.acknowledge_alert("m")

    for message in messages * 2:
        assert timeline.send_edit(message, "Shop refunded me, thanks") == []

    detail = get_alert_detail(timeline.database, "m")
    assert detail.case.severity == "critical"
    assert detail.case.status == "acknowledged"
    assert [(quote.text, quote.edited) for quote in detail.case.quotes] == [
        (message["text"], True) for message in reversed(messages)
    ]
    assert timeline.get_audit_trail()[-1] == ("edited", None)
    (ranked,) = get_ranking(timeline)
    assert ranked.reports == 2
    assert ranked.evidence[0].edited


def test_edit_keeps_the_evidence_of_a_confirmed_alert_without_reopening_it(timeline):
    message = timeline.make_message(0, "chemical")
    timeline.send_messages([message])
    timeline.person.resolve_alert("m", "confirmed")

    assert timeline.send_edit(message, "chemical") == []
    assert timeline.send_edit(message, "tasty") == []
    assert timeline.get_alert().resolution == "confirmed"
    assert timeline.get_alert().quotes[0].text == message["text"]


def test_edit_that_swaps_hazards_on_a_warning_keeps_both(timeline):
    message = timeline.make_message(0, "foreign_object sharp")
    timeline.send_messages([message])

    assert timeline.send_edit(message, "illness") == ["updated warning severe_report"]

    (report,) = get_alert_detail(timeline.database, "m").reports
    assert report.claims == {"foreign_object", "sharp_object", "illness"}
    assert report.excerpt == f"illness in an edit numbered 2 … {message['text']}"
    assert get_count_totals(timeline)["m", "reports"] == 1


@pytest.mark.parametrize("action", PERSON_ACTIONS)
def test_notice_that_a_person_worked_on_is_not_withdrawn_or_expired(timeline, action):
    message = timeline.make_message(0, "spoilage")
    timeline.send_messages([message])
    PERSON_ACTIONS[action](timeline.person)

    timeline.send_edit(message, "tasty")
    expire_quiet_notices(
        timeline.settings, timeline.database, datetime.now(UTC) + timedelta(days=15)
    )

    assert timeline.send_comment(30 * DAY, "spoilage") == ["updated notice report"]
    assert len(timeline.get_alert().comment_ids) == 2


def test_rescore_withdraws_a_notice_but_not_a_warning(timeline):
    timeline.send_comment(0, "spoilage", merchant_id="notice")
    timeline.send_comment(0, "chemical", merchant_id="warning")

    pipeline = Pipeline(timeline.settings, timeline.database, AlwaysSafeModel)
    list(rescore_comments(pipeline, None, announce=True))

    assert timeline.get_alert("notice").resolution == "withdrawn"
    assert timeline.get_alert("warning").status == "open"
    assert timeline.get_alert("warning").comment_ids == ["c2"]
    assert timeline.get_audit_trail("warning")[-1] == ("rescored", None)


@pytest.mark.parametrize("order", [1, -1], ids=["oldest first", "newest first"])
def test_import_keeps_an_older_warning_in_either_order(timeline, order):
    messages = [
        timeline.make_message(0, "illness hospital"),
        timeline.make_message(16 * DAY, "hygiene"),
    ]
    for message in messages[::order]:
        timeline.send_messages([message], backfill=True)

    assert timeline.get_alert().severity == "warning"
    assert timeline.get_alert().comment_ids == ["c2", "c1"]


def test_imported_older_cluster_escalates_a_later_notice_with_all_its_reports(timeline):
    timeline.send_comment(100 * DAY, "hygiene")
    timeline.send_messages(timeline.make_messages([0, 1], "illness"), backfill=True)

    assert timeline.get_alert().severity == "critical"
    assert timeline.get_alert().comment_ids == ["c1", "c3", "c2"]


def test_imported_old_notice_does_not_join_a_later_alert(timeline):
    timeline.send_comment(0, "hygiene")

    timeline.send_messages([timeline.make_message(-300 * DAY, "illness")], backfill=True)

    assert timeline.get_alert().severity == "notice"
    assert timeline.get_alert().comment_ids == ["c1"]


def test_event_has_the_region_of_a_later_report(timeline):
    timeline.send_comment(0, "illness")

    timeline.send_comment(1, "illness", region="Leeds")

    assert timeline.events[-1].region == "Leeds"


def test_labeled_report_gets_merchant_details_that_arrived_after_it_was_stored():
    timeline = create_timeline()
    timeline.send_comment(0, "missed by the model", id="missed")
    timeline.send_comment(1, "tasty", region="Leeds")
    comment = find_comment(timeline.database, "missed", None)
    verdict = Verdict(comment.id, True, 1.0, ["illness"], [(0, 6)], comment.model)
    change = CommentChange(comment, verdict, None, is_new=False)

    with timeline.database.begin_transaction() as connection:
        (event,) = raise_alerts(
            connection, [change], timeline.settings, announce=True, person="inspector"
        )

    assert event.region == "Leeds"


@pytest.mark.parametrize(
    ("hour", "words", "changes", "rule"),
    [
        (1, "hygiene", ["hygiene"], "report"),
        (1, "foreign_object hospital", ["medical_care"], "severe_report"),
        (15 * DAY, "foreign_object", ["recurrence"], "report"),
    ],
)
def test_new_harm_emits_update_and_clears_snooze_and_acknowledgement(
    timeline, hour, words, changes, rule
):
    timeline.send_comment(0, "foreign_object sharp")
    timeline.person.acknowledge_alert("m")
    timeline.person.snooze_alert("m", timedelta(days=1))

    assert timeline.send_comment(hour, words, id="new") == [f"updated warning {rule}"]
    assert timeline.events[-1].changes == changes
    assert [quote.comment_id for quote in timeline.events[-1].quotes] == ["new"]
    assert timeline.get_alert().status == "open"

    timeline.person.snooze_alert("m", timedelta(days=1))
    assert timeline.send_comment(hour + 1, words) == []
    assert timeline.get_alert().status == "snoozed"


def test_hazard_of_a_dismissed_report_is_new_harm_again(timeline):
    timeline.send_comment(0, "chemical")
    timeline.send_comment(1, "allergen", id="false")
    timeline.person.dismiss_report("m", "false")

    assert timeline.send_comment(2, "allergen") == ["updated warning severe_report"]
    assert timeline.events[-1].why == "New: an allergen"


def test_correction_moves_the_report_and_counts_and_withdraws_a_notice(timeline):
    messages = [
        timeline.make_message(0, words, chain_id="old-chain", item="soup")
        for words in ("spoilage", "tasty")
    ]
    timeline.send_messages(messages)
    correction = {"merchant_id": "right", "chain_id": "new-chain", "item": "stew"}

    events = timeline.send_messages([message | correction for message in messages])

    assert events == ["resolved withdrawn", NOTICE]
    assert timeline.get_alert("right").comment_ids == ["c1"]
    assert [ranked.merchant_id for ranked in get_ranking(timeline)] == ["right"]
    assert get_count_totals(timeline) == {
        (subject, kind): count
        for subject in correction.values()
        for kind, count in (("comments", 2), ("reports", 1), ("spoilage", 1))
    }


def test_correction_leaves_a_warning_open_and_emits_an_update(timeline):
    message = timeline.make_message(0, "chemical")
    timeline.send_messages([message])

    events = timeline.send_messages([message | {"merchant_id": "right"}])

    assert events == ["updated warning severe_report", "opened warning severe_report"]
    assert timeline.events[-2].changes == ["report_moved"]
    assert timeline.get_alert().status == "open"
    assert timeline.get_alert().comment_ids == []
    assert timeline.get_audit_trail()[-1] == ("moved", None)
    assert timeline.send_comment(1, "chemical") == ["updated warning severe_report"]


REVISIONS = st.fixed_dictionaries(
    {
        "id": st.sampled_from("1234"),
        "text": st.sampled_from(["tasty", "illness", "spoilage", "illness hospital", "chemical"]),
        "merchant_id": st.sampled_from("ab"),
    }
)


@settings(max_examples=12, phases=[Phase.generate])
@given(st.lists(REVISIONS, min_size=6, max_size=16), st.booleans())
def test_batch_size_changes_no_result_of_edits_and_corrections(revisions, backfill):
    reference = create_timeline()
    batched = create_timeline()
    hours = {"1": 30 * DAY, "2": 30 * DAY + 1, "3": 0, "4": 1}
    messages = [
        reference.make_message(
            hours[revision["id"]], "", author_id=revision["id"], chain_id="c", **revision
        )
        for revision in revisions
    ]

    for message in messages:
        reference.send_messages([message], backfill=backfill)
    batched.send_messages(messages[:3], backfill=backfill)
    batched.send_messages(messages[3:], backfill=backfill)

    assert batched.events == reference.events
    assert get_count_totals(batched) == get_count_totals(reference)
    for table in (reports, audit):
        assert read_rows(batched, table) == read_rows(reference, table)
    for alert in read_rows(batched, alerts):
        assert alert.severity == "notice" or alert.resolution is None
