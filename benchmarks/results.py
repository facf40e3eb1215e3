"""Rates of several systems on several corpora, as a table and as a plot."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from statistics import median
from typing import NamedTuple

from benchmarks.consumers import FOODSIGNAL
from benchmarks.reporting import format_median_and_range, print_table


class Result(NamedTuple):
    corpus: str
    system: str
    # Comments per second, for each run.
    rates: list[float]
    peak_megabytes: float | None
    # What one run processed.
    sample: str

    @property
    def rate(self) -> float:
        return median(self.rates)


def get_foodsignal_rates(results: Sequence[Result]) -> dict[str, float]:
    """Return Foodsignal's rate by corpus."""
    return {result.corpus: result.rate for result in results if result.system == FOODSIGNAL}


def print_results(results: Sequence[Result]) -> None:
    """Print a table that is grouped by corpus, with Foodsignal's ratio to each other system."""

    def generate_rows() -> Iterator[tuple[str, ...]]:
        for corpus, foodsignal_rate in get_foodsignal_rates(results).items():
            for result in _select_corpus(results, corpus):
                yield (
                    corpus,
                    result.system,
                    format_median_and_range(result.rates, _choose_digits(result.rate)),
                    "" if result.system == FOODSIGNAL else f"{foodsignal_rate / result.rate:,.2f}",
                    f"{result.peak_megabytes:,.0f}" if result.peak_megabytes else "",
                    result.sample,
                )

    headers = "texts", "system", "comments per second", "Foodsignal's ratio", "peak MB", "sample"
    print_table(headers, generate_rows())


def plot_results(sections: dict[str, list[Result]], caption: str, path: Path) -> None:
    """Save a bar chart for each corpus, with one row of charts for each section."""
    from matplotlib.figure import Figure

    figure = Figure(figsize=(11, 2.1 * len(sections)), layout="constrained")
    subfigures = figure.subfigures(len(sections), squeeze=False).flat
    for subfigure, (title, results) in zip(subfigures, sections.items(), strict=True):
        corpora = get_foodsignal_rates(results)
        (row,) = subfigure.subplots(1, len(corpora), sharey=True, squeeze=False)
        for axes, corpus in zip(row, corpora, strict=True):
            bars = _select_corpus(results, corpus)[::-1]
            container = axes.barh(
                [bar.system.replace("`", "") for bar in bars],
                [bar.rate for bar in bars],
                color=["#0f766e" if bar.system == FOODSIGNAL else "#a8b3ae" for bar in bars],
            )
            labels = [f"{bar.rate:,.{_choose_digits(bar.rate)}f}" for bar in bars]
            axes.bar_label(container, labels, padding=3)
            axes.set(xticks=[], xmargin=0.2)
            axes.set_title(f"{title}: {corpus}", loc="left", fontsize=10)
            axes.spines[["top", "right", "bottom"]].set_visible(False)
    figure.supxlabel(caption, fontsize=10)
    figure.savefig(path, dpi=110)


def _select_corpus(results: Sequence[Result], corpus: str) -> list[Result]:
    return [result for result in results if result.corpus == corpus]


def _choose_digits(rate: float) -> int:
    return 2 if rate < 10 else 1 if rate < 100 else 0
