"""BERT-base as it is usually run: on whole comments, in length-sorted batches of up to 16.

python -m benchmarks.baselines.bert MAX_BATCH_TOKENS RUNS FILE...

Prints a line of JSON for each file and precision. Loading is not timed. The weights are the
pretrained ones, because fine-tuning does not change the speed.
"""

import json
import sys
import time
import warnings
from bisect import bisect_left
from collections.abc import Iterator
from itertools import accumulate
from pathlib import Path
from statistics import mean

import torch
import transformers
from transformers import AutoModelForSequenceClassification, AutoTokenizer

from benchmarks.texts import load_distinct_texts

MAX_BATCH_SIZE = 16
POOL_SIZE = 8_000
SAMPLED_BATCH_COUNT = 4

type Sequences = list[list[int]]


def sample_batches(sequences: Sequences, max_batch_tokens: int) -> list[Sequences]:
    """Return batches of similar lengths, each of which represents an equal share of the tokens.

    Equal shares of the comments would miss the few long ones that take much of the time.
    """
    ordered = sorted(sequences, key=len)
    cumulative_lengths = list(accumulate(map(len, ordered)))
    batches = []
    for index in range(SAMPLED_BATCH_COUNT):
        quantile = (index + 0.5) / SAMPLED_BATCH_COUNT
        start = bisect_left(cumulative_lengths, quantile * cumulative_lengths[-1])
        size = min(MAX_BATCH_SIZE, max(1, max_batch_tokens // len(ordered[start])))
        batches.append(ordered[start : start + size])
    return batches


def load_models(name: str) -> Iterator[tuple[str, torch.nn.Module]]:
    """Yield each precision with the model in it."""
    model = AutoModelForSequenceClassification.from_pretrained(name, dtype=torch.float32).eval()
    yield "fp32", model
    yield "int8", torch.ao.quantization.quantize_dynamic(model, {torch.nn.Linear}, inplace=True)
    # Emulated bf16 is slower than fp32, so it is no fair baseline.
    if "bf16" in Path("/proc/cpuinfo").read_text():
        model = AutoModelForSequenceClassification.from_pretrained(name, dtype=torch.bfloat16)
        yield "bf16", model.eval()


@torch.inference_mode()
def measure_seconds_per_token(tokenizer, model: torch.nn.Module, batch: Sequences) -> float:
    started_at = time.perf_counter()
    model(**tokenizer.pad({"input_ids": batch}, return_tensors="pt"))
    return (time.perf_counter() - started_at) / sum(map(len, batch))


def measure_file(path: str, max_batch_tokens: int, run_count: int) -> Iterator[dict[str, object]]:
    pool = load_distinct_texts(Path(path), POOL_SIZE)
    is_english = sum(map(str.isascii, pool)) > POOL_SIZE / 2
    name = "google-bert/bert-base-uncased" if is_english else "google-bert/bert-base-chinese"
    tokenizer = AutoTokenizer.from_pretrained(name)
    sequences = tokenizer(pool, truncation=True, max_length=512).input_ids
    mean_length = mean(map(len, sequences))
    batches = sample_batches(sequences, max_batch_tokens)
    for precision, model in load_models(name):
        # The first call reads the weights from disk.
        measure_seconds_per_token(tokenizer, model, batches[0][:1])
        rates = []
        for _ in range(run_count):
            seconds = mean(measure_seconds_per_token(tokenizer, model, batch) for batch in batches)
            rates.append(1 / (seconds * mean_length))
        yield {
            "path": path,
            "precision": precision,
            "rates": rates,
            "comment_count": sum(map(len, batches)),
            "token_count": sum(len(sequence) for batch in batches for sequence in batch),
        }


def main(max_batch_tokens: str, run_count: str, *paths: str) -> None:
    # The classification head is untrained, and this quantization API is deprecated.
    warnings.simplefilter("ignore")
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    for path in paths:
        for row in measure_file(path, int(max_batch_tokens), int(run_count)):
            print(json.dumps(row))


if __name__ == "__main__":
    main(*sys.argv[1:])
