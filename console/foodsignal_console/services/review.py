"""The texts that await review, and the exports of the queue and of the labels."""

from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import NamedTuple

import msgspec
from msgspec.structs import asdict

from foodsignal.alerts.alert import Alert
from foodsignal.alerts.queries import find_alert
from foodsignal.classifier.model import Model
from foodsignal.classifier.passages import split_clauses, trim_span
from foodsignal.comments.labels import Label, compute_label_key, load_known_texts
from foodsignal.comments.search import get_comments_by_id
from foodsignal.storage.database import Database
from foodsignal.storage.sql import convert_row
from foodsignal_console.services.context import AppContext
from foodsignal_console.services.labeling import LabelRequest, label_text
from foodsignal_console.services.spreadsheets import Sheet, build_sheet
from foodsignal_schemas.errors import ConflictError
from foodsignal_schemas.messages import CommentKey, Hazard, Span
from foodsignal_trainer.refresh.labels import list_current_labels
from foodsignal_trainer.refresh.sampler import Sample, load_review_queue
from foodsignal_trainer.refresh.suspect_labels import list_suspect_labels

_MAX_LISTED_ALERTS = 5
_EVIDENCE_SEPARATOR = " … "
_COMMENT_FIELDS = ("evidence_text", "comment_id", "platform", "merchant_id", "merchant_name")


class ReviewItem(NamedTuple):
    """A text to label. The comment is empty in a second review, which is about a label."""

    text: str
    comment_id: str = ""
    platform: str = ""


class QueuedComment(Sample):
    merchant_id: str | None
    merchant_name: str | None
    # The clause that the model finds most suspicious, whether or not it flags the text.
    evidence_text: str


class ExportedLabel(msgspec.Struct):
    text: str
    label: str
    hazards: list[Hazard]
    sample_weight: float
    labelled_by: str
    labelled_at: datetime
    source: str
    comment_id: str | None
    platform: str | None
    merchant_id: str | None
    merchant_name: str | None = None
    evidence_text: str = ""


def load_sampled_items(database: Database) -> dict[int, ReviewItem]:
    """Return the review queue by label key, in its order. Samples comments if it is empty."""
    return {
        compute_label_key(sample.text): ReviewItem(sample.text, sample.comment_id, sample.platform)
        for sample in load_review_queue(database)
    }


def load_suspect_items(database: Database) -> dict[int, ReviewItem]:
    """Return the texts whose label is probably a mistake by label key, most doubtful first."""
    suspects = list_suspect_labels(database)
    return {compute_label_key(suspect.text): ReviewItem(suspect.text) for suspect in suspects}


def label_shown_text(
    context: AppContext,
    actor: str,
    comment_key: CommentKey,
    label_key: int | None,
    request: LabelRequest,
) -> Label:
    """Label the text with `label_key`, which an edit may have removed from the comment since.

    If `label_key` is None, label the comment's current text.
    """
    comment_id, _ = comment_key
    comment = get_comments_by_id(context.database, [comment_id]).get(comment_key)
    if comment and label_key in (None, compute_label_key(comment.text)):
        return label_text(context, actor, comment.text, request, comment)
    with context.database.open_connection() as connection:
        spellings = label_key and load_known_texts(connection, [label_key]).get(label_key)
    if not spellings:
        raise ConflictError("the comment was edited or erased after it was shown; reload the page")
    return label_text(context, actor, spellings[0], request)


def list_changed_alerts(database: Database, label: Label | None) -> list[Alert]:
    """Return the first few alerts in which `label` changed a report."""
    alert_ids = label.alert_ids[:_MAX_LISTED_ALERTS] if label else []
    with database.open_connection() as connection:
        return [find_alert(connection, alert_id) for alert_id in alert_ids]


def find_suspicious_clause(model: Model, text: str) -> Span:
    """Return the clause with the highest score in the passage with the highest score.

    Every text has one, so it does not reveal the verdict.
    """
    model = model.copy_without_encoder()
    passage, _ = model.find_worst_passage(text)
    clauses = split_clauses(text, passage)
    margins = model.compute_logits([text[start:end] for start, end in clauses])[:, 1]
    return trim_span(text, clauses[int(margins.argmax())])


def list_queued_comments(context: AppContext, sample_size: int = 100) -> list[QueuedComment]:
    """Return the review queue. If it is empty, about `sample_size` comments are sampled first."""
    samples = load_review_queue(context.database, sample_size)
    stored_comments = get_comments_by_id(context.database, (item.comment_id for item in samples))
    queue = []
    for sample in samples:
        comment = stored_comments.get((sample.comment_id, sample.platform))
        clause = find_suspicious_clause(context.model, sample.text)
        queued_comment = QueuedComment(
            **asdict(sample),
            merchant_id=comment.merchant_id if comment else None,
            merchant_name=comment.merchant_name if comment else None,
            evidence_text=_extract_evidence(sample.text, [clause]),
        )
        queue.append(queued_comment)
    return queue


def build_queue_sheet(queue: Iterable[QueuedComment]) -> Sheet:
    """Return the queue with empty label columns, and without the model's verdicts."""
    headers, rows = build_sheet(queue, "text", *_COMMENT_FIELDS)
    return ("label", "hazards", *headers), [("", "", *row) for row in rows]


def list_exported_labels(database: Database) -> list[ExportedLabel]:
    """Return the latest label of each text, with a comment that has the text if one is known."""
    rows = list_current_labels(database)
    stored_comments = get_comments_by_id(database, filter(None, (row.comment_id for row in rows)))
    exported = []
    for row in rows:
        comment = stored_comments.get((row.comment_id, row.platform))
        label = convert_row(row, ExportedLabel)
        if comment:
            label.merchant_name = comment.merchant_name
            if comment.text == row.text:
                label.evidence_text = _extract_evidence(row.text, comment.evidence)
        exported.append(label)
    return exported


def build_label_sheet(exported: Iterable[ExportedLabel]) -> Sheet:
    return build_sheet(exported, *ExportedLabel.__struct_fields__)


def _extract_evidence(text: str, spans: Sequence[Span]) -> str:
    return _EVIDENCE_SEPARATOR.join(text[start:end] for start, end in spans)
