"""The metric tables of a packaged model's card, computed on the test split.

No network is trained or calibrated on that split. docs/model.md says which choices followed a look
at its results.
"""

import random
from collections.abc import Sequence
from itertools import product
from typing import Any

import numpy as np

from default_model.corpus import URDU_DATA_SET, Corpus, filter_by_language
from default_model.training_sets import UNCALIBRATED, normalize_network_texts
from foodsignal.classifier.cascade import CascadeScorer
from foodsignal.classifier.model import Model
from foodsignal.classifier.passages import is_chinese, split_passages
from foodsignal_schemas.messages import HAZARDS, UNSAFE, Span, Verdict
from foodsignal_trainer.examples import Example
from foodsignal_trainer.metrics import Predictions, evaluate_predictions

type Table = list[dict[str, Any]]
type ClassifiedExamples = list[tuple[Example, Verdict]]

_LENGTH_RANGES = {"up to 140": (0, 140), "141 to 600": (140, 600), "over 600": (600, 10**9)}
# The data sets that are not low-star reviews in Chinese or English.
_OTHER_DATA_SETS = ("contest", "tweets", "hard cases", URDU_DATA_SET)
_THRESHOLDS = (0.1, 0.2, 0.7, 0.9)
_LANGUAGES = {"Chinese": True, "English": False}
# In characters, by whether the review is Chinese.
_MIN_LONG_REVIEW_LENGTH = {True: 120, False: 500}


def compute_card_metrics(model: Model, corpus: Corpus) -> dict[str, Table]:
    data_sets = {
        name: _classify_examples(model, examples) for name, examples in corpus.labelled.items()
    }
    reviews = [
        result
        for name, results in data_sets.items()
        if name not in _OTHER_DATA_SETS
        for result in results
    ]
    five_star_verdicts = model.classify(corpus.five_star)
    tables = {
        "by data set": [
            {"set": name} | _compute_metrics(model, results)
            for name, results in data_sets.items()
            if name != URDU_DATA_SET
        ],
        "by length": _build_length_table(model, reviews),
        "by hazard": _build_hazard_table(
            {"low-star": reviews}
            | {name: data_sets[name] for name in ("hard cases", URDU_DATA_SET)}
        ),
        "false reports": _build_false_report_table(corpus.five_star, five_star_verdicts),
        "finding and underlining": _build_evidence_table(model, reviews, corpus.five_star),
        "thresholds": [
            _build_threshold_row(threshold, reviews, five_star_verdicts)
            for threshold in sorted({*_THRESHOLDS, model.decision.threshold})
        ],
    }
    if isinstance(model.scorer, CascadeScorer):
        tables["screen"] = _build_prefilter_table(model.scorer, corpus)
        tables["skimmer"] = _build_cnn_table(model.scorer, corpus)
    return tables


def _classify_examples(model: Model, examples: Sequence[Example]) -> ClassifiedExamples:
    return list(zip(examples, model.classify([example.text for example in examples]), strict=True))


def _compute_share(outcomes: Sequence[bool]) -> float | str:
    return round(float(np.mean(outcomes)), 3) if outcomes else ""


def _compute_metrics(model: Model, results: ClassifiedExamples) -> dict[str, Any]:
    scores = np.array([[1 - verdict.score, verdict.score] for _, verdict in results])
    evaluation = evaluate_predictions(
        Predictions.from_probabilities([example for example, _ in results], scores, model.decision)
    )
    unsafe = evaluation.classes[UNSAFE]
    return {
        "rows": evaluation.rows,
        "unsafe": unsafe.rows,
        "F1 (95% interval)": str(unsafe.f1),
        "precision": round(unsafe.precision.value, 3),
        "recall": round(unsafe.recall.value, 3),
        "accuracy": round(evaluation.accuracy.value, 3),
        "calibration error": round(evaluation.calibration_error, 3),
    }


def _build_length_table(model: Model, reviews: ClassifiedExamples) -> Table:
    table = []
    for name, (low, high) in _LENGTH_RANGES.items():
        results = [
            (example, verdict) for example, verdict in reviews if low < len(example.text) <= high
        ]
        table.append({"characters": name} | _compute_metrics(model, results))
    return table


def _build_hazard_table(data_sets: dict[str, ClassifiedExamples]) -> Table:
    table = []
    for (name, results), hazard in product(data_sets.items(), (*HAZARDS, "all")):
        reports = [
            (example, verdict)
            for example, verdict in results
            if example.hazards and hazard in (*example.hazards, "all")
        ]
        if not reports:
            continue
        is_type_correct = [
            verdict.hazards[0] in example.hazards for example, verdict in reports if verdict.unsafe
        ]
        table.append(
            {
                "set": name,
                "hazard": hazard,
                "reports": len(reports),
                "found": _compute_share([verdict.unsafe for _, verdict in reports]),
                "first type right, of those": _compute_share(is_type_correct),
            }
        )
    return table


