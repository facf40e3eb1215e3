"""Logistic regression on character n-grams, each scaled by its naive Bayes log-count ratio."""

from itertools import batched
from typing import Annotated

import numpy as np
from msgspec import Meta
from numpy.typing import NDArray
from scipy.optimize import minimize
from scipy.sparse import csr_array, vstack
from scipy.special import expit

from foodsignal.classifier.bundle import Network, Tensors
from foodsignal.classifier.ngrams import (
    BUCKET_COUNT,
    build_normalization_table,
    extract_ngram_features,
)
from foodsignal_trainer.dataset import TrainingSet
from foodsignal_trainer.normalization_table import build_normalization_pairs
from foodsignal_trainer.recipes import FitInput, Options, Recipe

type Vector = NDArray[np.floating]

_SMOOTHING = 0.25
# Scales the n-grams that count against a label, so that praise does not cancel a hazard.
_NEGATIVE_RATIO_SCALE = 0.5


class LinearOptions(Options, frozen=True, kw_only=True):
    penalty: Annotated[float, Meta(gt=0)] = 4.0
    max_ngrams: Annotated[int, Meta(gt=0)] = 100_000


def fit(fit_input: FitInput[LinearOptions]) -> Network:
    options = fit_input.options
    normalization_pairs = build_normalization_pairs()
    buckets, weights, bias = _fit_columns(fit_input.train, normalization_pairs, options.penalty)
    return _build_network(normalization_pairs, buckets, weights, bias, options.max_ngrams)


def _fit_columns(
    rows: TrainingSet, normalization_pairs: NDArray[np.int32], penalty: float
) -> tuple[NDArray[np.int64], Vector, Vector]:
    features = build_ngram_matrix(rows.texts, normalization_pairs)
    buckets = find_repeated_columns(features)
    features = features[:, buckets]
    label_count = rows.labels.shape[1]
    targets = np.hstack([rows.labels, rows.hazards])
    weights = np.zeros((len(buckets), rows.output_count))
    bias = np.zeros(rows.output_count)
    # With two labels, the first one's logit stays zero.
    for column in range(1 if label_count == 2 else 0, rows.output_count):
        row_indices = np.flatnonzero(
            rows.weights if column < label_count else rows.hazards.any(axis=1)
        )
        weights[:, column], bias[column] = _fit_regression(
            features[row_indices], targets[row_indices, column], rows.weights[row_indices], penalty
        )
    return buckets, weights, bias


def _build_network(
    normalization_pairs: NDArray[np.int32],
    buckets: NDArray[np.int64],
    weights: Vector,
    bias: Vector,
    max_ngrams: int,
) -> Network:
    top_indices = np.sort(np.argsort(-np.abs(weights).max(axis=1))[:max_ngrams])
    tensors: Tensors = {
        "folding": normalization_pairs,
        "buckets": buckets[top_indices].astype(np.int32),
        "weights": weights[top_indices].astype(np.float16),
        "bias": bias.astype(np.float32),
    }
    return Network("linear", {}, tensors)


def build_ngram_matrix(texts: list[str], normalization_pairs: NDArray[np.int32]) -> csr_array:
    """Return one row per text and one column per hash bucket."""
    table = build_normalization_table(normalization_pairs)
    chunks = []
    for batch in batched(texts, 1_000, strict=False):
        row_values, columns, row_offsets = extract_ngram_features(batch, table)
        values = np.repeat(row_values, np.diff(row_offsets))
        chunks.append(csr_array((values, columns, row_offsets), (len(batch), BUCKET_COUNT)))
    return csr_array(vstack(chunks), dtype=np.float64)


def find_repeated_columns(features: csr_array) -> NDArray[np.int64]:
    """Return the columns that are nonzero in two or more rows."""
    return np.flatnonzero(np.bincount(features.indices) >= 2)


def compute_log_count_ratios(
    features: csr_array, positive: Vector, negative: Vector, smoothing: float
) -> Vector:
    """Return each column's naive Bayes ratio, given each row's weight in both classes."""
    positive_counts, negative_counts = (
        smoothing + class_weights @ features.sign() for class_weights in (positive, negative)
    )
    ratio: Vector = np.log(positive_counts / positive_counts.sum()) - np.log(
        negative_counts / negative_counts.sum()
    )
    ratio[ratio < 0] *= _NEGATIVE_RATIO_SCALE
    return ratio


def _fit_regression(
    features: csr_array, target: Vector, weight: Vector, penalty: float
) -> tuple[Vector, float]:
    """Return the weights and bias of a class-balanced logistic regression with soft targets."""
    positive = weight * target
    negative = weight * (1 - target)
    if not positive.any() or not negative.any():
        return np.zeros(features.shape[1]), 0.0
    ratio = compute_log_count_ratios(features, positive, negative, _SMOOTHING)
    positive, negative = (
        class_weights * weight.sum() / (2 * class_weights.sum())
        for class_weights in (positive, negative)
    )

    def compute_margins(theta: Vector) -> Vector:
        return np.asarray(features @ (ratio * theta[:-1]) + theta[-1])

    def compute_gradient(residuals: Vector, theta: Vector) -> Vector:
        return np.append(ratio * (residuals @ features) + penalty * theta[:-1], residuals.sum())

    curvature = np.zeros(len(target))

    def compute_loss(theta: Vector) -> tuple[float, Vector]:
        logit = compute_margins(theta)
        probability = expit(logit)
        curvature[:] = (positive + negative) * probability * (1 - probability)
        value = positive @ np.logaddexp(0, -logit) + negative @ np.logaddexp(0, logit)
        gradient = compute_gradient((positive + negative) * probability - positive, theta)
        return float(value + penalty / 2 * theta[:-1] @ theta[:-1]), gradient

    theta = minimize(
        compute_loss,
        np.zeros(features.shape[1] + 1),
        method="Newton-CG",
        jac=True,
        hessp=lambda _, direction: compute_gradient(
            curvature * compute_margins(direction), direction
        ),
        options={"xtol": 1e-5, "maxiter": 30},
    ).x
    return ratio * theta[:-1], float(theta[-1])


RECIPE = Recipe(LinearOptions, fit, cross_validates=True)
