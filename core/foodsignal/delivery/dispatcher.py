"""Sends each subscription its events, on a thread of its own so that none delays another."""

import logging
import threading
from contextlib import suppress

from foodsignal.delivery import queue
from foodsignal.delivery.channels.base import Channel, DeliveryError
from foodsignal.delivery.channels.factory import open_channel
from foodsignal.delivery.rate_limits import RateLimitedError, add_jitter, send_within_rate_limit
from foodsignal.delivery.redaction import Redaction
from foodsignal.settings import Settings
from foodsignal.storage.database import Database
from foodsignal.utils.periodic import run_periodically
from foodsignal_schemas.errors import ServiceUnavailableError, UserError
from foodsignal_schemas.messages import AlertEvent

log = logging.getLogger(__name__)

_POLL_INTERVAL_SECONDS = 0.5
_SHUTDOWN_TIMEOUT_SECONDS = 5


def run_dispatcher(settings: Settings, database: Database, stop: threading.Event) -> None:
    """Deliver every subscription's due events until `stop` is set. Blocks."""
    threads: dict[str, threading.Thread] = {}

    def drain_queue(name: str) -> None:
        # After an outage the lease expires, and the subscription is listed as due again.
        with suppress(ServiceUnavailableError):
            while not stop.is_set() and deliver_next_message(settings, database, name):
                pass

    def start_threads() -> None:
        fill_stalled_queues(settings, database)
        for name in queue.list_due_subscriptions(database):
            if name not in threads or not threads[name].is_alive():
                threads[name] = threading.Thread(target=drain_queue, args=[name], daemon=True)
                threads[name].start()

    run_periodically(start_threads, _POLL_INTERVAL_SECONDS, stop)
    for thread in threads.values():
        thread.join(_SHUTDOWN_TIMEOUT_SECONDS)


def fill_stalled_queues(settings: Settings, database: Database) -> None:
    """Queue new events for the subscriptions that cannot send, so that their counts are true."""
    for subscription in queue.list_stalled_subscriptions(database):
        # The subscription's next attempt records this error.
        with suppress(UserError):
            channel = open_channel(subscription, settings)
            queue.enqueue_events(database, subscription, for_programs=channel.for_programs)


def deliver_next_message(settings: Settings, database: Database, name: str) -> bool:
    """Send the next message of subscription `name`, and return whether one was delivered.

    Returns False if the subscription is leased or delayed, has nothing due, or the attempt fails.
    """
    subscription = queue.acquire_lease(database, name)
    if subscription is None:
        return False
    batch: list[queue.Delivery] = []
    try:
        channel = open_channel(subscription, settings)
        queue.enqueue_events(database, subscription, for_programs=channel.for_programs)
        if due := queue.list_due_deliveries(database, subscription):
            events = _build_batch(channel, due)
            batch = due[: len(events)]
            send_within_rate_limit(database, channel, events)
    except ServiceUnavailableError:
        raise
    except RateLimitedError as error:
        queue.release_lease(database, subscription, error.retry_after)
        return False
    except Exception as error:
        delivery_error = _to_delivery_error(error)
        log.warning("Could not deliver to %s: %s", name, delivery_error)
        queue.schedule_retry(database, subscription, batch, delivery_error)
        return False
    if batch and batch[0].redaction is not Redaction.NONE:
        log.warning("Delivered %d events to %s without quotes after a refusal", len(batch), name)
    delay_seconds = add_jitter(channel.pause_seconds) if batch else 0
    queue.mark_delivered(database, subscription, batch, delay_seconds)
    return bool(batch)


def _build_batch(channel: Channel, due: list[queue.Delivery]) -> list[AlertEvent]:
    """Return the first events of `due` that fit in one message, with their redaction applied."""
    events = [
        delivery.redaction.apply_to(delivery.event, for_programs=channel.for_programs)
        for delivery in due
    ]
    return events[: channel.get_batch_size(events)]


def _to_delivery_error(error: Exception) -> DeliveryError:
    if isinstance(error, DeliveryError):
        return error
    if isinstance(error, UserError):
        return DeliveryError(error.message)
    # The text of an unexpected exception may contain the URL, and so its token.
    return DeliveryError(type(error).__name__)
