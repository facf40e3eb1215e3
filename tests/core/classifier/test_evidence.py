import pytest

from foodsignal.classifier.evidence import FlaggedPassage, attach_evidence
from foodsignal_schemas.messages import Verdict


def build_verdict(text, hazards):
    """Return the verdict of a model that flags only the first clause of `text`, as `hazards`."""
    verdict = Verdict("1", True, 1.0, [], [], "stub")
    passage = FlaggedPassage(0, text, (0, len(text)), 1.0, hazards)
    attach_evidence([verdict], [passage], lambda clauses: [True] + [False] * (len(clauses) - 1))
    return verdict


@pytest.mark.parametrize(
    ("text", "predicted", "expected"),
    [
        ("The rice had a strange fishy taste", ["chemical", "spoilage"], ["spoilage"]),
        ("The rice had a strange fishy taste", ["chemical"], ["other"]),
        ("Flies in my soup", ["allergen"], ["foreign_object"]),
        ("I threw up all night", ["allergen"], ["illness"]),
        ("The tea tasted of bleach", ["spoilage"], ["spoilage", "chemical"]),
        ("吃完就过敏了", ["illness"], ["illness", "allergen"]),
    ],
)
def test_allergen_and_chemical_agree_with_the_text(text, predicted, expected):
    assert build_verdict(text, predicted).hazards == expected


def test_evidence_includes_the_clause_that_sets_the_severity():
    text = "The clams were rotten. Parking was easy. My wife was hospitalized after eating them."
    evidence = build_verdict(text, ["spoilage"]).evidence
    assert [text[start:end] for start, end in evidence] == [
        "The clams were rotten.",
        "My wife was hospitalized after eating them",
    ]
