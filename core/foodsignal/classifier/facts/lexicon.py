"""The word lists in `words/`, compiled on first use. Their format is:

    [name]
    a term | another term     regular expressions over normalized text, one language per line
    ! a lookalike             text that contains a term but means something else
    my {relative}             the terms of another list, in the language of this line
    {son} | {daughter}        a line with no letters of its own serves both languages

English terms match whole words. At one position a lookalike wins, then the earlier list, then
the earlier term. Every repeat has an upper bound, which keeps a search linear in the text's length.
"""

import re
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

_REFERENCE = re.compile(r"\{([a-z_]+)\}")
_LOOKALIKE_PREFIX = "! "
_NO_MATCH = "(?!)"


class Mention(NamedTuple):
    """A term of the list `list_name`, at the offsets [start, end) of a text."""

    start: int
    end: int
    phrase: str
    list_name: str


class Lexicon:
    """The union of some word lists, which is searched in a single pass."""

    def __init__(self, list_names: Sequence[str]) -> None:
        english = _build_alternation(list_names, english=True)
        chinese = _build_alternation(list_names, english=False)
        # The lookaheads skip each language's terms in the other's text.
        pattern = rf"\b(?=[a-z\d])(?:{english})(?![a-z\d])|(?![a-z ])(?:{chinese})"
        self._pattern = re.compile(pattern, re.ASCII)
        # The list of each capturing group, by group index.
        self._list_names = ("", *list_names, *list_names)

    def find_mentions(self, text: str) -> Iterator[Mention]:
        for match in self._pattern.finditer(text):
            if match.lastindex:
                yield Mention(*match.span(), match[0], self._list_names[match.lastindex])

    def has_match_in(self, text: str) -> bool:
        match = self._pattern.search(text)
        while match and not match.lastindex:
            match = self._pattern.search(text, match.end())
        return match is not None

    def contains_phrase(self, phrase: str) -> bool:
        """Return whether the whole of `phrase` is a term."""
        match = self._pattern.fullmatch(phrase)
        return bool(match and match.lastindex)


@cache
def load_lexicon(*list_names: str) -> Lexicon:
    return Lexicon(list_names)


def has_term(text: str, list_name: str) -> bool:
    """Return whether `text` contains a term of the list `list_name`."""
    return load_lexicon(list_name).has_match_in(text)


def _build_alternation(list_names: Sequence[str], *, english: bool) -> str:
    """Return a pattern for one language, with a capturing group for the terms of each list."""
    # A lookalike is matched too, outside any group, so that it consumes the term inside it.
    lookalikes = [
        line.removeprefix(_LOOKALIKE_PREFIX)
        for name in list_names
        for line in _read_word_lists()[name]
        if line.startswith(_LOOKALIKE_PREFIX)
    ]
    groups = [f"({_join_terms(_read_word_lists()[name], english=english)})" for name in list_names]
    return "|".join([_join_terms(lookalikes, english=english), *groups])


def _join_terms(lines: list[str], *, english: bool) -> str:
    """Return the alternation of one language's terms, or a pattern that never matches."""

    def expand_reference(reference: re.Match[str]) -> str:
        return f"(?:{_join_terms(_read_word_lists()[reference[1]], english=english)})"

    term_lines = [
        line
        for line in lines
        if _is_in_language(line, english=english) and not line.startswith(_LOOKALIKE_PREFIX)
    ]
    alternation = "|".join(term_lines).replace(" | ", "|")
    return _REFERENCE.sub(expand_reference, alternation) or _NO_MATCH


def _is_in_language(line: str, *, english: bool) -> bool:
    if not line.isascii():
        return not english
    return english or not any(map(str.isalpha, _REFERENCE.sub("", line)))


@cache
def _read_word_lists() -> dict[str, list[str]]:
    lists: dict[str, list[str]] = {}
    for path in Path(__file__).with_name("words").glob("*.txt"):
        for line in path.read_text(encoding="utf-8").splitlines():
            if heading := re.fullmatch(r"\[([a-z_]+)\]", line):
                lines: list[str] = []
                lists[heading[1]] = lines
            elif line and not line.startswith("#"):
                lines.append(line)
    return lists
