"""Detection rate against false alerts for three outbreak detectors, in a simulated city.

python -m benchmarks.outbreak_simulation [--seed N] [--merchants N] [--plot FILE]

It compares the product's cluster rule with a fixed count and with EARS C2. The baselines get the
same reports, deduplicated by author and text. `food_simulation` tests the food rule in this city.
"""

import argparse
from collections import defaultdict
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import NamedTuple

import numpy as np
from matplotlib.figure import Figure

from benchmarks.reporting import print_table
from foodsignal.alerts.daily_counts import to_day_number
from foodsignal.alerts.food_subjects import list_counted_subjects
from foodsignal.alerts.reports import Report, deduplicate_reports
from foodsignal.alerts.rule_state import RuleState
from foodsignal.alerts.rules import evaluate_rules
from foodsignal.settings import Settings
from foodsignal_schemas.messages import Reason

START = datetime(2026, 1, 1, tzinfo=UTC)
DAY_COUNT = 270
WARM_UP_DAYS = 90
# Comments a day are log-normal: the median merchant has one every two days, the largest hundreds.
MEDIAN_VOLUME = 0.5
VOLUME_SIGMA = 1.6
MAX_ORDINARY_VOLUME = 5
MIN_GIANT_VOLUME = 50
# True illness reports per comment outside outbreaks. Merchants' rates are gamma-distributed.
BACKGROUND_RATE = 0.002
BACKGROUND_SHAPE = 2
# The default model on held-out reviews: its recall, and five-star reviews flagged as illness.
MODEL_RECALL = 0.91
MODEL_FALSE_POSITIVE_RATE = 0.0025
# Over the measured days.
OUTBREAKS_PER_MERCHANT = 0.12
SPAM_BURSTS_PER_MERCHANT = 0.12
# An alarm detects an outbreak if it comes this soon after its start.
DETECTION_WINDOW_DAYS = 6
# Only outbreaks with this many flagged reports count towards the detection rate.
MIN_OUTBREAK_REPORTS = 3
# A merchant's false alarms within this period count as one alert.
FALSE_ALERT_WINDOW_DAYS = 14

_PLATFORM = ("platform", "")


class Outbreak(NamedTuple):
    merchant: int
    start_day: float
    flagged_count: int


class Alarm(NamedTuple):
    merchant: int
    day: float


class Score(NamedTuple):
    detection_rate: float
    ordinary_detection_rate: float
    # Per month and 1,000 merchants.
    false_alert_rate: float
    giant_false_alert_count: int


@dataclass
class City:
    # Each merchant's mean comments a day.
    volumes: np.ndarray
    # Comments that were not flagged as illness, by merchant and day.
    unflagged_counts: np.ndarray
    reports: list[Report]
    outbreaks: list[Outbreak]
    # The name of the outbreak or spam burst of each report that is part of one, by comment id.
    incidents: dict[str, str]


# Maps a detector's name to the score of each value of its parameter.
type Curves = dict[str, dict[float, Score]]


def simulate_city(merchant_count: int, seed: int) -> City:
    rng = np.random.default_rng(seed)
    volumes = MEDIAN_VOLUME * rng.lognormal(0, VOLUME_SIGMA, merchant_count)
    weekday_factors = np.where(np.arange(DAY_COUNT) % 7 >= 5, 1.5, 0.8)
    comment_counts = rng.poisson(volumes[:, None] * weekday_factors)
    illness_rates = rng.gamma(BACKGROUND_SHAPE, BACKGROUND_RATE / BACKGROUND_SHAPE, merchant_count)
    flag_rates = MODEL_RECALL * illness_rates + MODEL_FALSE_POSITIVE_RATE
    flagged_counts = rng.binomial(comment_counts, flag_rates[:, None])
    reports: list[Report] = []
    incidents = {}

    def add_report(merchant, day, incident=None, author_id=None, text_digest=None) -> None:
        report = Report(
            comment_id=str(len(reports)),
            platform="",
            alert_id="",
            state="counts",
            merchant_id=str(merchant),
            chain_id=None,
            item=None,
            at=START + timedelta(days=float(day)),
            author_id=author_id,
            text_digest=text_digest,
            hazards=["illness"],
            facts=None,
            watch_match=None,
            excerpt="",
            reason=Reason("report", hazard="illness"),
        )
        reports.append(report)
        if incident:
            incidents[report.comment_id] = incident

    for merchant, day in zip(*np.nonzero(flagged_counts), strict=True):
        for _ in range(flagged_counts[merchant, day]):
            add_report(merchant, day + rng.random())

    outbreaks = []
    outbreak_count = int(OUTBREAKS_PER_MERCHANT * merchant_count)
    for merchant in rng.choice(merchant_count, outbreak_count, replace=False):
        start_day = rng.uniform(WARM_UP_DAYS, DAY_COUNT - 5)
        flagged_count = rng.binomial(2 + rng.poisson(2), MODEL_RECALL)
        outbreaks.append(Outbreak(int(merchant), start_day, int(flagged_count)))
        for _ in range(flagged_count):
            add_report(merchant, start_day + rng.uniform(0, 2.5), f"outbreak{merchant}")

    burst_count = int(SPAM_BURSTS_PER_MERCHANT * merchant_count)
    for index, merchant in enumerate(rng.choice(merchant_count, burst_count)):
        start_day = rng.uniform(WARM_UP_DAYS, DAY_COUNT - 5)
        # The reports of a burst share either an author or a text.
        shared_field = "text_digest" if index % 2 else "author_id"
        burst = f"spam{index}"
        for _ in range(rng.integers(5, 40)):
            add_report(merchant, start_day + rng.uniform(0, 2), burst, **{shared_field: burst})

    reports.sort(key=lambda report: report.at)
    return City(volumes, comment_counts - flagged_counts, reports, outbreaks, incidents)


