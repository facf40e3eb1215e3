"""The severity of one report, and the reason for it."""

from collections.abc import Sequence
from typing import NamedTuple

from foodsignal_schemas.messages import Facts, Hazard, Reason, Severity

_MIN_SEVERAL_ILL = 2
_MIN_MANY_ILL = 5

# In descending order of harm. The first that applies is a report's stated reason.
FACTOR_SEVERITIES: dict[str, Severity] = {
    "death": "critical",
    "anaphylaxis": "critical",
    "hospital_admission": "critical",
    "ambulance": "critical",
    "many_ill": "critical",
    "medical_care": "warning",
    "several_ill": "warning",
    "sharp_object": "warning",
    "allergen": "warning",
    "chemical": "warning",
}


class Assessment(NamedTuple):
    severity: Severity
    reason: Reason


def assess_report(hazards: Sequence[Hazard], facts: Facts | None) -> Assessment:
    """Return the severity that one report has on its own. `hazards` must not be empty."""
    facts = facts or Facts()
    factors = list_severity_factors(hazards, facts)
    if not factors:
        return Assessment("notice", Reason("report", hazard=hazards[0]))
    factor = factors[0]
    people_ill = facts.people_ill if factor in ("many_ill", "several_ill") else None
    reason = Reason("severe_report", about=factor, people_ill=people_ill)
    return Assessment(FACTOR_SEVERITIES[factor], reason)


def list_severity_factors(hazards: Sequence[Hazard], facts: Facts | None) -> list[str]:
    """Return the keys of `FACTOR_SEVERITIES` that apply to a report, in the same order.

    A factor comes with the milder one that it implies, such as `several_ill` with `many_ill`.
    """
    facts = facts or Facts()
    people_ill = facts.people_ill or 0
    conditions = {
        "death": facts.death,
        "anaphylaxis": facts.anaphylaxis,
        "hospital_admission": facts.care == "admitted",
        "ambulance": facts.ambulance,
        "many_ill": people_ill >= _MIN_MANY_ILL,
        "medical_care": facts.medical_care,
        "several_ill": people_ill >= _MIN_SEVERAL_ILL,
        "sharp_object": facts.sharp_object,
        "allergen": "allergen" in hazards,
        "chemical": "chemical" in hazards,
    }
    return [factor for factor in FACTOR_SEVERITIES if conditions[factor]]
