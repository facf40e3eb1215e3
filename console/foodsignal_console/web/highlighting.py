"""Splitting of a text into segments that a template highlights. No segment contains markup."""

from collections.abc import Iterable
from itertools import groupby
from typing import NamedTuple

from foodsignal.classifier.explanation import Explanation
from foodsignal.comments.search_query import parse_query
from foodsignal.comments.text_matching import fold_text, unfold_spans
from foodsignal_schemas.messages import Span

_SHADE_COUNT = 3
# Keeps the words of an explanation with only tiny weights from being shaded strongly.
_MIN_WEIGHT_SCALE = 0.1
_CONTEXT_CHARS = 120
_MAX_PLAIN_CHARS = 3 * _CONTEXT_CHARS


class Segment(NamedTuple):
    text: str
    # Empty if the text is not highlighted.
    css_class: str


def highlight_evidence(text: str, evidence: Iterable[Span], query: str = "") -> list[Segment]:
    """Highlight the `evidence` spans and every match of a phrase of the search `query`."""
    highlights = [(span, "evidence") for span in evidence]
    for phrase in parse_query(query):
        spans = [match.span() for match in phrase.pattern.finditer(fold_text(text))]
        highlights += ((span, "match") for span in unfold_spans(text, spans))
    return _split_text(text, highlights)


def highlight_weights(text: str, explanation: Explanation) -> list[Segment]:
    """Shade each word by its weight relative to the largest weight."""
    scale = max([_MIN_WEIGHT_SCALE, *(abs(word.weight) for word in explanation.words)])
    highlights: list[tuple[Span, str]] = []
    for word in explanation.words:
        direction = "positive" if word.weight > 0 else "negative"
        if shade := round(_SHADE_COUNT * abs(word.weight) / scale):
            highlights += ((span, f"{direction}-{shade}") for span in word.spans)
    return _split_text(text, highlights)


def truncate_segments(segments: list[Segment]) -> list[Segment]:
    """Shorten each long plain segment to the text next to the highlights."""
    truncated = []
    for index, (text, css_class) in enumerate(segments):
        if not css_class and len(text) > _MAX_PLAIN_CHARS:
            head = text[:_CONTEXT_CHARS] if index > 0 else ""
            tail = text[-_CONTEXT_CHARS:] if index < len(segments) - 1 else ""
            if len(segments) == 1:
                head = text[:_MAX_PLAIN_CHARS]
            text = f"{head} … {tail}"
        truncated.append(Segment(text, css_class))
    return truncated


def _split_text(text: str, highlights: Iterable[tuple[Span, str]]) -> list[Segment]:
    """Split `text` wherever its CSS class changes. Of overlapping highlights, the last applies."""
    css_classes = [""] * len(text)
    for (start, end), css_class in highlights:
        css_classes[start:end] = [css_class] * len(css_classes[start:end])
    segments = []
    start = 0
    for css_class, run in groupby(css_classes):
        end = start + len(list(run))
        segments.append(Segment(text[start:end], css_class))
        start = end
    return segments
