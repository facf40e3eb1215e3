import msgspec
import pytest

from foodsignal.alerts.reason_formatting import format_reason
from foodsignal.alerts.severity import assess_report, list_severity_factors
from foodsignal.classifier.facts.merging import merge_facts
from foodsignal_schemas.messages import Facts


@pytest.mark.parametrize(
    ("hazard", "facts", "severity", "explanation"),
    [
        ("other", Facts(death=True), "critical", "a death"),
        ("allergen", Facts(anaphylaxis=True), "critical", "anaphylaxis"),
        ("spoilage", Facts(care="admitted", people_ill=30), "critical", "a hospital admission"),
        ("illness", Facts(care="emergency", ambulance=True), "critical", "an ambulance"),
        ("illness", Facts(people_ill=5, care="outpatient"), "critical", "at least 5 people ill"),
        ("illness", Facts(care="emergency"), "warning", "medical care"),
        ("illness", Facts(people_ill=4), "warning", "at least 4 people ill"),
        ("illness", Facts(people_ill=2), "warning", "at least 2 people ill"),
        ("foreign_object", Facts(sharp_object=True), "warning", "a sharp object"),
        ("allergen", None, "warning", "an allergen"),
        ("chemical", Facts(), "warning", "a chemical"),
    ],
)
def test_most_harmful_factor_sets_severity_and_reason(hazard, facts, severity, explanation):
    assessment = assess_report([hazard], facts)
    assert assessment.severity == severity
    assert format_reason(assessment.reason) == f"A severe report: {explanation}"


def test_report_without_factor_is_notice_of_first_hazard():
    assessment = assess_report(["illness", "spoilage"], Facts(people_ill=1))
    assert assessment.severity == "notice"
    assert format_reason(assessment.reason) == "A report of illness"


def test_factors_include_the_milder_ones_that_they_imply():
    factors = list_severity_factors(["illness"], Facts(care="admitted", people_ill=6))
    assert factors == ["hospital_admission", "many_ill", "medical_care", "several_ill"]


def test_stored_facts_without_care_level_are_warning():
    facts = msgspec.json.decode('{"medical_care": true, "vulnerable_person": true}', type=Facts)
    assessment = assess_report(["illness"], facts)
    assert assessment.severity == "warning"
    assert assessment.reason.about == "medical_care"
    assert facts.vulnerable_person


def test_merged_facts_keep_the_greater_harm_of_each_version():
    original = Facts(care="admitted", people_ill=2, object="hair")
    revision = Facts(care="outpatient", people_ill=6, object="glass", sharp_object=True)
    expected = Facts(care="admitted", people_ill=6, object="glass", sharp_object=True)
    assert merge_facts(original, revision) == expected
    assert merge_facts(revision, original) == expected
