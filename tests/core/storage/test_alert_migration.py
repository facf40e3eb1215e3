"""Migrations 0010, 0013 and 0018 on alerts stored under schema 0008."""

from sqlalchemy import select

from foodsignal.alerts.queries import get_alert_detail
from foodsignal.storage.migrate import run_migrations
from foodsignal_schemas.tables import alerts, reports
from tests.support.comments import START

ALERT = {
    **dict.fromkeys(("opened_at", "last_report_at", "touched_at"), START),
    "number": 1,
    "severity": "notice",
    "reason": {"rule": "report"},
    "hazards": ["illness"],
    "announced": True,
    "steps": 1,
    "events": [],
}
AUDIT_ENTRY = {"step": 1, "at": START, "action": "noted", "detail": ""}
REPORT = {
    "platform": "",
    "at": START,
    "copy": "digest",
    "hazards": ["illness"],
    "facts": {"people_ill": 3, "medical_care": True},
    "watched": {"term": "rat"},
    "excerpt": "",
}


def test_upgrade_derives_new_columns_and_keeps_renamed_ones(old_database, insert_old_rows):
    for name, person, state in (("noted", "ana", "counts"), ("untouched", None, "withdrawn")):
        insert_old_rows("alerts", ALERT | {"id": name, "merchant_id": name})
        insert_old_rows("audit", AUDIT_ENTRY | {"alert_id": name, "person": person})
        report_ids = dict.fromkeys(("comment_id", "merchant_id", "alert_id"), name)
        insert_old_rows("reports", REPORT | report_ids | {"state": state})

    run_migrations(old_database)

    with old_database.open_connection() as connection:
        noted, untouched = connection.execute(select(alerts).order_by(alerts.c.id))
        report = connection.execute(select(reports)).first()
    assert noted.worked_on
    assert noted.claims == ["illness", "medical_care", "rat", "several_ill"]
    assert not untouched.worked_on
    assert untouched.claims == []
    assert noted.audit_entry_count == 1
    assert report.text_digest == "digest"
    assert report.watch_match == {"term": "rat"}


def test_upgrade_assesses_each_stored_report(old_database, insert_old_rows):
    facts_by_id = {"1": {"people_ill": 30}, "2": {"medical_care": True}, "3": None}
    for comment_id, facts in facts_by_id.items():
        ids = {"comment_id": comment_id, "merchant_id": "m", "alert_id": ""}
        insert_old_rows("reports", REPORT | ids | {"state": "counts", "facts": facts})
    comment = {"id": "2", "platform": "", "merchant_id": "m", "text": "", "model": "old"}
    times = {"created_at": START, "stored_at": START}
    insert_old_rows("comments", comment | times | {"unsafe": True, "score": 0.75})

    run_migrations(old_database)

    query = select(reports.c.severity, reports.c.reason, reports.c.score)
    with old_database.open_connection() as connection:
        rows = connection.execute(query.order_by(reports.c.comment_id)).all()
    assert rows == [
        ("critical", {"rule": "severe_report", "about": "many_ill", "people_ill": 30}, 1),
        ("warning", {"rule": "severe_report", "about": "medical_care"}, 0.75),
        ("notice", {"rule": "report", "hazard": "illness"}, 1),
    ]


def test_upgrade_lets_a_stored_cluster_be_recounted(old_database, insert_old_rows):
    reason = {"rule": "cluster", "hazard": "illness", "reports": 2, "hours": 1, "expected": 0.2}
    insert_old_rows(
        "alerts", ALERT | {"id": "a", "merchant_id": "m", "severity": "critical", "reason": reason}
    )
    report = REPORT | {"merchant_id": "m", "alert_id": "a", "state": "counts", "copy": None}
    insert_old_rows("reports", *(report | {"comment_id": name, "watched": None} for name in "123"))
    tally = {"scope": "merchant", "subject": "m", "day": START.toordinal(), "shard": 0}
    insert_old_rows("tallies", tally | {"kind": "comments", "count": 40})

    run_migrations(old_database)

    why = get_alert_detail(old_database, "m").case.why
    assert why == "A suspected cluster: 3 people report illness in 1 hour; 0.2 expected"
