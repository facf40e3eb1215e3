"""The rate of `foodsignal classify` as a whole process, and that of BERT-base on the same texts."""

import json
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks.commands import measure_command
from benchmarks.consumers import FOODSIGNAL
from benchmarks.results import Result
from benchmarks.texts import load_distinct_texts, write_json_lines
from tests.support.system import ROOT, Cli


def measure_classify(
    corpus: str, path: Path, comment_count: int, run_count: int, model_directory: Path | None
) -> Result:
    """Time the process from its start to its exit, with JSON Lines as input and output."""
    with tempfile.TemporaryDirectory() as directory:
        rows = [{"text": text} for text in load_distinct_texts(path, comment_count)]
        input_path = write_json_lines(Path(directory, "texts.jsonl"), rows)
        cli = Cli(Path(directory), model=model_directory)
        costs = [measure_command(cli, "classify", input_path, "--json") for _ in range(run_count)]
    rates = [comment_count / cost.seconds for cost in costs]
    peak_megabytes = max(cost.peak_megabytes for cost in costs)
    return Result(corpus, FOODSIGNAL, rates, peak_megabytes, f"{comment_count:,} comments")


def measure_bert(
    paths_by_corpus: dict[str, Path], max_batch_tokens: int, run_count: int
) -> Iterator[Result]:
    """Yield a result for each corpus and precision, all from one process."""
    corpora_by_path = {str(path): corpus for corpus, path in paths_by_corpus.items()}
    arguments = max_batch_tokens, run_count, *corpora_by_path
    command = [sys.executable, "-m", "benchmarks.baselines.bert", *map(str, arguments)]
    for line in subprocess.check_output(command, cwd=ROOT).splitlines():
        row = json.loads(line)
        sample = f"{row['comment_count']:,} comments, {row['token_count']:,} tokens"
        system = f"BERT-base, {row['precision']}"
        yield Result(corpora_by_path[row["path"]], system, row["rates"], None, sample)
