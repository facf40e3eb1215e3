"""The cascade's thresholds and its calibration, which are fitted on the tuning split."""

import numpy as np
from msgspec.structs import replace

from default_model.corpus import Corpus
from default_model.training_sets import UNCALIBRATED, normalize_network_texts
from foodsignal.classifier.backends import create_scorer
from foodsignal.classifier.bundle import Network
from foodsignal.classifier.cascade import CascadeConfig, UncertaintyBand
from foodsignal.classifier.manifest import DecisionRule
from foodsignal.classifier.model import FloatArray, Model
from foodsignal.classifier.passages import split_passages
from foodsignal_schemas.messages import SAFE, UNSAFE
from foodsignal_trainer.calibration import calibrate_decision_rule
from foodsignal_trainer.examples import Example

_PREFILTER_WEIGHT = 0.6
_CNN_WEIGHT = 0.5
# At the usual threshold, the cascade's recall on reviews is well below its precision.
_THRESHOLD_FACTOR = 0.75
# The share that must pass the prefilter, of the reports that the CNN would find without it.
_PREFILTER_RECALL = 0.998
# Leaves a margin for hazards that are rarer than those of the tuning split.
_MAX_CUTOFF = -3.0
# The encoder costs 200 times as much as the CNN, so these exchange speed for accuracy.
_CHINESE_BAND = UncertaintyBand(below=1.3, above=1.3, hazard_lead=0.0)
_OTHER_BAND = UncertaintyBand(below=1.0, above=1.0, hazard_lead=0.0)


def tune_cascade(prefilter: Network, cnn: Network, tune: Corpus) -> CascadeConfig:
    prefilter_scorer = create_scorer(prefilter)
    cnn_scorer = create_scorer(cnn, "cpu")

    def compute_margins(texts: list[str]) -> tuple[FloatArray, FloatArray]:
        logits = cnn_scorer.compute_logits(normalize_network_texts(texts))
        return prefilter_scorer.compute_logits(texts)[:, 1], logits[:, 1] - logits[:, 0]

    # For each detected report, the highest cutoff at which it still passes the prefilter.
    report_cutoffs = []
    for example in tune.examples:
        if example.label == UNSAFE:
            passages = [example.text[start:end] for start, end in split_passages(example.text)]
            prefilter_margins, cnn_margins = compute_margins(passages)
            is_flagged = cnn_margins + _PREFILTER_WEIGHT * prefilter_margins > 0
            if is_flagged.any():
                report_cutoffs.append(prefilter_margins[is_flagged].max())
    cutoff = min(float(np.quantile(report_cutoffs, 1 - _PREFILTER_RECALL)), _MAX_CUTOFF)

    prefilter_margins, cnn_margins = compute_margins(tune.presumed_safe[::10])
    return CascadeConfig(
        outputs=len(UNCALIBRATED.labels) + len(UNCALIBRATED.hazards),
        prefilter_threshold=round(cutoff, 2),
        prefilter_weight=_PREFILTER_WEIGHT,
        dropped_margin=round(float(np.median(cnn_margins[prefilter_margins < cutoff])), 2),
        chinese_band=_CHINESE_BAND,
        other_band=_OTHER_BAND,
        cnn_weight=_CNN_WEIGHT,
    )


def calibrate_network(network: Network, tune: Corpus) -> DecisionRule:
    """Fit the decision rule without the encoder, because its band depends on the result."""
    examples = tune.examples + [Example(text, SAFE) for text in tune.five_star]
    model = Model("", create_scorer(network), UNCALIBRATED).copy_without_encoder()
    logits = model.compute_logits([example.text for example in examples])
    truth = np.array([example.label == UNSAFE for example in examples], np.int64)
    decision = calibrate_decision_rule(UNCALIBRATED, logits, truth, np.ones(len(truth)))
    if network.kind != "cascade":
        return decision
    return replace(decision, threshold=round(decision.threshold * _THRESHOLD_FACTOR, 4))
