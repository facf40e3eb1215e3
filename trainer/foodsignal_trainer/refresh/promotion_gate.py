"""The checks that a challenger must pass to replace the champion.

Three models are compared: the base, which has no adapter, the champion and the challenger. Limits
that allow a loss are measured from the base, so that losses cannot add up over many refreshes.
"""

import math
from collections.abc import Iterator
from functools import reduce
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri
from scipy.stats import mannwhitneyu

from foodsignal.classifier.model import FloatArray
from foodsignal_schemas.translatable import Translatable
from foodsignal_trainer.metrics import (
    compute_f1,
    compute_false_positive_rate,
    compute_precision,
    compute_recall,
)

_MIN_LABELS_PER_CLASS = 10
_MIN_UNFLAGGED_LABELS = 20
_SIGNIFICANCE_LEVEL = 0.05
_PERMUTATION_COUNT = 10_000
# Of the test that the challenger's scores are related to the labels at all.
_ASSOCIATION_SIGNIFICANCE_LEVEL = 0.001
_MAX_RECALL_LOSS = 0.01
_MAX_REGRESSION_RECALL_LOSS = 0.02
# The regression set follows the default labelling guide, so a stricter policy flags more of its
# safe rows. The allowed increase therefore grows by a share of the recall gained on the labels.
_MAX_FALSE_POSITIVE_RATE_INCREASE = 0.02
_FALSE_POSITIVE_RATE_PER_RECALL = 0.5
# The stream's flag rate may reach this multiple of the champion's rate or of the labels' unsafe
# share, whichever is larger, plus the margin.
_MAX_FLAG_RATE_FACTOR = 1.5
_FLAG_RATE_MARGIN = 0.005

type BoolArray = NDArray[np.bool_]
# Each metric's value for the champion, then for the challenger.
type MetricPairs = dict[str, list[float]]


class ByModel[T](NamedTuple):
    base: T
    champion: T
    challenger: T


class Comparison(NamedTuple):
    """The labels of some texts, and which of the texts each model flags."""

    is_unsafe: BoolArray
    weights: FloatArray
    flags: ByModel[BoolArray]

    def compute_confusions(self) -> FloatArray:
        """Return each model's weighted confusion matrix."""
        return np.stack(
            [_compute_confusion(self.is_unsafe, flags, self.weights) for flags in self.flags]
        )


class GateResult(NamedTuple):
    promote: bool
    reason: Translatable
    metrics: MetricPairs


def check_sample_size(is_unsafe: BoolArray, is_flagged: BoolArray) -> Translatable | None:
    """Return which labels are missing before a challenger can be evaluated, or None."""
    shortages = []
    if (count := _MIN_LABELS_PER_CLASS - int(is_unsafe.sum())) > 0:
        shortages.append(Translatable("{count} more unsafe", count=count))
    if (count := _MIN_LABELS_PER_CLASS - int((~is_unsafe).sum())) > 0:
        shortages.append(Translatable("{count} more safe", count=count))
    if (count := _MIN_UNFLAGGED_LABELS - int((~is_flagged).sum())) > 0:
        shortages.append(Translatable("{count} more of unflagged comments", count=count))
    if not shortages:
        return None
    return Translatable(
        "there are too few labels; add from `foodsignal labels queue`: {shortages}",
        shortages=reduce(_join_reasons, shortages),
    )


def check_association(
    is_unsafe: BoolArray, held_out_scores: FloatArray, is_new: BoolArray
) -> Translatable | None:
    """Return a reason if all labels, or the new ones, are unrelated to their texts' scores.

    On such labels, F1 rises with the flag rate, so `evaluate_challenger` means nothing.
    """
    tests = (np.ones_like(is_new), _ASSOCIATION_SIGNIFICANCE_LEVEL), (is_new, _SIGNIFICANCE_LEVEL)
    for mask, significance_level in tests:
        unsafe_scores = held_out_scores[mask & is_unsafe]
        safe_scores = held_out_scores[mask & ~is_unsafe]
        if min(len(unsafe_scores), len(safe_scores)) < _MIN_LABELS_PER_CLASS:
            continue
        test = mannwhitneyu(unsafe_scores, safe_scores, alternative="greater")
        if not test.pvalue < significance_level:
            return Translatable(
                "the latest {count} labels cannot be predicted better than by chance; "
                "check that each label is in the row of its text, then label more",
                count=int(mask.sum()),
            )
    return None


def evaluate_challenger(
    labels: Comparison, regression: Comparison, stream: ByModel[BoolArray]
) -> GateResult:
    """Decide whether the challenger replaces the champion.

    No flag in `labels` may come from an adapter that was trained on that text.
    """
    confusions = labels.compute_confusions()
    regression_confusions = regression.compute_confusions()
    values = {
        "F1": compute_f1(confusions)[:, 1],
        "precision": compute_precision(confusions)[:, 1],
        "recall": compute_recall(confusions)[:, 1],
        "regression recall": compute_recall(regression_confusions)[:, 1],
        "regression false-positive rate": compute_false_positive_rate(regression_confusions),
        "stream flag rate": np.array([flags.sum() / max(len(flags), 1) for flags in stream]),
    }
    metrics = {name: ByModel(*array.tolist()) for name, array in values.items()}
    pairs = {name: [metric.champion, metric.challenger] for name, metric in metrics.items()}
    summary = Translatable(
        "F1 goes from {f1[0]:.3f} to {f1[1]:.3f} and recall from {recall[0]:.3f} to "
        "{recall[1]:.3f} on {count} cross-validated labels",
        f1=pairs["F1"],
        recall=pairs["recall"],
        count=len(labels.is_unsafe),
    )
    unsafe_share = float(np.average(labels.is_unsafe, weights=labels.weights))
    failures = [*_check_gain(labels, metrics["F1"]), *_find_regressions(metrics, unsafe_share)]
    reason = reduce(_join_reasons, failures, summary)
    return GateResult(promote=not failures, reason=reason, metrics=pairs)


