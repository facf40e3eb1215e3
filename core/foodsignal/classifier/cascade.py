"""A cascade of three stages, each far more expensive than the last and run on fewer passages.

A linear prefilter drops the clearly safe passages. A distilled CNN scores the rest. The encoder
also scores those that are near the decision boundary.
"""

from collections.abc import Callable, Sequence
from copy import copy
from typing import NamedTuple, Self

import msgspec
import numpy as np
from numpy.typing import NDArray

from foodsignal.classifier.budget import select_within_budget
from foodsignal.classifier.bundle import Network
from foodsignal.classifier.linear import LinearScorer
from foodsignal.classifier.ngrams import build_normalization_table, normalize_texts
from foodsignal.classifier.passages import is_chinese
from foodsignal.classifier.scorer import Scorer

# Tensor prefixes in stored bundles. The encoder's tensors have none.
_PREFILTER_PREFIX = "screen."
_CNN_PREFIX = "skimmer."
# In logits: about twice the largest difference seen between half precision and 8-bit products.
_TIE_TOLERANCE = 0.75


class UncertaintyBand(msgspec.Struct, frozen=True):
    """The CNN logits for which the encoder runs. Field names are keys in stored bundles."""

    # The margin is within these distances of the decision boundary.
    below: float
    above: float
    # Or it is higher, and the top two hazard logits differ by less than this.
    hazard_lead: float


class CascadeConfig(msgspec.Struct, frozen=True):
    """How the stages combine: a passage's margin is its last stage's plus the prefilter's share."""

    outputs: int
    # The lowest prefilter margin with which a passage reaches the CNN.
    prefilter_threshold: float = msgspec.field(name="cut")
    # The weight of the prefilter's margin.
    prefilter_weight: float = msgspec.field(name="screen_weight")
    # Substitutes for the encoder's margin on passages that the prefilter drops.
    dropped_margin: float = msgspec.field(name="unread_margin")
    chinese_band: UncertaintyBand = msgspec.field(name="chinese_doubt")
    other_band: UncertaintyBand = msgspec.field(name="other_doubt")
    # The CNN's share of the logits of a passage that the encoder also scores.
    cnn_weight: float = 0.0


class CascadeStages(NamedTuple):
    """The parts of a cascade, which a bundle stores as one network."""

    prefilter: Network
    distilled_cnn: Network
    encoder: Network
    config: CascadeConfig

    @classmethod
    def from_network(cls, cascade: Network) -> Self:
        cnn_tensors = cascade.get_prefixed_tensors(_CNN_PREFIX)
        encoder_tensors = {
            name: tensor
            for name, tensor in cascade.tensors.items()
            if not name.startswith((_PREFILTER_PREFIX, _CNN_PREFIX))
        }
        config = cascade.config
        return cls(
            prefilter=Network("linear", {}, cascade.get_prefixed_tensors(_PREFILTER_PREFIX)),
            distilled_cnn=Network("neural", config["skimmer"], cnn_tensors, cascade.tokenizer),
            encoder=Network("neural", config["encoder"], encoder_tensors, cascade.tokenizer),
            config=msgspec.convert(config["blend"], CascadeConfig),
        )

    def to_network(self) -> Network:
        tensors = {
            **self.prefilter.add_tensor_prefix(_PREFILTER_PREFIX),
            **self.distilled_cnn.add_tensor_prefix(_CNN_PREFIX),
            **self.encoder.tensors,
        }
        config = {
            "blend": msgspec.to_builtins(self.config),
            "skimmer": self.distilled_cnn.config,
            "encoder": self.encoder.config,
        }
        return Network("cascade", config, tensors, self.encoder.tokenizer)


