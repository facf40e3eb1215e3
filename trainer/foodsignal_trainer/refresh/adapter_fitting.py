"""Fitting an adapter, and a new scale for the base's margins, to labels of which some are wrong.

In log-odds relative to the threshold, a passage scores `slope * base + ngrams @ weights`, and a
text scores about as its worst passage. There is no intercept, so a text that shares no n-gram with
the labels, such as one in another language, keeps its verdict.
"""

from typing import NamedTuple

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray
from scipy.optimize import Bounds, minimize
from scipy.sparse import csr_array
from scipy.special import expit

from foodsignal.classifier.bundle import Network, Tensors
from foodsignal.classifier.manifest import DecisionRule
from foodsignal.classifier.model import FloatArray
from foodsignal_trainer.recipes.linear import (
    build_ngram_matrix,
    compute_log_count_ratios,
    find_repeated_columns,
)
from foodsignal_trainer.refresh.scored_texts import Adaptation, ScoredTexts

# The assumed share of wrong labels. It bounds the loss of any one label.
_LABEL_ERROR_RATE = 0.03
# Relative to a safe label.
_MAX_UNSAFE_WEIGHT = 3.0
# Low, because the base's scores of the rehearsal set include errors that the labels correct.
_FLAGGED_ANCHOR_WEIGHT = 0.1
_UNFLAGGED_ANCHOR_WEIGHT = 0.02
_PRAISE_WEIGHT = 0.5
_RATIO_SMOOTHING = 1.0
# Prior standard deviations: of an n-gram's weight per unit of its ratio, and of the slope.
_WEIGHT_DEVIATION = 0.4
_SLOPE_DEVIATION = 0.3
_MIN_SLOPE = 0.25
# Of the smooth maximum over a text's passages, through which the passages near the worst learn too.
_POOLING_SHARPNESS = 2.0
_MAX_ITERATIONS = 60


class _Targets(NamedTuple):
    """One entry per text."""

    probabilities: FloatArray
    weights: FloatArray
    error_rates: FloatArray


class Anchors(NamedTuple):
    """Texts that stand in for the base's training data, which is not available."""

    # Fitted to the base's own scores, which prevents forgetting.
    rehearsal: ScoredTexts
    # Fitted as safe. Labels of complaints alone would teach that "fresh" means "not fresh".
    praise: ScoredTexts


class AdapterFitter:
    """Fits adapters to subsets of `labelled`, whose n-grams it hashes once."""

    def __init__(
        self,
        decision: DecisionRule,
        normalization_pairs: NDArray[np.int32],
        labelled: ScoredTexts,
        is_unsafe: NDArray[np.bool_],
        anchors: Anchors,
    ) -> None:
        self._decision = decision
        self._normalization_pairs = normalization_pairs
        self._labelled = labelled
        self._is_unsafe = is_unsafe
        self._texts = ScoredTexts.from_parts([labelled, anchors.praise, anchors.rehearsal])
        self._anchor_targets = _build_anchor_targets(anchors, decision)
        ngrams = build_ngram_matrix(self._texts.passages, normalization_pairs)
        label_end = len(labelled.passages)
        self._praise_rows = label_end + np.arange(len(anchors.praise.passages))
        self._buckets = find_repeated_columns(ngrams[: label_end + len(self._praise_rows)])
        self._ngrams = ngrams[:, self._buckets]

    def fit_adapter(self, is_training: NDArray[np.bool_]) -> tuple[Network, DecisionRule]:
        """Return an adapter and its decision rule, fitted only to the labels in `is_training`."""
        unsafe_weight = self._compute_unsafe_weight(is_training)
        columns, deviations = self._select_ngrams(is_training)
        # Sampling depends only on scores, so the fit needs no sampling weights.
        label_targets = _Targets(
            self._is_unsafe.astype(np.float64),
            np.where(self._is_unsafe, unsafe_weight, 1.0) * is_training,
            np.full(len(is_training), _LABEL_ERROR_RATE),
        )
        slope, coefficients = _minimize_loss(
            self._texts,
            self._decision,
            csr_array(self._ngrams[:, columns] * deviations),
            _Targets(*np.hstack([label_targets, self._anchor_targets])),
        )
        decision = _rescale_decision(self._decision, slope)
        weights = coefficients * deviations / decision.scale
        tensors: Tensors = {
            "folding": self._normalization_pairs,
            "buckets": self._buckets[columns].astype(np.int32),
            "weights": weights[:, None].astype(np.float32),
            "bias": np.zeros(1, np.float32),
        }
        return Network("linear", {}, tensors), decision

    def _compute_unsafe_weight(self, is_training: NDArray[np.bool_]) -> float:
        """Return the inverse of the base's recall, which offsets the prior's pull to its misses."""
        scores = self._labelled.compute_scores(Adaptation(None, self._decision))
        is_flagged = scores[self._is_unsafe & is_training] >= self._decision.threshold
        return min((len(is_flagged) + 1) / (int(is_flagged.sum()) + 1), _MAX_UNSAFE_WEIGHT)

    def _select_ngrams(
        self, is_training: NDArray[np.bool_]
    ) -> tuple[NDArray[np.int64], FloatArray]:
        """Return the columns to fit, and the prior standard deviation of each one's weight.

        The deviation grows with the n-gram's log-count ratio. It is the larger of those with and
        without the praise, so that both "fresh" and "good" can get large weights.
        """
        labelled = self._labelled
        label_rows = np.flatnonzero(labelled.expand_to_passages(is_training))
        is_unsafe = labelled.expand_to_passages(self._is_unsafe)[label_rows]
        ngrams = self._ngrams[np.append(label_rows, self._praise_rows)]
        columns = find_repeated_columns(ngrams)
        ngrams = ngrams[:, columns]
        padding = 0, len(self._praise_rows)
        positive = np.pad(1.0 * (is_unsafe & labelled.find_worst_passages()[label_rows]), padding)
        negatives = (np.pad(1.0 * ~is_unsafe, padding, constant_values=count) for count in (0, 1))
        ratios = [
            compute_log_count_ratios(ngrams, positive, negative, _RATIO_SMOOTHING)
            for negative in negatives
        ]
        return columns, _WEIGHT_DEVIATION * np.abs(ratios).max(axis=0)


