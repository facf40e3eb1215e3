"""Detection rate against false signals for the food rule, in the city of `outbreak_simulation`.

python -m benchmarks.food_simulation [--seeds N ...] [--merchants N] [--chances P ...]

The city's background reports, single-merchant outbreaks and review spam all name foods, and a
signal for any of them is false. The default `food_chance` was chosen on other seeds.
"""

import argparse
from collections import defaultdict
from datetime import timedelta
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from benchmarks.outbreak_simulation import (
    DAY_COUNT,
    START,
    WARM_UP_DAYS,
    City,
    create_rule_state,
    get_elapsed_days,
    simulate_city,
)
from benchmarks.reporting import print_table
from foodsignal.alerts.daily_counts import to_day_number
from foodsignal.alerts.food_rule import find_shared_food
from foodsignal.alerts.ingredients import get_ingredient_entries
from foodsignal.alerts.reports import Report
from foodsignal.alerts.rules import get_required_days
from foodsignal.settings import Settings

REGION_SHARES = (0.3, 0.2, 0.1, 0.1, 0.1, 0.05, 0.05, 0.025, 0.025, 0.025, 0.025)
# In four samples of real illness reports, 14% to 56% name an ingredient, and those name 1.3 to 1.9.
NAMING_RATE = 0.5
EXTRA_INGREDIENT_MEAN = 0.5
# An ingredient's popularity is its prior share to this power, which gives chicken about a fifth of
# the reports as in those samples. Each region and each season then departs from it.
POPULARITY_EXPONENT = 1.3
REGION_SIGMA = 0.7
SEASON_AMPLITUDE = 0.4
MENU_SIZE = 12
# The foods of the outbreaks, all equally likely.
STAPLE_VEHICLES = ("chicken", "rice")
OTHER_VEHICLES = (
    *("beef", "pork", "oyster", "clam", "mussel", "shrimp", "tuna", "raw_fish", "egg", "turkey"),
    *("deli_meat", "lettuce", "sprouts", "tomato", "cucumber", "melon", "berries", "rice_noodles"),
)
# Per month and 1,000 merchants.
OUTBREAK_RATE = 2
# An outbreak has this many reports that name its food, and on average this many more.
MIN_OUTBREAK_REPORTS = 6
EXTRA_REPORT_MEAN = 3
MIN_OUTBREAK_MERCHANTS = 3
OUTBREAK_DAYS = (0.25, 5)
# Warnings for one food and region are one signal while they are at most this far apart.
SIGNAL_GAP_DAYS = 7
COLD_START_DAYS = 30

type Food = tuple[str, str]


class FoodOutbreak(NamedTuple):
    # A region and an ingredient.
    food: Food
    start_day: float
    end_day: float
    report_count: int


class FoodWarning(NamedTuple):
    food: Food
    day: float


class SimulationResult(NamedTuple):
    # Whether each outbreak was found before it ended.
    detections: list[tuple[FoodOutbreak, bool]]
    # The days of the false signals, and of the merchants' warnings that they consist of.
    false_signal_days: list[float]
    false_warning_days: list[float]


class Menus:
    """Each merchant's region, and the ingredients that its customers name."""

    def __init__(self, merchant_count: int, rng: np.random.Generator) -> None:
        self._rng = rng
        entries = get_ingredient_entries()
        self._ingredients = np.array(list(entries))
        self.regions = rng.choice(len(REGION_SHARES), merchant_count, p=REGION_SHARES)
        popularity = np.array([entry.share for entry in entries.values()]) ** POPULARITY_EXPONENT
        by_region = popularity * rng.lognormal(
            0, REGION_SIGMA, (len(REGION_SHARES), len(popularity))
        )
        self._menus = [
            rng.choice(len(popularity), MENU_SIZE, p=by_region[region] / by_region[region].sum())
            for region in self.regions
        ]
        self._phases = rng.uniform(0, 2 * np.pi, len(popularity))

    def draw_ingredients(self, merchant: int, day: float, count: int) -> list[str]:
        menu = self._menus[merchant]
        weights = np.exp(SEASON_AMPLITUDE * np.sin(2 * np.pi * day / 365 + self._phases[menu]))
        indices = self._rng.choice(menu, count, p=weights / weights.sum())
        return list(dict.fromkeys(self._ingredients[indices].tolist()))


def name_foods(city: City, menus: Menus, rng: np.random.Generator) -> list[Report]:
    """Return the city's reports that name a food. Those of one incident all name the same."""
    incident_ingredients: dict[str, list[str]] = {}
    reports = []
    for report in city.reports:
        merchant = int(report.merchant_id)
        incident = city.incidents.get(report.comment_id)
        if not incident and rng.random() >= NAMING_RATE:
            continue
        ingredients = incident_ingredients.get(incident)
        if ingredients is None:
            count = 1 + rng.poisson(EXTRA_INGREDIENT_MEAN)
            ingredients = menus.draw_ingredients(merchant, get_elapsed_days(report), count)
        if incident:
            incident_ingredients[incident] = ingredients
        region = str(menus.regions[merchant])
        reports.append(replace(report, region=region, ingredients=ingredients))
    return reports


