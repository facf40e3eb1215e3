"""Relays the outbox to the Redis Stream, once per event and in order."""

import logging
import threading
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from datetime import UTC, datetime, timedelta
from itertools import chain
from typing import Any, cast

import msgspec
import redis
from redis.backoff import NoBackoff
from redis.retry import Retry

from foodsignal.alerts import outbox
from foodsignal.delivery import queue
from foodsignal.delivery.channels.base import DeliveryError
from foodsignal.delivery.stream_script import ADD_ONCE_SCRIPT, AddResult
from foodsignal.delivery.subscriptions import Subscription, parse_stream_name
from foodsignal.settings import ENV_PREFIX, Settings
from foodsignal.storage.database import Database
from foodsignal.utils.retry import retry_with_backoff
from foodsignal_schemas.errors import ServiceUnavailableError, UserError
from foodsignal_schemas.messages import AlertEvent

log = logging.getLogger(__name__)

_URL_SETTING = f"{ENV_PREFIX}REDIS_URL"
_PAGE_SIZE = 1_000
_POLL_INTERVAL_SECONDS = 0.5
_INDEX_RETENTION = timedelta(days=7)
# Shorter than the retention, so that no event is resent only because it has left the index.
_REPAIR_WINDOW = _INDEX_RETENTION - timedelta(days=1)


def connect_redis(settings: Settings) -> redis.Redis:
    """Return a client that connects on first use, or raise `UserError` for an invalid URL."""
    if not settings.redis_url:
        raise UserError(
            "this needs Redis; set {setting} to redis://:password@host:6379/0", setting=_URL_SETTING
        )
    url = settings.redis_url.get_secret_value()
    try:
        # The client must not retry: callers do, with back-off and logging.
        client = redis.Redis.from_url(
            url, socket_timeout=5, socket_connect_timeout=5, retry=Retry(NoBackoff(), 0)
        )
        # An unknown option would otherwise raise only on first use.
        pool = client.connection_pool
        pool.connection_class(**pool.connection_kwargs)
    except ValueError, TypeError:
        raise UserError(
            "{setting}: write it as redis://:password@host:6379/0, or rediss:// for TLS",
            setting=_URL_SETTING,
        ) from None
    return client


@contextmanager
def translate_redis_errors() -> Iterator[None]:
    """Raise every Redis error in this context as `ServiceUnavailableError`."""
    try:
        yield
    except redis.RedisError as error:
        raise ServiceUnavailableError(f"cannot use Redis: {error}") from error


class EventStream:
    """A Redis Stream of events, with the index that deduplicates them."""

    def __init__(self, name: str, settings: Settings, client: redis.Redis | None = None) -> None:
        self.name = name
        self.index_key = f"{name}:sent"
        self.client = client or connect_redis(settings)
        self._add_once = self.client.register_script(ADD_ONCE_SCRIPT)

    def add_events(self, events: Mapping[str, str | bytes], after: str | None = None) -> bool:
        """Append, in order, the `events` that were not added before. They are keyed by event id.

        If the Stream has lost the event whose id is `after`, add nothing and return False.
        """
        retention_ms = _INDEX_RETENTION // timedelta(milliseconds=1)
        arguments = [retention_ms, after or "", *chain.from_iterable(events.items())]
        result = AddResult.INDEXING
        with translate_redis_errors():
            while result is AddResult.INDEXING:
                result = AddResult(self._add_once([self.name, self.index_key], arguments).decode())
        return result is AddResult.ADDED

    def iter_pages(self) -> Iterator[dict[bytes, bytes]]:
        """Yield the Stream in pages, each a mapping from entry id to the event's JSON."""
        start = b"-"
        with translate_redis_errors():
            while page := cast("list[Any]", self.client.xrange(self.name, start, count=_PAGE_SIZE)):
                yield {entry_id: fields[b"event"] for entry_id, fields in page}
                last_entry_id, _ = page[-1]
                start = b"(" + last_entry_id

    def replace_event(self, entry_id: bytes, event: str) -> None:
        """Append `event` and delete the entry `entry_id`, atomically."""
        with translate_redis_errors(), self.client.pipeline() as transaction:
            transaction.xadd(self.name, {"event": event})
            transaction.xdel(self.name, entry_id)
            transaction.execute()


