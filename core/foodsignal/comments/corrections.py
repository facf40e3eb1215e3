"""Replacing the model's verdict where a person has labelled the same text otherwise."""

from collections.abc import Iterable, Sequence

from sqlalchemy import Connection, bindparam, select

from foodsignal.classifier.facts import find_facts
from foodsignal.comments.labels import Label, compute_label_key, load_current_labels, lock_labels
from foodsignal.comments.repository import ClassifiedComment
from foodsignal.storage.database import Database
from foodsignal_schemas.messages import SAFE, Comment, Verdict
from foodsignal_schemas.tables import labels

# The `model` of a verdict that a label determined.
LABEL_MODEL_NAME = "label"

# Strangers write "Got food poisoning" or 吃完就拉肚子了 independently.
_MAX_COINCIDENCE_BYTES = 30
# What `compute_label_key` ignores around a text.
_PADDING = "' \t\r\n"
_SELECT_NEW_TEXTS = (
    select(labels.c.position, labels.c.text)
    .where(labels.c.position > bindparam("last"))
    .order_by(labels.c.position)
)


def correct_verdict(
    verdict: Verdict, text: str, label: Label | None, comment: Comment | None = None
) -> Verdict:
    """Return the verdict that follows from `label`, which is `verdict` itself if they agree.

    An unsafe label adds its hazards to the model's and removes none, because a reviewer chooses
    only one. Pass the `comment` that has `text`, if there is one.
    """
    if label is None or not _is_applicable(label, comment):
        return verdict
    if label.label == SAFE:
        safe_verdict = Verdict(verdict.id, False, 0.0, [], [], LABEL_MODEL_NAME)
        return safe_verdict if verdict.unsafe else verdict
    if verdict.unsafe and set(label.hazards) <= set(verdict.hazards):
        return verdict
    hazards = list(dict.fromkeys(label.hazards + verdict.hazards)) or ["other"]
    evidence = verdict.evidence or [(0, len(text))]
    facts = find_facts(text, evidence, hazards)
    return Verdict(verdict.id, True, 1.0, hazards, evidence, LABEL_MODEL_NAME, facts)


def _is_applicable(label: Label, comment: Comment | None) -> bool:
    """Return False where a dismissal, which is about one report, could hide a different one."""
    if label.source != "dismissal":
        return True
    if comment and comment.key == (label.comment_id, label.platform):
        # The dismissal may have meant "wrong merchant".
        return comment.merchant_id == label.merchant_id
    return len(label.text.encode()) > _MAX_COINCIDENCE_BYTES


class Corrector:
    """Applies the current labels to new verdicts. Threads may share one.

    It caches only a hash of every text that was ever labelled, and reads the label of a match from
    the database. So an unlabelled text costs one set lookup, and nothing needs invalidation when
    another process withdraws or erases a label.
    """

    def __init__(self) -> None:
        self._text_hashes: set[int] = set()
        self._last_position = 0

    def correct_comments(
        self, connection: Connection, batch: Sequence[ClassifiedComment]
    ) -> Sequence[ClassifiedComment]:
        """Return `batch` with corrected verdicts. Call it in the transaction that stores them."""
        lock_labels(connection, shared=True)
        labels_by_text = self._find_labels(connection, (item.comment.text for item in batch))
        if not labels_by_text:
            return batch
        corrected = list(batch)
        for index, (comment, verdict, arrived_at) in enumerate(batch):
            if label := labels_by_text.get(comment.text):
                verdict = correct_verdict(verdict, comment.text, label, comment)
                corrected[index] = ClassifiedComment(comment, verdict, arrived_at)
        return corrected

    def correct_verdicts(
        self, database: Database, texts: Sequence[str], verdicts: Sequence[Verdict]
    ) -> list[Verdict]:
        """Return the corrected `verdicts` of `texts` that are not going to be stored."""
        with database.open_connection() as connection:
            labels_by_text = self._find_labels(connection, texts)
        return [
            correct_verdict(verdict, text, labels_by_text.get(text))
            for text, verdict in zip(texts, verdicts, strict=True)
        ]

    def _find_labels(self, connection: Connection, texts: Iterable[str]) -> dict[str, Label]:
        self._load_new_hashes(connection)
        text_hashes = self._text_hashes
        if not text_hashes:
            return {}
        matches = {text for text in texts if hash(text.strip(_PADDING)) in text_hashes}
        keys = {text: compute_label_key(text) for text in matches}
        current_labels = load_current_labels(connection, set(keys.values()))
        return {text: current_labels[key] for text, key in keys.items() if key in current_labels}

    def _load_new_hashes(self, connection: Connection) -> None:
        for position, text in connection.execute(_SELECT_NEW_TEXTS, {"last": self._last_position}):
            self._text_hashes.add(hash(text.strip(_PADDING)))
            self._last_position = position
