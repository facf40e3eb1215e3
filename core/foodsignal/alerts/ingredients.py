"""The ingredients that a text names, by the bilingual lexicon in `ingredients.toml`."""

import re
import tomllib
from collections.abc import Iterator, Mapping
from functools import cache
from pathlib import Path
from typing import NamedTuple, NewType

import msgspec

from foodsignal.classifier.normalization import normalize_text
from foodsignal.utils.i18n import Language

# A key of the lexicon, such as "oyster".
Ingredient = NewType("Ingredient", str)

# A long review names many foods, and says little about any of them.
_MAX_INGREDIENTS = 6
_MAX_TEXT_CHARS = 5_000
_CONTEXT_TOKEN_COUNT = 6
# A Latin word, a Chinese character, or punctuation that ends a clause.
_TOKEN = re.compile(r"[a-zà-ÿ]+|[一-鿿.,;!?。\n]")
# Matches the tokens, joined by spaces, before a food that was not eaten. "Never order the" and
# "except the" are absent, because they blame the food.
_NOT_EATEN = re.compile(
    r"(?:didn t|didnt|did not)(?: even)? (?:eat|have|order|touch|try)(?: the| any)?$"
    r"|\b(?:no|without|instead of|skipped|avoided|(?:were|was|ran|sold) out of)(?: the| any)?$"
    r"|\b(?:taste|smell)\w* like$"
    r"|没(?: 有)?(?: 敢)? [吃点喝碰]$|没 有$"
)


class IngredientEntry(msgspec.Struct, frozen=True):
    # In English and in Chinese.
    name: tuple[str, str]
    share: float
    terms: str
    is_staple: bool = False


class _Lexicon(NamedTuple):
    entries: dict[Ingredient, IngredientEntry]
    # By a term's tokens. A lookalike has no ingredients.
    terms: dict[tuple[str, ...], list[Ingredient]]
    # By first token: the token count of the longest term.
    max_lengths: dict[str, int]


def find_ingredients(*texts: str) -> list[Ingredient]:
    """Return the ingredients that `texts` name, in order of first mention and at most six."""
    mentions = (ingredient for text in texts for ingredient in _iter_mentions(text))
    return list(dict.fromkeys(mentions))[:_MAX_INGREDIENTS]


def get_ingredient_entries() -> Mapping[Ingredient, IngredientEntry]:
    return _load_lexicon().entries


def get_ingredient_name(ingredient: str, language: Language) -> str:
    """Return the display name of `ingredient`, or the argument itself if the lexicon lacks it."""
    entry = get_ingredient_entries().get(Ingredient(ingredient))
    return entry.name[language == "zh"] if entry else ingredient


def _iter_mentions(text: str) -> Iterator[Ingredient]:
    """Yield the ingredients of the longest term at each position, unless it was not eaten."""
    lexicon = _load_lexicon()
    tokens = _tokenize(text[:_MAX_TEXT_CHARS])
    end = 0
    for start, token in enumerate(tokens):
        if start < end or token not in lexicon.max_lengths:
            continue
        for length in range(lexicon.max_lengths[token], 0, -1):
            ingredients = lexicon.terms.get(tokens[start : start + length])
            if ingredients is not None:
                end = start + length
                context = " ".join(tokens[max(0, start - _CONTEXT_TOKEN_COUNT) : start])
                if not _NOT_EATEN.search(context):
                    yield from ingredients
                break


def _tokenize(text: str) -> tuple[str, ...]:
    return tuple(_TOKEN.findall(normalize_text(text)))


@cache
def _load_lexicon() -> _Lexicon:
    tables = tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))
    terms: dict[tuple[str, ...], list[Ingredient]] = {
        tokens: [] for tokens in _iter_spellings(tables.pop("lookalikes"))
    }
    entries = msgspec.convert(tables, dict[Ingredient, IngredientEntry])
    for ingredient, entry in entries.items():
        for tokens in _iter_spellings(entry.terms):
            terms.setdefault(tokens, []).append(ingredient)
    max_lengths = {tokens[0]: len(tokens) for tokens in sorted(terms, key=len)}
    return _Lexicon(entries, terms, max_lengths)


def _iter_spellings(terms: str) -> Iterator[tuple[str, ...]]:
    """Yield the tokens of each comma-separated term, and of an English term's possible plurals."""
    for term in filter(None, map(str.strip, terms.split(","))):
        tokens = _tokenize(term)
        yield tokens
        *first_words, word = tokens
        if word.isascii():
            plurals = {f"{word}s", f"{word[:-1]}ies" if word.endswith("y") else f"{word}es"}
            yield from ((*first_words, plural) for plural in plurals)
