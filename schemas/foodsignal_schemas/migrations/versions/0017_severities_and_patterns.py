"""Add each report's severity, reason, score, region and ingredients, and each alert's patterns.

Stored reports get their region and ingredients from a rescore, because those need the lexicon.
"""

from datetime import UTC, datetime
from math import ceil
from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0017"
down_revision = "0016"

_MIN_SEVERAL_ILL = 2
_MIN_MANY_ILL = 5
_DEFAULT_SPAN_DAYS = {"cluster": 3, "excess": 7, "chain": 7, "item": 7}

alerts = sa.table(
    "alerts",
    *map(sa.column, ("id", "merchant_id")),
    *(sa.column(name, sa.JSON) for name in ("reason", "patterns")),
    sa.column("last_report_at", sa.DateTime(timezone=True)),
)
audit = sa.table(
    "audit",
    *map(sa.column, ("alert_id", "step", "person", "action")),
    sa.column("at", sa.DateTime(timezone=True)),
)
daily_counts = sa.table(
    "daily_counts", *map(sa.column, ("scope", "subject", "day", "kind", "count"))
)
comments = sa.table("comments", *map(sa.column, ("id", "platform", "unsafe", "score")))
reports = sa.table(
    "reports",
    *map(sa.column, ("comment_id", "platform", "severity", "score")),
    *(sa.column(name, sa.JSON) for name in ("hazards", "facts", "reason")),
)


def upgrade() -> None:
    op.add_column(
        "reports", sa.Column("severity", sa.Text, nullable=False, server_default="notice")
    )
    op.add_column("reports", sa.Column("reason", sa.JSON))
    op.add_column("reports", sa.Column("score", sa.Double, nullable=False, server_default="1"))
    identifier = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")
    op.add_column("reports", sa.Column("region", identifier, nullable=False, server_default=""))
    for table_name, name in (("reports", "ingredients"), ("alerts", "patterns")):
        op.add_column(table_name, sa.Column(name, sa.JSON, nullable=False, server_default="[]"))
    _populate_patterns(op.get_bind())
    _populate_scores()
    _populate_severities(op.get_bind())


def _populate_patterns(connection: sa.Connection) -> None:
    """Give each alert whose reason is a pattern the days and the rate to recount it from."""
    fired_at = (
        sa.select(audit.c.at)
        .where(audit.c.alert_id == alerts.c.id, audit.c.person.is_(None))
        .where(audit.c.action.in_(("opened", "escalated", "reopened")))
        .order_by(audit.c.step.desc())
        .limit(1)
        .scalar_subquery()
    )
    query = sa.select(alerts, sa.func.coalesce(fired_at, alerts.c.last_report_at).label("at"))
    for alert in connection.execute(query).all():
        if alert.reason["rule"] in _DEFAULT_SPAN_DAYS:
            match = _build_match(connection, alert.merchant_id, alert.reason, alert.at)
            connection.execute(
                alerts.update().where(alerts.c.id == alert.id).values(patterns=[match])
            )


def _build_match(
    connection: sa.Connection, merchant_id: str, reason: dict[str, Any], fired_at: datetime
) -> dict[str, Any]:
    rule = reason["rule"]
    scope, name = (
        (rule, reason["about"]) if rule in ("chain", "item") else ("merchant", merchant_id)
    )
    span_days = max(_DEFAULT_SPAN_DAYS[rule], ceil((reason.get("hours") or 0) / 24))
    last_day = (fired_at.astimezone(UTC) if fired_at.tzinfo else fired_at).toordinal()
    comment_count = connection.scalar(
        sa.select(sa.func.sum(daily_counts.c["count"])).where(
            daily_counts.c.scope == scope,
            daily_counts.c.subject == name,
            daily_counts.c.day.between(last_day - span_days, last_day),
            daily_counts.c.kind == "comments",
        )
    )
    return {
        "reason": reason,
        "subject": [scope, name],
        "first_day": last_day - span_days,
        "last_day": last_day,
        "span_days": span_days,
        "rate": (reason.get("expected") or 0) / max(comment_count or 0, reason.get("reports", 1)),
    }


def _populate_scores() -> None:
    """Copy each flagged comment's score. A report that a label filed keeps the default."""
    score = sa.select(comments.c.score).where(
        comments.c.id == reports.c.comment_id,
        comments.c.platform == reports.c.platform,
        comments.c.unsafe,
    )
    op.execute(reports.update().where(score.exists()).values(score=score.scalar_subquery()))


def _populate_severities(connection: sa.Connection) -> None:
    rows = [
        {"key_id": report.comment_id, "key_platform": report.platform}
        | _assess_report(report.hazards, report.facts or {})
        for report in connection.execute(sa.select(reports))
        if report.hazards
    ]
    statement = reports.update().where(
        reports.c.comment_id == sa.bindparam("key_id"),
        reports.c.platform == sa.bindparam("key_platform"),
    )
    if rows:
        connection.execute(statement, rows)


def _assess_report(hazards: list[str], facts: dict[str, Any]) -> dict[str, Any]:
    """Return the severity and reason that follow from the facts of earlier revisions."""
    people_ill = facts.get("people_ill") or 0
    conditions = {
        "many_ill": people_ill >= _MIN_MANY_ILL,
        "medical_care": facts.get("medical_care"),
        "several_ill": people_ill >= _MIN_SEVERAL_ILL,
        "sharp_object": facts.get("sharp_object"),
        "allergen": "allergen" in hazards,
        "chemical": "chemical" in hazards,
    }
    factor = next((name for name, applies in conditions.items() if applies), None)
    if factor is None:
        return {"severity": "notice", "reason": {"rule": "report", "hazard": hazards[0]}}
    reason: dict[str, Any] = {"rule": "severe_report", "about": factor}
    if factor in ("many_ill", "several_ill"):
        reason["people_ill"] = people_ill
    return {"severity": "critical" if factor == "many_ill" else "warning", "reason": reason}
