"""Reducing the names and addresses of places to the parts that two sources spell alike."""

import re
import unicodedata
from functools import lru_cache
from itertools import pairwise, takewhile
from typing import NamedTuple

from foodsignal.utils.chinese_scripts import to_simplified

_CACHE_SIZE = 2**16
_WORD = re.compile(r"[^\W_]+")
_NAME_NOISE = re.compile(
    # A branch, a store number, a legal form or the kind of business.
    r"\([^)]*\)|#\s*\d+|\b(?:the|and|inc|llc|l\.l\.c|corp|corporation|co|ltd|limited|restaurant)\b"
    # A Chinese registered name starts with its city and district.
    r"|\A(?:[\u4e00-\u9fff]{2,3}?[省市区县]){1,3}(?=\w\w)"
    r"|(?:餐饮)?(?:管理|服务)?(?:股份)?有限(?:责任)?公司.*|(?:(?:餐饮|小吃|快餐|饭)?店|餐[厅馆])\Z"
)
_UNIT = re.compile(r"(?:\b(?:suite|ste|unit|apt|floor|fl|room|shop)\b\.?|#)\s*\w+")
_HOUSE_NUMBER = re.compile(r"(?<![\w-])(\d+)[a-z]?(?:\s?[-/]\s?\d+[a-z]?)*,?\s+([^,]+)")
_CHINESE_HOUSE_NUMBER = re.compile(r"(\w\w)(?:大街|大道|胡同|[路街道巷弄])[甲乙丙\s]*(\d+)")
_ORDINAL_SUFFIX = re.compile(r"(?<=\d)(?:st|nd|rd|th)\b")
_DIRECTIONS = {name: name[0] for name in ("north", "south", "east", "west", "n", "s", "e", "w")}
_STREET_TYPES = {
    spelling: spellings.split()[0]
    for spellings in (
        "street st str",
        "avenue ave av",
        "road rd",
        "boulevard blvd",
        "drive dr",
        "lane ln",
        "place pl",
        "square sq",
        "court ct",
        "parkway pkwy",
        "highway hwy",
    )
    for spelling in spellings.split()
}
_STREET_WORDS = {"saint": "st", "mount": "mt"} | {
    word: str(number)
    for number, word in enumerate(
        ("first", "second", "third", "fourth", "fifth", "sixth", "seventh", "eighth", "ninth"), 1
    )
}


class Address(NamedTuple):
    """An address without its unit, city or postal code. A part that it lacks is empty."""

    # All of the address, if it has no house number.
    street: str
    house_number: str = ""
    direction: str = ""
    street_type: str = ""

    def is_same_as(self, other: Address) -> bool:
        """Return whether the two agree in every part that both have."""
        optional_parts = (self.direction, other.direction), (self.street_type, other.street_type)
        return (
            self.street == other.street
            and self.house_number == other.house_number
            and all(first == second for first, second in optional_parts if first and second)
        )


def fold_text(text: str) -> str:
    """Return `text` in lower case and simplified Chinese, without accents or outer spaces."""
    if not text.isascii():
        characters = unicodedata.normalize("NFKD", to_simplified(text))
        text = "".join(c for c in characters if not unicodedata.combining(c))
    return text.casefold().strip()


@lru_cache(_CACHE_SIZE)
def normalize_place_name(name: str) -> str:
    """Return `joespizza` for "The Joe's Pizza, Inc. #12"."""
    folded = fold_text(name)
    return _join_words(_NAME_NOISE.sub("", folded)) or _join_words(folded)


@lru_cache(_CACHE_SIZE)
def parse_address(text: str) -> Address:
    folded = fold_text(text)
    if match := _CHINESE_HOUSE_NUMBER.search(folded):
        return Address(street=match[1], house_number=match[2])
    match = _HOUSE_NUMBER.search(_UNIT.sub("", folded))
    words = _WORD.findall(_ORDINAL_SUFFIX.sub("", match[2].replace("'", ""))) if match else []
    if not match or not words:
        return Address(street=_join_words(folded))
    direction = ""
    # In "12 North St", the direction is the street's name.
    if words[0] in _DIRECTIONS and words[1:] and words[1] not in _STREET_TYPES:
        direction = _DIRECTIONS[words.pop(0)]
    street_words = [words[0], *takewhile(lambda word: word not in _STREET_TYPES, words[1:])]
    street_type = _STREET_TYPES[words[len(street_words)]] if words != street_words else ""
    # Without a street type, the city may follow the first word.
    street_words = street_words if street_type else words[:1]
    street = "".join(_STREET_WORDS.get(word, word) for word in street_words)
    return Address(street, match[1], direction, street_type)


def compute_similarity(first: str, second: str) -> float:
    """Return the Dice coefficient of the character bigrams, from 0 to 1."""
    first_bigrams = _get_bigrams(first)
    second_bigrams = _get_bigrams(second)
    return 2 * len(first_bigrams & second_bigrams) / (len(first_bigrams) + len(second_bigrams))


@lru_cache(_CACHE_SIZE)
def _get_bigrams(text: str) -> frozenset[tuple[str, str]]:
    return frozenset(pairwise(f" {text} "))


def _join_words(text: str) -> str:
    return "".join(_WORD.findall(text))
