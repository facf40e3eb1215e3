"""Giving and withdrawing labels. A label trains the model, and corrects its text's verdicts.

A label commits before it is applied. Every later batch of comments then sees it, and a scan finds
every earlier copy of its text.
"""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from msgspec.structs import replace
from sqlalchemy import Connection, delete, select

from foodsignal.alerts.queries import find_alert
from foodsignal.alerts.reports import Report
from foodsignal.comments.labels import (
    Label,
    LabelSource,
    compute_label_key,
    insert_labels,
    load_current_labels,
    load_known_texts,
    lock_labels,
)
from foodsignal.comments.search import StoredComment, find_comment, get_comments_by_id
from foodsignal_console.services import label_effects
from foodsignal_console.services.context import AppContext
from foodsignal_schemas.errors import ConflictError, InvalidMessageError, NotFoundError, UserError
from foodsignal_schemas.messages import SAFE, SAFETY, UNSAFE
from foodsignal_schemas.tables import labels, reports
from foodsignal_schemas.translatable import Translatable
from foodsignal_trainer.examples import Example, parse_example
from foodsignal_trainer.refresh.labels import create_label


class LabelConflictError(ConflictError):
    """The text has a `label` that the actor has not seen."""

    def __init__(self, label: Label) -> None:
        finding = Translatable("safe") if label.label == SAFE else Translatable("a hazard")
        message = Translatable(
            "this text was already labelled as {finding} by {name} (label {position})",
            name=label.labelled_by,
            finding=finding,
            position=label.position,
        )
        super().__init__(message)
        self.label = label


class LabelRequest(NamedTuple):
    label: str
    hazards: Sequence[str] = ()
    # The position of the label that the actor saw: 0 for none, and None to replace any.
    replaces: int | None = 0


class ImportResult(NamedTuple):
    changed_count: int
    alert_count: int
    # Other people's labels that the file contradicts. They remain.
    conflicts: list[Label]


def label_comment(
    context: AppContext, actor: str, comment_id: str, platform: str | None, request: LabelRequest
) -> Label:
    """Call `label_text` with the current text of a stored comment."""
    comment = find_comment(context.database, comment_id, platform)
    return label_text(context, actor, comment.text, request, comment)


def label_text(
    context: AppContext,
    actor: str,
    text: str,
    request: LabelRequest,
    comment: StoredComment | None = None,
) -> Label:
    """Store a label for `text`, and apply it to every stored comment that has the text.

    Raises `LabelConflictError` if it contradicts another person's label unseen by the actor.
    A label that changes nothing is stored too, so that it can be undone separately.
    """
    fields = {"label": request.label, "hazards": list(request.hazards)}
    try:
        label = create_label(parse_example(text, fields, SAFETY), actor)
    except InvalidMessageError as error:
        raise UserError(error.message) from None
    if comment:
        label = _attach_comment(label, comment)

    with context.database.begin_transaction() as connection:
        lock_labels(connection)
        current = load_current_labels(connection, [label.key]).get(label.key)
        is_unseen = current and request.replaces not in (None, current.position)
        if current and is_unseen and _is_conflict(label, current):
            raise LabelConflictError(current)
        (label,) = insert_labels(connection, [label])

    is_safe = label.label == SAFE
    keys = set(label_effects.find_copies(context.database, [text], flagged_only=is_safe))
    if comment:
        keys.add(comment.key)
    return label_effects.apply_label(context, label, keys)


def import_labels(
    context: AppContext, actor: str, examples: Sequence[Example], *, replace_others: bool = False
) -> ImportResult:
    """Store and apply the labels that differ from their text's current label.

    Unless `replace_others` is set, a label that contradicts another person's is skipped.
    """
    imported = {compute_label_key(item.text): create_label(item, actor) for item in examples}
    changed = []
    conflicts = []
    with context.database.begin_transaction() as connection:
        lock_labels(connection)
        current_labels = load_current_labels(connection, imported)
        known_texts = load_known_texts(connection, imported)
        for key, label in imported.items():
            current = current_labels.get(key)
            if current and not replace_others and _is_conflict(label, current):
                conflicts.append(current)
            elif not (current and label.agrees_with(current)):
                changed.append(_restore_spelling(label, known_texts.get(key, [])))
        stored = insert_labels(connection, changed)

    # Unchanged labels are applied too, so that a repeated import completes an interrupted one.
    keys = label_effects.find_copies(context.database, [label.text for label in imported.values()])
    alert_ids = label_effects.apply_labels(context, actor, keys, stored)
    return ImportResult(len(stored), len(alert_ids), conflicts)


