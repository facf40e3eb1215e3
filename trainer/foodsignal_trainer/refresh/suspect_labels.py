"""Labels that are probably mistakes: a model that was not trained on them firmly disagrees."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any

import msgspec
import numpy as np
from sqlalchemy import Row, select

from foodsignal.classifier.model import FloatArray
from foodsignal.storage.database import Database
from foodsignal.storage.sql import convert_row
from foodsignal_schemas.messages import UNSAFE
from foodsignal_schemas.tables import labels, refreshes

# A label is doubted if its cross-validated probability is below this.
_MAX_LABEL_PROBABILITY = 0.05
_MAX_SUSPECT_COUNT = 500


class SuspectLabel(msgspec.Struct):
    position: int
    text: str
    label: str
    labelled_by: str
    labelled_at: datetime
    # From the cross-validation fold that held the label out.
    score: float = 0.0


def rank_suspect_labels(
    label_rows: Sequence[Row[Any]], held_out_scores: FloatArray
) -> list[tuple[int, float]]:
    """Return the position and score of each doubted label, most doubtful first."""
    is_unsafe = [row.label == UNSAFE for row in label_rows]
    probabilities = np.where(is_unsafe, held_out_scores, 1 - held_out_scores)
    return [
        (label_rows[index].position, float(held_out_scores[index]))
        for index in probabilities.argsort(kind="stable")[:_MAX_SUSPECT_COUNT]
        if probabilities[index] < _MAX_LABEL_PROBABILITY
    ]


def list_suspect_labels(database: Database) -> list[SuspectLabel]:
    """Return the labels that the latest refresh doubts, most doubtful first.

    A text with several labels has had a second review, and is not listed.
    """
    latest = select(refreshes.c.suspect_labels).where(refreshes.c.suspect_labels.is_not(None))
    others = labels.alias()
    is_reviewed = (
        select(others.c.position)
        .where(others.c.digest == labels.c.digest, others.c.position != labels.c.position)
        .exists()
    )
    with database.open_connection() as connection:
        scores = dict(connection.scalar(latest.order_by(refreshes.c.position.desc())) or [])
        rows = connection.execute(select(labels).where(labels.c.position.in_(scores), ~is_reviewed))
        suspects = {row.position: convert_row(row, SuspectLabel) for row in rows}
    return [
        msgspec.structs.replace(suspects[position], score=score)
        for position, score in scores.items()
        if position in suspects
    ]
