"""Assembling the hazards, evidence and facts of a verdict from its flagged passages."""

from collections.abc import Callable, Iterable, Sequence
from itertools import chain, compress, groupby, islice
from typing import NamedTuple

import numpy as np

from foodsignal.classifier.budget import select_within_budget
from foodsignal.classifier.facts import analyze_report
from foodsignal.classifier.passages import split_clauses, trim_span
from foodsignal_schemas.messages import Hazard, Span, Verdict

# Returns, for each text, whether it would be flagged on its own.
type ClauseClassifier = Callable[[list[str]], list[bool]]


class FlaggedPassage(NamedTuple):
    comment_index: int
    comment_text: str
    span: Span
    score: float
    hazards: list[Hazard]


def select_hazards(hazards: Sequence[Hazard], logits: Sequence[float]) -> list[Hazard]:
    """Return the hazard with the highest logit, then any others whose logit is positive."""
    # An adapter can flag a passage that the prefilter dropped, whose hazard logits are all zero.
    if not any(logits):
        return ["other"]
    ranked = sorted(zip(logits, hazards, strict=True), reverse=True)
    return [hazard for rank, (logit, hazard) in enumerate(ranked) if rank == 0 or logit > 0]


def attach_evidence(
    verdicts: Sequence[Verdict],
    passages: Sequence[FlaggedPassage],
    classify_clauses: ClauseClassifier,
) -> None:
    """Set `hazards`, `evidence` and `facts` on the verdicts that `passages` belong to.

    `passages` must be sorted by `comment_index`, which indexes `verdicts`.
    """
    if not passages:
        return
    pairs = zip(passages, _select_evidence(passages, classify_clauses), strict=True)
    for comment_index, group in groupby(pairs, key=lambda pair: pair[0].comment_index):
        comment_passages, span_lists = zip(*group, strict=True)
        hazards = chain.from_iterable(passage.hazards for passage in comment_passages)
        text = comment_passages[0].comment_text
        evidence = _merge_spans(chain.from_iterable(span_lists))
        analysis = analyze_report(text, evidence, list(dict.fromkeys(hazards)))
        verdict = verdicts[comment_index]
        verdict.hazards = analysis.hazards
        verdict.evidence = _merge_spans(evidence + analysis.severity_evidence)
        verdict.facts = analysis.facts


def _select_evidence(
    passages: Sequence[FlaggedPassage], classify_clauses: ClauseClassifier
) -> list[list[Span]]:
    """Return, for each passage, the clauses that are flagged on their own, or else all of it."""
    pairs = list(zip(passages, _split_within_budget(passages), strict=True))
    clause_texts = [
        passage.comment_text[start:end] for passage, clauses in pairs for start, end in clauses
    ]
    flags = iter(classify_clauses(clause_texts))
    evidence = []
    for passage, clauses in pairs:
        clause_flags = list(islice(flags, len(clauses)))
        spans = _merge_spans(compress(clauses, clause_flags)) or [passage.span]
        evidence.append([trim_span(passage.comment_text, span) for span in spans])
    return evidence


def _split_within_budget(passages: Sequence[FlaggedPassage]) -> list[list[Span]]:
    """Return each passage's clauses, or none if the passage exceeds its comment's budget."""
    texts = [passage.comment_text[slice(*passage.span)] for passage in passages]
    comment_indices = np.array([passage.comment_index for passage in passages])
    scores = np.array([passage.score for passage in passages])
    mask = select_within_budget(texts, comment_indices, scores.take)
    return [
        split_clauses(passage.comment_text, passage.span) if is_selected else []
        for passage, is_selected in zip(passages, mask, strict=True)
    ]


def _merge_spans(spans: Iterable[Span]) -> list[Span]:
    """Sort `spans`, and join those that overlap or touch."""
    merged: list[Span] = []
    for start, end in sorted(spans):
        if merged and start <= merged[-1][1]:
            previous_start, previous_end = merged[-1]
            merged[-1] = (previous_start, max(end, previous_end))
        else:
            merged.append((start, end))
    return merged
