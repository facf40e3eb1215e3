"""Foodsignal and its baselines side by side, on the same real comments.

Uses the servers that the three URL settings name, or else starts its own.
Run it on an idle machine.
"""

import argparse
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmarks.classification import measure_bert, measure_classify
from benchmarks.consumers import Consumer, check_out_version, create_baselines
from benchmarks.latency import measure_latencies
from benchmarks.reporting import describe_processor, print_table
from benchmarks.results import Result, get_foodsignal_rates, plot_results, print_results
from benchmarks.stream import compare_consumers, create_backlog, load_messages
from tests.support.system import ensure_servers


class Workload(NamedTuple):
    file_name: str
    classify_count: int
    # Zero if the corpus is not streamed.
    stream_count: int


WORKLOADS = {
    "Meituan shops": Workload("meituan-reviews.csv.gz", 100_000, 80_000),
    "Foodpanda": Workload("foodpanda-reviews.csv.gz", 100_000, 80_000),
    "Yelp": Workload("yelp.csv.gz", 16_000, 0),
}
_BERT_MAX_BATCH_TOKENS = 1_024
# For one run of one consumer, and for the latency run.
_STREAM_SECONDS = 30


def measure_models(options: argparse.Namespace) -> Iterator[Result]:
    paths = {corpus: options.data / workload.file_name for corpus, workload in WORKLOADS.items()}
    for corpus, workload in WORKLOADS.items():
        comment_count = round(workload.classify_count * options.scale)
        yield measure_classify(corpus, paths[corpus], comment_count, options.runs, options.model)
    yield from measure_bert(paths, round(_BERT_MAX_BATCH_TOKENS * options.scale), options.runs)


def measure_consumers(
    options: argparse.Namespace, urls: dict[str, str], consumers: Sequence[Consumer]
) -> Iterator[Result]:
    for corpus, workload in WORKLOADS.items():
        if not workload.stream_count:
            continue
        comment_count = round(workload.stream_count * options.scale)
        messages = load_messages(options.data / workload.file_name, comment_count)
        with create_backlog(urls, messages) as backlog:
            pairs = [(consumer, backlog) for consumer in consumers]
            max_seconds = _STREAM_SECONDS * options.scale
            runs_by_name = compare_consumers(urls, pairs, options.runs, max_seconds)
        for name, runs in runs_by_name.items():
            rates = [run.compute_rate() for run in runs]
            peak_megabytes = max(run.peak_megabytes for run in runs)
            stored_count = runs[0].samples[-1].stored_count
            sample = f"{stored_count:,} comments, {runs[0].report_count:,} reports"
            yield Result(corpus, name, rates, peak_megabytes, sample)


def print_shares(stream_results: Sequence[Result], classify_results: Sequence[Result]) -> None:
    classify_rates = get_foodsignal_rates(classify_results)
    rows = [
        (corpus, f"{rate / classify_rates[corpus]:.0%}")
        for corpus, rate in get_foodsignal_rates(stream_results).items()
    ]
    print_table(("texts", "the worker's share of the `classify` rate"), rows)


def measure_latency_rows(
    options: argparse.Namespace, urls: dict[str, str], worker: Consumer, results: Sequence[Result]
) -> Iterator[tuple[str, ...]]:
    """Yield the alert latency for each corpus, at half of the worker's throughput."""
    for corpus, full_rate in get_foodsignal_rates(results).items():
        rate = full_rate / 2
        comment_count = round(rate * _STREAM_SECONDS * options.scale)
        messages = load_messages(options.data / WORKLOADS[corpus].file_name, comment_count)
        milliseconds = 1_000 * np.array(measure_latencies(urls, worker, messages, rate))
        values = rate, len(milliseconds), *np.quantile(milliseconds, [0.5, 0.9, 0.99])
        yield corpus, *(f"{value:,.0f}" for value in values)


def run_stream_benchmarks(options: argparse.Namespace) -> list[Result]:
    """Print the consumers' rates and the worker's latency, and return the rates."""
    worker = Consumer(model_directory=options.model)
    with ExitStack() as stack:
        urls = stack.enter_context(ensure_servers())
        versions = [stack.enter_context(check_out_version(name)) for name in options.against]
        consumers = [worker, *create_baselines(options.model), *versions]
        results = list(measure_consumers(options, urls, consumers))
        print_results(results)
        headers = "texts", "sent per second", "events", "median latency, ms", "p90", "p99"
        print_table(headers, measure_latency_rows(options, urls, worker, results))
    return results


def parse_options() -> argparse.Namespace:
    def resolve_path(value: str) -> Path:
        return Path(value).resolve()

    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument("data", type=resolve_path, help="the directory of the public files")
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--scale", type=float, default=1, help="multiplies each size and duration")
    parser.add_argument("--only", choices=["models", "stream"])
    parser.add_argument("--model", type=resolve_path, help="a bundle in place of the default")
    parser.add_argument(
        "--against",
        action="append",
        default=[],
        metavar="VERSION",
        help="also run the worker of this git revision or source directory",
    )
    parser.add_argument("--plot", type=Path, metavar="FILE")
    return parser.parse_args()


def main() -> None:
    options = parse_options()
    processor = describe_processor()
    print(processor)
    sections = {}
    if options.only != "stream":
        sections["Classifying"] = list(measure_models(options))
        print_results(sections["Classifying"])
    if options.only != "models":
        sections["Kafka to rows"] = run_stream_benchmarks(options)
    if not options.only:
        print_shares(sections["Kafka to rows"], sections["Classifying"])
    if options.plot:
        plot_results(sections, f"Comments per second on {processor}", options.plot)


if __name__ == "__main__":
    main()
