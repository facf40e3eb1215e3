"""The best constant prediction, which a useful model must beat."""

import dataclasses
import math

import numpy as np

from foodsignal.classifier.manifest import Manifest
from foodsignal_schemas.messages import SAFETY
from foodsignal_schemas.translatable import Translatable
from foodsignal_trainer.metrics import Predictions, compute_headline_metrics

# Keys of `Provenance.metrics`.
MODEL_TABLE = "calibration"
CONSTANT_TABLE = "constant prediction"


def build_validation_tables(predictions: Predictions) -> dict[str, list[dict[str, float]]]:
    """Return the metrics of `predictions`, and those of a constant prediction for the same rows.

    The constant is "unsafe" for the safety task, and otherwise the most frequent label.
    """
    majority_class = np.bincount(predictions.truth, predictions.weights).argmax()
    predicted = np.full_like(predictions.predicted, 1 if predictions.is_safety else majority_class)
    constant = dataclasses.replace(predictions, predicted=predicted)
    return {
        MODEL_TABLE: [compute_headline_metrics(predictions)],
        CONSTANT_TABLE: [compute_headline_metrics(constant)],
    }


def check_beats_constant(manifest: Manifest) -> Translatable | None:
    """Return a reason unless a safety model's F1 is over a standard error above the constant's.

    Return None for a model that records no such metrics.
    """
    tables = manifest.provenance.metrics
    if manifest.decision.task != SAFETY or CONSTANT_TABLE not in tables:
        return None
    f1 = tables[MODEL_TABLE][0]["f1"]
    (constant,) = tables[CONSTANT_TABLE]
    unsafe_count = max(constant["rows"] * constant["precision"], 1)
    if f1 - constant["f1"] > math.sqrt(f1 * (1 - f1) / unsafe_count):
        return None
    return Translatable(
        "{name} is no better than flagging every text (validation F1 {f1:.3f} against "
        "{constant_f1:.3f}); train it on more labels",
        name=manifest.name,
        f1=f1,
        constant_f1=constant["f1"],
    )
