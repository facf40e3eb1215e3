"""Finding a typed word or phrase in a text. Search and watch terms share these rules.

Both sides are folded first. A script with spaces matches in whole words, and any other script,
such as Chinese, matches anywhere.
"""

import re
import string
import unicodedata
from bisect import bisect_left, bisect_right
from dataclasses import dataclass
from itertools import accumulate, pairwise

from foodsignal.classifier.normalization import normalize_text
from foodsignal_schemas.messages import Span

# The first code point after the Latin, Greek and Cyrillic blocks.
FIRST_UNSPACED_CODE_POINT = 0x530
WORD_CHARACTER = "[0-9a-z\u00e0-\u00f6\u00f8-\u02af\u0370-\u052f]"

# A word, or a run of letters of a script without spaces.
_TOKEN_PATTERN = re.compile(rf"{WORD_CHARACTER}+|[^\W\x00-\u052f]+")
_ACCENT_PATTERN = re.compile("[\u0300-\u036f]")
# Characters that Unicode does not decompose. Soft hyphens and zero-width spaces are invisible.
_REPLACEMENTS = str.maketrans(
    {"æ": "ae", "œ": "oe", "ø": "o", "ł": "l", "đ": "d", "\u0131": "i", "\u02bc": "'"}
    | dict.fromkeys("“”„«»「」『』", '"')
    | dict.fromkeys("\u2010\u2011\u2012\u2013", "-")
    | dict.fromkeys("\u00ad\u200b\ufe0f", "")
)
# A phrase does not continue across these, unless it contains them itself.
_CLAUSE_PUNCTUATION = ".,;!?。、—"
_OUTER_PUNCTUATION = _CLAUSE_PUNCTUATION + string.whitespace + ":'\"()-"
# A period after a word this short ends an abbreviation, as in "E. coli".
_MAX_ABBREVIATION_CHARS = 2
_MIN_SINGULAR_CHARS = 3
_IRREGULAR_PLURALS = {
    "bacterium": "bacteria",
    "child": "children",
    "foot": "feet",
    "fungus": "fungi",
    "goose": "geese",
    "larva": "larvae",
    "louse": "lice",
    "mouse": "mice",
    "tooth": "teeth",
}


class _FoldingTable(dict[int, str]):
    """A table for `str.translate` that computes each entry on first use."""

    def __missing__(self, code_point: int) -> str:
        decomposed = unicodedata.normalize("NFKD", normalize_text(chr(code_point))).casefold()
        unaccented = unicodedata.normalize("NFC", _ACCENT_PATTERN.sub("", decomposed))
        self[code_point] = unaccented.translate(_REPLACEMENTS)
        return self[code_point]


_FOLDING_TABLE = _FoldingTable()


def fold_text(text: str) -> str:
    """Return `text` in lower case, half width and simplified script, without accents."""
    return text.lower() if text.isascii() else text.translate(_FOLDING_TABLE)


def unfold_spans(text: str, spans: list[Span]) -> list[Span]:
    """Convert `spans` of `fold_text(text)` to spans of `text`."""
    if not spans or text.isascii():
        return spans
    end_offsets = list(accumulate(len(_FOLDING_TABLE[ord(character)]) for character in text))
    return [
        # An accent that is a character of its own belongs to the letter before it.
        (
            bisect_right(end_offsets, start),
            max(bisect_left(end_offsets, end) + 1, bisect_right(end_offsets, end)),
        )
        for start, end in spans
    ]


@dataclass(frozen=True)
class Phrase:
    pattern: re.Pattern[str]
    # The spellings of each word or unspaced run. A match contains one spelling of each.
    tokens: list[list[str]]
    # A substring test for this rejects most texts faster than `pattern` does.
    substring: str

    def find_span(self, folded_text: str) -> Span | None:
        """Return the span of the first match."""
        match = self.substring in folded_text and self.pattern.search(folded_text)
        return match.span() if match else None


