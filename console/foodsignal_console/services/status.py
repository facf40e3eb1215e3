"""The system's backlogs and failures, as the overview page, the API and the metrics show them."""

from datetime import datetime
from typing import TYPE_CHECKING, Annotated

import msgspec
from sqlalchemy import Connection, func, select

from foodsignal.alerts import outbox
from foodsignal.delivery.subscriptions import list_subscription_statuses
from foodsignal.settings import Settings
from foodsignal.storage.database import Database
from foodsignal.utils.background_cache import BackgroundCache
from foodsignal_schemas.tables import comments, refreshes, rejects
from foodsignal_streamer.kafka.gaps import OffsetGap, list_gaps

if TYPE_CHECKING:
    from foodsignal_streamer.kafka.resume import ResumePlan

_KAFKA_CACHE_TTL_SECONDS = 5


class SystemStatus(msgspec.Struct):
    lag: Annotated[
        int | None, msgspec.Meta(description="Null without Kafka, or while it is unavailable.")
    ]
    last_stored_at: datetime | None
    rejects: int
    oldest_unsent: datetime | None
    failed_deliveries: int
    failing_subscriptions: int
    refresh_failed: bool
    offset_gaps: Annotated[list[OffsetGap], msgspec.Meta(description="The unacknowledged gaps.")]


def count_rejects(connection: Connection) -> int:
    return connection.scalar(select(func.count()).select_from(rejects)) or 0


class StatusMonitor:
    """Reads the status. Kafka is queried in the background, so its outage blocks no request."""

    def __init__(self, settings: Settings, database: Database) -> None:
        self._settings = settings
        self._database = database
        self._plan_cache = BackgroundCache(self._preview_plan, _KAFKA_CACHE_TTL_SECONDS)

    def get_status(self) -> SystemStatus:
        database = self._database
        last_outcome = select(refreshes.c.outcome).order_by(refreshes.c.position.desc()).limit(1)
        plan = self._plan_cache.get_value() if self._settings.kafka_url else None
        with database.open_connection() as connection:
            recorded_gaps = list_gaps(connection, include_acknowledged=True)
            last_stored_at = connection.scalar(select(func.max(comments.c.stored_at)))
            reject_count = count_rejects(connection)
            refresh_failed = connection.scalar(last_outcome) == "failed"
        gaps = _merge_gaps(recorded_gaps, plan.gaps if plan else [])
        subscriptions = list_subscription_statuses(database)
        has_redis = bool(self._settings.redis_url)
        return SystemStatus(
            lag=plan.lag if plan else None,
            last_stored_at=last_stored_at,
            rejects=reject_count,
            oldest_unsent=outbox.get_oldest_unsent_time(database) if has_redis else None,
            failed_deliveries=sum(subscription.failed for subscription in subscriptions),
            failing_subscriptions=sum(subscription.is_failing for subscription in subscriptions),
            refresh_failed=refresh_failed,
            offset_gaps=[gap for gap in gaps if not gap.acknowledged_at],
        )

    def _preview_plan(self) -> ResumePlan:
        from foodsignal_streamer.kafka.resume import preview_plan

        return preview_plan(self._settings, self._database)


def _merge_gaps(recorded_gaps: list[OffsetGap], previewed_gaps: list[OffsetGap]) -> list[OffsetGap]:
    """Add the previewed gaps, unless a worker has recorded gaps since the preview was cached."""
    return recorded_gaps + [
        gap
        for gap in previewed_gaps
        if all(recorded.detected_at < gap.detected_at for recorded in recorded_gaps)
    ]
