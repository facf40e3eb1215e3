"""The actions that a person takes on an alert."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import timedelta

from foodsignal.comments.labels import LabelSource
from foodsignal_console.services.constants import (
    DEFAULT_SNOOZE_HOURS,
    MAX_SNOOZE_HOURS,
    AlertActionName,
    ManualResolution,
)
from foodsignal_console.services.context import AppContext
from foodsignal_console.services.labeling import label_reports, withdraw_report_labels
from foodsignal_schemas.errors import ConflictError, UserError
from foodsignal_schemas.limits import MAX_NOTE_CHARS
from foodsignal_schemas.messages import Severity

_LABEL_SOURCES: dict[str, LabelSource] = {"confirmed": "confirmation", "false_alarm": "dismissal"}


@dataclass(frozen=True)
class AlertAction:
    """An action and its arguments. The fields are named as in the API."""

    action: AlertActionName
    # For `assign`. An empty name unassigns the alert.
    assignee: str = ""
    # For `note`.
    text: str | None = None
    # For `snooze`.
    hours: float = DEFAULT_SNOOZE_HOURS
    # For `escalate`.
    severity: Severity | None = None
    # For `resolve`.
    resolution: ManualResolution | None = None
    # For `dismiss`. `platform` is required if several platforms have `comment_id`.
    comment_id: str | None = None
    platform: str | None = None
    # The report count that the actor saw. `resolve` and `snooze` fail if it has risen since.
    seen: int | None = None

    def __post_init__(self) -> None:
        if self.text and len(self.text) > MAX_NOTE_CHARS:
            raise UserError(
                "the note has {length:,} characters; the limit is {limit:,}",
                length=len(self.text),
                limit=MAX_NOTE_CHARS,
            )
        if not 0 <= self.hours <= MAX_SNOOZE_HOURS:
            raise UserError(
                "hours must be between 0 and {limit:,}, got {hours}",
                limit=MAX_SNOOZE_HOURS,
                hours=self.hours,
            )


def perform_alert_action(
    context: AppContext, actor: str, alert_id: str, request: AlertAction
) -> None:
    """Apply `request` to an alert. `alert_id` may also be an id prefix or a merchant id.

    Raises `ConflictError` if the alert's state does not allow the action.
    """

    def require_field[T](name: str, value: T | None) -> T:
        if value is None:
            raise UserError("{action} needs {field}", action=request.action, field=name)
        return value

    actions = context.create_alert_actions(actor)
    match request.action:
        case "acknowledge":
            actions.acknowledge_alert(alert_id)
        case "assign":
            actions.assign_alert(alert_id, request.assignee.strip())
        case "note":
            actions.add_note(alert_id, require_field("text", request.text))
        case "snooze":
            actions.snooze_alert(alert_id, timedelta(hours=request.hours), request.seen)
        case "escalate":
            actions.escalate_alert(alert_id, require_field("severity", request.severity))
        case "resolve":
            resolution = require_field("resolution", request.resolution)
            reports = actions.resolve_alert(alert_id, resolution, request.seen)
            if source := _LABEL_SOURCES.get(resolution):
                label_reports(context, actor, reports, source)
        case "reopen":
            actions.reopen_alert(alert_id)
            withdraw_report_labels(context, actor, alert_id)
        case "dismiss":
            comment_id = require_field("comment_id", request.comment_id)
            report = actions.dismiss_report(alert_id, comment_id, request.platform)
            label_reports(context, actor, [report], "dismissal")


def perform_bulk_action(
    context: AppContext, actor: str, seen_counts: Iterable[tuple[str, int]], request: AlertAction
) -> int:
    """Apply `request` to each `(alert_id, seen)` pair, and return how many succeeded.

    An alert is skipped if it was resolved, or received new reports, after the actor saw it.
    """
    success_count = 0
    for alert_id, seen in seen_counts:
        with suppress(ConflictError):
            perform_alert_action(context, actor, alert_id, replace(request, seen=seen))
            success_count += 1
    return success_count
