"""One refresh: train a challenger, evaluate it at the promotion gate, and record the outcome."""

from sqlalchemy import Connection, select

from foodsignal.registry import Registry, lock_champion, record_promotion
from foodsignal.storage.database import Database
from foodsignal.storage.locks import try_acquire_job_lock
from foodsignal_schemas.messages import SAFETY
from foodsignal_schemas.tables import comments, promotions
from foodsignal_schemas.translatable import Translatable
from foodsignal_trainer.examples import Example
from foodsignal_trainer.refresh import history
from foodsignal_trainer.refresh.cross_validation import cross_validate_challenger
from foodsignal_trainer.refresh.labels import get_last_label_position, list_current_labels
from foodsignal_trainer.refresh.promotion_gate import (
    GateResult,
)
from foodsignal_trainer.refresh.suspect_labels import rank_suspect_labels

_RECENT_COMMENT_COUNT = 2_000


def run_refresh(registry: Registry, threshold: float | None = None) -> GateResult | None:
    """Run one refresh and return its result, or None if another refresh is running.

    `threshold` is the workers' threshold setting, which overrides both models' own.
    """
    database = registry.database
    with try_acquire_job_lock(database, "refresh") as acquired:
        if not acquired:
            return None
        position = history.begin_refresh(database, get_last_label_position(database))
        try:
            return _refresh_champion(registry, position, threshold)
        except Exception as error:
            with database.begin_transaction() as connection:
                history.finish_refresh(connection, position, "failed", repr(error))
            raise


def _refresh_champion(registry: Registry, position: int, threshold: float | None) -> GateResult:
    champion_name = registry.get_champion()
    champion = registry.fetch_bundle(champion_name)
    label_rows = list_current_labels(registry.database)
    examples = [Example(row.text, row.label, weight=row.sample_weight) for row in label_rows]
    stream_texts = _load_recent_texts(registry.database)
    result, challenger, held_out_scores = cross_validate_challenger(
        champion, examples, stream_texts, threshold
    )
    suspect_labels = (
        [] if held_out_scores is None else rank_suspect_labels(label_rows, held_out_scores)
    )
    challenger_name = challenger.name if challenger else None
    if challenger and result.promote:
        registry.publish_bundle(challenger)

    with registry.database.begin_transaction() as connection:
        if result.promote and (
            conflict := _find_promotion_conflict(connection, champion_name, challenger_name)
        ):
            result = result._replace(promote=False, reason=conflict)
        if result.promote:
            record_promotion(
                connection, SAFETY, challenger_name, history.TRAINER_ACTOR, str(result.reason)
            )
        history.finish_refresh(
            connection,
            position,
            "promoted" if result.promote else "refused",
            result.reason,
            champion=champion.name,
            challenger=challenger_name,
            metrics=result.metrics,
            suspect_labels=suspect_labels,
        )
    return result


def _find_promotion_conflict(
    connection: Connection, champion_name: str | None, challenger_name: str | None
) -> Translatable | None:
    """Lock the champion, and return the reason why promotion would overrule a user, or None."""
    if lock_champion(connection, SAFETY) != champion_name:
        return Translatable("the champion was changed meanwhile")
    earlier_promotion = select(promotions.c.position).where(promotions.c.model == challenger_name)
    if connection.scalar(earlier_promotion):
        return Translatable("the same model was rolled back before")
    return None


def _load_recent_texts(database: Database) -> list[str]:
    newest_first = select(comments.c.text).order_by(comments.c.stored_at.desc())
    with database.open_connection() as connection:
        return sorted(connection.scalars(newest_first.limit(_RECENT_COMMENT_COUNT)))
