"""Parsing a number written in digits, English or Chinese."""

import re

_ENGLISH_UNITS = (
    "one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen "
    "sixteen seventeen eighteen nineteen"
)
_ENGLISH_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
_EXACT_VALUES = {
    **{numeral: value for value, numeral in enumerate(_ENGLISH_UNITS.split(), start=1)},
    **{numeral: 10 * value for value, numeral in enumerate(_ENGLISH_TENS.split(), start=2)},
    **{numeral: value for value, numeral in enumerate("一二三四五六七八九", start=1)},
}
_INFORMAL_VALUES = {"both": 2, "couple": 2, "两": 2, "俩": 2, "仨": 3, "廿": 20}
# A vague amount maps to its lower bound.
_VAGUE_VALUES = {"few": 3, "several": 3, "几": 3, "数": 3, "dozens": 24, "hundreds": 200}
_VALUES = _EXACT_VALUES | _INFORMAL_VALUES | _VAGUE_VALUES
_MULTIPLIERS = {"dozen": 12, "hundred": 100, "十": 10, "百": 100}
_NUMBER_PATTERN = re.compile(
    r"(?P<digits>\d+(?:\.\d+)?)"
    r"|(?P<half_dozen>half (?:a )?dozen)"
    r"|(?:(?P<factor>[a-z]+|[一二两三四五六七八九几数]) ?)?"
    # In a range such as 二三十, the first digit is the lower bound.
    r"[三四五六七八九]?(?P<multiplier>dozen\b|hundred\b|[十百])"
    r"(?P<remainder>[一二三四五六七八九十]{0,3})"
    r"|(?P<english_tens>[a-z]+ty)[ -](?P<english_units>[a-z]+)"
    r"|[a-z]+|.",
    re.ASCII,
)


def parse_first_number(phrase: str) -> float | None:
    """Return the first number in `phrase`: the lower bound of a range like "2-3" or 两三."""
    for match in _NUMBER_PATTERN.finditer(phrase):
        if match["digits"]:
            return float(match["digits"])
        if match["half_dozen"]:
            return 6
        if match["multiplier"]:
            factor = 2 if match["factor"] in _VAGUE_VALUES else _VALUES.get(match["factor"], 1)
            product = factor * _MULTIPLIERS[match["multiplier"]]
            return product + (parse_first_number(match["remainder"]) or 0)
        if match["english_tens"] in _VALUES:
            return _VALUES[match["english_tens"]] + _VALUES.get(match["english_units"], 0)
        if match[0] in _VALUES:
            return _VALUES[match[0]]
    return None
