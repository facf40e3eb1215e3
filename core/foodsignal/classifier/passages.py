"""Splitting a text into passages that are scored separately, so that length dilutes no hazard."""

import re
from collections.abc import Iterator

from foodsignal_schemas.messages import Span

# In characters, where a Chinese character counts as two.
_MAX_UNSPLIT_LENGTH = 280
_MIN_PASSAGE_LENGTH = 20
_MAX_PASSAGE_LENGTH = 280
_MIN_CLAUSE_LENGTH = 4
_WINDOW_OVERLAP = 60
# Matching only from the first dot keeps the search linear in a long run of dots.
_SENTENCE_END = re.compile(r"[。！？!?\n…]+[\s”\"')）]*|(?<!\.)\.++(?:\s+|(?=[A-Z]))")
_CLAUSE_END = re.compile(
    r"(?:[。！？!?\n…，；;、~～]|[.,](?!\d)|(?<=[\u4e00-\u9fff]) (?=[\u4e00-\u9fff]))+\s*"
)


def is_chinese(text: str) -> bool:
    """Return whether most of `text` is Chinese characters, which take three bytes in UTF-8."""
    return len(text.encode(errors="replace")) > 2 * len(text)


def split_passages(text: str) -> list[Span]:
    """Return spans that cover `text`: one for a short text, and one per sentence for a long one."""
    if len(text) + len(text.encode(errors="replace")) <= 2 * _MAX_UNSPLIT_LENGTH:
        return [(0, len(text))]
    sentences = _split_span(text, (0, len(text)), _SENTENCE_END, _MIN_PASSAGE_LENGTH)
    return [window for sentence in sentences for window in _iter_windows(text, sentence)]


def split_clauses(text: str, passage: Span) -> list[Span]:
    """Return the clauses of `passage`, which are the candidates for evidence."""
    return _split_span(text, passage, _CLAUSE_END, _MIN_CLAUSE_LENGTH)


def trim_span(text: str, span: Span) -> Span:
    """Return `span` without surrounding whitespace or a trailing comma, unless nothing remains."""
    start, end = span
    substring = text[start:end]
    trimmed = substring.strip().rstrip("，,、；;") or substring
    start += substring.index(trimmed)
    return start, start + len(trimmed)


def _split_span(text: str, span: Span, boundary: re.Pattern[str], min_length: int) -> list[Span]:
    """Split `span` after each `boundary` that leaves at least `min_length` on both sides."""
    start, stop = span
    spans = []
    for match in boundary.finditer(text, start, stop):
        end = match.end()
        if end - start >= min_length and stop - end >= min_length:
            spans.append((start, end))
            start = end
    spans.append((start, stop))
    return spans


def _iter_windows(text: str, sentence: Span) -> Iterator[Span]:
    """Yield windows that cover `sentence`. They overlap, so that each phrase is whole in one."""
    start, stop = sentence
    while stop - start > _MAX_PASSAGE_LENGTH:
        end = _find_word_start(text, start + _MAX_PASSAGE_LENGTH)
        yield start, end
        start = _find_word_start(text, end - _WINDOW_OVERLAP)
    yield start, stop


def _find_word_start(text: str, offset: int) -> int:
    """Return the offset after the last space shortly before `offset`, or else `offset`."""
    return text.rfind(" ", offset - _MIN_PASSAGE_LENGTH, offset) + 1 or offset
