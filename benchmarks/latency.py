"""The latency from a Kafka producer to a Redis subscriber, at a constant rate."""

import json
import threading
import time
from typing import NamedTuple

from benchmarks.consumers import Consumer
from benchmarks.stream import Message, count_stored_comments, create_system, open_producer
from foodsignal_schemas.tables import outbox
from tests.support.comments import encode_message
from tests.support.system import System, wait_until

_MIN_SLEEP_SECONDS = 0.005


class _ReceivedEvent(NamedTuple):
    received_at: float
    comment_ids: list[str]


def measure_latencies(
    urls: dict[str, str], worker: Consumer, comments: list[Message], rate: float
) -> list[float]:
    """Return the seconds from producing a comment until a Redis subscriber reads its event."""
    events: dict[str, _ReceivedEvent] = {}
    stop = threading.Event()
    with create_system(urls) as system:
        worker.start_process(system)
        system.send_messages([{"merchant_id": "first", "text": "The worker is up"}])
        wait_until(lambda: count_stored_comments(system.database))
        subscriber = threading.Thread(target=_receive_events, args=(system, events, stop))
        subscriber.start()
        try:
            produced_at = _produce_at_rate(system, comments, rate)
            wait_until(lambda: count_stored_comments(system.database) > len(comments))
            wait_until(lambda: len(events) == system.count_rows(outbox))
        finally:
            stop.set()
            subscriber.join()
    return [
        event.received_at - max(produced_at[comment_id] for comment_id in event.comment_ids)
        for event in events.values()
        # An expiry event has no comment.
        if event.comment_ids
    ]


def _receive_events(
    system: System, events: dict[str, _ReceivedEvent], stop: threading.Event
) -> None:
    stream = system.overrides["redis_stream"]
    last_entry_id = "0"
    while not stop.is_set():
        for _, entries in system.redis.xread({stream: last_entry_id}, block=100):
            received_at = time.monotonic()
            last_entry_id = entries[-1][0]
            for _, fields in entries:
                event = json.loads(fields[b"event"])
                events[event["id"]] = _ReceivedEvent(received_at, event["comment_ids"])


def _produce_at_rate(system: System, comments: list[Message], rate: float) -> dict[str, float]:
    """Send `rate` comments per second, and map each id to the time at which it was due.

    The due time rather than the send time, so that a producer that falls behind hides no latency.
    """
    payloads = [encode_message(comment) for comment in comments]
    due_at_by_id = {}
    with open_producer(system) as send_message:
        started_at = time.monotonic()
        for index, (comment, payload) in enumerate(zip(comments, payloads, strict=True)):
            due_at = started_at + index / rate
            due_at_by_id[comment["id"]] = due_at
            if (delay := due_at - time.monotonic()) > 0:
                time.sleep(max(delay, _MIN_SLEEP_SECONDS))
            send_message(comment["merchant_id"], payload)
    return due_at_by_id