class Relay:
    """Sends the outbox to the main Stream.

    Any number of relays may run without a lock: each sends in outbox order, and Redis drops
    duplicates.
    """

    def __init__(self, settings: Settings, database: Database) -> None:
        self._settings = settings
        self._database = database
        self._stream = EventStream(settings.redis_stream, settings)
        self._has_new_events = threading.Event()

    def notify_new_events(self) -> None:
        """Make `run` send at once, without waiting for its next poll."""
        self._has_new_events.set()

    def run(self, stop: threading.Event) -> None:
        """Send events as they are written, until `stop` is set. Blocks."""
        # Not `run_periodically`, whose wait `notify_new_events` could not interrupt.
        next_repair_time = 0.0
        while not stop.is_set():
            self._has_new_events.clear()
            retry_with_backoff(self._send_unsent_events, stop)
            # Not after every batch, because the next batch's events would wait for it.
            if time.monotonic() >= next_repair_time:
                retry_with_backoff(self._repair_subscription_streams, stop)
                next_repair_time = time.monotonic() + _POLL_INTERVAL_SECONDS
            self._has_new_events.wait(_POLL_INTERVAL_SECONDS)
        # Events that cannot be sent now stay in the outbox for the next relay.
        with suppress(ServiceUnavailableError):
            self.send_pending_events()

    def send_pending_events(self) -> None:
        """Send every unsent event, and resend the recent ones that Redis has lost."""
        self._send_unsent_events()
        self._repair_subscription_streams()

    def rebuild_stream(self) -> int:
        """Append the outbox's events of any age that the Stream lacks, and return their count."""
        present_ids = {
            msgspec.json.decode(event)["id"]
            for page in self._stream.iter_pages()
            for event in page.values()
        }
        added_count = 0
        for entries in self._iter_outbox_pages(after_position=0):
            missing = _index_by_event_id(
                entry for entry in entries if entry.event_id not in present_ids
            )
            if missing:
                with translate_redis_errors():
                    self._stream.client.zrem(self._stream.index_key, *missing)
                self._stream.add_events(missing)
                added_count += len(missing)
        return added_count

    def _send_unsent_events(self) -> None:
        while True:
            entries = outbox.list_unsent(self._database)
            last_sent_id = outbox.get_last_sent_id(self._database, _get_repair_window_start())
            if not self._stream.add_events(_index_by_event_id(entries), after=last_sent_id):
                self._resend_recent_events()
                continue
            if entries:
                outbox.mark_sent(self._database, entries)
            if len(entries) < outbox.PAGE_SIZE:
                return

    def _resend_recent_events(self) -> None:
        """Resend the repair window after Redis was wiped or restarted from an older state.

        The index drops the events that Redis still has.
        """
        log.warning("Redis has lost events; resending the last %d days", _REPAIR_WINDOW.days)
        position = outbox.get_position_before(self._database, _get_repair_window_start())
        queue.reset_stream_deliveries(self._database, position)
        previous_id = None
        for entries in self._iter_outbox_pages(position):
            if not self._stream.add_events(_index_by_event_id(entries), after=previous_id):
                return
            previous_id = entries[-1].event_id

    def _repair_subscription_streams(self) -> None:
        """Queue the events of any subscription's Stream that was lost alone, as by eviction."""
        since = _get_repair_window_start()
        for last_event in queue.find_last_stream_events(self._database, since):
            stream = EventStream(last_event.stream_name, self._settings, self._stream.client)
            # The dispatcher reports an error on this key in the subscription's status.
            with suppress(ServiceUnavailableError):
                if not stream.add_events({}, after=last_event.event_id):
                    log.warning("Redis has lost events of %s; resending them", stream.name)
                    position = outbox.get_position_before(self._database, since)
                    queue.reset_stream_deliveries(
                        self._database, position, last_event.subscription_name
                    )

    def _iter_outbox_pages(self, after_position: int) -> Iterator[list[outbox.OutboxEntry]]:
        while entries := outbox.list_entries_after(self._database, after_position):
            yield entries
            after_position = entries[-1].position


class StreamChannel:
    """The channel of a subscription that has a Stream of its own, on the same Redis."""

    for_programs = True
    pause_seconds = 0.0
    rate_limit_key = None

    def __init__(self, subscription: Subscription, settings: Settings) -> None:
        self._stream = EventStream(parse_stream_name(subscription.url), settings)

    def get_batch_size(self, events: Sequence[AlertEvent]) -> int:
        return len(events)

    def send_events(self, events: Sequence[AlertEvent]) -> None:
        try:
            self._stream.add_events({event.id: msgspec.json.encode(event) for event in events})
        except ServiceUnavailableError as error:
            raise DeliveryError(str(error)) from None


def flush_outbox(settings: Settings, database: Database) -> None:
    """Send the unsent events to Redis, if it is configured. An outage is only logged.

    Commands call this because they write events while no worker may be running.
    """
    if settings.redis_url:
        try:
            Relay(settings, database).send_pending_events()
        except ServiceUnavailableError as error:
            log.warning("%s; the events are stored, and a worker will send them", error)


def _get_repair_window_start() -> datetime:
    return datetime.now(UTC) - _REPAIR_WINDOW


def _index_by_event_id(entries: Iterable[outbox.OutboxEntry]) -> dict[str, str]:
    return {entry.event_id: entry.event for entry in entries}
