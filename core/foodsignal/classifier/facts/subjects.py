"""The party that a mention of harm is about: its grammatical subject or object."""

from bisect import bisect_right
from collections.abc import Sequence
from operator import attrgetter

from foodsignal.classifier.facts.context import CLAUSE, SENTENCE, ReportText, get_window_size
from foodsignal.classifier.facts.lexicon import Mention, has_term, load_lexicon
from foodsignal.classifier.facts.parties import SINGULAR_KINDS, Party

# These can also refer to things, so only linking words may separate them from a harm.
_AMBIGUOUS_KINDS = ("bare_count", "half_of_them", "plural_pronoun", "quantifier")


def find_object(report: ReportText, parties: Sequence[Party], harm: Mention) -> int | None:
    """Return the index of the party after `harm` in a phrase such as "poisoned six of us"."""
    index = bisect_right(parties, harm.start, key=attrgetter("start"))
    if index == len(parties) or parties[index].start - harm.end > get_window_size(harm):
        return None
    party = parties[index]
    if party.kind == "bare_count" or party.members[0].phrase in ("we", "he", "she", "they"):
        return None
    link = report.text[harm.start : party.start]
    return index if has_term(link, "takes_victim") else None


def find_subject(report: ReportText, parties: Sequence[Party], harm: Mention) -> int | None:
    """Return the index of the nearest party before `harm` that can be its subject."""
    sentence_start = harm.start - len(report.get_text_before(harm, SENTENCE))
    for index in reversed(range(bisect_right(parties, harm.start, key=attrgetter("start")))):
        party = parties[index]
        if party.end < sentence_start:
            break
        if is_linked(report, party, harm):
            return index
        if party.is_oblique or party.kind in _AMBIGUOUS_KINDS:
            continue
        gap = report.text[party.end : harm.start]
        return index if _is_still_subject(party, gap, harm) else None
    return None


def is_linked(report: ReportText, party: Party, harm: Mention) -> bool:
    """Return whether only words such as "got very" or 都开始 separate `party` from `harm`."""
    gap = report.text[party.end : harm.start].strip(" :()+")
    return not gap or load_lexicon("links").contains_phrase(gap)


def _is_still_subject(party: Party, gap: str, harm: Mention) -> bool:
    """Return whether `party` remains the subject across `gap`, the text up to `harm`."""
    if has_term(gap, "subject_change"):
        return False
    if has_term(gap, "new_predicate") and not has_term(gap + harm.phrase, "falls_ill"):
        return False
    # A group that dined together is not the subject of a later clause just by being named.
    is_same_clause = not CLAUSE.search(gap) or gap.strip() == ","
    return is_same_clause or party.kind in SINGULAR_KINDS or has_term(gap, "subject_continuation")
