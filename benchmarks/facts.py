"""Precision and recall of each fact, and accuracy of a report's severity, as Markdown tables.

python -m benchmarks.facts DATA_DIRECTORY
"""

import argparse
from collections import Counter
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any, Literal

import msgspec

from benchmarks.reporting import print_table
from foodsignal import Classifier
from foodsignal.alerts.severity import assess_report
from foodsignal.classifier.facts import analyze_report
from foodsignal.readers import ReadOptions, read_records
from foodsignal_schemas.decoding import decode_texts
from foodsignal_schemas.messages import SEVERITIES, Facts, Hazard, Span
from foodsignal_trainer.examples import compute_text_digest

LABELS_PATH = Path(__file__).with_name("facts-labels.jsonl")
# Labelled as offsets, so that no text of a real comment is stored.
SPAN_FACTS = ("foods", "object")
FACT_NAMES = (
    *("care", "ambulance", "anaphylaxis", "death", "people_ill", "onset_hours", "person_at_risk"),
    *("object", "sharp_object", "allergen", "chemical", "symptoms", "foods"),
)
GROUPS = ("real reviews", "real tweets", "model-written")


class Case(msgspec.Struct):
    """A labelled report. A real one has a `file` and a `digest` in place of its `text`."""

    # The rules were corrected on `dev` and `test`. Never correct them on `held-out`.
    split: Literal["dev", "test", "held-out"]
    hazards: list[Hazard]
    # The expected values of each labelled fact. An empty list means that the text states none.
    facts: dict[str, list[Any]]
    severity: str | None = None
    evidence: list[Span] = []
    text: str = ""
    file: str = ""
    digest: int = 0

    @property
    def group(self) -> str:
        if not self.file:
            return "model-written"
        return "real tweets" if self.file.startswith("tweet") else "real reviews"


def read_cases(data_directory: Path, split: str) -> list[Case]:
    """Return the cases of `split` with their texts. Raises KeyError if a text is missing."""
    cases = msgspec.json.Decoder(Case).decode_lines(LABELS_PATH.read_bytes())
    cases = [case for case in cases if case.split == split]
    for case in cases:
        if case.file:
            case.text = read_texts_by_digest(data_directory / case.file)[case.digest]
        for name in case.facts.keys() & SPAN_FACTS:
            case.facts[name] = [case.text[start:end] for start, end in case.facts[name]]
    return cases


@cache
def read_texts_by_digest(path: Path) -> dict[int, str]:
    if path.suffix == ".jsonl":
        # The file reader would append the token labels in a `tags` field to the text.
        texts = [row["text"] for row in msgspec.json.Decoder().decode_lines(path.read_bytes())]
    else:
        texts = decode_texts(read_records(path, ReadOptions(("text",)))).texts
    return {compute_text_digest(text): text for text in texts}


def list_values(name: str, hazards: Sequence[Hazard], facts: Facts) -> list[Any]:
    """Return the extracted values of the fact `name`, in the form of `Case.facts`."""
    value = name in hazards if name in ("allergen", "chemical") else getattr(facts, name)
    if isinstance(value, list):
        return value
    # Nearly every illness has one person, so only larger numbers are scored.
    is_default = not value or value == "none" or (name == "people_ill" and value == 1)
    return [] if is_default else [value]


def count_matches(name: str, values: Sequence[Any], candidates: Sequence[Any]) -> int:
    if name not in SPAN_FACTS:
        return sum(value in candidates for value in values)
    # Match by containment, as in "tea" and "ice tea": annotators differ on where a name starts.
    return sum(any(value in other or other in value for other in candidates) for value in values)


def print_fact_table(cases: Sequence[Case]) -> None:
    counts: dict[str, Counter[str]] = {name: Counter() for name in FACT_NAMES}
    for case in cases:
        hazards, facts, _ = analyze_report(case.text, case.evidence, case.hazards)
        for name, expected in case.facts.items():
            extracted = list_values(name, hazards, facts)
            counts[name].update(
                correct=count_matches(name, extracted, expected),
                extracted=len(extracted),
                recalled=count_matches(name, expected, extracted),
                labelled=len(expected),
            )
    rows = (
        (
            f"`{name}`",
            format_ratio(count["correct"], count["extracted"]),
            format_ratio(count["recalled"], count["labelled"]),
        )
        for name, count in counts.items()
        if count.total()
    )
    print_table(("fact", "precision", "recall"), rows)


def print_severity_table(cases: Sequence[Case], classifier: Classifier) -> None:
    """Print the accuracy by class, given the labelled hazards and given only the text."""
    counts: dict[str, Counter[str]] = {severity: Counter() for severity in reversed(SEVERITIES)}
    verdicts = classifier.classify(case.text for case in cases)
    for case, verdict in zip(cases, verdicts, strict=True):
        if not case.severity:
            continue
        hazards, facts, _ = analyze_report(case.text, case.evidence, case.hazards)
        predicted = verdict.unsafe and assess_report(verdict.hazards, verdict.facts).severity
        counts[case.severity].update(
            labelled=1,
            rules=assess_report(hazards, facts).severity == case.severity,
            flagged=verdict.unsafe,
            end_to_end=predicted == case.severity,
        )
    columns = ("rules", "flagged", "end_to_end")
    rows = (
        (severity, *(format_ratio(count[column], count["labelled"]) for column in columns))
        for severity, count in counts.items()
    )
    print_table(("severity", "right given the hazards", "flagged", "right end to end"), rows)


def format_ratio(numerator: int, denominator: int) -> str:
    return f"{numerator / denominator:.2f} ({numerator}/{denominator})" if denominator else "-"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the directory that holds the public data files")
    parser.add_argument("--split", choices=("dev", "test"), default="test")
    arguments = parser.parse_args()
    all_cases = read_cases(arguments.data, arguments.split)
    cases_by_group = {
        group: [case for case in all_cases if case.group == group] for group in GROUPS
    }
    cases_by_group["model-written, held out"] = read_cases(arguments.data, "held-out")
    classifier = Classifier()
    for group, cases in cases_by_group.items():
        print(f"\n{group}: {sum(bool(case.severity) for case in cases)} reports")
        print_fact_table(cases)
        print_severity_table(cases, classifier)


if __name__ == "__main__":
    main()
