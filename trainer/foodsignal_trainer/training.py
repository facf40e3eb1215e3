"""The training pipeline that every recipe shares: split, fit, calibrate, evaluate and bundle."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import msgspec
import numpy as np

from foodsignal.classifier.backends import create_scorer
from foodsignal.classifier.bundle import Bundle, Network
from foodsignal.classifier.manifest import DecisionRule, Provenance
from foodsignal.classifier.model import Model, calibrate_logits
from foodsignal.classifier.scorer import Scorer
from foodsignal.utils.progress import track_progress
from foodsignal_schemas.errors import UserError
from foodsignal_schemas.messages import HAZARDS, SAFETY
from foodsignal_trainer.augmentation import augment_examples
from foodsignal_trainer.baseline import build_validation_tables
from foodsignal_trainer.calibration import calibrate_decision_rule
from foodsignal_trainer.dataset import build_training_set, needs_passage_selector
from foodsignal_trainer.examples import (
    Example,
    compute_fingerprint,
    compute_text_digest,
    list_task_labels,
)
from foodsignal_trainer.metrics import Predictions
from foodsignal_trainer.option_values import Augmentation, Resampling
from foodsignal_trainer.recipes import FitInput, Recipe, find_recipe, linear
from foodsignal_trainer.resampling import SYNTHETIC_METHODS, resample_rows
from foodsignal_trainer.splits import Split, split_into_folds

_CROSS_VALIDATION_FOLD_COUNT = 5
_HOLDOUT_FOLD_COUNT = 8  # Only the first fold is held out.
_MIN_TEXTS_PER_LABEL = 2


@dataclass(frozen=True)
class TrainingConfig:
    recipe: str = "linear"
    task: str = SAFETY
    options: Mapping[str, Any] = field(default_factory=dict)
    augment: Augmentation = "none"
    resample: Resampling = "none"

    def __str__(self) -> str:
        settings = dict(self.options) | self.preprocessing_steps
        return " ".join([self.recipe, *(f"{name}={value}" for name, value in settings.items())])

    @property
    def preprocessing_steps(self) -> dict[str, str]:
        """The augmentation and resampling methods in use, by option name."""
        steps = {"augment": self.augment, "resample": self.resample}
        return {name: method for name, method in steps.items() if method != "none"}

    def resolve_recipe(self) -> tuple[Recipe[Any], Any]:
        """Return the recipe and its parsed options. Raise `UserError` if they are incompatible."""
        recipe = find_recipe(self.recipe)
        if self.resample in SYNTHETIC_METHODS and not recipe.has_vectors:
            raise UserError(
                "--resample {resample} requires a recipe with fixed-length feature vectors, and "
                "{recipe!r} has none; use --resample over, or a recipe such as logistic",
                resample=self.resample,
                recipe=self.recipe,
            )
        return recipe, recipe.parse_options(self.options)


def train_bundle(examples: Sequence[Example], config: TrainingConfig) -> Bundle:
    """Train a model on `examples`, and calibrate it on the logits of held-out ones."""
    recipe, options = config.resolve_recipe()
    decision = _create_uncalibrated_rule(examples, config.task)

    def fit_network(training: Sequence[Example], validation: Sequence[Example]) -> Network:
        passage_selector = fit_passage_selector(training, decision)
        augmented = augment_examples(training, config.augment, options.seed)
        training_set = build_training_set(augmented, decision, passage_selector)
        training_set = resample_rows(training_set, config.resample, options.seed)
        validation_set = build_training_set(validation, decision, passage_selector)
        return recipe.fit(FitInput(training_set, validation_set, options, config.resample))

    splits = _create_calibration_splits(examples, recipe, options.seed)
    held_out: list[Example] = []
    fold_logits = []
    with track_progress("Training", len(splits) + recipe.cross_validates) as advance:
        for training, validation in splits:
            network = fit_network(training, validation)
            model = Model(config.recipe, create_scorer(network), decision)
            fold_logits.append(model.compute_logits([example.text for example in validation]))
            held_out += validation
            advance(1)
        if recipe.cross_validates:
            network = fit_network(examples, [])

    logits = np.concatenate(fold_logits)
    truth = np.array([decision.labels.index(example.label) for example in held_out])
    weights = np.array([example.weight for example in held_out])
    decision = calibrate_decision_rule(
        decision, logits, truth, weights, is_resampled=config.resample != "none"
    )
    probabilities = calibrate_logits(logits, decision)
    predictions = Predictions.from_probabilities(held_out, probabilities, decision)
    provenance = Provenance(
        config.recipe,
        msgspec.to_builtins(options) | config.preprocessing_steps,
        len(examples),
        compute_fingerprint(examples),
        metrics=build_validation_tables(predictions),
    )
    digests = {compute_text_digest(example.text) for example in examples}
    return Bundle.from_network(network, decision, provenance, digests)


def _create_calibration_splits(
    examples: Sequence[Example], recipe: Recipe[Any], seed: int
) -> list[Split]:
    if not recipe.cross_validates:
        return [next(split_into_folds(examples, _HOLDOUT_FOLD_COUNT, seed))]
    splits = split_into_folds(examples, _CROSS_VALIDATION_FOLD_COUNT, seed)
    return [(training, validation) for training, validation in splits if validation]


def _create_uncalibrated_rule(examples: Sequence[Example], task: str) -> DecisionRule:
    """Return the task's labels and hazards. Raise `UserError` if a label has too few texts."""
    labels = list_task_labels(examples, task)
    if len(labels) < 2:
        raise UserError(
            "every row is labelled {label!r}; training needs two labels or more", label=labels[0]
        )
    label_by_digest = {compute_text_digest(example.text): example.label for example in examples}
    text_counts = Counter(label_by_digest.values())
    for label in labels:
        if text_counts[label] < _MIN_TEXTS_PER_LABEL:
            raise UserError(
                "{count} different texts are labelled {label!r}; "
                "each label needs at least {minimum}",
                count=text_counts[label],
                label=label,
                minimum=_MIN_TEXTS_PER_LABEL,
            )
    labelled_hazards = {hazard for example in examples for hazard in example.hazards}
    hazards = [hazard for hazard in HAZARDS if hazard in labelled_hazards]
    return DecisionRule(task, labels, hazards, scale=1.0, bias=[0.0] * len(labels))


def fit_passage_selector(examples: Sequence[Example], decision: DecisionRule) -> Scorer | None:
    """Fit a linear scorer that picks the unsafe passage of long reports without evidence spans.

    Return None if no example needs one.
    """
    if decision.task != SAFETY or not any(map(needs_passage_selector, examples)):
        return None
    rows = build_training_set(examples, msgspec.structs.replace(decision, hazards=[]), None)
    return create_scorer(linear.fit(FitInput(rows, rows, linear.LinearOptions())))
