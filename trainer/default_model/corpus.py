"""The public data sets, this project's labels of them, and the split of each text."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from msgspec.structs import replace

from default_model.labels import (
    AMBIGUOUS_LABEL,
    DATA_DIRECTORY,
    LabelRow,
    compute_row_key,
    load_label_rows,
    parse_label_row,
    parse_spans,
)
from default_model.reviews import REVIEW_SOURCES, Review, read_reviews
from foodsignal.classifier.passages import is_chinese, split_passages
from foodsignal_schemas.messages import SAFE, UNSAFE
from foodsignal_trainer.examples import Example, compute_text_digest, read_examples
from foodsignal_trainer.packaged_data import TEST_PERCENT, load_hard_cases
from foodsignal_trainer.splits import is_held_out

type SplitName = Literal["train", "tune", "test"]

_TUNE_PERCENT = 10
URDU_DATA_SET = "Roman Urdu"
# The second is drawn more often. It has grave or plainly worded reports, and safe lookalikes.
WRITTEN_FILES = {
    "written": "model-written-training.jsonl",
    "priority": "model-written-priority.jsonl",
}

DATA_NOTES = (
    "Chinese delivery comments of CCF BDCI / DataFountain contest 370, labelled by people; "
    "their hazard types and evidence are model-labelled.",
    "TWEET-FID (Hu et al., LREC 2022), labelled by people.",
    "Reviews from Meituan (wq624915051/meituan_text_minning), Zomato, Yelp, Amazon groceries "
    "(uwescience/DSSG2016-UnsafeFoods, McAuley) and SophonPlus/ChineseNlpCorpus, model-labelled.",
    "Reviews from Foodpanda Rawalpindi (dino28575), a fast-food chain "
    "(F1N3X/intelligent-customer-review-analysis), Meituan shops "
    "(yuhui7pm/meituan_comments_keywords_abstract) and Yelp tips (DrivenData, Keeping it Fresh), "
    "model-labelled.",
    "OpenRice reviews (toastynews/openrice-senti, CC BY 4.0) and ASAP (Bu et al., Apache-2.0), "
    "model-labelled.",
    "Model-written comments with hazard types.",
    "The sources of the other public sets state no licence.",
)


def get_split(key: str) -> SplitName:
    """Return the split of the rows that share `key`, which is a merchant id or a text."""
    if is_held_out(key, TEST_PERCENT):
        return "test"
    return "tune" if is_held_out(key, TEST_PERCENT + _TUNE_PERCENT) else "train"


def filter_by_language(texts: Iterable[str], chinese: bool) -> list[str]:
    return [text for text in texts if is_chinese(text) == chinese]


@dataclass(frozen=True)
class Corpus:
    """One split of the data."""

    # By data set name.
    labelled: dict[str, list[Example]] = field(default_factory=lambda: defaultdict(list))
    five_star: list[str] = field(default_factory=list)
    # Passages that no model scored high enough to be selected for labelling. Nearly all are safe.
    presumed_safe: list[str] = field(default_factory=list)
    # Passages on which labellers could disagree, by kind: stale, dirty, other or "".
    ambiguous: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))

    @property
    def examples(self) -> list[Example]:
        return [example for examples in self.labelled.values() for example in examples]


def load_corpus(data_directory: Path) -> dict[SplitName, Corpus]:
    passage_labels = load_label_rows("passage-labels.csv")
    review_labels = load_label_rows("low-star-labels.csv")
    corpora: dict[SplitName, Corpus] = {split: Corpus() for split in ("train", "tune", "test")}
    known_digests = set()
    for name, examples in _load_labelled_sets(data_directory, passage_labels).items():
        for example in examples:
            corpora[get_split(example.text)].labelled[name].append(example)
            known_digests.add(compute_text_digest(example.text))
    for name, file_name in WRITTEN_FILES.items():
        corpora["train"].labelled[name] = read_examples(DATA_DIRECTORY / file_name)

    for source in REVIEW_SOURCES:
        for review in read_reviews(data_directory, source):
            corpus = corpora[get_split(review.split_key)]
            digest = compute_text_digest(review.text)
            # A repeat at another merchant could otherwise be in two splits.
            if digest in known_digests:
                continue
            known_digests.add(digest)
            row_key = compute_row_key(review.text)
            if review.is_five_star:
                corpus.five_star.append(review.text)
            if review.is_labelled:
                _add_review(review, review_labels[row_key], corpus.labelled[source.name], corpus)
            else:
                _add_passages(review, passage_labels[row_key], corpus)
    return corpora


def _load_labelled_sets(
    data_directory: Path, passage_labels: dict[str, list[LabelRow]]
) -> dict[str, list[Example]]:
    """Return the data sets that come with their own labels, by name."""
    low_star = read_examples(data_directory / "low-star-labelled.jsonl")
    return {
        "contest": [
            _add_evidence(example, passage_labels[compute_row_key(example.text)])
            for example in read_examples(data_directory / "o2o-labelled.csv")
        ],
        "tweets": [
            replace(example, hazards=["illness"]) if example.label == UNSAFE else example
            for example in read_examples(data_directory / "tweet-fid.jsonl")
        ],
        "low-star Chinese": [example for example in low_star if is_chinese(example.text)],
        "low-star English": [example for example in low_star if not is_chinese(example.text)],
        "hard cases": load_hard_cases(),
    }


def _add_evidence(example: Example, rows: list[LabelRow]) -> Example:
    """Return `example` with its row's hazards and evidence, if their labels agree."""
    if rows and rows[0]["label"] == example.label:
        return parse_label_row(example.text, rows[0])
    return example


def _add_review(
    review: Review, rows: list[LabelRow], examples: list[Example], corpus: Corpus
) -> None:
    """Add a review that was labelled whole. It is safe if it has no row."""
    if not rows:
        examples.append(Example(review.text, SAFE))
        return
    row = rows[0]
    if row["label"] == AMBIGUOUS_LABEL:
        evidence = parse_spans(row["evidence"])
        corpus.ambiguous[row["ambiguity"]].extend(
            review.text[start:end]
            for start, end in split_passages(review.text)
            if any(start <= offset < end for offset, _ in evidence)
        )
    elif row["language"]:
        corpus.labelled[URDU_DATA_SET].append(parse_label_row(review.text, row))
    else:
        examples.append(parse_label_row(review.text, row))


def _add_passages(review: Review, rows: list[LabelRow], corpus: Corpus) -> None:
    """Add a review of which only the passages in `rows` were labelled."""
    labelled_spans = []
    for row in rows:
        start = int(row["start"])
        end = int(row["end"])
        labelled_spans.append((start, end))
        passage = review.text[start:end]
        if row["label"] == AMBIGUOUS_LABEL:
            corpus.ambiguous[row["ambiguity"]].append(passage)
        else:
            corpus.labelled["mined"].append(parse_label_row(passage, row))
    # In a review with a report, an unlabelled passage may be part of that report.
    if review.is_presumed_safe and all(row["label"] == SAFE for row in rows):
        corpus.presumed_safe.extend(
            review.text[start:end]
            for start, end in split_passages(review.text)
            if (start, end) not in labelled_spans
        )