def undo_label(context: AppContext, actor: str, position: int) -> None:
    """Withdraw the actor's label at `position`, and restore the state before it.

    Raises `LabelConflictError` if its text has been labelled again since.
    """

    def withdraw_label(connection: Connection) -> str:
        lock_labels(connection)
        is_same_actor = labels.c.position == position, labels.c.labelled_by == actor
        row = connection.execute(select(labels).where(*is_same_actor)).first()
        if row is None:
            raise NotFoundError("you have no such label to take back")
        current = load_current_labels(connection, [row.digest])[row.digest]
        if current.position != position:
            raise LabelConflictError(current)
        connection.execute(delete(labels).where(*is_same_actor))
        label_effects.restore_undo_state(context, connection, actor, row.digest, row.undo_state)
        return str(row.text)

    text = context.database.run_in_transaction(withdraw_label)
    # For copies that arrived since, and merchants whose alerts have changed since.
    label_effects.apply_labels(context, actor, label_effects.find_copies(context.database, [text]))


def label_reports(
    context: AppContext, actor: str, reviewed: Iterable[Report], source: LabelSource
) -> None:
    """Label the texts of dismissed reports as safe, or those of confirmed reports as unsafe.

    Such a label replaces no other, except that a confirmation replaces a dismissal. It changes no
    other stored comment, because the actor has judged only these.
    """
    # A report without hazards came from a watch term, not from the model. An edited comment no
    # longer has the text that was reviewed.
    by_key = {report.key: report for report in reviewed if report.hazards and not report.edited}
    implied: dict[int, Label] = {}
    stored_comments = get_comments_by_id(context.database, {id_ for id_, _ in by_key})
    keys = by_key.keys() & stored_comments.keys()
    for key in sorted(keys):
        comment = stored_comments[key]
        label = Label(text=comment.text, label=SAFE, labelled_by=actor, source=source)
        if source == "confirmation":
            label = replace(label, label=UNSAFE, hazards=by_key[key].hazards)
        implied[label.key] = _attach_comment(label, comment)

    with context.database.begin_transaction() as connection:
        lock_labels(connection)
        for label_key, current in load_current_labels(connection, implied).items():
            if (source, current.source) != ("confirmation", "dismissal"):
                del implied[label_key]
        stored = insert_labels(connection, list(implied.values()))
    label_effects.apply_labels(context, actor, keys, stored)


def withdraw_report_labels(context: AppContext, actor: str, alert_reference: str) -> None:
    """Withdraw the labels that `label_reports` gave to the active reports of a reopened alert."""
    with context.database.begin_transaction() as connection:
        lock_labels(connection)
        active_report = select(reports).where(
            reports.c.alert_id == find_alert(connection, alert_reference).id,
            reports.c.state == "counts",
            reports.c.comment_id == labels.c.comment_id,
            reports.c.platform == labels.c.platform,
        )
        statement = delete(labels).where(labels.c.source != "direct", active_report.exists())
        texts = connection.scalars(statement.returning(labels.c.text)).all()
    label_effects.apply_labels(context, actor, label_effects.find_copies(context.database, texts))


def _attach_comment(label: Label, comment: StoredComment) -> Label:
    return replace(
        label, comment_id=comment.id, platform=comment.platform, merchant_id=comment.merchant_id
    )


def _restore_spelling(label: Label, spellings: Sequence[str]) -> Label:
    """Reverse a spreadsheet's changes to the whitespace and leading `'` of a known text."""
    if not spellings or label.text in spellings:
        return label
    return replace(label, text=spellings[0])


def _is_conflict(label: Label, current: Label) -> bool:
    # A dismissal must not block the label of a hazard.
    is_protected = current.labelled_by != label.labelled_by and current.source != "dismissal"
    return is_protected and not label.agrees_with(current)
