"""Backtesting a ranking against the inspections that followed it."""

from bisect import bisect_right
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from operator import attrgetter
from typing import Literal, NamedTuple, get_args

import msgspec
import numpy as np
from numpy.typing import NDArray

from foodsignal.inspections.records import Inspection
from foodsignal_schemas.messages import compute_stable_id

Method = Literal["ranking", "random", "past_violations"]
# Returns the ids of the merchants that a ranking listed at the end of a day, in order.
type PastRanking = Callable[[date], Sequence[str]]

_METHODS: tuple[Method, ...] = get_args(Method)
_VIOLATION_HISTORY = timedelta(days=730)
_BOOTSTRAP_DRAW_COUNT = 2_000
_INTERVAL_QUANTILES = (0.025, 0.975)
# Half a hit and half a miss, so that a few picks with one outcome still give a wide interval.
_JEFFREYS_PRIOR = 0.5


@dataclass(frozen=True)
class BacktestPlan:
    # The most merchants that a method picks on one date.
    pick_count: int
    step_days: int
    # A merchant can be picked only if its next inspection follows within this many days.
    horizon_days: int


class MerchantHistory(NamedTuple):
    first_comment_day: date
    # Oldest first.
    inspections: Sequence[Inspection]


class MethodResult(msgspec.Struct):
    """One way of picking. Rates are from 0 to 1, and intervals are 95%."""

    method: Method
    picks: int
    # The picks whose next inspection had a serious violation. For `random`, their expected number.
    serious: float
    rate: float
    low: float
    high: float
    # The rate minus that of `random`.
    gain: float
    gain_low: float
    gain_high: float


class Backtest(msgspec.Struct):
    # The dates on which the ranking listed a merchant that could be picked.
    first_date: date
    last_date: date
    date_count: int
    # The merchants that could be picked on some date, and those that the ranking picked.
    merchant_count: int
    picked_merchant_count: int
    methods: list[MethodResult]


class _Candidate(NamedTuple):
    merchant_index: int
    # In `_VIOLATION_HISTORY`: the serious violations, and all of them.
    past_violations: tuple[int, int]
    is_next_serious: bool


def run_backtest(
    histories: Mapping[str, MerchantHistory], get_ranking: PastRanking, plan: BacktestPlan
) -> Backtest | None:
    """Compare the methods at equal numbers of picks. Return None if the ranking picks nobody."""
    histories = {
        merchant_id: history._replace(inspections=_list_conclusive(history.inspections))
        for merchant_id, history in sorted(histories.items())
    }
    # By method and merchant.
    picks = np.zeros((len(_METHODS), len(histories)))
    hits = np.zeros_like(picks)
    dates = []
    for day in _list_dates(histories.values(), plan.step_days):
        candidates = _list_candidates(histories, day, plan.horizon_days)
        ranking = get_ranking(day) if candidates else []
        ranked = [candidates[id_] for id_ in ranking if id_ in candidates][: plan.pick_count]
        if not ranked:
            continue
        dates.append(day)
        # Each candidate gets its probability of a random pick, which adds no sampling noise.
        selections: dict[Method, tuple[Iterable[_Candidate], float]] = {
            "ranking": (ranked, 1),
            "random": (candidates.values(), len(ranked) / len(candidates)),
            "past_violations": (_sort_by_past_violations(candidates, day)[: len(ranked)], 1),
        }
        for method_index, method in enumerate(_METHODS):
            selected, weight = selections[method]
            for candidate in selected:
                picks[method_index, candidate.merchant_index] += weight
                hits[method_index, candidate.merchant_index] += weight * candidate.is_next_serious
    if not dates:
        return None
    merchant_counts = dict(zip(_METHODS, np.count_nonzero(picks, axis=1).tolist(), strict=True))
    return Backtest(
        first_date=dates[0],
        last_date=dates[-1],
        date_count=len(dates),
        merchant_count=merchant_counts["random"],
        picked_merchant_count=merchant_counts["ranking"],
        methods=_summarize_methods(picks, hits),
    )


