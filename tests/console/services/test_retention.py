"""Scheduled retention and expiry, and the `prune` command. The tests set the clock."""

import gc
import signal
import sys
import threading
from datetime import UTC, datetime, timedelta
from unittest import mock

import pytest
from sqlalchemy import update

from foodsignal.settings import load_settings
from foodsignal_console.runtime import schedulers
from foodsignal_console.runtime.schedulers import MaintenanceJob
from foodsignal_console.runtime.supervisor import Supervisor
from foodsignal_schemas import tables
from foodsignal_schemas.errors import ServiceUnavailableError
from tests.console.services.helpers import only_sqlite, read_column
from tests.support.comments import make_comment
from tests.support.system import wait_until


def read_comment_ids(timeline):
    return read_column(timeline.database, tables.comments.c.id)


def store_comment(timeline, id_, age_days):
    timeline.send_messages([make_comment(id_)])
    stored_at = datetime.now(UTC) - timedelta(days=age_days)
    with timeline.database.begin_transaction() as connection:
        query = update(tables.comments).where(tables.comments.c.id == id_)
        connection.execute(query.values(stored_at=stored_at))


def create_job(timeline, retention_days=None):
    settings = timeline.settings.model_copy(update={"retention_days": retention_days})
    return MaintenanceJob(settings, timeline.database)


def run_pass(job, now):
    job.run_pass(now, threading.Event())


@pytest.fixture
def keep_process_state(monkeypatch):
    """Keep a supervisor from changing this process's signal handlers and interpreter settings."""
    monkeypatch.setattr(signal, "signal", lambda *_: None)
    monkeypatch.setattr(gc, "freeze", lambda: None)
    monkeypatch.setattr(sys, "setswitchinterval", lambda _: None)


@only_sqlite
@pytest.mark.usefixtures("keep_process_state")
def test_supervisor_applies_retention_days_from_the_environment(
    timeline, small_bundle, monkeypatch
):
    monkeypatch.setenv("FOODSIGNAL_RETENTION_DAYS", "30")
    monkeypatch.setattr(schedulers, "_MAINTENANCE_INTERVAL_SECONDS", 0.01)
    store_comment(timeline, "old", age_days=31)
    store_comment(timeline, "recent", age_days=29)
    locations = timeline.settings.model_dump(
        include={"home", "database_url", "kafka_url", "redis_url"}
    )
    settings = load_settings().model_copy(update=locations | {"log_format": "text"})

    with Supervisor(settings) as supervisor:
        supervisor.start_pipeline(small_bundle)
        wait_until(lambda: "old" not in read_comment_ids(timeline))

    assert read_comment_ids(timeline) == ["recent"]


@only_sqlite
def test_nothing_is_deleted_without_retention_days(timeline):
    store_comment(timeline, "old", age_days=10_000)
    run_pass(create_job(timeline), datetime.now(UTC))
    assert read_comment_ids(timeline) == ["old"]


@only_sqlite
def test_retention_runs_once_a_day(timeline):
    job = create_job(timeline, retention_days=30)
    noon = datetime.now(UTC).replace(hour=12)

    store_comment(timeline, "first", age_days=40)
    run_pass(job, noon)
    assert read_comment_ids(timeline) == []

    store_comment(timeline, "second", age_days=40)
    run_pass(job, noon + timedelta(hours=1))
    assert read_comment_ids(timeline) == ["second"]

    run_pass(job, noon + timedelta(days=1))
    assert read_comment_ids(timeline) == []


@only_sqlite
def test_retention_is_retried_on_the_same_day_after_an_outage(timeline):
    job = create_job(timeline, retention_days=30)
    now = datetime.now(UTC)
    store_comment(timeline, "old", age_days=40)
    outage = ServiceUnavailableError("the database is unavailable")
    with (
        mock.patch.object(schedulers, "prune_expired_data", side_effect=outage),
        pytest.raises(ServiceUnavailableError),
    ):
        run_pass(job, now)

    run_pass(job, now)

    assert read_comment_ids(timeline) == []


@pytest.mark.parametrize(("days_past_quiet", "expected"), [(-1, None), (1, "expired")])
def test_quiet_notice_expires_and_a_warning_does_not(timeline, days_past_quiet, expected):
    timeline.send_comment(0, "hygiene", merchant_id="notice")
    timeline.send_comment(0, "illness hospital", merchant_id="warning")
    days = timeline.settings.quiet_days + days_past_quiet

    run_pass(create_job(timeline), datetime.now(UTC) + timedelta(days=days))

    assert timeline.get_alert("notice").resolution == expected
    assert timeline.get_alert("warning").resolution is None


@only_sqlite
def test_prune_command_deletes_old_comments_and_prints_the_count(timeline, commands):
    store_comment(timeline, "old", age_days=31)
    store_comment(timeline, "recent", age_days=29)

    assert "1 comments" in commands.run("prune", "--days", "30")
    assert read_comment_ids(timeline) == ["recent"]
