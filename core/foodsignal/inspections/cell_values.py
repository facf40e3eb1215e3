"""The words that inspection tables use for results, violations and licence statuses."""

import re
from collections.abc import Mapping
from functools import lru_cache
from typing import Literal

from foodsignal.inspections.normalization import fold_text

type Outcome = Literal["not_inspected", "out_of_business", "failed", "passed"]

# In each mapping the first pattern that matches applies, so a negation precedes its plain word.
_OUTCOME_PATTERNS: dict[Outcome, str] = {
    "not_inspected": r"no entry|not ready|not located|notreq|not (?:yet )?inspected|awaiting"
    r"|未检查|未能检查|无法检查",
    "out_of_business": r"out of business|outbus|permanently closed|\A已?(?:停业|歇业|关闭|注销)\Z",
    # Chicago's "Pass w/ Conditions" means serious violations that were corrected on the spot.
    "failed": r"fail|clos(?:ed|ure)|volclos|tsop|condition|unsatisf|not? pass|suspen"
    r"|(?:non|not|not in|out of).?complian|不合格|不符合|[不未]通过|责令|限期整改|立案",
    "passed": r"pass|satisf|complian|no violation|合格|符合|通过|未发现",
}
_IS_SERIOUS_PATTERNS = {
    False: r"\A(?:\*|n|no|false|0|c|否|低|中)\Z|\A(?:not|non)|low|moderate|medium|blue|minor|core"
    r"|general|一般|轻微|非|[低中]风险",
    True: r"\A(?:\*{2,3}|y|yes|true|1|pf?|是|高)\Z|critical|high|red|major|serious|severe|priority"
    r"|严重|重点|关键|重大|高风险",
}
_IS_ACTIVE_PATTERNS = {
    False: r"\A(?:n|no|false|0|aac|rev|否)\Z|\Anot? |inactive|invalid|unlicen|expired|revoked"
    r"|suspended|cancel|closed|deleted|void|lapsed|surrendered|terminated|out of business"
    r"|[注吊撤]销|撤回|过期|到期|[失无]效|[停歇]业|无证",
    True: r"\A(?:y|yes|true|1|aai|是)\Z|active|valid|current|issued|open|licen[cs]ed|renewed"
    r"|有效|正常|存续|在[营业]|[开营]业",
}
_CACHE_SIZE = 1024
_MAX_COUNT = 10_000


@lru_cache(_CACHE_SIZE)
def parse_outcome(result: str) -> Outcome | None:
    """Return what a result such as "Fail" means, or None for a grade, a score or other text."""
    return _match_first(_OUTCOME_PATTERNS, result)


@lru_cache(_CACHE_SIZE)
def is_serious_level(level: str) -> bool | None:
    """Return whether a violation's level is serious, or None if `level` is not a known one."""
    return _match_first(_IS_SERIOUS_PATTERNS, level)


@lru_cache(_CACHE_SIZE)
def is_active_status(status: str) -> bool | None:
    """Return whether a licence with `status` is in force, or None if that is not a known one."""
    return _match_first(_IS_ACTIVE_PATTERNS, status)


def parse_count(cell: str) -> int | None:
    """Return the number of violations in a cell such as "3" or "3,0", or None if it has none."""
    try:
        count = float(cell.replace(",", "."))
    except ValueError:
        return None
    return int(count) if count.is_integer() and 0 <= count <= _MAX_COUNT else None


def _match_first[T](patterns: Mapping[T, str], text: str) -> T | None:
    folded = fold_text(text)
    return next((value for value, pattern in patterns.items() if re.search(pattern, folded)), None)
