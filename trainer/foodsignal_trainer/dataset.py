"""Training sets, whose rows are the same units of text that a network scores at inference."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from foodsignal.classifier.manifest import DecisionRule
from foodsignal.classifier.passages import split_passages
from foodsignal.classifier.scorer import Scorer
from foodsignal_schemas.messages import SAFE, SAFETY, UNSAFE, Span
from foodsignal_trainer.examples import Example

# A sampled comment can represent thousands, but one wrong label must not dominate the loss.
_MAX_WEIGHT = 20.0


@dataclass(frozen=True)
class TrainingSet:
    texts: list[str]
    # One column per label; each row sums to 1.
    labels: NDArray[np.float32]
    # One column per hazard; a row of zeros is excluded from the hazard loss.
    hazards: NDArray[np.float32]
    weights: NDArray[np.float32]

    @classmethod
    def from_parts(cls, parts: Sequence[Self]) -> Self:
        return cls(
            [text for part in parts for text in part.texts],
            np.concatenate([part.labels for part in parts]),
            np.concatenate([part.hazards for part in parts]),
            np.concatenate([part.weights for part in parts]),
        )

    def filter_rows(self, mask: NDArray[np.bool_]) -> Self:
        return self.select_rows(np.flatnonzero(mask))

    def select_rows(self, indices: NDArray[np.int64]) -> Self:
        texts = [self.texts[index] for index in indices]
        return type(self)(texts, self.labels[indices], self.hazards[indices], self.weights[indices])

    def __len__(self) -> int:
        return len(self.texts)

    @property
    def output_count(self) -> int:
        return int(self.labels.shape[1] + self.hazards.shape[1])


def needs_passage_selector(example: Example) -> bool:
    """Return whether `example` is unsafe, has several passages, and has no evidence span."""
    return (
        example.label == UNSAFE and not example.evidence and len(split_passages(example.text)) > 1
    )


def build_training_set(
    examples: Sequence[Example],
    decision: DecisionRule,
    passage_selector: Scorer | None,
    *,
    use_full_text: bool = False,
) -> TrainingSet:
    """Build the rows for `examples`: one per passage in the safety task, else one per example.

    `passage_selector` picks the unsafe passage of a report that has no evidence span.
    """
    if decision.task == SAFETY and not use_full_text:
        examples = [
            part for example in examples for part in split_example(example, passage_selector)
        ]
    labels = [[example.label == label for label in decision.labels] for example in examples]
    hazards = [[hazard in example.hazards for hazard in decision.hazards] for example in examples]
    return TrainingSet(
        [example.text for example in examples],
        np.array(labels, np.float32),
        np.array(hazards, np.float32),
        np.array([min(example.weight, _MAX_WEIGHT) for example in examples], np.float32),
    )


def split_example(example: Example, passage_selector: Scorer | None) -> list[Example]:
    """Return one example per passage.

    A report keeps only its passages with evidence. The others cannot be labelled safe, because
    they may describe the same hazard.
    """
    spans = split_passages(example.text)
    texts = [example.text[start:end] for start, end in spans]
    if example.label == SAFE:
        return [Example(text, SAFE, weight=example.weight) for text in texts]
    if needs_passage_selector(example):
        if passage_selector is None:
            return [example]
        logits = passage_selector.compute_logits(texts)
        top_passage = texts[int((logits[:, 1] - logits[:, 0]).argmax())]
        return [Example(top_passage, UNSAFE, example.hazards, weight=example.weight)]
    overlaps = [_compute_evidence_overlap(span, example.evidence or spans) for span in spans]
    min_overlap = min(0.5, max(overlaps))
    return [
        Example(text, UNSAFE, example.hazards, weight=example.weight)
        for text, overlap in zip(texts, overlaps, strict=True)
        if overlap >= min_overlap
    ]


def _compute_evidence_overlap(passage: Span, evidence: Sequence[Span]) -> float:
    """Return the largest fraction of any one `evidence` span that lies in `passage`."""
    passage_start, passage_end = passage
    return max(
        max(0, min(passage_end, end) - max(passage_start, start)) / (end - start)
        for start, end in evidence
    )
