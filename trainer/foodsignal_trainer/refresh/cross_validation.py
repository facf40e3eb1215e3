"""Cross-validating a challenger against the champion. It needs no database."""

import logging
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from foodsignal.classifier.backends import create_scorer
from foodsignal.classifier.bundle import Bundle
from foodsignal.classifier.model import FloatArray, Model
from foodsignal_schemas.messages import UNSAFE
from foodsignal_trainer.examples import Example, compute_text_digest
from foodsignal_trainer.packaged_data import load_praise_texts, load_rehearsal_and_regression_sets
from foodsignal_trainer.refresh.adapter_fitting import Anchors
from foodsignal_trainer.refresh.challenger import (
    Champion,
    build_challenger_bundle,
    train_challenger,
)
from foodsignal_trainer.refresh.promotion_gate import (
    BoolArray,
    ByModel,
    Comparison,
    GateResult,
    check_association,
    check_sample_size,
    evaluate_challenger,
)
from foodsignal_trainer.refresh.scored_texts import Adaptation, ScoredTexts

log = logging.getLogger(__name__)


class ChallengerResult(NamedTuple):
    result: GateResult
    # Both are None if the labels are too few to train a challenger.
    challenger: Bundle | None = None
    held_out_scores: FloatArray | None = None


def cross_validate_challenger(
    champion_bundle: Bundle,
    examples: Sequence[Example],
    stream_texts: Sequence[str],
    threshold: float | None = None,
) -> ChallengerResult:
    """Train a challenger on `examples`, and evaluate it at the promotion gate.

    `stream_texts` are recent comments. `threshold` overrides the models' own.
    """
    champion = Champion.from_bundle(champion_bundle)
    base_scorer = create_scorer(champion.base_network)
    base = Model(champion_bundle.name, base_scorer, champion.base_decision)
    base = base.copy_with_threshold(threshold)
    threshold = base.decision.threshold
    base_adaptation = Adaptation(None, champion.base_decision)

    labelled = ScoredTexts.from_texts(base, [example.text for example in examples])
    digests = [compute_text_digest(example.text) for example in examples]
    is_unsafe = _find_unsafe(examples)
    champion_flags = _compute_champion_scores(champion, labelled, digests) >= threshold
    if reason := check_sample_size(is_unsafe, champion_flags):
        return ChallengerResult(GateResult(promote=False, reason=reason, metrics={}))

    log.info("Training a challenger to %s on %d labels", champion_bundle.name, len(examples))
    rehearsal_set, regression_set = load_rehearsal_and_regression_sets()
    anchors = Anchors(
        ScoredTexts.from_texts(base, [example.text for example in rehearsal_set]),
        ScoredTexts.from_texts(base, load_praise_texts()),
    )
    regression = ScoredTexts.from_texts(base, [example.text for example in regression_set])
    stream = ScoredTexts.from_texts(base, stream_texts)
    challenger = train_challenger(champion, examples, labelled, anchors)

    def compute_flags(texts: ScoredTexts) -> ByModel[BoolArray]:
        adaptations = base_adaptation, champion.adaptation, challenger.adaptation
        return ByModel(
            *(texts.compute_scores(adaptation) >= threshold for adaptation in adaptations)
        )

    held_out_scores = challenger.held_out_scores
    base_flags = labelled.compute_scores(base_adaptation) >= threshold
    label_flags = ByModel(base_flags, champion_flags, held_out_scores >= threshold)
    result = evaluate_challenger(
        Comparison(is_unsafe, np.array([example.weight for example in examples]), label_flags),
        Comparison(
            _find_unsafe(regression_set), np.ones(len(regression)), compute_flags(regression)
        ),
        compute_flags(stream),
    )
    is_new = np.array([digest not in champion.held_out_scores for digest in digests])
    if reason := check_association(is_unsafe, held_out_scores, is_new):
        result = result._replace(promote=False, reason=reason)
    return ChallengerResult(
        result, build_challenger_bundle(champion, challenger, examples), held_out_scores
    )


def _find_unsafe(examples: Sequence[Example]) -> BoolArray:
    return np.array([example.label == UNSAFE for example in examples], bool)


def _compute_champion_scores(
    champion: Champion, labelled: ScoredTexts, digests: list[int]
) -> FloatArray:
    """Return the champion's scores, cross-validated for the texts that it was trained on."""
    scores = labelled.compute_scores(champion.adaptation)
    return np.array(list(map(champion.held_out_scores.get, digests, scores, strict=True)))
