"""Training a challenger, which is the champion's base model with a new adapter.

Every refresh fits its adapter from scratch to all current labels. A corrected label therefore
leaves no trace, and cross-validation can use every label.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import msgspec
import numpy as np

from foodsignal.classifier.adapter import attach_adapter, detach_adapter, find_ngram_stage
from foodsignal.classifier.bundle import Bundle, Network
from foodsignal.classifier.manifest import DecisionRule, Provenance
from foodsignal.classifier.model import FloatArray
from foodsignal_schemas.messages import UNSAFE
from foodsignal_trainer.baseline import build_validation_tables
from foodsignal_trainer.examples import Example, compute_fingerprint, compute_text_digest
from foodsignal_trainer.metrics import Predictions
from foodsignal_trainer.normalization_table import build_normalization_pairs
from foodsignal_trainer.refresh.adapter_fitting import AdapterFitter, Anchors
from foodsignal_trainer.refresh.scored_texts import Adaptation, ScoredTexts

_FOLD_COUNT = 10
_DATA_NOTE = "Labels given by this installation's users."


@dataclass(frozen=True)
class Champion:
    """A bundle, separated into its base and what a refresh added to it."""

    bundle: Bundle
    base_network: Network
    base_decision: DecisionRule
    adaptation: Adaptation
    # The cross-validated score of each text that the adapter was trained on, by text digest.
    held_out_scores: dict[int, float]

    @classmethod
    def from_bundle(cls, bundle: Bundle) -> Self:
        decision = bundle.manifest.decision
        base_network, adapter = detach_adapter(bundle.load_network())
        adaptation = Adaptation(adapter, decision)
        if adapter is None:
            return cls(bundle, base_network, decision, adaptation, {})
        base_decision = msgspec.convert(adapter.config["base_decision"], DecisionRule)
        digests = adapter.tensors["held_out_digests"].tolist()
        scores = adapter.tensors["held_out_scores"].tolist()
        held_out_scores = dict(zip(digests, scores, strict=True))
        return cls(bundle, base_network, base_decision, adaptation, held_out_scores)


class Challenger(NamedTuple):
    adapter: Network
    decision: DecisionRule
    # Each label's score by the adapter of the fold that held it out.
    held_out_scores: FloatArray

    @property
    def adaptation(self) -> Adaptation:
        return Adaptation(self.adapter, self.decision)


def train_challenger(
    champion: Champion, examples: Sequence[Example], labelled: ScoredTexts, anchors: Anchors
) -> Challenger:
    """Cross-validate an adapter on `examples`, whose texts are `labelled`, then fit it to all."""
    ngram_stage = find_ngram_stage(champion.base_network)
    fitter = AdapterFitter(
        champion.base_decision,
        ngram_stage.tensors["folding"] if ngram_stage else build_normalization_pairs(),
        labelled,
        np.array([example.label == UNSAFE for example in examples]),
        anchors,
    )
    # A text and its variants are in the same fold, in this refresh and in the champion's.
    folds = np.array([compute_text_digest(example.text) for example in examples]) % _FOLD_COUNT
    held_out_scores = np.zeros(len(examples))
    for fold in np.unique(folds):
        is_held_out = folds == fold
        adaptation = Adaptation(*fitter.fit_adapter(~is_held_out))
        held_out_scores[is_held_out] = labelled.filter_texts(is_held_out).compute_scores(adaptation)
    adapter, decision = fitter.fit_adapter(np.ones(len(examples), bool))
    return Challenger(adapter, decision, held_out_scores)


def build_challenger_bundle(
    champion: Champion, challenger: Challenger, examples: Sequence[Example]
) -> Bundle:
    digests = [compute_text_digest(example.text) for example in examples]
    held_out_scores = challenger.held_out_scores
    adapter = Network(
        "linear",
        {"base_decision": champion.base_decision},
        challenger.adapter.tensors
        | {"held_out_digests": np.array(digests, np.int64), "held_out_scores": held_out_scores},
    )
    probabilities = np.column_stack([1 - held_out_scores, held_out_scores])
    predictions = Predictions.from_probabilities(examples, probabilities, challenger.decision)
    parent = champion.bundle.manifest.provenance
    provenance = Provenance(
        parent.recipe,
        parent.options,
        len(examples),
        compute_fingerprint(examples),
        [*dict.fromkeys([*parent.data_notes, _DATA_NOTE])],
        parent=champion.bundle.name,
        metrics=build_validation_tables(predictions),
    )
    return Bundle.from_network(
        attach_adapter(champion.base_network, adapter),
        challenger.decision,
        provenance,
        champion.bundle.load_training_digests().union(digests),
    )
