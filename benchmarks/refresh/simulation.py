"""A simulated team that labels the real queue and runs the real refresh."""

import random
import tempfile
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

import numpy as np
from sklearn.metrics import f1_score, recall_score
from sqlalchemy import Engine, event

from benchmarks.refresh.situations import SITUATIONS, Review, Situation
from foodsignal.classifier.bundle import Bundle
from foodsignal.classifier.model import Model
from foodsignal.registry import Registry
from foodsignal.settings import Settings
from foodsignal.storage.database import Database
from foodsignal.storage.migrate import open_database
from foodsignal_schemas.messages import SAFE, UNSAFE
from foodsignal_schemas.tables import comments
from foodsignal_trainer.examples import Example
from foodsignal_trainer.refresh.labels import add_labels
from foodsignal_trainer.refresh.run import run_refresh
from foodsignal_trainer.refresh.sampler import load_review_queue
from foodsignal_trainer.refresh.suspect_labels import list_suspect_labels

_LABEL_ERROR_RATE = 0.03
_TEAM_MERCHANT_SHARE = 0.6
_FIVE_STAR_COUNT = 1_000


class Measurement(NamedTuple):
    """The serving model's results on the reviews of other merchants."""

    f1: float
    recall: float
    error_count: int
    # Under the default policy.
    english_f1: float
    five_star_flag_rate: float


class Round(NamedTuple):
    label_count: int
    promoted: bool
    reason: str
    measurement: Measurement
    wrong_label_count: int = 0
    # For each label that the refresh doubts, whether it is wrong.
    suspects_are_wrong: Sequence[bool] = ()


def simulate_team(
    champion: Bundle, situation: Situation, reviews: list[Review], seed: int
) -> Iterator[Round]:
    """Yield the state before any label, and after each refresh. `seed` also splits merchants."""
    rng = random.Random(seed)
    team_reviews, other_reviews = _split_by_merchant(reviews, rng)
    stream = situation.select_reviews(team_reviews)
    truth = {review.text: review.verdict != SAFE for review in stream}
    submitted_labels: dict[str, bool] = {}
    model = Model.from_bundle(champion)
    measurement = _measure_model(model, situation, other_reviews)
    yield Round(0, promoted=False, reason="", measurement=measurement)

    with tempfile.TemporaryDirectory() as home:
        settings = Settings(home=Path(home), database_url=None, model_store=None)
        database = open_database(settings)
        _seed_sql_random(database.engine, rng)
        registry = Registry(settings, database)
        registry.publish_and_promote(champion, "benchmark", "")
        _store_reviews(database, model, stream)
        for label_count in situation.rounds:
            queue = load_review_queue(database, label_count - len(submitted_labels))
            answers = [truth[sample.text] ^ (rng.random() < _LABEL_ERROR_RATE) for sample in queue]
            if situation.shuffles_labels:
                rng.shuffle(answers)
            new_labels = dict(zip((sample.text for sample in queue), answers, strict=True))
            submitted_labels |= new_labels
            examples = [
                Example(text, UNSAFE if is_unsafe else SAFE)
                for text, is_unsafe in new_labels.items()
            ]
            add_labels(database, examples, "benchmark")

            result = run_refresh(registry)
            if result.promote:
                model = Model.from_bundle(registry.fetch_bundle(registry.get_champion()))
                measurement = _measure_model(model, situation, other_reviews)
            wrong_texts = {
                text for text, answer in submitted_labels.items() if answer != truth[text]
            }
            yield Round(
                len(submitted_labels),
                result.promote,
                str(result.reason),
                measurement,
                len(wrong_texts),
                [suspect.text in wrong_texts for suspect in list_suspect_labels(database)],
            )
        database.engine.dispose()


def _split_by_merchant(
    reviews: list[Review], rng: random.Random
) -> tuple[list[Review], list[Review]]:
    merchants = sorted({review.merchant_id for review in reviews})
    team_merchants = {merchant for merchant in merchants if rng.random() < _TEAM_MERCHANT_SHARE}
    return (
        [review for review in reviews if review.merchant_id in team_merchants],
        [review for review in reviews if review.merchant_id not in team_merchants],
    )


def _seed_sql_random(engine: Engine, rng: random.Random) -> None:
    """Replace SQLite's `random()`, with which the queue is drawn, so that a run is repeatable."""
    event.listen(
        engine,
        "checkout",
        lambda connection, *_: connection.create_function("random", 0, rng.random),
    )


def _store_reviews(database: Database, model: Model, reviews: list[Review]) -> None:
    now = datetime.now(UTC)
    scores = model.predict_probabilities([review.text for review in reviews])[:, 1].tolist()
    rows = [
        {
            "id": str(index),
            "merchant_id": review.merchant_id,
            "text": review.text,
            "score": score,
            "unsafe": score >= model.decision.threshold,
        }
        for index, (review, score) in enumerate(zip(reviews, scores, strict=True))
    ]
    insert = comments.insert().values(platform="", model=model.name, created_at=now, stored_at=now)
    with database.begin_transaction() as connection:
        connection.execute(insert, rows)


def _measure_model(model: Model, situation: Situation, reviews: list[Review]) -> Measurement:
    def compute_flags(subset: list[Review]) -> np.ndarray:
        scores = model.predict_probabilities([review.text for review in subset])[:, 1]
        return scores >= model.decision.threshold

    def evaluate_situation(tested: Situation) -> tuple[float, float, int]:
        test_set = tested.select_reviews(reviews)
        is_unsafe = np.array([review.verdict != SAFE for review in test_set])
        flags = compute_flags(test_set)
        f1 = f1_score(is_unsafe, flags)
        return f1, recall_score(is_unsafe, flags), int((flags != is_unsafe).sum())

    five_star = [
        review for review in reviews if review.rating == "5" and situation.includes(review)
    ]
    return Measurement(
        *evaluate_situation(situation),
        english_f1=evaluate_situation(SITUATIONS["foodpanda"])[0],
        five_star_flag_rate=float(compute_flags(five_star[:_FIVE_STAR_COUNT]).mean()),
    )
