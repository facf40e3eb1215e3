"""The refresh history, and the schedule that follows from it."""

from collections.abc import Callable, Iterable, Iterator
from datetime import UTC, datetime, timedelta
from operator import attrgetter
from typing import Any, Literal

import msgspec
from sqlalchemy import Connection, Row, exists, func, insert, select, update

from foodsignal.registry import resolve_model_name
from foodsignal.settings import Settings
from foodsignal.storage.database import Database
from foodsignal.storage.locks import try_acquire_job_lock
from foodsignal_schemas.messages import SAFETY
from foodsignal_schemas.tables import labels, promotions, refreshes
from foodsignal_schemas.translatable import Translatable

type RefreshOutcome = Literal["running", "promoted", "refused", "failed"]

TRAINER_ACTOR = "trainer"
# The cause of a failure, such as a lack of memory, would also fail an immediate retry.
_RETRY_DELAY = timedelta(minutes=10)


class HistoryEntry(msgspec.Struct):
    # When it took effect, or when a refresh started if it has not finished.
    at: datetime
    outcome: str
    # The champion from then on, or a challenger that was not promoted.
    model: str | None
    by: str
    reason: str
    figures: dict[str, list[float]] | None = None
    task: str = SAFETY
    # The champion until then, if it changed.
    replaced: str | None = None


class RefreshSchedule(msgspec.Struct):
    new_label_count: int
    # The number of further labels that would make a refresh due.
    missing_label_count: int
    # None while no label is new.
    due_at: datetime | None
    is_due: bool


def get_refresh_schedule(settings: Settings, database: Database) -> RefreshSchedule:
    """Return when `refresh_labels` labels are new, or any is and `refresh_hours` have passed."""
    now = datetime.now(UTC)
    latest = select(refreshes).order_by(refreshes.c.position.desc()).limit(1)
    is_decided = refreshes.c.outcome.in_(["promoted", "refused"])
    with database.open_connection() as connection:
        last_attempt = connection.execute(latest).first()
        last_decision = connection.execute(latest.where(is_decided)).first()
        is_new = labels.c.position > (last_decision.last_label if last_decision else 0)
        new_label_count, first_labelled_at = connection.execute(
            select(func.count(), func.min(labels.c.labelled_at)).where(is_new)
        ).one()

    missing_label_count = max(settings.refresh_labels - new_label_count, 0)
    if not new_label_count:
        return RefreshSchedule(0, missing_label_count, due_at=None, is_due=False)
    due_at = now
    if missing_label_count:
        start = last_decision.started_at if last_decision else first_labelled_at
        due_at = start + timedelta(hours=settings.refresh_hours)
    if last_attempt and last_attempt != last_decision:
        due_at = max(due_at, last_attempt.started_at + _RETRY_DELAY)
    return RefreshSchedule(new_label_count, missing_label_count, due_at, is_due=due_at <= now)


def is_refresh_due(settings: Settings, database: Database) -> bool:
    return get_refresh_schedule(settings, database).is_due


def begin_refresh(database: Database, last_label_position: int) -> int:
    """Insert a running refresh and return its position. Call while holding the refresh lock."""
    insert_running = insert(refreshes).values(
        started_at=datetime.now(UTC), last_label=last_label_position, outcome="running", reason=""
    )
    with database.begin_transaction() as connection:
        _fail_running_refreshes(connection)
        return int(connection.execute(insert_running.returning(refreshes.c.position)).scalar_one())


def finish_refresh(
    connection: Connection,
    position: int,
    outcome: RefreshOutcome,
    reason: Translatable | str,
    **columns: Any,
) -> None:
    """Store the outcome of the refresh at `position`, and any other `columns` of its row."""
    statement = update(refreshes).where(refreshes.c.position == position)
    connection.execute(
        statement.values(
            outcome=outcome,
            finished_at=datetime.now(UTC),
            **_build_reason_columns(reason),
            **columns,
        )
    )


def list_history(database: Database, gettext: Callable[[str], str] = str) -> list[HistoryEntry]:
    """Return every refresh, promotion and rollback, in the order that they took effect.

    `gettext` translates the reasons that were stored with their templates.
    """
    _detect_killed_refresh(database)
    with database.open_snapshot() as connection:
        refresh_rows = connection.execute(select(refreshes).order_by(refreshes.c.position)).all()
        promotion_rows = connection.execute(select(promotions).order_by(promotions.c.position))
        entries = list(_iter_champion_changes(promotion_rows))

    promotions_by_model = {entry.model: entry for entry in entries if entry.by == TRAINER_ACTOR}
    for row in refresh_rows:
        entry = promotions_by_model.get(row.challenger) if row.outcome == "promoted" else None
        if entry is None:
            at = row.finished_at or row.started_at
            entry = HistoryEntry(at, row.outcome, row.challenger, TRAINER_ACTOR, reason="")
            entries.append(entry)
        entry.reason = _format_reason(row, gettext)
        entry.figures = row.metrics
    return sorted(entries, key=attrgetter("at"))


def _iter_champion_changes(promotion_rows: Iterable[Row[Any]]) -> Iterator[HistoryEntry]:
    stacks: dict[str, list[str | None]] = {}
    for row in promotion_rows:
        stack = stacks.setdefault(row.task, [resolve_model_name(None, row.task)])
        replaced = stack[-1]
        if row.model:
            stack.append(row.model)
        else:
            stack.pop()
        yield HistoryEntry(
            at=row.decided_at,
            outcome="promoted" if row.model else "rolled back",
            model=stack[-1],
            by=row.decided_by,
            reason=row.reason,
            task=row.task,
            replaced=replaced,
        )


def _detect_killed_refresh(database: Database) -> None:
    """Mark a running refresh as failed if no process holds the refresh lock."""
    with database.open_connection() as connection:
        if not connection.scalar(select(exists().where(refreshes.c.outcome == "running"))):
            return
    with try_acquire_job_lock(database, "refresh") as acquired:
        if acquired:
            database.run_in_transaction(_fail_running_refreshes)


def _fail_running_refreshes(connection: Connection) -> None:
    """Call while holding the refresh lock, which proves that they have lost their process."""
    reason_columns = _build_reason_columns(Translatable("it was interrupted"))
    statement = update(refreshes).where(refreshes.c.outcome == "running")
    connection.execute(statement.values(outcome="failed", **reason_columns))


def _build_reason_columns(reason: Translatable | str) -> dict[str, Any]:
    message = _encode_message(reason) if isinstance(reason, Translatable) else None
    return {"reason": str(reason), "reason_message": message}


def _format_reason(row: Row[Any], gettext: Callable[[str], str]) -> str:
    if row.reason_message is None:
        return str(row.reason)
    return _decode_message(row.reason_message).format_with(gettext)


def _encode_message(message: Translatable) -> dict[str, Any]:
    values = {
        name: _encode_message(value) if isinstance(value, Translatable) else value
        for name, value in message.values.items()
    }
    return {"template": message.template, "values": values}


def _decode_message(encoded: dict[str, Any]) -> Translatable:
    values = {
        name: _decode_message(value) if isinstance(value, dict) else value
        for name, value in encoded["values"].items()
    }
    template = encoded["template"]
    return Translatable(template, **values)
