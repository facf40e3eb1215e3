"""The order of the review queue, and the weights of its samples."""

from collections import Counter
from datetime import UTC, datetime
from itertools import groupby

import pytest
from sqlalchemy import insert

from foodsignal_schemas.tables import comments
from foodsignal_trainer.examples import Example
from foodsignal_trainer.refresh.labels import add_labels, compute_label_key, list_current_labels
from foodsignal_trainer.refresh.sampler import load_review_queue

SCORES = {"uncertain": 0.2, "flagged": 0.9, "random": 0.01}


def insert_comments(database, prefix, **counts):
    """Insert comments whose text starts with their stratum."""
    now = datetime.now(UTC)
    rows = [
        {"id": text, "text": text, "score": SCORES[stratum], "unsafe": stratum == "flagged"}
        for stratum, count in counts.items()
        for text in (f"{stratum} {prefix} {index}" for index in range(count))
    ]
    shared = {"platform": "", "merchant_id": "m", "model": "m", "created_at": now, "stored_at": now}
    with database.begin_transaction() as connection:
        connection.execute(insert(comments).values(shared), rows)


def label_queue(database):
    queue = load_review_queue(database, 100)
    add_labels(database, [Example(sample.text, "safe") for sample in queue], "test")
    return queue


def sum_weights_by_stratum(database):
    weights = Counter()
    for row in list_current_labels(database):
        weights[row.text.split()[0]] += row.sample_weight
    return weights


def test_each_block_of_the_queue_starts_with_uncertain_comments(database):
    insert_comments(database, "old", uncertain=50, flagged=50, random=500)

    queue = load_review_queue(database, 100)

    assert load_review_queue(database, 100) == queue
    assert Counter(sample.reason for sample in queue) == Counter(
        uncertain=30, flagged=30, random=40
    )
    blocks = groupby(queue, lambda sample: compute_label_key(sample.text) >> 57)
    reasons_by_block = [[sample.reason for sample in block] for _, block in blocks]
    assert len(reasons_by_block) == 8
    for reasons in reasons_by_block:
        assert reasons == sorted(reasons, key=list(SCORES).index)


def test_without_new_comments_the_sample_grows_and_still_estimates_the_stream(database):
    counts = {"uncertain": 100, "flagged": 40, "random": 1_000}
    insert_comments(database, "old", **counts)
    first_queue = label_queue(database)
    assert sum_weights_by_stratum(database) == pytest.approx(counts)

    second_queue = label_queue(database)

    assert len({sample.text for sample in first_queue + second_queue}) == 200
    assert sum_weights_by_stratum(database) == pytest.approx(counts)


def test_enough_new_comments_are_sampled_separately(database):
    insert_comments(database, "old", uncertain=100, flagged=40, random=1_000)
    label_queue(database)
    insert_comments(database, "new", flagged=10, random=180)

    queue = label_queue(database)

    assert {(sample.text.split()[1], sample.reason, sample.probability) for sample in queue} == {
        ("new", "flagged", 1),
        ("new", "random", 0.5),
    }
    assert sum(sum_weights_by_stratum(database).values()) == pytest.approx(1_330)
