"""This project's model-made labels of public rows. They hold row keys and offsets, not texts."""

import csv
from collections import defaultdict
from pathlib import Path

from foodsignal_schemas.messages import SAFETY, compute_stable_id
from foodsignal_trainer.examples import Example, parse_example

type LabelRow = dict[str, str]

DATA_DIRECTORY = Path(__file__).parent / "data"
AMBIGUOUS_LABEL = "unsure"


def compute_row_key(text: str) -> str:
    return compute_stable_id(text)[:12]


def load_label_rows(file_name: str) -> dict[str, list[LabelRow]]:
    """Return the rows of a file in `DATA_DIRECTORY` by row key. An unknown key has none."""
    rows = defaultdict(list)
    with (DATA_DIRECTORY / file_name).open(encoding="utf-8") as file:
        for row in csv.DictReader(file):
            rows[row["row"]].append(row)
    return rows


def parse_spans(cell: str) -> list[list[int]]:
    return [[int(offset) for offset in span.split("-")] for span in cell.split()]


def parse_label_row(text: str, row: LabelRow) -> Example:
    return parse_example(text, row | {"evidence": parse_spans(row["evidence"])}, SAFETY)