class EmptyArchive:
    """No stored history: the whole simulation is in the `RuleState`."""

    def load_daily_counts(self, subjects, days):
        return {}

    def load_subject_reports(self, subject, days):
        return []


def get_elapsed_days(report: Report) -> float:
    return (report.at - START) / timedelta(days=1)


def create_rule_state(reports: list[Report]) -> RuleState:
    """Return an empty state that has loaded every day for every subject of `reports`."""
    first_day = to_day_number(START)
    state = RuleState(EmptyArchive())
    subjects = {subject for report in reports for subject in list_counted_subjects(report)}
    state.load_counts(subjects, range(first_day - 999, first_day + 999))
    return state


def run_cluster_rule(city: City, settings: Settings) -> list[Alarm]:
    first_day = to_day_number(START)
    state = create_rule_state(city.reports)

    def add_unflagged_comments(day: int) -> None:
        counts = city.unflagged_counts[:, day]
        for merchant in np.flatnonzero(counts):
            subject = ("merchant", str(merchant))
            state.add_count(subject, "comments", first_day + day, int(counts[merchant]))
        state.add_count(_PLATFORM, "comments", first_day + day, int(counts.sum()))

    alarms = []
    next_day = 0
    for report in city.reports:
        # A day's other comments are counted at its start, which is biased against detection.
        while next_day <= get_elapsed_days(report):
            add_unflagged_comments(next_day)
            next_day += 1
        for subject in (("merchant", report.merchant_id), _PLATFORM):
            state.add_count(subject, "comments", to_day_number(report.at), 1)
        state.apply_report(report, +1)
        if evaluate_rules(report, state, settings)[0].reason.rule == "cluster":
            alarms.append(Alarm(int(report.merchant_id), get_elapsed_days(report)))
    return alarms


def group_report_times(city: City) -> dict[int, np.ndarray]:
    """Map each merchant to the times of its deduplicated reports, in days."""
    reports_by_merchant = defaultdict(list)
    for report in city.reports:
        reports_by_merchant[int(report.merchant_id)].append(report)
    return {
        merchant: np.array([get_elapsed_days(report) for report in deduplicate_reports(reports)])
        for merchant, reports in reports_by_merchant.items()
    }


def run_fixed_count(city: City, count: int) -> list[Alarm]:
    """Raise an alarm when a merchant has `count` reports within three days."""
    return [
        Alarm(merchant, last_day)
        for merchant, times in group_report_times(city).items()
        for first_day, last_day in zip(times, times[count - 1 :], strict=False)
        if last_day - first_day <= 3
    ]


def run_ears_c2(city: City, min_deviation: float) -> list[Alarm]:
    """Raise an alarm at three deviations above the mean of a week that ended two days before."""
    first_tested_day = 9
    alarms = []
    for merchant, times in group_report_times(city).items():
        daily_counts = np.bincount(times.astype(int), minlength=DAY_COUNT)
        baselines = np.lib.stride_tricks.sliding_window_view(daily_counts, 7)[:-3]
        deviations = np.maximum(baselines.std(axis=1, ddof=1), min_deviation)
        thresholds = baselines.mean(axis=1) + 3 * deviations
        days = first_tested_day + np.flatnonzero(daily_counts[first_tested_day:] > thresholds)
        # A day's count is known only at its end.
        alarms += [Alarm(merchant, day + 0.99) for day in days]
    return alarms