class CascadeScorer:
    def __init__(
        self,
        network: Network,
        create_scorer: Callable[[Network], Scorer],
        gpu_encoder: Scorer | None = None,
    ) -> None:
        """Load the stages. With `gpu_encoder`, the CPU encoder only rescores near ties."""
        stages = CascadeStages.from_network(network)
        self.config = stages.config
        self.prefilter = LinearScorer(stages.prefilter)
        self.distilled_cnn = create_scorer(stages.distilled_cnn)
        self.encoder = create_scorer(stages.encoder)
        self.gpu_encoder = gpu_encoder
        self.device = (gpu_encoder or self.encoder).device
        self._normalization_table = build_normalization_table(stages.prefilter.tensors["folding"])
        self._boundary: float | None = 0.0

    def copy_with_boundary(self, boundary: float | None) -> Self:
        """Return a copy that runs the encoder on passages whose logit margin is near `boundary`.

        If `boundary` is None, the encoder never runs.
        """
        scorer = copy(self)
        scorer._boundary = boundary
        return scorer

    def compute_logits(
        self, texts: Sequence[str], comment_indices: NDArray[np.integer] | None = None
    ) -> NDArray[np.float32]:
        """Return a row for each passage in `texts`.

        Passages with equal `comment_indices` share one encoder budget. Those that exceed it keep
        the CNN's logits. By default, each passage is a comment.
        """
        if comment_indices is None:
            comment_indices = np.arange(len(texts))
        prefilter_logits = self.prefilter.compute_logits(texts)
        prefilter_margins = prefilter_logits[:, 1]
        logits = np.zeros((len(texts), self.config.outputs), np.float32)
        logits[:, 1] = self.config.dropped_margin
        indices = np.flatnonzero(prefilter_margins >= self.config.prefilter_threshold)
        if len(indices):
            normalized = normalize_texts(_select_texts(texts, indices), self._normalization_table)
            logits[indices] = self._run_networks(
                normalized, prefilter_logits[indices], comment_indices[indices]
            )
        logits[:, 1] += self.config.prefilter_weight * prefilter_margins
        # Zero, unless an adapter is folded into the prefilter.
        logits[:, 0] += prefilter_logits[:, 0]
        return logits

    def find_uncertain(
        self,
        texts: Sequence[str],
        cnn_logits: NDArray[np.float32],
        prefilter_margins: NDArray[np.float32],
    ) -> NDArray[np.bool_]:
        """Return a mask of the passages that are in their language's uncertainty band."""
        if self._boundary is None:
            return np.zeros(len(texts), bool)
        chinese_mask = np.array([is_chinese(text) for text in texts])
        chinese_band = msgspec.structs.astuple(self.config.chinese_band)
        other_band = msgspec.structs.astuple(self.config.other_band)
        below, above, min_lead = np.where(chinese_mask[:, None], chinese_band, other_band).T

        margins = self._combine_margins(cnn_logits, prefilter_margins)
        second_hazard, top_hazard = np.sort(cnn_logits[:, 2:], axis=1)[:, -2:].T
        is_hazard_unclear = top_hazard - second_hazard < min_lead
        mask: NDArray[np.bool_] = (margins > -below) & ((margins < above) | is_hazard_unclear)
        return mask

    def _run_networks(
        self,
        texts: Sequence[str],
        prefilter_logits: NDArray[np.float32],
        comment_indices: NDArray[np.integer],
    ) -> NDArray[np.float32]:
        """Return the CNN's logits, averaged with the encoder's where the CNN is uncertain."""
        prefilter_margins = prefilter_logits[:, 1]
        logits = self.distilled_cnn.compute_logits(texts)
        indices = np.flatnonzero(self.find_uncertain(texts, logits, prefilter_margins))
        if not len(indices):
            return logits
        margins = self._combine_margins(logits, prefilter_margins)[indices]
        uncertain_texts = _select_texts(texts, indices)
        is_selected = select_within_budget(uncertain_texts, comment_indices[indices], margins.take)
        indices = indices[is_selected]
        cnn_shares = self.config.cnn_weight * logits

        def average_logits(encoder: Scorer, rows: NDArray[np.intp]) -> NDArray[np.float32]:
            encoder_logits = encoder.compute_logits(_select_texts(texts, rows))
            return cnn_shares[rows] + (1 - self.config.cnn_weight) * encoder_logits

        if self.gpu_encoder:
            logits[indices] = average_logits(self.gpu_encoder, indices)
            indices = indices[self._find_near_ties(logits[indices], prefilter_logits[indices])]
        if len(indices):
            logits[indices] = average_logits(self.encoder, indices)
        return logits

    def _combine_margins(
        self, logits: NDArray[np.float32], prefilter_margins: NDArray[np.float32]
    ) -> NDArray[np.float32]:
        """Return each passage's signed distance above the decision boundary."""
        margins = logits[:, 1] - logits[:, 0] + self.config.prefilter_weight * prefilter_margins
        return margins - (self._boundary or 0.0)

    def _find_near_ties(
        self, logits: NDArray[np.float32], prefilter_logits: NDArray[np.float32]
    ) -> NDArray[np.bool_]:
        """Return a mask of the passages whose flag or hazard list could depend on rounding."""
        margins = self._combine_margins(logits, prefilter_logits[:, 1]) - prefilter_logits[:, 0]
        ranked = -np.sort(-logits[:, 2:], axis=1)
        # A verdict lists the first hazard, then any other with a positive logit, in this order.
        runners_up = ranked[:, 1:]
        tolerance = _TIE_TOLERANCE * (1 - self.config.cnn_weight)
        is_inclusion_tied = np.abs(runners_up) < tolerance
        is_order_tied = ranked[:, :-1] - runners_up < tolerance
        is_order_tied[:, 1:] &= runners_up[:, 1:] > 0
        is_hazard_tied = (is_inclusion_tied | is_order_tied).any(axis=1)
        is_flag_tied: NDArray[np.bool_] = np.abs(margins) < tolerance
        return is_flag_tied | ((margins > 0) & is_hazard_tied)


def _select_texts(texts: Sequence[str], indices: NDArray[np.integer]) -> list[str]:
    return [texts[index] for index in indices.tolist()]
