"""What labels gain: F1 and recall against the number of labels, for a simulated team.

python -m benchmarks.refresh DATA_DIRECTORY [--champion DIR] [--only NAME...] [--plot FILE]

Run it with `trainer` on PYTHONPATH. A source is only new to a champion that was not trained on it.
For the packaged model, pass --unseen-merchants.
"""

import argparse
import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks.refresh.logit_cache import cache_neural_logits
from benchmarks.refresh.simulation import Measurement, Round, simulate_team
from benchmarks.refresh.situations import SITUATIONS, load_reviews
from benchmarks.reporting import format_median_and_range, print_table
from default_model.corpus import get_split
from foodsignal.classifier.bundle import DEFAULT_BUNDLE_DIRECTORY, Bundle

# By the situation's name, the rounds of each seed.
type Results = dict[str, list[list[Round]]]

_HEADERS = (
    "situation",
    "labels",
    "seeds promoted",
    "F1",
    "recall",
    "shortfall removed, %",
    "fewer errors, %",
    "largest fall in recall",
    "change in English F1",
    "five-star flagged, %",
)


def summarize_runs(name: str, runs: list[list[Round]]) -> tuple[object, ...]:
    """Return a table row of medians over the seeds, which compares the last round to the first."""
    first, last = (
        np.rec.fromrecords([run[index].measurement for run in runs], names=Measurement._fields)
        for index in (0, -1)
    )
    recalls = np.array([[round_.measurement.recall for round_ in run] for run in runs])
    recall_falls = (np.maximum.accumulate(recalls, axis=1) - recalls).max(axis=1)

    def format_change(field: str, digits: int = 3, factor: int = 1) -> str:
        medians = (factor * np.median(state[field]) for state in (first, last))
        return " to ".join(f"{median:.{digits}f}" for median in medians)

    return (
        SITUATIONS[name].title,
        SITUATIONS[name].rounds[-1],
        f"{sum(any(round_.promoted for round_ in run) for run in runs)} of {len(runs)}",
        format_change("f1"),
        format_change("recall"),
        format_median_and_range(100 * (last.f1 - first.f1) / (1 - first.f1)),
        format_median_and_range(100 * (1 - last.error_count / first.error_count)),
        format_median_and_range(recall_falls, 3),
        format_median_and_range(last.english_f1 - first.english_f1, 3),
        format_change("five_star_flag_rate", digits=1, factor=100),
    )


def describe_suspects(results: Results) -> str:
    last_rounds = [
        run[-1]
        for name, runs in results.items()
        if not SITUATIONS[name].shuffles_labels
        for run in runs
    ]
    are_wrong = [is_wrong for round_ in last_rounds for is_wrong in round_.suspects_are_wrong]
    wrong_count = sum(round_.wrong_label_count for round_ in last_rounds)
    return f"{sum(are_wrong)} of {len(are_wrong)} doubted labels are wrong, of {wrong_count} in all"


def plot_curves(results: Results, path: Path) -> None:
    from matplotlib.figure import Figure

    names = [name for name in results if not SITUATIONS[name].shuffles_labels]
    figure = Figure(figsize=(2.3 * len(names), 4.4), layout="constrained")
    grid = figure.subplots(2, len(names), sharex="col", sharey=True, squeeze=False)
    for column, name in zip(grid.T, names, strict=True):
        label_counts = 0, *SITUATIONS[name].rounds
        column[0].set_title(SITUATIONS[name].title, loc="left", fontsize=10)
        for axes, field in zip(column, ("f1", "recall"), strict=True):
            values = [
                [getattr(round_.measurement, field) for round_ in run] for run in results[name]
            ]
            low, median, high = np.quantile(values, [0, 0.5, 1], axis=0)
            axes.fill_between(label_counts, low, high, color="#0f766e", alpha=0.15, linewidth=0)
            axes.plot(label_counts, median, "o-", color="#0f766e", markersize=4)
            axes.set_ylim(0, 1)
            axes.grid(axis="y", alpha=0.3)
            axes.spines[["top", "right"]].set_visible(False)
    grid[0, 0].set_ylabel("F1")
    grid[1, 0].set_ylabel("Recall")
    figure.supxlabel("Labels. The line is the median of the seeds, the band their range.", size=10)
    figure.savefig(path, dpi=110)


def run_situation(name: str, arguments: argparse.Namespace) -> Iterator[list[Round]]:
    champion = Bundle.load(arguments.champion)
    reviews = load_reviews(arguments.data)
    if arguments.unseen_merchants:
        reviews = [review for review in reviews if get_split(review.merchant_id) != "train"]
    for seed in arguments.seeds:
        rounds = list(simulate_team(champion, SITUATIONS[name], reviews, seed))
        for round_ in rounds:
            f1, recall, *_ = round_.measurement
            print(
                f"{name} {seed} {round_.label_count}: F1 {f1:.3f}, recall {recall:.3f}"
                f" {'promoted' * round_.promoted} {round_.reason}",
                file=sys.stderr,
            )
        yield rounds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--champion", type=Path, default=DEFAULT_BUNDLE_DIRECTORY)
    parser.add_argument(
        "--unseen-merchants",
        action="store_true",
        help="use only the merchants that the packaged model was not trained on",
    )
    parser.add_argument("--only", nargs="+", choices=SITUATIONS, default=list(SITUATIONS))
    parser.add_argument("--seeds", nargs="+", type=int, default=range(200, 205))
    parser.add_argument("--cache", type=Path, default=Path(".refresh_cache"))
    parser.add_argument("--plot", type=Path)
    arguments = parser.parse_args()
    with cache_neural_logits(arguments.cache):
        results = {name: list(run_situation(name, arguments)) for name in arguments.only}
    print_table(_HEADERS, (summarize_runs(name, runs) for name, runs in results.items()))
    print(f"\n{describe_suspects(results)}")
    if arguments.plot:
        plot_curves(results, arguments.plot)


if __name__ == "__main__":
    main()