def _check_gain(labels: Comparison, f1: ByModel[float]) -> Iterator[Translatable]:
    """Require a significant gain over the base, and any gain over the champion.

    An adapted champion is the same method on fewer labels. Requiring significance against it too
    would refuse most of the small gains that later labels bring.
    """
    label_count = len(labels.is_unsafe)
    p_value = _compute_p_value(labels.is_unsafe, labels.flags.base, labels.flags.challenger)
    if f1.challenger <= f1.champion or p_value >= 0.5:
        yield Translatable(
            "that is no gain, so label more of the comments that the champion gets wrong"
        )
    elif p_value >= _SIGNIFICANCE_LEVEL:
        yield Translatable(
            "that is no proof of a gain (p = {p_value:.2f}), so add about {count} more labels "
            "from `foodsignal labels queue`",
            p_value=p_value,
            count=_estimate_missing_labels(label_count, p_value),
        )


def _estimate_missing_labels(label_count: int, p_value: float) -> int:
    """Return how many more labels would make the same gain significant, at most `label_count`."""
    # A z-score grows with the square root of the sample size.
    factor = min((ndtri(_SIGNIFICANCE_LEVEL) / ndtri(p_value)) ** 2, 2)
    return 50 * max(math.ceil(label_count * (factor - 1) / 50), 1)


def _find_regressions(
    metrics: dict[str, ByModel[float]], unsafe_share: float
) -> Iterator[Translatable]:
    """Yield a reason for each metric in which the challenger is worse than allowed."""
    recall = metrics["recall"]
    if max(recall.base, recall.champion) - recall.challenger > _MAX_RECALL_LOSS:
        yield Translatable(
            "recall is lost, so recheck the doubtful labels on the Review page and label more "
            "unsafe comments"
        )

    before, _, after = metrics["regression recall"]
    if before - after > _MAX_REGRESSION_RECALL_LOSS:
        yield Translatable(
            "regression recall goes from {before:.3f} to {after:.3f}, so look for reports that "
            "are labelled safe",
            before=before,
            after=after,
        )

    before, _, after = metrics["regression false-positive rate"]
    policy_allowance = _FALSE_POSITIVE_RATE_PER_RECALL * max(recall.challenger - recall.base, 0)
    if after - before > _MAX_FALSE_POSITIVE_RATE_INCREASE + policy_allowance:
        yield Translatable(
            "regression false-positive rate goes from {before:.3f} to {after:.3f}, so label more "
            "safe comments that resemble reports",
            before=before,
            after=after,
        )

    _, before, after = metrics["stream flag rate"]
    if after > _MAX_FLAG_RATE_FACTOR * max(before, unsafe_share) + _FLAG_RATE_MARGIN:
        yield Translatable(
            "stream flag rate goes from {before:.3f} to {after:.3f}, so label more ordinary "
            "comments from `foodsignal labels queue`",
            before=before,
            after=after,
        )


def _join_reasons(first: Translatable, second: Translatable) -> Translatable:
    return Translatable("{first}; {second}", first=first, second=second)


def _compute_confusion(
    is_unsafe: BoolArray, flags: BoolArray, weights: FloatArray | None = None
) -> FloatArray:
    return np.bincount(2 * is_unsafe + flags, weights, 4).reshape(2, 2).astype(np.float64)


def _compute_p_value(is_unsafe: BoolArray, before: BoolArray, after: BoolArray) -> float:
    """Return the p-value of the F1 gain of `after`, by a one-sided paired permutation test.

    The test ignores sampling weights, under which one wrong label could decide it.
    """
    rng = np.random.default_rng(0)
    # By class, how many flags the permutation moves from `after` to `before`.
    moved_flags = np.column_stack(
        [
            rng.binomial((after & ~before & is_in_class).sum(), 0.5, _PERMUTATION_COUNT)
            - rng.binomial((before & ~after & is_in_class).sum(), 0.5, _PERMUTATION_COUNT)
            for is_in_class in (~is_unsafe, is_unsafe)
        ]
    )
    deltas = np.stack([-moved_flags, moved_flags], axis=-1)
    confusion_before = _compute_confusion(is_unsafe, before)
    confusion_after = _compute_confusion(is_unsafe, after)
    observed_gain = compute_f1(confusion_after)[1] - compute_f1(confusion_before)[1]
    permuted_gains = compute_f1(confusion_after - deltas) - compute_f1(confusion_before + deltas)
    extreme_count = (permuted_gains[:, 1] >= observed_gain - 1e-12).sum()
    return float(extreme_count + 1) / (_PERMUTATION_COUNT + 1)
