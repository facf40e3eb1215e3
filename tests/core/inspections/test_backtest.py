from datetime import date, timedelta

import pytest
from scipy.stats import beta

from foodsignal.inspections.backtest import BacktestPlan, MerchantHistory, run_backtest
from foodsignal.inspections.records import Inspection

START = date(2026, 1, 1)


def make_history(serious_counts_by_day, first_comment_day=0):
    inspections = [
        Inspection("e", START + timedelta(day), serious_count=count, is_serious=count > 0)
        for day, count in serious_counts_by_day.items()
    ]
    return MerchantHistory(START + timedelta(first_comment_day), inspections)


def get_results(histories, ranking, pick_count=1, step_days=1_000):
    plan = BacktestPlan(pick_count, step_days, horizon_days=100)
    backtest = run_backtest(histories, lambda _: ranking, plan)
    return {result.method: result for result in backtest.methods}


def test_each_method_uses_only_the_past_and_is_scored_on_the_next_inspection():
    histories = {
        "reported": make_history({10: 1, 20: 0}),
        "bad before": make_history({0: 2, 10: 0}),
        "bad after": make_history({-5: 1, 10: 9}),
        "clean": make_history({10: 0, 20: 9}),
        "inspected too late": make_history({-5: 9, 101: 1}),
        "not known yet": make_history({-5: 9, 10: 1}, first_comment_day=1),
    }

    results = get_results(histories, ["inspected too late", "reported", "clean"])

    assert results["ranking"].rate == 1
    assert results["random"].rate == 0.5
    assert results["past_violations"].rate == 0
    assert results["ranking"].gain == 0.5
    assert {result.picks for result in results.values()} == {1}


def test_interval_of_independent_picks_is_the_jeffreys_interval():
    histories = {f"m{index}": make_history({10: int(index < 12)}) for index in range(40)}

    result = get_results(histories, list(histories), pick_count=40)["ranking"]

    expected = beta(12.5, 28.5).ppf([0.025, 0.975])
    assert [result.low, result.high] == pytest.approx(expected, abs=0.015)


def test_picking_the_same_inspections_on_more_dates_hardly_narrows_the_interval():
    histories = {f"m{index}": make_history({50: index % 2}) for index in range(20)}

    once = get_results(histories, list(histories), 20)["ranking"]
    daily = get_results(histories, list(histories), 20, step_days=1)["ranking"]

    assert daily.picks == 50 * once.picks
    assert daily.high - daily.low > 0.9 * (once.high - once.low)


def test_backtest_without_a_pick_is_none():
    plan = BacktestPlan(1, 30, 100)

    assert run_backtest({"m": make_history({10: 1})}, lambda _: [], plan) is None
