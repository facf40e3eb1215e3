"""Stored labels as training examples."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from sqlalchemy import Row, func, select

from foodsignal.comments.labels import Label, compute_label_key, insert_labels, load_current_labels
from foodsignal.storage.database import Database
from foodsignal_schemas.tables import labels, samples
from foodsignal_trainer.examples import Example

_IS_CURRENT = labels.c.position.in_(select(func.max(labels.c.position)).group_by(labels.c.digest))


def create_label(example: Example, by: str) -> Label:
    """Return `example` as a label that is not yet stored."""
    hazards = list(example.hazards)
    return Label(text=example.text, label=example.label, hazards=hazards, labelled_by=by)


def add_labels(database: Database, examples: Sequence[Example], by: str) -> int:
    """Store the labels that differ from their text's current label, and return their count.

    This only provides training data, and changes no stored verdict.
    """
    new_labels = {compute_label_key(item.text): create_label(item, by) for item in examples}
    with database.begin_transaction() as connection:
        current_labels = load_current_labels(connection, new_labels)
        changed = [
            label
            for key, label in new_labels.items()
            if key not in current_labels or not label.agrees_with(current_labels[key])
        ]
        return len(insert_labels(connection, changed))


def list_current_labels(database: Database) -> Sequence[Row[Any]]:
    """Return the latest label of each text, with its `sample_weight`.

    The weight is the number of comments that the text represents: the inverse of its sampling
    probability, or 1 if it was not sampled.
    """
    weights = (
        select(samples.c.digest, func.sum(1 / samples.c.probability).label("weight"))
        .group_by(samples.c.digest)
        .subquery()
    )
    query = (
        select(labels, func.coalesce(weights.c.weight, 1.0).label("sample_weight"))
        .outerjoin(weights, weights.c.digest == labels.c.digest)
        .where(_IS_CURRENT)
        .order_by(labels.c.position)
    )
    with database.open_connection() as connection:
        return connection.execute(query).all()


def count_current_labels(database: Database) -> Counter[str]:
    """Return the number of texts that have each label."""
    query = select(labels.c.label, func.count()).where(_IS_CURRENT).group_by(labels.c.label)
    with database.open_connection() as connection:
        return Counter(dict(connection.execute(query).all()))


def get_last_label_position(database: Database) -> int:
    with database.open_connection() as connection:
        return connection.scalar(select(func.max(labels.c.position))) or 0
