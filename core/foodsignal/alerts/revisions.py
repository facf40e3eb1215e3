"""Applying edits, deletions, new verdicts and merchant corrections to reports and daily counts."""

from datetime import datetime
from typing import NamedTuple

from msgspec.structs import replace

from foodsignal.alerts.alert import Alert
from foodsignal.alerts.daily_counts import to_day_number
from foodsignal.alerts.filing import add_report, detach_report, invalidate_report
from foodsignal.alerts.lifecycle import reevaluate_alert
from foodsignal.alerts.reports import (
    Report,
    copy_comment_metadata,
    copy_report_time,
    mark_edited,
    merge_reports,
    normalize_item_name,
    normalize_region,
)
from foodsignal.alerts.rule_state import RuleState
from foodsignal.alerts.rules import is_more_severe
from foodsignal.alerts.unit_of_work import AlertUnitOfWork
from foodsignal_schemas.messages import Comment


class Revision(NamedTuple):
    """A change to a stored comment. For a new verdict, `previous` and `comment` are the same."""

    previous: Comment
    comment: Comment
    # What the comment reports now, if anything.
    report: Report | None
    at: datetime
    arrived_at: datetime | None
    # Set if the change is this person's label, which may lower any alert.
    person: str | None

    @property
    def is_edit(self) -> bool:
        return self.previous.text != self.comment.text

    @property
    def is_correction(self) -> bool:
        return self.previous.merchant_id != self.comment.merchant_id

    @property
    def is_metadata_only(self) -> bool:
        """Whether the text, the merchant and the verdict are all unchanged, as in a deletion."""
        return self.previous is not self.comment and not (self.is_edit or self.is_correction)

    @property
    def is_rescore(self) -> bool:
        """Whether another model gave the unchanged comment its verdict."""
        return self.previous is self.comment and not self.person

    def has_new_claims(self, stored: Report) -> bool:
        return self.report is not None and not self.report.claims <= stored.claims

    def has_new_ingredients(self, stored: Report) -> bool:
        return self.report is not None and not {*self.report.ingredients} <= {*stored.ingredients}


def apply_revision(
    unit_of_work: AlertUnitOfWork, revision: Revision, stored: Report | None
) -> None:
    """Apply `revision` to a comment whose report, if it had one, is `stored`."""
    if stored:
        stored = _update_metadata(unit_of_work, revision, stored)
    # A restored comment whose report was withdrawn is filed again below.
    if revision.is_metadata_only and (revision.comment.deleted or (stored and stored.is_active)):
        return

    if revision.is_correction:
        _move_comment_count(unit_of_work.rule_state, revision)
        if stored and stored.is_active:
            stored = _move_report(unit_of_work, revision, stored)
            if not revision.is_edit:
                return
        else:
            # A dismissal may have meant "wrong merchant", so it does not follow the comment.
            stored = None

    if stored is None or not stored.is_active:
        if revision.report and not (stored and _is_still_dismissed(revision, stored)):
            add_report(unit_of_work, revision.report, revision.comment)
        return

    alert = unit_of_work.get_report_alert(stored)
    # A label applies to the current text, which is not the text of an edited report.
    is_labeled = revision.person and not stored.edited
    if revision.is_rescore and revision.report and not _needs_rules(revision, stored, alert):
        _refresh_report(unit_of_work, stored, revision.report, revision.at)
    elif alert and alert.is_protected and not is_labeled:
        _retain_report(unit_of_work, revision, stored, alert)
    else:
        _replace_report(unit_of_work, revision, stored)


def _is_still_dismissed(revision: Revision, stored: Report) -> bool:
    """Return whether a dismissal holds, as it does until the author makes a new claim."""
    is_same_claim = (revision.is_rescore and stored.hazards) or not revision.has_new_claims(stored)
    return stored.state == "dismissed" and bool(is_same_claim)


def _needs_rules(revision: Revision, stored: Report, alert: Alert | None) -> bool:
    """Return whether a rescore that still reports the comment must file its report again."""
    if alert and not alert.resolution:
        return revision.has_new_claims(stored)
    # A person who resolved the alert has read the same text.
    if revision.report is None or (alert and alert.worked_on):
        return False
    return not stored.hazards or is_more_severe(revision.report.severity, stored.severity)


