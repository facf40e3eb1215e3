"""Watch terms: words that raise an alert whatever the model's verdict."""

from collections.abc import Callable
from datetime import UTC, datetime
from functools import lru_cache

import msgspec
from sqlalchemy import Connection, delete, select

from foodsignal.alerts.reports import WatchMatch
from foodsignal.alerts.rules import get_severity_rank
from foodsignal.classifier.normalization import normalize_text
from foodsignal.comments.text_matching import Phrase, compile_phrase, fold_text, unfold_spans
from foodsignal.storage.database import Database
from foodsignal.storage.locks import acquire_transaction_lock
from foodsignal.storage.sql import convert_row, upsert_rows
from foodsignal_schemas.decoding import sanitize_text
from foodsignal_schemas.errors import ConflictError, NotFoundError, UserError
from foodsignal_schemas.messages import Severity
from foodsignal_schemas.tables import watch_terms

type WatchMatcher = Callable[[str], WatchMatch | None]

_MIN_TERM_CHARS = 2
_MAX_TERM_CHARS = 100
# How much text on each side of a match is quoted.
_CONTEXT_CHARS = 60


class WatchTerm(msgspec.Struct):
    term: str
    severity: Severity
    added_by: str
    added_at: datetime


def add_watch_term(database: Database, term: str, severity: Severity, added_by: str) -> None:
    """Store `term`, or raise its severity. It applies from each worker's next batch.

    Raises `ConflictError` if a spelling of `term` is watched with a higher severity.
    """
    term = _normalize_term(term)
    row = {"term": term, "severity": severity, "added_by": added_by, "added_at": datetime.now(UTC)}
    with database.begin_transaction() as connection:
        acquire_transaction_lock(connection, "watch_terms")
        for stored in connection.execute(select(watch_terms)).all():
            is_same_term = _compile_term(stored.term).pattern.fullmatch(fold_text(term))
            is_lower = get_severity_rank(severity) < get_severity_rank(stored.severity)
            if is_lower and (is_same_term or stored.term == term):
                raise ConflictError(
                    "{term!r} is already watched with a higher severity; to lower it, remove the "
                    "term first",
                    term=stored.term,
                )
        upsert_rows(connection, watch_terms, [row])


def remove_watch_term(database: Database, term: str) -> None:
    statement = delete(watch_terms).where(watch_terms.c.term == _normalize_term(term))
    with database.begin_transaction() as connection:
        if not connection.execute(statement).rowcount:
            raise NotFoundError(
                "{term!r} is not watched; list the terms with `foodsignal watch`", term=term
            )


def list_watch_terms(database: Database) -> list[WatchTerm]:
    with database.open_connection() as connection:
        rows = connection.execute(select(watch_terms).order_by(watch_terms.c.term))
        return [convert_row(row, WatchTerm) for row in rows]


def load_watch_matcher(connection: Connection) -> WatchMatcher:
    """Return a function that finds the most severe of the stored terms in a text."""
    rows = connection.execute(select(watch_terms.c.term, watch_terms.c.severity))
    sorted_rows = sorted(rows, key=lambda row: (-get_severity_rank(row.severity), row.term))
    return _create_matcher(tuple((row.term, row.severity) for row in sorted_rows))


@lru_cache(maxsize=1)
def _create_matcher(terms: tuple[tuple[str, Severity], ...]) -> WatchMatcher:
    compiled_terms = [(term, severity, _compile_term(term)) for term, severity in terms]

    def find_term(text: str) -> WatchMatch | None:
        if not compiled_terms:
            return None
        folded_text = fold_text(text)
        for term, severity, phrase in compiled_terms:
            if span := phrase.find_span(folded_text):
                ((start, end),) = unfold_spans(text, [span])
                quoted_span = max(0, start - _CONTEXT_CHARS), end + _CONTEXT_CHARS
                return WatchMatch(term, severity, quoted_span)
        return None

    return find_term


def _compile_term(term: str) -> Phrase:
    return compile_phrase(term, inflect=True, allow_joined=True)


def _normalize_term(term: str) -> str:
    words = normalize_text(sanitize_text(term)).replace("-", " ").split()
    normalized_term = " ".join(words)
    length = len(fold_text(normalized_term).strip())
    if not _MIN_TERM_CHARS <= length <= _MAX_TERM_CHARS:
        raise UserError(
            "a watch term needs {minimum} to {maximum} characters, and this one has {length}",
            minimum=_MIN_TERM_CHARS,
            maximum=_MAX_TERM_CHARS,
            length=length,
        )
    return normalized_term
