"""Texts with the base model's margins, which a refresh computes once and no adapter changes."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from foodsignal.classifier.bundle import Network
from foodsignal.classifier.linear import LinearScorer
from foodsignal.classifier.manifest import DecisionRule
from foodsignal.classifier.model import FloatArray, Model, calibrate_logits
from foodsignal.classifier.scoring import score_passages


class Adaptation(NamedTuple):
    """What turns the base's margins into one model's scores."""

    adapter: Network | None
    decision: DecisionRule


@dataclass(frozen=True)
class ScoredTexts:
    # One entry per passage, in the order of the texts.
    passages: list[str]
    margins: FloatArray
    # One entry per text.
    passage_counts: NDArray[np.integer]

    @classmethod
    def from_texts(cls, base: Model, texts: Sequence[str]) -> Self:
        if not texts:
            return cls([], np.zeros(0), np.zeros(0, int))
        scored = score_passages(base.scorer, texts)
        passages = [
            texts[index][start:end]
            for index, (start, end) in zip(scored.comment_indices, scored.spans, strict=True)
        ]
        margins = scored.logits[:, 1] - scored.logits[:, 0]
        return cls(passages, margins, np.bincount(scored.comment_indices))

    @classmethod
    def from_parts(cls, parts: Sequence[Self]) -> Self:
        return cls(
            [passage for part in parts for passage in part.passages],
            np.concatenate([part.margins for part in parts]),
            np.concatenate([part.passage_counts for part in parts]),
        )

    def __len__(self) -> int:
        return len(self.passage_counts)

    @property
    def first_indices(self) -> NDArray[np.integer]:
        """The index of each text's first passage."""
        return np.subtract(self.passage_counts.cumsum(), self.passage_counts)

    def expand_to_passages[T: np.generic](self, values: NDArray[T]) -> NDArray[T]:
        """Repeat each text's entry of `values` for each of its passages."""
        return values.repeat(self.passage_counts)

    def find_worst_passages(self) -> NDArray[np.bool_]:
        """Return a mask of the passages that have their text's highest margin."""
        highest_margins = np.maximum.reduceat(self.margins, self.first_indices)
        return np.equal(self.margins, self.expand_to_passages(highest_margins))

    def filter_texts(self, mask: NDArray[np.bool_]) -> Self:
        indices = np.flatnonzero(self.expand_to_passages(mask))
        passages = [self.passages[index] for index in indices.tolist()]
        return type(self)(passages, self.margins[indices], self.passage_counts[mask])

    def compute_scores(self, adaptation: Adaptation) -> FloatArray:
        """Return each text's unsafe probability, which is that of its worst passage."""
        margins = self.margins
        if adaptation.adapter is not None and self.passages:
            margins = margins + LinearScorer(adaptation.adapter).compute_logits(self.passages)[:, 0]
        margins = np.maximum.reduceat(margins, self.first_indices)
        logits = np.column_stack([np.zeros_like(margins), margins])
        return calibrate_logits(logits, adaptation.decision)[:, 1]
