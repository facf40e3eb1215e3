import re
from pathlib import Path

import msgspec
import pytest

from foodsignal.alerts.severity import assess_report
from foodsignal.classifier.facts import analyze_report

CASES_PATH = Path(__file__).with_name("fact_cases.txt")


def read_sections():
    """Return each heading of the cases file with its texts."""
    _, *parts = re.split(r"^\[(.+)\]$", CASES_PATH.read_text(encoding="utf-8"), flags=re.MULTILINE)
    return {
        heading: body.strip().splitlines()
        for heading, body in zip(parts[::2], parts[1::2], strict=True)
    }


def describe_report(text, hazard, keys):
    """Return the values of `keys` for `text`, in the notation of a heading."""
    analysis = analyze_report(text, [], [hazard])
    severity, reason = assess_report(analysis.hazards, analysis.facts)
    values = msgspec.structs.asdict(analysis.facts) | {"severity": severity, "factor": reason.about}
    return [f"{key}={values[key]}".lower().removesuffix(".0") for key in keys]


SECTIONS = read_sections()


@pytest.mark.parametrize("heading", SECTIONS)
def test_texts_have_the_values_of_their_heading(heading):
    hazard, *expected = heading.split()
    keys = [pair.partition("=")[0] for pair in expected]
    actual = {text: describe_report(text, hazard, keys) for text in SECTIONS[heading]}
    assert {text: values for text, values in actual.items() if values != expected} == {}