def compile_phrase(
    text: str, *, inflect: bool = False, allow_joined: bool = False, is_prefix: bool = False
) -> Phrase:
    """Return the phrase that matches the words of `text` in order, whatever separates them.

    With `inflect` the last word also matches its plural or singular, and with `is_prefix` any
    word that starts with it. With `allow_joined`, "E. coli" also matches "ecoli". A symbol at
    either end, as in "100%", must be present.
    """
    folded_text = fold_text(text)
    folded_text = folded_text.strip(_OUTER_PUNCTUATION) or folded_text
    matches = list(_TOKEN_PATTERN.finditer(folded_text))
    if not matches:
        return Phrase(re.compile(re.escape(folded_text)), [], folded_text)

    first_token = matches[0][0]
    last_token = matches[-1][0]
    tokens = [[match[0]] for match in matches]
    if inflect and not is_prefix:
        tokens[-1] = _list_inflections(last_token)

    pattern = re.escape(folded_text[: matches[0].start()])
    if is_word(first_token):
        pattern += f"(?<!{WORD_CHARACTER})"
    for left, right in pairwise(matches):
        is_required = is_word(left[0]) and is_word(right[0]) and not allow_joined
        separator = _build_separator(left[0], folded_text[left.end() : right.start()])
        pattern += left[0] + separator + ("++" if is_required else "*+")
    pattern += f"(?:{'|'.join(tokens[-1])})"
    substring = max(map(_get_common_prefix, tokens), key=len)
    if is_word(last_token) and is_prefix:
        pattern += f"{WORD_CHARACTER}*"
        tokens.pop()
    elif is_word(last_token):
        pattern += f"(?!{WORD_CHARACTER})"
    pattern += re.escape(folded_text[matches[-1].end() :])
    return Phrase(re.compile(pattern), tokens, substring)


def is_word(token: str) -> bool:
    """Return whether `token` is in a script with spaces."""
    return ord(token[0]) < FIRST_UNSPACED_CODE_POINT


def _build_separator(previous_token: str, typed_separator: str) -> str:
    """Return the pattern of one character between `previous_token` and the next token."""
    excluded = set(_CLAUSE_PUNCTUATION) - set(typed_separator)
    if is_word(previous_token) and len(previous_token) <= _MAX_ABBREVIATION_CHARS:
        excluded.discard(".")
    # Of the characters that are in no token, `\w` includes only a few, such as the underscore.
    typed_characters = re.escape(typed_separator + "_")
    return rf"(?:[^\w{''.join(sorted(excluded))}]|[{typed_characters}])"


def _get_common_prefix(spellings: list[str]) -> str:
    prefix = spellings[0]
    while not all(spelling.startswith(prefix) for spelling in spellings):
        prefix = prefix[:-1]
    return prefix


def _list_inflections(word: str) -> list[str]:
    """Return `word` with its possible English plurals and singulars."""
    if not (word.isascii() and word[-1].isalpha()):
        return [word]
    candidates = [word[:-1], word[:-2], *(word[:-3] + ending for ending in ("y", "f", "fe"))]
    singulars = [
        singular
        for singular in (*candidates, *_IRREGULAR_PLURALS)
        if len(singular) >= _MIN_SINGULAR_CHARS and word in _list_plurals(singular)
    ]
    return sorted({word, *singulars, *_list_plurals(word)})


def _list_plurals(word: str) -> list[str]:
    is_sibilant = word.endswith(("s", "x", "z", "sh"))
    plurals = [] if is_sibilant else [word + "s"]
    if is_sibilant or word.endswith(("ch", "o", "i")):
        plurals.append(word + "es")
    if word.endswith("y"):
        plurals.append(word[:-1] + "ies")
    if word.endswith(("f", "fe")):
        plurals.append(word.rpartition("f")[0] + "ves")
    if word in _IRREGULAR_PLURALS:
        plurals.append(_IRREGULAR_PLURALS[word])
    return plurals
