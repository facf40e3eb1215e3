"""A lower bound on the number of people who fell ill."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from foodsignal.classifier.facts.anaphors import count_party, is_emphatic
from foodsignal.classifier.facts.context import CLAUSE, ReportText
from foodsignal.classifier.facts.lexicon import Mention, has_term
from foodsignal.classifier.facts.parties import ANYONE, AUTHOR, NUMBER_KINDS, OTHERS, Party
from foodsignal.classifier.facts.subjects import find_object, find_subject, is_linked
from foodsignal.classifier.facts.symptoms import HARMS

_QUANTIFIED_KINDS = (*NUMBER_KINDS, "half_of_them", "everyone", "quantifier", "crowd")


class Victims(NamedTuple):
    """The people whom one mention of harm is about."""

    harm: Mention
    party: Party | None
    count_by_role: Counter[str]

    @property
    def size(self) -> int:
        return self.count_by_role.total()


def find_victims(
    report: ReportText, parties: Sequence[Party], harms: Sequence[Mention], care: Sequence[Mention]
) -> list[Victims]:
    """Return who suffered each illness in `harms`, or received `care` as a group."""
    illnesses = [harm for harm in harms if harm.list_name != "injury"]
    victims = [_resolve_harm(report, parties, illness) for illness in illnesses]
    if parties:
        for echo in report.find_affirmed_mentions("casualty", "echo"):
            if echo.list_name == "casualty" or (illnesses and illnesses[0].start < echo.start):
                victims += _resolve_echo(report, parties, echo)
    for mention in care:
        patients = _resolve_harm(report, parties, mention)
        if _are_patients(report, patients):
            count = Counter({ANYONE: patients.size})
            victims.append(patients._replace(count_by_role=count))
    return victims


def count_people_ill(report: ReportText, victims: Sequence[Victims]) -> int | None:
    """Return the fewest people that can account for all of `victims`, or None for nobody."""
    if not victims:
        # The model recognizes illnesses that the lists lack. Only a negated harm overrides it.
        return 1 if "illness" in report.hazards and not report.find_mentions(*HARMS) else None
    max_by_role: Counter[str] = Counter()
    for entry in victims:
        max_by_role |= entry.count_by_role
    if victims[0].party is None and any(_is_additional(report, entry) for entry in victims):
        # The first harm has no subject, and "also" shows that it was somebody else's.
        max_by_role[ANYONE if AUTHOR in max_by_role else AUTHOR] = 1
    other_count = max_by_role.pop(OTHERS, 0)
    del max_by_role[ANYONE]
    # "The child" may be the son or the daughter that another sentence mentions.
    overlap = min(max_by_role["young_one"], max_by_role["son"] + max_by_role["daughter"])
    sizes = (entry.size - entry.count_by_role[OTHERS] for entry in victims)
    total = max(max_by_role.total() - overlap, *sizes) + other_count
    return max(1, total, _count_enumerated(victims))


def _resolve_harm(report: ReportText, parties: Sequence[Party], harm: Mention) -> Victims:
    index = find_object(report, parties, harm)
    if index is None:
        index = find_subject(report, parties, harm)
    if index is None or is_emphatic(report, parties, index, harm):
        return Victims(harm, None, Counter({ANYONE: 1}))
    return Victims(harm, parties[index], count_party(report, parties, index))


def _resolve_echo(report: ReportText, parties: Sequence[Party], echo: Mention) -> list[Victims]:
    """Return the people in a phrase such as "so did my wife" or 老公也是, if it has any."""
    victims = _resolve_harm(report, parties, echo)
    if victims.party is None:
        return []
    is_predicate = has_term(echo.phrase, "falls_ill")
    return [victims] if is_predicate or is_linked(report, victims.party, echo) else []


def _are_patients(report: ReportText, victims: Victims) -> bool:
    """Return whether all of `victims` received the care, rather than escorted someone to it."""
    party = victims.party
    if party is None or party.is_oblique or party.size == 1:
        return False
    if party.kind == "conjunction":
        return victims.harm.list_name == "admission" and is_linked(report, party, victims.harm)
    gap = report.text[party.end : victims.harm.start]
    is_same_predicate = not (CLAUSE.search(gap) or has_term(gap, "new_predicate"))
    return is_same_predicate and party.kind in _QUANTIFIED_KINDS


def _is_additional(report: ReportText, victims: Victims) -> bool:
    """Return whether the text says that `victims` fell ill as well as someone else."""
    if victims.party is None or ANYONE in victims.count_by_role:
        return False
    clause = report.text[victims.party.end : report.get_span_around(victims.harm, CLAUSE)[1]]
    return victims.harm.list_name == "echo" or has_term(clause, "also")


def _count_enumerated(victims: Sequence[Victims]) -> int:
    """Return the number of people in a list such as "one had cramps, one was vomiting"."""
    parties = (entry.party for entry in victims if entry.party)
    return len({party.start for party in parties if party.kind in NUMBER_KINDS and party.size == 1})