def _build_anchor_targets(anchors: Anchors, decision: DecisionRule) -> _Targets:
    scores = anchors.rehearsal.compute_scores(Adaptation(None, decision))
    weights = np.where(
        scores >= decision.threshold, _FLAGGED_ANCHOR_WEIGHT, _UNFLAGGED_ANCHOR_WEIGHT
    )
    padding = len(anchors.praise), 0
    return _Targets(
        np.pad(scores, padding),
        np.pad(weights, padding, constant_values=_PRAISE_WEIGHT),
        # Above zero, so that every logarithm is finite.
        np.full(len(anchors.praise) + len(scores), 1e-6),
    )


def _minimize_loss(
    texts: ScoredTexts, decision: DecisionRule, features: csr_array, targets: _Targets
) -> tuple[float, FloatArray]:
    """Return the slope, and the coefficients of `features` under a standard normal prior."""
    distances = decision.scale * (texts.margins.astype(np.float64) - decision.boundary)
    threshold_log_odds = _compute_threshold_log_odds(decision)
    first_indices = texts.first_indices
    expected, weights, error_rates = targets

    def compute_loss(theta: FloatArray) -> tuple[float, FloatArray]:
        slope = 1 + _SLOPE_DEVIATION * theta[0]
        passage_log_odds = threshold_log_odds + slope * distances + features @ theta[1:]
        sharpened = _POOLING_SHARPNESS * passage_log_odds
        pooled = np.logaddexp.reduceat(sharpened, first_indices)
        scores = expit(pooled / _POOLING_SHARPNESS)
        # The probability that the text is labelled unsafe, rightly or wrongly.
        observed = error_rates + (1 - 2 * error_rates) * scores
        loss = -weights @ (expected * np.log(observed) + (1 - expected) * np.log1p(-observed))

        text_gradient = weights * (observed - expected) / (observed * (1 - observed))
        text_gradient *= (1 - 2 * error_rates) * scores * (1 - scores)
        passage_shares = np.exp(sharpened - texts.expand_to_passages(pooled))
        passage_gradient = passage_shares * texts.expand_to_passages(text_gradient)
        gradient = np.append(
            _SLOPE_DEVIATION * passage_gradient @ distances, passage_gradient @ features
        )
        return float(loss + theta @ theta / 2), gradient + theta

    lower_bounds = np.full(1 + features.shape[1], -np.inf)
    lower_bounds[0] = (_MIN_SLOPE - 1) / _SLOPE_DEVIATION
    theta = minimize(
        compute_loss,
        np.zeros(len(lower_bounds)),
        method="L-BFGS-B",
        jac=True,
        bounds=Bounds(lower_bounds),
        options={"maxiter": _MAX_ITERATIONS, "maxcor": 5, "ftol": 1e-5},
    ).x
    return float(1 + _SLOPE_DEVIATION * theta[0]), theta[1:]


def _compute_threshold_log_odds(decision: DecisionRule) -> float:
    return decision.scale * decision.boundary + decision.bias[1] - decision.bias[0]


def _rescale_decision(decision: DecisionRule, slope: float) -> DecisionRule:
    """Return `decision` with its scale multiplied by `slope`, and the same boundary."""
    scale = decision.scale * slope
    bias = _compute_threshold_log_odds(decision) - scale * decision.boundary
    return replace(decision, scale=scale, bias=[0.0, bias])
