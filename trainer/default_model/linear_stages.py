"""Training the two linear models: the starter, and the cascade's prefilter."""

from dataclasses import replace

from default_model.corpus import Corpus
from default_model.training_sets import build_pools, build_rows, draw_examples
from foodsignal.classifier.bundle import Network
from foodsignal_trainer.dataset import TrainingSet
from foodsignal_trainer.recipes import FitInput, linear

# The rows that are added to the labelled passages, by pool.
PLAIN_COUNTS = {
    "presumed safe": 40_000,
    "evidence": 3_000,
    "priority unsafe": 2_500,
    "priority safe": 2_000,
}
INSERTED_COUNTS = {
    "evidence": 3_000,
    "written unsafe": 2_000,
    "written safe": 2_000,
    "priority unsafe": 600,
}


def fit_starter(train: Corpus) -> Network:
    rows = _build_training_set(train)
    return linear.fit(FitInput(rows, rows, linear.LinearOptions(max_ngrams=60_000)))


def fit_prefilter(train: Corpus) -> Network:
    rows = _build_training_set(train)
    rows = replace(rows, hazards=rows.hazards[:, :0])
    return linear.fit(FitInput(rows, rows, linear.LinearOptions(max_ngrams=150_000)))


def _build_training_set(train: Corpus) -> TrainingSet:
    pools = build_pools(train, None)
    labelled = [
        example
        for origin in ("real", "written", "tweet")
        for label in ("safe", "unsafe")
        for example in pools[f"{origin} {label}"]
    ]
    return build_rows(labelled + draw_examples(pools, PLAIN_COUNTS, INSERTED_COUNTS))
