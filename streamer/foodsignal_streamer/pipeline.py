"""Decodes, classifies and stores a batch, for workers, the API, `import`, `replay` and retries."""

import logging
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from msgspec.structs import replace
from sqlalchemy import Connection

from foodsignal.alerts.batch_evaluation import raise_alerts
from foodsignal.classifier.model import Model
from foodsignal.comments.content_ids import restore_content_ids
from foodsignal.comments.corrections import Corrector
from foodsignal.comments.pseudonyms import load_pseudonymizer
from foodsignal.comments.rejects import Reject, store_rejects
from foodsignal.comments.repository import ClassifiedComment, store_comments
from foodsignal.comments.tombstones import filter_erased
from foodsignal.settings import Settings
from foodsignal.storage.database import Database
from foodsignal_schemas.errors import InvalidMessageError
from foodsignal_schemas.identifiers import parse_source_id
from foodsignal_schemas.messages import AlertEvent, Comment, Record, Summary
from foodsignal_streamer.wire_format.converter import MessageConverter

log = logging.getLogger(__name__)

type _Decoded = Sequence[tuple[Record, Comment]]

# One long text can take the model seconds. So a call to the model is limited by how many characters
# its texts have beyond the typical length, which leaves a batch of typical texts in one call.
_TYPICAL_TEXT_CHARS = 1_000
_MAX_EXCESS_CHARS = 20_000


class BatchResult(NamedTuple):
    summary: Summary
    events: list[AlertEvent]
    rejects: Sequence[Reject]
    # The time spent classifying and storing.
    seconds: float
    id_conflict_count: int = 0


class ClassifiedBatch(NamedTuple):
    """A batch that is decoded and classified, and not yet stored."""

    record_count: int
    comments: list[ClassifiedComment]
    rejects: list[Reject]
    seconds: float


@dataclass(frozen=True)
class Pipeline:
    settings: Settings
    database: Database
    # Called once per batch, so that a batch is never split between two models.
    get_model: Callable[[], Model]

    @cached_property
    def converter(self) -> MessageConverter:
        """The step before `classify_records` for Kafka's records, which may need the registry."""
        return MessageConverter(self.settings)

    @cached_property
    def corrector(self) -> Corrector:
        return Corrector()

    def process_records(self, records: Sequence[Record], *, backfill: bool = False) -> BatchResult:
        """Classify and store `records`. To overlap batches, call the two steps separately."""
        return self.store_batch(self.classify_records(records), backfill=backfill)

    def classify_records(
        self, records: Sequence[Record], on_progress: Callable[[], None] = lambda: None
    ) -> ClassifiedBatch:
        """Decode and classify `records`. Blocks, and uses no server.

        `on_progress` runs after each call to the model, so that long texts do not look like a hang.
        """
        start_time = time.monotonic()
        model = self.get_model()
        comments: list[ClassifiedComment] = []
        rejects: list[Reject] = []
        for decoded in _split_by_text_length(self._decode_records(records, rejects)):
            comments += _classify_comments(model, decoded, rejects)
            on_progress()
        return ClassifiedBatch(len(records), comments, rejects, time.monotonic() - start_time)

    def store_batch(
        self,
        batch: ClassifiedBatch,
        *,
        backfill: bool = False,
        before_write: Callable[[Connection], None] | None = None,
    ) -> BatchResult:
        """Store the comments, rejects, alerts and events of `batch` in one transaction. Blocks.

        After a `ServiceUnavailableError`, call it again: stored comments count as duplicates.
        A `backfill` opens alerts silently; its only events close alerts that were announced.
        `before_write` runs first in the transaction, and its writes commit with the batch.
        """
        start_time = time.monotonic()
        pseudonymized = list(map(self._pseudonymize_author, batch.comments))

        def write_batch(connection: Connection) -> tuple[BatchResult, list[Comment]]:
            if before_write:
                before_write(connection)
            identified = restore_content_ids(connection, pseudonymized)
            comments, rejects, erased_keys = filter_erased(connection, identified, batch.rejects)
            comments = self.corrector.correct_comments(connection, comments)
            changes, id_conflicts, unmatched = store_comments(connection, comments, erased_keys)
            matched_count = len(comments) - len(unmatched)
            store_rejects(connection, rejects, backfill=backfill)
            events = raise_alerts(connection, changes, self.settings, announce=not backfill)
            summary = Summary(
                received=batch.record_count,
                stored=len(changes),
                duplicates=matched_count - len(changes),
                skipped=batch.record_count - matched_count - len(rejects),
                rejected=len(rejects),
            )
            seconds = batch.seconds + time.monotonic() - start_time
            return BatchResult(summary, events, rejects, seconds, len(id_conflicts)), id_conflicts

        result, id_conflicts = self.database.run_in_transaction(write_batch)
        if id_conflicts:
            _log_id_conflicts(id_conflicts)
        return result

    @cached_property
    def _pseudonymizer(self) -> Callable[[str], str]:
        return load_pseudonymizer(self.settings, self.database)

    def _pseudonymize_author(self, classified: ClassifiedComment) -> ClassifiedComment:
        comment, verdict, arrived_at = classified
        if not comment.author_id:
            return classified
        pseudonym = self._pseudonymizer(comment.author_id)
        return ClassifiedComment(replace(comment, author_id=pseudonym), verdict, arrived_at)

    def _decode_records(self, records: Sequence[Record], rejects: list[Reject]) -> _Decoded:
        """Pair each record with its comment, and append the invalid records to `rejects`."""
        decode_comment = self.settings.decoder.decode_comment
        decoded = []
        for record in records:
            try:
                if comment := decode_comment(record):
                    decoded.append((record, comment))
            except InvalidMessageError as error:
                rejects.append(Reject(record, str(error)))
        return decoded


def _split_by_text_length(decoded: _Decoded) -> Iterator[_Decoded]:
    start = 0
    excess_chars = 0
    for end, (_, comment) in enumerate(decoded, 1):
        if len(comment.text) > _TYPICAL_TEXT_CHARS:
            excess_chars += len(comment.text) - _TYPICAL_TEXT_CHARS
            if excess_chars >= _MAX_EXCESS_CHARS:
                yield decoded[start:end]
                start = end
                excess_chars = 0
    if start < len(decoded):
        yield decoded[start:]


def _classify_comments(
    model: Model, decoded: _Decoded, rejects: list[Reject]
) -> list[ClassifiedComment]:
    """Classify `decoded`. If the model raises, bisect and append the failing text to `rejects`."""
    comments = [comment for _, comment in decoded]
    try:
        texts = [comment.text for comment in comments]
        verdicts = model.classify(texts, [comment.id for comment in comments])
        arrival_times = (record.timestamp for record, _ in decoded)
        return list(map(ClassifiedComment, comments, verdicts, arrival_times, strict=True))
    except Exception as error:
        if len(decoded) == 1:
            # A model that fails its warm-up too is broken: raise rather than reject every comment.
            model.warm_up()
            record, _ = decoded[0]
            reason = f"the model failed on this text: {error!r}"
            rejects.append(Reject(record, reason, is_decoded=True))
            return []
    middle = len(decoded) // 2
    first_half = _classify_comments(model, decoded[:middle], rejects)
    return first_half + _classify_comments(model, decoded[middle:], rejects)


def _log_id_conflicts(conflicts: Sequence[Comment]) -> None:
    example = conflicts[0]
    log.warning(
        "Id conflicts: %d stored as separate comments, such as id %r at merchant %r, now %r. "
        "Give each source its own platform to keep its ids apart",
        len(conflicts),
        parse_source_id(example.id),
        example.merchant_id,
        example.id,
    )
