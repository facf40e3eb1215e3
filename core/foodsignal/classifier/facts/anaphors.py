"""The number of people behind a word that refers to others, such as "everyone", "she" or 都."""

from collections import Counter
from collections.abc import Sequence

from foodsignal.classifier.facts.context import CLAUSE, SENTENCE, ReportText, get_window_size
from foodsignal.classifier.facts.lexicon import Mention, has_term
from foodsignal.classifier.facts.numbers import parse_first_number
from foodsignal.classifier.facts.parties import ANAPHOR_KINDS, ANYONE, AUTHOR, MIN_GROUP_SIZE, Party

# How many parties before an anaphor are searched for its antecedent.
_MAX_ANTECEDENT_DISTANCE = 8
# The same limit in context windows, since a long review has numbers that are about other things.
_MAX_ANTECEDENT_WINDOWS = 2


def count_party(report: ReportText, parties: Sequence[Party], index: int) -> Counter[str]:
    """Return the number of people in each role of `parties[index]`, resolving an anaphor."""
    party = parties[index]
    if party.kind == "pronoun":
        earlier = reversed(parties[max(0, index - _MAX_ANTECEDENT_DISTANCE) : index])
        companions = (other for other in earlier if other.kind == "companion")
        return next(companions, party).count_by_role
    if party.kind not in ANAPHOR_KINDS:
        return party.count_by_role
    has_subject = party.kind == "quantifier" and _has_subject(report, parties, index)
    if has_subject and parties[index - 1].kind not in ("group", "plural_pronoun", "quantifier"):
        return count_party(report, parties, index - 1)
    return Counter({ANYONE: max(_count_anaphor(report, parties, index), MIN_GROUP_SIZE)})


def is_emphatic(report: ReportText, parties: Sequence[Party], index: int, harm: Mention) -> bool:
    """Return whether `parties[index]` is a quantifier such as 都 that is about no group."""
    if parties[index].kind != "quantifier" or _has_subject(report, parties, index):
        return False
    if report.is_preceded_by(parties[index].members[0], "not_about_people"):
        return True
    return has_term(harm.phrase, "disgust") and not _find_antecedent_size(report, parties, index)


def _count_anaphor(report: ReportText, parties: Sequence[Party], index: int) -> int:
    """Return the size of a party such as "everyone but me", or 0 if the text does not give it."""
    anaphor = parties[index].members[0]
    if has_term(anaphor.phrase, "both") or report.is_followed_by(anaphor, "restriction"):
        return 0
    size = _find_antecedent_size(report, parties, index)
    if anaphor.list_name == "half_of_them":
        return int(parse_first_number(anaphor.phrase.removeprefix("一")) or size) // 2
    if has_term(anaphor.phrase, "exception"):
        return size - int(parse_first_number(anaphor.phrase) or 1)
    return size - report.is_preceded_by(anaphor, "exception_before", SENTENCE)


def _has_subject(report: ReportText, parties: Sequence[Party], index: int) -> bool:
    """Return whether the party before the quantifier `parties[index]` is its clause's subject."""
    if index == 0:
        return False
    party = parties[index - 1]
    quantifier = parties[index].members[0]
    clause_start = quantifier.start - len(report.get_text_before(quantifier, CLAUSE))
    if party.end <= clause_start or party.is_oblique:
        return False
    # 都 after one person means "even", whereas "all" cannot refer to one person.
    return party.size > 1 or not quantifier.phrase.isascii()


def _find_antecedent_size(report: ReportText, parties: Sequence[Party], index: int) -> int:
    """Return the size of the nearest earlier party that has one, or else of the next, or 0."""
    anaphor = parties[index].members[0]
    max_distance = _MAX_ANTECEDENT_WINDOWS * get_window_size(anaphor)
    earlier = parties[max(0, index - _MAX_ANTECEDENT_DISTANCE) : index]
    for party in (*reversed(earlier), *parties[index + 1 : index + 2]):
        if max(anaphor.start - party.end, party.start - anaphor.end) > max_distance:
            continue
        if party.kind in ("counted_people", "conjunction", "crowd") and party.size > 1:
            is_with_author = report.is_preceded_by(party.members[0], "accompanied_by")
            roles = party.count_by_role
            return party.size + (is_with_author and AUTHOR not in roles and ANYONE not in roles)
    return 0
