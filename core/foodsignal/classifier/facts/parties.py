"""The people that a report mentions, grouped into parties such as "my wife, my son and I"."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from foodsignal.classifier.facts.context import ReportText
from foodsignal.classifier.facts.lexicon import Mention, has_term, load_lexicon
from foodsignal.classifier.facts.numbers import parse_first_number

# The role of people who may include anyone else in the text, such as "we" or "30 guests".
ANYONE = "anyone"
# The role of people who exclude everyone else in the text, such as "two more".
OTHERS = "others"
AUTHOR = "author"

MIN_GROUP_SIZE = 2
_MIN_CROWD_SIZE = 5
_PERSON_LISTS = (
    *("counted_people", "bare_count", "half_of_them", "crowd", "everyone", "quantifier"),
    *("group", "companion", "author", "pronoun", "plural_pronoun"),
)
_CHINESE_COLLECTIVE = re.compile("一(?:[家行桌共起]|个?(?=宿舍|寝室|办公室))")
_ROLE_LISTS = ("others", "spouse", "mother", "father", "son", "daughter", "young_one", "peers")
NUMBER_KINDS = ("counted_people", "bare_count")
SINGULAR_KINDS = ("companion", "author", "pronoun")
# These refer to people whom the text has introduced, so they never extend a party.
ANAPHOR_KINDS = ("half_of_them", "everyone", "quantifier", "pronoun", "plural_pronoun")


class Party(NamedTuple):
    """One phrase for people, or several that conjunctions join."""

    members: list[Mention]
    # The number of people in each role. All mentions of one person share a role.
    count_by_role: Counter[str]
    # Whether it is the object of a word such as "with" or "for", and so no clause's subject.
    is_oblique: bool

    @property
    def start(self) -> int:
        return self.members[0].start

    @property
    def end(self) -> int:
        return self.members[-1].end

    @property
    def kind(self) -> str:
        """The word list of its only member, or `conjunction`."""
        return self.members[0].list_name if len(self.members) == 1 else "conjunction"

    @property
    def size(self) -> int:
        """A lower bound on the number of people."""
        return self.count_by_role.total()


def find_parties(report: ReportText) -> list[Party]:
    """Return the parties in text order."""
    parties = []
    mentions = report.find_mentions(*_PERSON_LISTS)
    while mentions:
        members = [mentions.pop()]
        while mentions and _is_conjunct(report, mentions, members):
            members.insert(0, mentions.pop())
        is_oblique = report.is_preceded_by(members[0], "oblique")
        parties.append(Party(members, _count_by_role(members), is_oblique))
    return parties[::-1]


def _is_conjunct(
    report: ReportText, earlier_mentions: Sequence[Mention], members: Sequence[Mention]
) -> bool:
    """Return whether the last of `earlier_mentions` is in one party with `members`."""
    earlier = earlier_mentions[-1]
    later = members[0]
    if later.list_name in ANAPHOR_KINDS or _can_include(earlier, later):
        return False
    separator = report.text[earlier.end : later.start]
    if not separator:
        # Chinese can list people without a conjunction, as in 老公孩子.
        return earlier.list_name == later.list_name
    separator = separator.strip()
    if separator == ",":
        return len(members) > 1 and not report.is_preceded_by(earlier, "oblique")
    if separator == ", and":
        # This joins two clauses, unless it ends a list of three.
        previous_end = earlier_mentions[-2].end if len(earlier_mentions) > 1 else 0
        return report.text[previous_end : earlier.start] == ", "
    if not load_lexicon("and").contains_phrase(separator):
        return False
    # In "I went with my wife and I got sick", the conjunction starts a clause.
    return later.phrase != "i" or not report.is_preceded_by(earlier, "oblique")


def _can_include(earlier: Mention, later: Mention) -> bool:
    """Return whether one of two neighbouring phrases may refer to people in the other."""
    if earlier.list_name in ("everyone", "quantifier") or later.list_name == "bare_count":
        return True
    is_after_we = load_lexicon("inclusive").contains_phrase(earlier.phrase)
    return is_after_we or has_term(later.phrase, "inclusive")


def _count_by_role(members: Sequence[Mention]) -> Counter[str]:
    counts: Counter[str] = Counter()
    for member in members:
        counts[_get_role(member)] += _count_people(member, is_conjunct=len(members) > 1)
    return counts


def _count_people(mention: Mention, *, is_conjunct: bool) -> int:
    if mention.list_name in NUMBER_KINDS:
        # The 一 of 一家五口 counts the family, not its members.
        return int(parse_first_number(_CHINESE_COLLECTIVE.sub("", mention.phrase)) or 1) or 1
    if mention.list_name in SINGULAR_KINDS:
        return 1
    if mention.list_name == "crowd":
        return _MIN_CROWD_SIZE
    # "My family and I" may be two people.
    return 1 if is_conjunct and has_term(mention.phrase, "collective_noun") else MIN_GROUP_SIZE


def _get_role(mention: Mention) -> str:
    if mention.list_name == "author":
        return AUTHOR
    roles = list(load_lexicon(*_ROLE_LISTS).find_mentions(mention.phrase))
    if roles:
        role = roles[0] if roles[0].list_name == OTHERS else roles[-1]
        return role.phrase.removesuffix("s") if role.list_name == "peers" else role.list_name
    return ANYONE
