"""Floors on the default model's accuracy, on the model-written regression set."""

import numpy as np

from foodsignal.classifier.model import Model
from foodsignal_schemas.messages import UNSAFE
from foodsignal_trainer.packaged_data import load_rehearsal_and_regression_sets

# The card reports 0.870 and 0.895. The floors allow a verdict to differ between processors.
MIN_RECALL = 0.85
MIN_F1 = 0.89


def test_default_model_meets_recall_and_f1_floors():
    _, examples = load_rehearsal_and_regression_sets()
    verdicts = Model.load().classify([example.text for example in examples])
    expected = np.array([example.label == UNSAFE for example in examples])
    actual = np.array([verdict.unsafe for verdict in verdicts])
    true_positive_count = (expected & actual).sum()

    assert len(examples) == 324
    assert true_positive_count / expected.sum() >= MIN_RECALL
    assert 2 * true_positive_count / (expected.sum() + actual.sum()) >= MIN_F1
