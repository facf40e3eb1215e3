"""The foods that a report blames, or says were eaten."""

from collections.abc import Iterator
from enum import IntEnum, auto
from itertools import groupby
from operator import itemgetter

from foodsignal.classifier.facts.context import ReportText, get_window_size
from foodsignal.classifier.facts.lexicon import Mention

_MAX_FOODS = 3


class _Relevance(IntEnum):
    """How closely a food is tied to the hazard, closest first."""

    IN_EVIDENCE = auto()
    NEAR_EVIDENCE = auto()
    EATEN = auto()
    UNRELATED = auto()


def find_foods(report: ReportText) -> list[str]:
    """Return the foods in the evidence, or else those near it, or else any that were eaten."""
    dishes = report.find_mentions("dish")
    if not dishes:
        return []
    ranked = [(_get_relevance(report, dish), dish) for dish in dishes]
    for relevance, group in groupby(sorted(ranked, key=itemgetter(0)), key=itemgetter(0)):
        candidates = (dish for _, dish in group if not _is_excluded(report, dish))
        if relevance != _Relevance.UNRELATED and (
            names := _list_distinct_names(report, candidates)
        ):
            return names
    return []


def _get_relevance(report: ReportText, dish: Mention) -> _Relevance:
    if report.is_in_evidence(dish):
        return _Relevance.IN_EVIDENCE
    # A food precedes the complaint about it, so only later evidence counts.
    if report.has_evidence_between(dish.end, dish.end + get_window_size(dish)):
        return _Relevance.NEAR_EVIDENCE
    if report.is_preceded_by(dish, "ordered"):
        return _Relevance.EATEN
    return _Relevance.UNRELATED


def _is_excluded(report: ReportText, dish: Mention) -> bool:
    """Return whether the report says that `dish` was not eaten, or praises it."""
    return report.is_preceded_by(dish, "not_eaten") or report.is_followed_by(dish, "praise")


def _list_distinct_names(report: ReportText, dishes: Iterator[Mention]) -> list[str]:
    """Return the original spellings, omitting repeats such as "chicken" after "chicken wrap"."""
    spellings: dict[str, str] = {}
    for dish in dishes:
        if not any(dish.phrase in name or name in dish.phrase for name in spellings):
            spellings[dish.phrase] = report.get_spelling(dish)
        if len(spellings) == _MAX_FOODS:
            break
    return list(spellings.values())
