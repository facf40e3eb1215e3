"""The state that the Kafka consumer's thread shares with the worker's event loop."""

import threading
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from kafka import TopicPartition

from foodsignal_schemas.messages import Record
from foodsignal_streamer.kafka.positions import Positions
from foodsignal_streamer.kafka.topics import Offsets, to_record

# Two keep two cores busy, and the GIL leaves no use for more. A third would only add latency.
_MAX_POLLS_IN_FLIGHT = 2


@dataclass(frozen=True)
class Poll:
    """The messages that one fetch returned, from all partitions."""

    messages: Mapping[TopicPartition, list[Any]]
    # The positions after the previous poll or seek.
    starts: Positions
    # The offsets after this poll, past transaction markers too, so that lag reaches zero.
    ends: Offsets
    generation_id: int
    sequence_number: int

    def to_records(self) -> list[Record]:
        return [to_record(message) for messages in self.messages.values() for message in messages]


@dataclass
class FlowControl:
    batch_size: int
    # Counts empty fetches too, so it shows that an idle consumer is alive.
    fetch_count: int = 0
    # The positions after the last poll that was issued, and after the last that was stored.
    issued_positions: Positions = field(default_factory=dict)
    stored_positions: Positions = field(default_factory=dict)
    # Pauses fetching. The consumer seeks to the stored positions once no poll is in flight.
    needs_seek: bool = True
    # Sequence numbers of polls. A poll is finished when it is stored or discarded.
    last_issued: int = 0
    last_finished: int = 0
    last_discarded: int = 0
    _poll_finished: threading.Condition = field(default_factory=threading.Condition, init=False)

    @property
    def is_idle(self) -> bool:
        return self.last_issued == self.last_finished

    @property
    def is_ready(self) -> bool:
        """Whether the consumer may take its next step, which is a seek or a fetch."""
        if self.needs_seek:
            return self.is_idle
        return self.last_issued - self.last_finished < _MAX_POLLS_IN_FLIGHT

    def wait_until_ready(self, timeout_seconds: float) -> None:
        """Block until a finished poll makes `is_ready` true, for at most `timeout_seconds`."""
        with self._poll_finished:
            self._poll_finished.wait_for(lambda: self.is_ready, timeout_seconds)

    def finish_poll(self, poll: Poll) -> None:
        if poll.sequence_number > self.last_finished + 1:
            # Faust dropped an earlier poll, and no later record may come to reveal that.
            self.needs_seek = True
        self.last_finished = max(self.last_finished, poll.sequence_number)
        with self._poll_finished:
            self._poll_finished.notify_all()

    def discard_issued_polls(self) -> None:
        """Mark the polls in flight as discarded, and request a seek to read them again."""
        # In this order, or a poll from after the seek could be discarded.
        self.last_discarded = self.last_issued
        self.needs_seek = True
