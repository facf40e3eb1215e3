"""The person at risk: someone pregnant, a child, an elderly or an immunocompromised person."""

from collections.abc import Sequence
from typing import cast, get_args

from foodsignal.classifier.facts.context import SENTENCE, ReportText
from foodsignal.classifier.facts.lexicon import Mention
from foodsignal.classifier.facts.people import Victims
from foodsignal_schemas.messages import RiskGroup

_RISK_GROUPS: tuple[RiskGroup, ...] = get_args(RiskGroup)
# "I am pregnant" is usually a separate sentence, so it counts with a harm anywhere.
_CONDITIONS = ("pregnant", "immunocompromised")


def find_person_at_risk(
    report: ReportText, victims: Sequence[Victims], harms: Sequence[Mention]
) -> RiskGroup | None:
    """Return the risk group of the first such person who ate the food or suffered `harms`."""
    for person in report.find_affirmed_mentions(*_RISK_GROUPS):
        if report.is_followed_by(person, "not_exposed"):
            continue
        if _has_eaten(report, person) or _is_harmed(report, person, victims, harms):
            return cast("RiskGroup", person.list_name)
    return None


def _has_eaten(report: ReportText, person: Mention) -> bool:
    if report.is_preceded_by(person, "fed") or report.is_followed_by(person, "eats", SENTENCE):
        return True
    return person.list_name in _CONDITIONS and report.has_term("ingestion")


def _is_harmed(
    report: ReportText, person: Mention, victims: Sequence[Victims], harms: Sequence[Mention]
) -> bool:
    if person.list_name in _CONDITIONS:
        return bool(harms)
    subjects = {entry.harm: entry.party for entry in victims}
    sentence_end = person.end + len(report.get_text_after(person, SENTENCE))
    for harm in {*harms, *subjects}:
        party = subjects.get(harm)
        if party and party.start < person.end and person.start < party.end:
            return True
        if party and party.kind in ("pronoun", "plural_pronoun", "everyone", "quantifier"):
            if person.start < party.start:
                return True
        elif person.end <= harm.start <= sentence_end and not (party and party.start > person.end):
            return True
    return False
