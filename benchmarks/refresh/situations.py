"""The situations of a simulated team, built from real reviews and this project's labels of them."""

import csv
import gzip
import re
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import NamedTuple

from default_model.labels import AMBIGUOUS_LABEL, compute_row_key, load_label_rows
from foodsignal_schemas.messages import SAFE, UNSAFE
from foodsignal_trainer.examples import compute_text_digest

SOURCES = ("foodpanda", "fast-food", "meituan")
# Every review with one of these ratings was labelled.
_LOW_RATINGS = ("1", "2")
_STRICTER_AMBIGUITIES = ("stale", "dirty")
# The labels name the language only of reports, so common words identify the other Urdu reviews.
_URDU_WORD = re.compile(
    r"\b(hai|hy|hain|tha|thi|thy|thay|nahi|nhi|ni|nai|bht|bohat|bahut|boht|bhi|ka|ki|ke|ko|se|sy"
    r"|aur|bilkul|mein|acha|wala|kam|kuch|kiya|kia|hua|koi|gaya|kr|kar|hota|aisa)\b",
    re.IGNORECASE,
)


class Review(NamedTuple):
    text: str
    merchant_id: str
    source: str
    rating: str
    # "safe", "unsafe", or why readers could disagree: "stale", "dirty" or "other".
    verdict: str
    is_urdu: bool

    @property
    def is_english(self) -> bool:
        return self.source != "meituan" and not self.is_urdu


class Situation(NamedTuple):
    title: str
    includes: Callable[[Review], bool]
    # The label counts after which a refresh runs.
    rounds: tuple[int, ...]
    unsafe_verdicts: tuple[str, ...] = (UNSAFE,)
    shuffles_labels: bool = False

    def select_reviews(self, reviews: list[Review]) -> list[Review]:
        """Return the low-star reviews that this team sees, and on which its policy is clear."""
        return [
            review
            for review in reviews
            if review.rating in _LOW_RATINGS
            and review.verdict in (SAFE, *self.unsafe_verdicts)
            and self.includes(review)
        ]


def _is_english_foodpanda(review: Review) -> bool:
    return review.source == "foodpanda" and review.is_english


_SHORT_ROUNDS = (100, 200, 300, 500)
_LONG_ROUNDS = (250, 500, 1_000)
_STRICTER = Situation(
    "Stricter policy",
    lambda review: review.is_english,
    _SHORT_ROUNDS,
    (UNSAFE, *_STRICTER_AMBIGUITIES),
)
SITUATIONS = {
    "stricter": _STRICTER,
    "urdu": Situation("Roman Urdu", lambda review: review.is_urdu, _SHORT_ROUNDS),
    "foodpanda": Situation("New source: Foodpanda", _is_english_foodpanda, _LONG_ROUNDS),
    "fast-food": Situation(
        "New source: fast food", lambda review: review.source == "fast-food", _LONG_ROUNDS
    ),
    "meituan": Situation(
        "New source: Meituan", lambda review: review.source == "meituan", _LONG_ROUNDS
    ),
    "shuffled": _STRICTER._replace(
        title="Shuffled labels", rounds=(100, 500), shuffles_labels=True
    ),
}


@cache
def load_reviews(data_directory: Path) -> list[Review]:
    """Return each distinct review of the three sources."""
    label_rows = load_label_rows("low-star-labels.csv")
    reviews: dict[int, Review] = {}
    for source in SOURCES:
        with gzip.open(data_directory / f"{source}-reviews.csv.gz", "rt", encoding="utf-8") as file:
            rows = [row for row in csv.DictReader(file) if row["text"].strip()]
        for row in rows:
            text = row["text"]
            label_row = next(iter(label_rows[compute_row_key(text)]), {"label": SAFE})
            is_ambiguous = label_row["label"] == AMBIGUOUS_LABEL
            is_urdu = label_row.get("language") == "ur" or bool(_URDU_WORD.search(text))
            review = Review(
                text,
                row["merchant_id"],
                source,
                row["rating"],
                verdict=label_row["ambiguity" if is_ambiguous else "label"],
                is_urdu=source == "foodpanda" and is_urdu,
            )
            reviews.setdefault(compute_text_digest(text), review)
    return list(reviews.values())
