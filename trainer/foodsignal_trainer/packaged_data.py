"""The model-written comments that ship with the package."""

from pathlib import Path

from foodsignal_trainer.examples import Example, read_examples
from foodsignal_trainer.splits import split_holdout

DATA_DIRECTORY = Path(__file__).parent / "data"
# The held-out share of every data set. A text's digest decides, so duplicates across sets agree.
TEST_PERCENT = 20


def load_hard_cases() -> list[Example]:
    """Load the examples of rare hazards, negation, dish names and slang."""
    return read_examples(DATA_DIRECTORY / "model-written.jsonl")


def load_rehearsal_and_regression_sets() -> tuple[list[Example], list[Example]]:
    """Split the hard cases in two. No packaged model or challenger is trained on the second set."""
    return split_holdout(load_hard_cases(), TEST_PERCENT)


def load_praise_texts() -> list[str]:
    """Load praise, which is safe under any policy, in the words that complaints negate."""
    return (DATA_DIRECTORY / "model-written-praise.txt").read_text(encoding="utf-8").splitlines()