def score_alarms(city: City, alarms: list[Alarm]) -> Score:
    start_days = {outbreak.merchant: outbreak.start_day for outbreak in city.outbreaks}
    detected_merchants = set()
    false_alert_merchants = []
    last_false_alert_days = defaultdict(lambda: -np.inf)
    for merchant, day in sorted(alarms):
        is_new_alert = day - last_false_alert_days[merchant] > FALSE_ALERT_WINDOW_DAYS
        if 0 <= day - start_days.get(merchant, np.inf) <= DETECTION_WINDOW_DAYS:
            detected_merchants.add(merchant)
        elif day >= WARM_UP_DAYS and is_new_alert:
            false_alert_merchants.append(merchant)
            last_false_alert_days[merchant] = day

    merchants = [
        outbreak.merchant
        for outbreak in city.outbreaks
        if outbreak.flagged_count >= MIN_OUTBREAK_REPORTS
    ]
    is_detected = np.array([merchant in detected_merchants for merchant in merchants])
    is_ordinary = city.volumes[merchants] <= MAX_ORDINARY_VOLUME
    month_count = (DAY_COUNT - WARM_UP_DAYS) / 30
    return Score(
        detection_rate=is_detected.mean(),
        ordinary_detection_rate=is_detected[is_ordinary].mean(),
        false_alert_rate=len(false_alert_merchants) / (len(city.volumes) / 1000) / month_count,
        giant_false_alert_count=(city.volumes[false_alert_merchants] >= MIN_GIANT_VOLUME).sum(),
    )


def interpolate_false_alert_rate(scores: list[Score], detection_rate: float) -> float:
    """Return the lowest false alert rate at which a mix of two settings has `detection_rate`."""
    points = [(0.0, 0.0), *((score.detection_rate, score.false_alert_rate) for score in scores)]
    rates = [
        np.interp(detection_rate, (low_detection, high_detection), (low_rate, high_rate))
        for low_detection, low_rate in points
        for high_detection, high_rate in points
        if low_detection < detection_rate <= high_detection
    ]
    return min(rates, default=np.inf)


def compute_curves(city: City, settings: Settings) -> Curves:
    def score_cluster_rule(p_value: float) -> Score:
        changed_settings = settings.model_copy(update={"cluster_chance": p_value})
        return score_alarms(city, run_cluster_rule(city, changed_settings))

    p_values = sorted({1e-5, 1e-4, 3e-3, 1e-2, settings.cluster_chance})
    return {
        "Foodsignal": {p_value: score_cluster_rule(p_value) for p_value in p_values},
        "fixed count": {
            count: score_alarms(city, run_fixed_count(city, count)) for count in (5, 4, 3, 2)
        },
        "EARS C2": {
            deviation: score_alarms(city, run_ears_c2(city, deviation))
            for deviation in (0.7, 0.5, 0.35)
        },
    }


def print_curves(city: City, curves: Curves) -> None:
    giant_count = (city.volumes >= MIN_GIANT_VOLUME).sum()
    ordinary_share = (city.volumes <= MAX_ORDINARY_VOLUME).mean()
    print(
        f"{city.unflagged_counts.sum():,} comments, {giant_count} giants,"
        f" {ordinary_share:.0%} ordinary merchants"
    )
    headers = "method", "setting", "found", "if ordinary", "false a month per 1,000", "at giants"
    rows = (
        (
            name,
            f"{parameter:g}",
            f"{score.detection_rate:.3f}",
            f"{score.ordinary_detection_rate:.3f}",
            f"{score.false_alert_rate:.2f}",
            score.giant_false_alert_count,
        )
        for name, scores in curves.items()
        for parameter, score in scores.items()
    )
    print_table(headers, rows)


def plot_curves(curves: Curves, default_score: Score, path: Path) -> None:
    figure = Figure((6.4, 3.8), layout="constrained")
    axes = figure.add_subplot(
        xscale="log",
        xlabel="false alerts a month per 1,000 merchants",
        ylabel="outbreaks of three or more found",
    )
    for name, scores in curves.items():
        false_alert_rates = [score.false_alert_rate for score in scores.values()]
        detection_rates = [score.detection_rate for score in scores.values()]
        axes.plot(false_alert_rates, detection_rates, marker="o", label=name)
    default_point = default_score.false_alert_rate, default_score.detection_rate
    axes.annotate("default", default_point, (4, -14), textcoords="offset points")
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False, loc="lower right")
    figure.savefig(path, dpi=110)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--merchants", type=int, default=10_000)
    parser.add_argument("--plot", type=Path)
    arguments = parser.parse_args()
    city = simulate_city(arguments.merchants, arguments.seed)
    default_settings = Settings.model_construct()
    curves = compute_curves(city, default_settings)
    print_curves(city, curves)
    default_score = curves["Foodsignal"][default_settings.cluster_chance]
    detection_rate = default_score.detection_rate
    for name in ("fixed count", "EARS C2"):
        rate = interpolate_false_alert_rate(list(curves[name].values()), detection_rate)
        print(f"To find {detection_rate:.3f}, {name} raises {rate:.2f}")
    if arguments.plot:
        plot_curves(curves, default_score, arguments.plot)


if __name__ == "__main__":
    main()