def _build_threshold_row(
    threshold: float, reviews: ClassifiedExamples, five_star_verdicts: Sequence[Verdict]
) -> dict[str, Any]:
    reports_flagged = [
        verdict.score >= threshold for example, verdict in reviews if example.label == UNSAFE
    ]
    flags_correct = [
        example.label == UNSAFE for example, verdict in reviews if verdict.score >= threshold
    ]
    five_star_flag_rate = np.mean([verdict.score >= threshold for verdict in five_star_verdicts])
    return {
        "threshold": threshold,
        "low-star recall": _compute_share(reports_flagged),
        "low-star precision": _compute_share(flags_correct),
        "five-star flagged per 10,000": round(10_000 * five_star_flag_rate),
    }


def _build_false_report_table(texts: Sequence[str], verdicts: Sequence[Verdict]) -> Table:
    flags = {
        language: [
            verdict.unsafe
            for text, verdict in zip(texts, verdicts, strict=True)
            if is_chinese(text) == chinese
        ]
        for language, chinese in _LANGUAGES.items()
    }
    flags["both"] = [verdict.unsafe for verdict in verdicts]
    return [
        {
            "five-star reviews": language,
            "rows": len(is_flagged),
            "flagged": sum(is_flagged),
            "per 10,000": round(10_000 * sum(is_flagged) / len(is_flagged)),
        }
        for language, is_flagged in flags.items()
    ]


def _build_evidence_table(model: Model, reviews: ClassifiedExamples, five_star: list[str]) -> Table:
    rng = random.Random(0)
    long_reviews = {
        chinese: [text for text in filter_by_language(five_star, chinese) if len(text) >= length]
        for chinese, length in _MIN_LONG_REVIEW_LENGTH.items()
    }
    reports = [(example, verdict) for example, verdict in reviews if example.evidence]
    combined_texts = []
    for example, _ in reports:
        evidence_passages = [
            span
            for span in split_passages(example.text)
            if _has_overlap(span, example.evidence[:1])
        ]
        prefix = rng.choice(long_reviews[is_chinese(example.text)])
        combined_texts.append(
            f"{prefix} {example.text[evidence_passages[0][0] : evidence_passages[-1][1]]}"
        )
    outcomes = {
        "a report's first passage with evidence is found after a long five-star review": [
            verdict.unsafe for verdict in model.classify(combined_texts)
        ],
        "an underlined span overlaps the labelled evidence": [
            _has_overlap(span, example.evidence)
            for example, verdict in reports
            for span in verdict.evidence
        ],
    }
    return [
        {"test": name, "cases": len(results), "share": _compute_share(results)}
        for name, results in outcomes.items()
    ]


def _has_overlap(span: Span, other_spans: Sequence[Span]) -> bool:
    start, end = span
    return any(start < other_end and other_start < end for other_start, other_end in other_spans)


def _build_prefilter_table(scorer: CascadeScorer, corpus: Corpus) -> Table:
    """Tabulate the share of texts that the prefilter passes to the CNN."""
    prefilter_model = Model("screen", scorer.prefilter, UNCALIBRATED)
    margins = {}
    for name, examples in corpus.labelled.items():
        reports = [example.text for example in examples if example.label == UNSAFE]
        margins[f"reports in {name}"] = prefilter_model.compute_logits(reports)[:, 1]
    margins["all those reports"] = np.concatenate(list(margins.values()))
    for language, chinese in _LANGUAGES.items():
        logits = scorer.prefilter.compute_logits(filter_by_language(corpus.presumed_safe, chinese))
        margins[f"passages of {language} review streams"] = logits[:, 1]
    return [
        {
            "of": name,
            "rows": len(values),
            "passed on": _compute_share((values >= scorer.config.prefilter_threshold).tolist()),
        }
        for name, values in margins.items()
    ]


def _build_cnn_table(scorer: CascadeScorer, corpus: Corpus) -> Table:
    """Tabulate the share of passages that the CNN passes to the encoder."""
    passages = {
        name: [
            example.text[slice(*span)]
            for example in examples
            for span in split_passages(example.text)
        ]
        for name, examples in corpus.labelled.items()
    }
    for language, chinese in _LANGUAGES.items():
        passages[f"{language} review streams"] = filter_by_language(corpus.presumed_safe, chinese)
    table = []
    for name, texts in passages.items():
        prefilter_margins = scorer.prefilter.compute_logits(texts)[:, 1]
        normalized = normalize_network_texts(texts)
        cnn_logits = scorer.distilled_cnn.compute_logits(normalized)
        is_uncertain = scorer.find_uncertain(normalized, cnn_logits, prefilter_margins)
        reaches_encoder = is_uncertain & (prefilter_margins >= scorer.config.prefilter_threshold)
        share = _compute_share(reaches_encoder.tolist())
        table.append({"of": name, "passages": len(texts), "passed on": share})
    return table