def simulate_foods(merchant_count: int, seed: int) -> tuple[list[Report], list[FoodOutbreak]]:
    """Return the reports that name a food, in order of time, and the outbreaks among them."""
    city = simulate_city(merchant_count, seed)
    rng = np.random.default_rng([seed, 1])
    menus = Menus(merchant_count, rng)
    reports = name_foods(city, menus, rng)
    outbreaks = []
    month_count = (DAY_COUNT - WARM_UP_DAYS) / 30
    for number in range(round(OUTBREAK_RATE * month_count * merchant_count / 1000)):
        region = rng.choice(menus.regions)
        vehicle = str(rng.choice(STAPLE_VEHICLES + OTHER_VEHICLES))
        report_count = MIN_OUTBREAK_REPORTS - 1 + rng.geometric(1 / (1 + EXTRA_REPORT_MEAN))
        supplied_count = rng.integers(MIN_OUTBREAK_MERCHANTS, report_count + 1)
        supplied = rng.choice(
            np.flatnonzero(menus.regions == region), supplied_count, replace=False
        )
        merchants = [*supplied, *rng.choice(supplied, report_count - supplied_count)]
        start_day = rng.uniform(WARM_UP_DAYS, DAY_COUNT - OUTBREAK_DAYS[1])
        end_day = start_day + rng.uniform(*OUTBREAK_DAYS)
        outbreaks.append(FoodOutbreak((str(region), vehicle), start_day, end_day, report_count))
        for index, merchant in enumerate(merchants):
            day = rng.uniform(start_day, end_day)
            others = menus.draw_ingredients(merchant, day, rng.poisson(EXTRA_INGREDIENT_MEAN))
            report = replace(
                city.reports[0],
                comment_id=f"food{number}-{index}",
                merchant_id=str(merchant),
                at=START + timedelta(days=day),
                region=str(region),
                ingredients=list(dict.fromkeys([vehicle, *others])),
            )
            reports.append(report)
    return sorted(reports, key=lambda report: report.at), outbreaks


def run_food_rule(reports: list[Report], settings: Settings) -> list[FoodWarning]:
    state = create_rule_state(reports)
    warnings = []
    for report in reports:
        state.apply_report(report, +1)
        required_days = get_required_days(to_day_number(report.at), settings)
        if finding := find_shared_food(report, state, settings, required_days):
            food = report.region, finding.reason.about
            warnings.append(FoodWarning(food, get_elapsed_days(report)))
    return warnings


def evaluate_warnings(
    outbreaks: list[FoodOutbreak], warnings: list[FoodWarning]
) -> SimulationResult:
    def is_during(warning: FoodWarning, outbreak: FoodOutbreak, extra_days: float = 0) -> bool:
        is_in_time = outbreak.start_day <= warning.day <= outbreak.end_day + extra_days
        return warning.food == outbreak.food and is_in_time

    detections = [
        (outbreak, any(is_during(warning, outbreak) for warning in warnings))
        for outbreak in outbreaks
    ]
    result = SimulationResult(detections, [], [])
    last_days = defaultdict(lambda: -np.inf)
    for warning in warnings:
        if not any(is_during(warning, outbreak, SIGNAL_GAP_DAYS) for outbreak in outbreaks):
            result.false_warning_days.append(warning.day)
            if warning.day - last_days[warning.food] > SIGNAL_GAP_DAYS:
                result.false_signal_days.append(warning.day)
            last_days[warning.food] = warning.day
    return result


def summarize_results(results: list[SimulationResult], merchant_count: int) -> list[str]:
    detections = [detection for result in results for detection in result.detections]

    def format_share(is_included) -> str:
        found = [is_found for outbreak, is_found in detections if is_included(outbreak)]
        return f"{np.mean(found):.3f} of {len(found)}"

    def format_rate(days: list[float], start_day: int, end_day: int) -> str:
        count = sum(start_day <= day < end_day for day in days)
        exposure = len(results) * merchant_count / 1000 * (end_day - start_day) / 30
        return f"{count / exposure:.2f}"

    signal_days = [day for result in results for day in result.false_signal_days]
    warning_days = [day for result in results for day in result.false_warning_days]
    return [
        format_share(lambda outbreak: True),
        format_share(lambda outbreak: outbreak.report_count == MIN_OUTBREAK_REPORTS),
        format_share(lambda outbreak: outbreak.food[1] in STAPLE_VEHICLES),
        format_share(lambda outbreak: outbreak.food[1] in OTHER_VEHICLES),
        format_rate(signal_days, WARM_UP_DAYS, DAY_COUNT),
        format_rate(warning_days, WARM_UP_DAYS, DAY_COUNT),
        format_rate(signal_days, 0, COLD_START_DAYS),
    ]


def main() -> None:
    settings = Settings.model_construct()
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, nargs="+", default=[21, 22, 23, 24, 25])
    parser.add_argument("--merchants", type=int, default=10_000)
    parser.add_argument("--chances", type=float, nargs="+", default=[settings.food_chance])
    arguments = parser.parse_args()
    results = defaultdict(list)
    for seed in arguments.seeds:
        reports, outbreaks = simulate_foods(arguments.merchants, seed)
        for chance in arguments.chances:
            warnings = run_food_rule(reports, settings.model_copy(update={"food_chance": chance}))
            results[chance].append(evaluate_warnings(outbreaks, warnings))
    print("False rates are per month and 1,000 merchants.")
    headers = (
        *("food_chance", "found", "if six reports", "if a staple", "if another food"),
        *("false signals", "false warnings", "false signals in the first month"),
    )
    rows = (
        (f"{chance:g}", *summarize_results(chance_results, arguments.merchants))
        for chance, chance_results in results.items()
    )
    print_table(headers, rows)


if __name__ == "__main__":
    main()
