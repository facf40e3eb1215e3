"""Rule-based extraction of facts, such as symptoms and foods, from an unsafe comment."""

from collections.abc import Sequence
from heapq import nlargest
from operator import attrgetter
from typing import NamedTuple

from foodsignal.classifier.facts.agents import find_allergen, find_chemical
from foodsignal.classifier.facts.care import find_medical_events, get_care_level
from foodsignal.classifier.facts.context import CLAUSE, ReportText
from foodsignal.classifier.facts.foods import find_foods
from foodsignal.classifier.facts.lexicon import Mention
from foodsignal.classifier.facts.objects import find_foreign_object
from foodsignal.classifier.facts.onset import find_onset_hours
from foodsignal.classifier.facts.parties import find_parties
from foodsignal.classifier.facts.people import Victims, count_people_ill, find_victims
from foodsignal.classifier.facts.risk_groups import find_person_at_risk
from foodsignal.classifier.facts.symptoms import find_harms, list_symptoms
from foodsignal.classifier.passages import trim_span
from foodsignal_schemas.messages import Facts, Hazard, Span

__all__ = ["ReportAnalysis", "analyze_report", "find_facts"]

_MAX_QUOTED_PARTIES = 2


class ReportAnalysis(NamedTuple):
    # The predicted hazards, with `allergen` and `chemical` only where the text confirms them.
    hazards: list[Hazard]
    facts: Facts
    # The clauses that state what makes the report severe. They may overlap.
    severity_evidence: list[Span]


def find_facts(text: str, evidence: Sequence[Span], hazards: Sequence[Hazard]) -> Facts:
    """Return the facts of a flagged comment. The first call also compiles the word lists."""
    return analyze_report(text, evidence, hazards).facts


def analyze_report(
    text: str, evidence: Sequence[Span], hazards: Sequence[Hazard]
) -> ReportAnalysis:
    """Return the facts of a flagged comment, and check the predicted `hazards` against `text`."""
    report = ReportText(text, evidence, hazards)
    harms = find_harms(report)
    events = find_medical_events(report, harms)
    event_kinds = {event.list_name for event in events}
    parties = find_parties(report) if harms or events or report.is_about_illness else []
    victims = find_victims(report, parties, harms, events)
    foreign_object = find_foreign_object(report, harms)
    facts = Facts(
        symptoms=list_symptoms(harms),
        foods=find_foods(report),
        people_ill=count_people_ill(report, victims),
        onset_hours=find_onset_hours(report, harms or events),
        care=get_care_level(events),
        ambulance="ambulance" in event_kinds,
        anaphylaxis="anaphylaxis" in event_kinds,
        death="death" in event_kinds,
        person_at_risk=find_person_at_risk(report, victims, harms + events),
        object=report.get_spelling(foreign_object.mention) if foreign_object else None,
        sharp_object=bool(foreign_object and foreign_object.is_sharp),
    )
    agents: dict[Hazard, Mention | None] = {
        "allergen": find_allergen(report, harms),
        "chemical": find_chemical(report, harms),
    }

    cues = [*filter(None, agents.values()), *_select_severity_cues(facts, events, victims)]
    if foreign_object and foreign_object.is_sharp:
        cues.append(foreign_object.mention)
    spans = [trim_span(text, report.get_span_around(cue, CLAUSE)) for cue in cues]
    return ReportAnalysis(_correct_hazards(hazards, agents, facts), facts, spans)


def _select_severity_cues(
    facts: Facts, events: Sequence[Mention], victims: Sequence[Victims]
) -> list[Mention]:
    """Return one mention of each kind of medical event, and those of the most people ill."""
    cues = list({event.list_name: event for event in reversed(events)}.values())
    if (facts.people_ill or 0) > 1:
        largest = nlargest(_MAX_QUOTED_PARTIES, victims, key=attrgetter("size"))
        cues += [entry.harm for entry in largest]
    return cues


def _correct_hazards(
    predicted: Sequence[Hazard], agents: dict[Hazard, Mention | None], facts: Facts
) -> list[Hazard]:
    """Return `predicted` with exactly those of `agents` that have a mention, and never empty."""
    hazards = [hazard for hazard in predicted if agents.get(hazard, True)]
    hazards += [agent for agent, mention in agents.items() if mention and agent not in hazards]
    if hazards:
        return hazards
    if facts.people_ill:
        return ["illness"]
    return ["foreign_object" if facts.object else "other"]
