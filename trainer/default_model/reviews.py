"""The public review files, and which of their rows this project has labelled."""

import sys
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from foodsignal.readers import ReadOptions, read_records
from foodsignal_schemas.decoding import get_text_field, parse_fields

_LOW_RATINGS = ("1", "2")


class ReviewSource(NamedTuple):
    name: str
    file_name: str
    top_rating: str | None = "5"
    # Every review with one of these ratings, and of at most this length, was labelled whole.
    labelled_ratings: tuple[str, ...] = ()
    max_labelled_length: int = sys.maxsize
    splits_by_merchant: bool = False
    # Whether reports are so common that an unlabelled passage cannot be presumed safe.
    has_many_reports: bool = False


class Review(NamedTuple):
    text: str
    split_key: str
    is_five_star: bool
    is_labelled: bool
    is_presumed_safe: bool


REVIEW_SOURCES = (
    ReviewSource("Meituan hotpot", "meituan-hotpot.xlsx", top_rating="50"),
    ReviewSource("Zomato", "zomato.csv"),
    ReviewSource("Yelp", "yelp.csv.gz"),
    ReviewSource("English groceries", "groceries-en.csv.gz"),
    ReviewSource("Waimai", "waimai.csv", top_rating=None),
    ReviewSource("Chinese groceries", "groceries-zh.csv.gz", top_rating=None),
    ReviewSource("contest test", "o2o-unlabelled.csv", top_rating=None),
    ReviewSource("Boston tips", "boston-tips.csv.gz", top_rating=None),
    *(
        ReviewSource(name, file_name, labelled_ratings=ratings, splits_by_merchant=True)
        for name, file_name, ratings in (
            ("Foodpanda", "foodpanda-reviews.csv.gz", _LOW_RATINGS),
            ("fast food", "fast-food-reviews.csv.gz", _LOW_RATINGS),
            ("Meituan shops", "meituan-reviews.csv.gz", _LOW_RATINGS),
            ("Cantonese", "openrice-reviews.csv.gz", ("1",)),
        )
    ),
    ReviewSource(
        "ASAP",
        "asap-low-star.csv.gz",
        top_rating=None,
        labelled_ratings=tuple("12345"),
        max_labelled_length=330,
        has_many_reports=True,
    ),
)


def read_reviews(data_directory: Path, source: ReviewSource) -> Iterator[Review]:
    """Yield each review of `source` that has a text."""
    options = ReadOptions(required_fields=("text",))
    for record in read_records(data_directory / source.file_name, options):
        fields = parse_fields(record)
        text = get_text_field(fields)
        if not text.strip():
            continue
        rating = fields.get("rating")
        yield Review(
            text,
            split_key=str(fields["merchant_id"]) if source.splits_by_merchant else text,
            is_five_star=source.top_rating is not None and rating == source.top_rating,
            is_labelled=rating in source.labelled_ratings
            and len(text) <= source.max_labelled_length,
            is_presumed_safe=not source.has_many_reports,
        )
