"""Each check of the promotion gate in isolation. A model is the set of texts that it flags."""

import numpy as np
import pytest

from foodsignal_trainer.refresh.promotion_gate import (
    ByModel,
    Comparison,
    check_association,
    check_sample_size,
    evaluate_challenger,
)

LABELS = {"glass": 30, "mould": 1}, {"bland": 40, "lovely": 400}
REGRESSION = {"glass": 9, "raw": 1}, {"lovely": 9, "spicy": 1}
STREAM = ["late", "lovely"]
HAZARDS = {"glass", "mould", "raw"}


def compute_flags(models, texts):
    return ByModel(*(np.isin(texts, list(model)) for model in models))


def create_comparison(models, unsafe_counts, safe_counts, weights=None):
    counts = unsafe_counts | safe_counts
    texts = np.repeat(list(counts), list(counts.values()))
    return Comparison(
        np.isin(texts, list(unsafe_counts)),
        np.array([(weights or {}).get(text, 1.0) for text in texts]),
        compute_flags(models, texts),
    )


def evaluate_models(base, challenger, champion=None, labels=LABELS, weights=None):
    models = base, champion or base, challenger
    return evaluate_challenger(
        create_comparison(models, *labels, weights),
        create_comparison(models, *REGRESSION),
        compute_flags(models, STREAM),
    )


def list_failures(result):
    return str(result.reason).split("; ")[1:]


def test_a_significant_gain_is_promoted_with_its_metrics():
    result = evaluate_models(HAZARDS | {"bland"}, HAZARDS)
    assert result.promote
    assert result.metrics["precision"] == pytest.approx([31 / 71, 1])
    assert str(result.reason) == (
        "F1 goes from 0.608 to 1.000 and recall from 1.000 to 1.000 on 471 cross-validated labels"
    )


@pytest.mark.parametrize(
    ("challenger", "expected_failure"),
    [
        (HAZARDS - {"mould"}, "recall is lost"),
        (HAZARDS - {"raw"}, "regression recall goes"),
        (HAZARDS | {"spicy"}, "regression false-positive rate goes"),
        (HAZARDS | {"late"}, "stream flag rate goes"),
        (HAZARDS | {"bland"}, "that is no gain"),
    ],
)
def test_one_failed_check_refuses_the_challenger(challenger, expected_failure):
    result = evaluate_models(HAZARDS | {"bland"}, challenger)
    assert not result.promote
    (failure,) = list_failures(result)
    assert failure.startswith(expected_failure)


def test_a_stricter_policy_may_flag_safe_rows_of_the_regression_set():
    labels = {"glass": 30, "spicy": 30}, {"lovely": 400}
    assert evaluate_models(HAZARDS, HAZARDS | {"spicy"}, labels=labels).promote


def test_an_insignificant_gain_is_refused_with_the_number_of_labels_to_add():
    labels = {"glass": 30, "stale": 3}, {"lovely": 167}
    result = evaluate_models(HAZARDS, HAZARDS | {"stale"}, labels=labels)
    assert not result.promote
    assert "no proof of a gain (p = 0.1" in str(result.reason)
    assert "about 200 more labels" in str(result.reason)


def test_an_adapted_champion_is_replaced_by_any_gain_but_not_by_a_loss():
    base = HAZARDS | {"bland", "salty"}
    labels = {"glass": 30}, {"bland": 40, "salty": 1, "lovely": 400}
    assert evaluate_models(base, HAZARDS, HAZARDS | {"salty"}, labels).promote
    assert not evaluate_models(base, HAZARDS | {"salty"}, HAZARDS, labels).promote


def test_regression_recall_is_measured_from_the_base():
    forgetful = HAZARDS - {"raw"}
    result = evaluate_models(HAZARDS | {"bland"}, forgetful, champion=forgetful | {"bland"})
    assert list_failures(result)[0].startswith("regression recall goes from 1.000 to 0.900")


def test_sampling_weights_can_refuse_a_gain():
    labels = {"glass": 30, "stale": 30}, {"fresh": 3, "lovely": 400}
    challenger = HAZARDS | {"stale", "fresh"}
    assert evaluate_models(HAZARDS, challenger, labels=labels).promote
    assert not evaluate_models(HAZARDS, challenger, labels=labels, weights={"fresh": 500}).promote


def test_too_few_labels_are_counted_by_kind():
    is_unsafe = np.arange(20) < 4
    assert str(check_sample_size(is_unsafe, is_unsafe)).endswith(
        ": 6 more unsafe; 4 more of unflagged comments"
    )
    assert check_sample_size(np.arange(30) < 10, np.arange(30) < 10) is None


def test_random_labels_are_refused_even_after_good_ones():
    scores = np.tile([0.1, 0.9], 200)
    is_new = np.arange(400) >= 300
    assert check_association(scores > 0.5, scores, is_new) is None
    is_unsafe = np.where(is_new, np.arange(400) >= 350, scores > 0.5)
    assert str(check_association(is_unsafe, scores, is_new)).startswith("the latest 100 labels")