def _refresh_report(
    unit_of_work: AlertUnitOfWork, stored: Report, rescored: Report, at: datetime
) -> None:
    """Give `stored` the details of `rescored`. On a protected alert, it keeps its claims too."""
    alert = unit_of_work.get_report_alert(stored)
    if alert and alert.is_protected:
        updated = replace(merge_reports(stored, rescored), excerpt=stored.excerpt)
    else:
        updated = replace(rescored, alert_id=stored.alert_id)
    unit_of_work.update_report(stored, copy_report_time(updated, stored))
    if alert and not stored.claims <= updated.claims:
        reevaluate_alert(unit_of_work, alert, at)


def _update_metadata(unit_of_work: AlertUnitOfWork, revision: Revision, stored: Report) -> Report:
    """Copy the comment's metadata to `stored`, and return the updated report.

    A deletion withdraws the report, unless its alert is protected.
    """
    updated = copy_comment_metadata(stored, revision.comment)
    if updated == stored:
        return stored
    unit_of_work.update_report(stored, updated)
    if updated.deleted == stored.deleted:
        return updated

    # A deletion rarely has a time of its own, and `revision.at` is then the time of writing.
    at = max(revision.at, revision.arrived_at or revision.at)
    alert = unit_of_work.get_report_alert(updated)
    if alert:
        action = "deleted" if updated.deleted else "restored"
        unit_of_work.add_audit_entry(alert, action, updated.comment_id, at)
    if updated.deleted and updated.is_active and not (alert and alert.is_protected):
        updated = invalidate_report(unit_of_work, updated, at)
        if alert:
            reevaluate_alert(unit_of_work, alert, at)
    return updated


def _retain_report(
    unit_of_work: AlertUnitOfWork, revision: Revision, stored: Report, alert: Alert
) -> None:
    """Keep `stored` as evidence of a protected `alert`, and add any new claims to it."""
    retained = stored
    if revision.is_edit:
        retained = mark_edited(stored, revision.previous.text)
        unit_of_work.add_audit_entry(alert, "edited", stored.comment_id, revision.at)
    elif not revision.report and not revision.person:
        unit_of_work.add_audit_entry(alert, "rescored", stored.comment_id, revision.at)

    # "It was the oysters" makes no new claim, but may link the report to other merchants.
    if revision.report and (
        revision.has_new_claims(stored) or revision.has_new_ingredients(stored)
    ):
        merged = merge_reports(retained, _copy_original_time(revision.report, stored))
        unit_of_work.rule_state.apply_report(stored, -1)
        add_report(unit_of_work, merged, revision.comment, revision.at)
    elif retained is not stored:
        unit_of_work.update_report(stored, retained)


def _replace_report(unit_of_work: AlertUnitOfWork, revision: Revision, stored: Report) -> None:
    """Withdraw `stored`, add the revision's report if it has one, and reevaluate the alert."""
    invalidate_report(unit_of_work, stored, revision.at)
    if revision.report:
        at = revision.at if revision.has_new_claims(stored) else None
        add_report(unit_of_work, _copy_original_time(revision.report, stored), revision.comment, at)
    if alert := unit_of_work.get_report_alert(stored):
        reevaluate_alert(unit_of_work, alert, revision.at, revision.person)


def _copy_original_time(report: Report, stored: Report) -> Report:
    # "Still ill", written days later, must not move the illness out of its cluster.
    shares_hazard = not set(report.hazards).isdisjoint(stored.hazards)
    return copy_report_time(report, stored) if shares_hazard else report


def _move_report(unit_of_work: AlertUnitOfWork, revision: Revision, stored: Report) -> Report:
    """Move `stored` to the corrected merchant, and return the moved report."""
    comment = revision.comment
    detach_report(unit_of_work, stored, comment.merchant_id, revision.at)
    moved = replace(
        stored,
        alert_id="",
        merchant_id=comment.merchant_id,
        chain_id=comment.chain_id,
        item=normalize_item_name(comment.item),
        region=normalize_region(comment.region),
    )
    add_report(unit_of_work, moved, comment)
    return moved


def _move_comment_count(rule_state: RuleState, revision: Revision) -> None:
    previous = revision.previous
    # A comment is counted on the day of its first version, which is not stored. These are the
    # possibilities, the most likely first.
    for counted_at in (previous.created_at, previous.written_at, revision.at):
        day = to_day_number(counted_at)
        counts = rule_state.get_daily_counts(
            ("merchant", previous.merchant_id), range(day, day + 1)
        )
        if counts["comments"][day] > 0:
            rule_state.count_comment(previous, counted_at, -1)
            rule_state.count_comment(revision.comment, counted_at)
            return
    rule_state.count_comment(revision.comment, revision.at)