def _list_conclusive(inspections: Iterable[Inspection]) -> list[Inspection]:
    return [
        inspection
        for inspection in inspections
        if inspection.is_serious is not None and not inspection.is_out_of_business
    ]


def _list_dates(histories: Iterable[MerchantHistory], step_days: int) -> list[date]:
    """Return dates `step_days` apart, from the first comment to before the last inspection."""
    inspected = [history for history in histories if history.inspections]
    if not inspected:
        return []
    first_day = min(history.first_comment_day for history in inspected).toordinal()
    last_day = max(history.inspections[-1].day for history in inspected).toordinal()
    return [date.fromordinal(day) for day in range(first_day, last_day, step_days)]


def _list_candidates(
    histories: Mapping[str, MerchantHistory], day: date, horizon_days: int
) -> dict[str, _Candidate]:
    """Return the merchants that had a comment by `day`, and an inspection soon after it."""
    candidates = {}
    get_day = attrgetter("day")
    for index, (merchant_id, (first_comment_day, inspections)) in enumerate(histories.items()):
        next_index = bisect_right(inspections, day, key=get_day)
        if first_comment_day > day or next_index == len(inspections):
            continue
        next_inspection = inspections[next_index]
        if (next_inspection.day - day).days > horizon_days:
            continue
        first_index = bisect_right(inspections, day - _VIOLATION_HISTORY, key=get_day)
        past = inspections[first_index:next_index]
        past_violations = (
            sum(item.serious_count or bool(item.is_serious) for item in past),
            sum(item.violation_count or 0 for item in past),
        )
        candidates[merchant_id] = _Candidate(
            index, past_violations, bool(next_inspection.is_serious)
        )
    return candidates


def _sort_by_past_violations(candidates: Mapping[str, _Candidate], day: date) -> list[_Candidate]:
    def get_sort_key(merchant_id: str) -> tuple[tuple[int, int], str]:
        # A hash breaks ties, or the same few ids would win all of them.
        return candidates[merchant_id].past_violations, compute_stable_id(merchant_id, str(day))

    return [candidates[id_] for id_ in sorted(candidates, key=get_sort_key, reverse=True)]


def _summarize_methods(picks: NDArray[np.float64], hits: NDArray[np.float64]) -> list[MethodResult]:
    rates = hits.sum(axis=1) / picks.sum(axis=1)
    draws = _draw_rates(picks, hits)
    random_index = _METHODS.index("random")
    lows, highs = np.quantile(draws, _INTERVAL_QUANTILES, axis=0)
    gain_draws = draws - draws[:, [random_index]]
    gain_lows, gain_highs = np.quantile(gain_draws, _INTERVAL_QUANTILES, axis=0)
    columns = np.array([rates, lows, highs, rates - rates[random_index], gain_lows, gain_highs])
    return [
        MethodResult(
            method,
            round(picks[index].sum()),
            round(float(hits[index].sum()), 1),
            *columns[:, index].round(3).tolist(),
        )
        for index, method in enumerate(_METHODS)
    ]


def _draw_rates(picks: NDArray[np.float64], hits: NDArray[np.float64]) -> NDArray[np.float64]:
    """Return draws of each method's rate from a Bayesian bootstrap over merchants.

    Picks are not resampled one by one: one inspection can be picked on many dates.
    """
    rng = np.random.default_rng(0)
    draws = np.empty((_BOOTSTRAP_DRAW_COUNT, len(picks)))
    for draw in draws:
        weights = rng.standard_exponential(size=len(picks.T))
        prior_hits, prior_misses = rng.gamma(_JEFFREYS_PRIOR, size=2)
        draw[:] = (hits @ weights + prior_hits) / (picks @ weights + prior_hits + prior_misses)
    return draws
