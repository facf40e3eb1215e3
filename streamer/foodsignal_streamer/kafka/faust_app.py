"""A Faust app that emits one event per poll, and commits offsets only on request.

This module and `control_batches` override private methods of Faust and aiokafka. Both are pinned,
and `tests/streamer/test_worker.py` checks these overrides against a real broker.
"""

import asyncio
from collections.abc import Callable, Iterator, Mapping
from functools import cached_property
from typing import Any, override

import faust
import faust.app
from aiokafka import ConsumerRecord
from aiokafka.errors import (
    CommitFailedError,
    IllegalStateError,
    NoOffsetForPartitionError,
    OffsetOutOfRangeError,
)
from faust.auth import Credentials, OAuthCredentials
from faust.transport.drivers import aiokafka as driver
from faust.transport.utils import DefaultSchedulingStrategy

from foodsignal.settings import Settings
from foodsignal_streamer.kafka.batches import INITIAL_BATCH_SIZE
from foodsignal_streamer.kafka.control_batches import patch_aiokafka
from foodsignal_streamer.kafka.flow_control import FlowControl, Poll
from foodsignal_streamer.kafka.oauth import AsyncTokenProvider, get_token_cache
from foodsignal_streamer.kafka.positions import Positions, move_positions
from foodsignal_streamer.kafka.resume import WORKER_METADATA
from foodsignal_streamer.kafka.security import create_tls_context

_FETCH_WAIT_MS = 100
_SECOND_FETCH_TIMEOUT_SECONDS = 0.025
_COMMIT_TIMEOUT_SECONDS = 5
_SEEK_RETRY_DELAY_SECONDS = 0.5


class _PollScheduler(DefaultSchedulingStrategy):
    """Wraps each poll in one record, because Faust's overhead is per event."""

    @override
    def iterate(self, records: Mapping[Any, list[Any]]) -> Iterator[tuple[Any, Any]]:
        for tp, (poll,) in records.items():
            record = ConsumerRecord(
                topic=tp.topic,
                partition=tp.partition,
                offset=poll.ends[tp],
                timestamp=None,
                timestamp_type=0,
                key=None,
                value=poll,
                checksum=None,
                serialized_key_size=0,
                serialized_value_size=0,
                headers=(),
            )
            yield tp, record


class _IdentityCodec(faust.Codec):
    @override
    def _loads(self, s: Any) -> Any:
        return s


class _ConsumerThread(driver.AIOKafkaConsumerThread):
    app: BatchApp
    # The assignment that the last seek applied to.
    _assignment: Any = None
    _is_first_poll = True

    @cached_property
    def _fetch_lock(self) -> asyncio.Lock:
        """Serializes fetches, because one that Faust abandons in a rebalance keeps running."""
        return asyncio.Lock()

    @override
    def _create_worker_consumer(self, transport: Any) -> Any:
        consumer = super()._create_worker_consumer(transport)
        # Faust has no setting for either. With its 1,500 ms, idle partitions delay a busy one.
        consumer._fetch_max_wait_ms = _FETCH_WAIT_MS
        consumer._isolation_level = "read_committed"
        return consumer

    @override
    async def _fetch_records(
        self, consumer: Any, active_partitions: Any, timeout: Any = None, max_records: Any = None
    ) -> Any:
        # Faust skips this check, and would stay alive and idle after a fatal group error.
        consumer._coordinator.check_errors()
        flow = self.app.flow
        async with self._fetch_lock:
            if not flow.is_ready:
                await asyncio.to_thread(flow.wait_until_ready, _FETCH_WAIT_MS / 1_000)
            if not flow.is_ready:
                return {}
            if flow.needs_seek:
                await self._seek_to_stored(consumer)
                return {}
            try:
                messages = await self._fetch_messages(consumer, active_partitions, timeout)
            except OffsetOutOfRangeError, NoOffsetForPartitionError:
                flow.needs_seek = True
                return {}
            if _get_assignment(consumer) is not self._assignment:
                flow.needs_seek = True
            if flow.needs_seek or not (messages or self.consumer.flow_active):
                return {}
            return self._issue_poll(messages)

    async def _fetch_messages(self, consumer: Any, partitions: Any, timeout: Any) -> Any:
        """Return up to `flow.batch_size` messages by partition, including the latest if they fit.

        aiokafka prefetches right after a poll, and then not until that response is consumed. So
        one call would leave what has arrived since then for the next poll.
        """
        batch_size = self.app.flow.batch_size
        messages = dict(await super()._fetch_records(consumer, partitions, timeout, batch_size))
        remaining_count = batch_size - sum(map(len, messages.values()))
        if messages and remaining_count:
            latest = await super()._fetch_records(
                consumer, partitions, _SECOND_FETCH_TIMEOUT_SECONDS, remaining_count
            )
            for tp, partition_messages in latest.items():
                messages[tp] = messages.get(tp, []) + partition_messages
        return messages

    async def _seek_to_stored(self, consumer: Any) -> None:
        flow = self.app.flow
        # Cleared first, so that a request which arrives during the lookup causes another seek.
        flow.needs_seek = False
        starts = await asyncio.to_thread(self.app.resolve_starts)
        assignment = _get_assignment(consumer)
        if not (assignment and assignment.active and assignment.tps <= starts.keys()):
            # A rebalance is in progress, or follows the deletion of a topic.
            flow.needs_seek = True
            await asyncio.sleep(_SEEK_RETRY_DELAY_SECONDS)
            return
        self._assignment = assignment
        self._is_first_poll = True
        flow.issued_positions = {tp: starts[tp] for tp in assignment.tps}
        flow.stored_positions = dict(flow.issued_positions)
        for tp, position in flow.issued_positions.items():
            consumer.seek(tp, position.next_offset)

    def _issue_poll(self, messages: Any) -> Any:
        """Wrap `messages` in a `Poll` for the scheduler, unless no partition has advanced."""
        flow = self.app.flow
        offsets = {tp: self._assignment.state_value(tp).position for tp in flow.issued_positions}
        # The first poll commits every partition, so that the group's offsets show the seek.
        ends = {
            tp: offset
            for tp, offset in offsets.items()
            if self._is_first_poll or offset != flow.issued_positions[tp].next_offset
        }
        if not ends:
            return {}
        self._is_first_poll = False
        starts = {tp: flow.issued_positions[tp] for tp in ends}
        flow.issued_positions |= move_positions(starts, ends)
        flow.last_issued += 1
        poll = Poll(messages, starts, ends, self.app.consumer_generation_id, flow.last_issued)
        # Faust routes an event by one partition; any assigned partition works.
        return {next(iter(ends)): [poll]}

    @override
    async def seek_to_committed(self) -> Any:
        return await self.call_thread(self._request_seek)

    async def _request_seek(self) -> Any:
        """Request a seek, to read again the polls that Faust dropped during a rebalance."""
        # The next fetch seeks: Faust would crash if this call waited for a database outage.
        self.app.flow.needs_seek = True
        self.app.flow.last_finished = self.app.flow.last_issued
        # Faust would drop any poll below the offsets that are returned here.
        return {}

    @override
    async def _commit(self, offsets: Any) -> bool:
        try:
            # aiokafka would retry for the whole outage, and the worker would appear stuck.
            async with asyncio.timeout(_COMMIT_TIMEOUT_SECONDS):
                commits = {tp: (offset, WORKER_METADATA) for tp, offset in offsets.items()}
                await self._ensure_consumer().commit(commits)
        except TimeoutError:
            return False
        except CommitFailedError, IllegalStateError:
            # A rebalance: the partitions' next owner reads the batch again and finds it stored.
            pass
        return True

    @override
    def verify_event_path(self, now: float, tp: Any) -> None:
        """Do nothing. Faust's check expects its own acks, and raises during an offset reset."""


def _get_assignment(consumer: Any) -> Any:
    return consumer._subscription.subscription.assignment


class _Consumer(driver.Consumer):
    app: BatchApp

    @override
    def _new_consumer_thread(self) -> _ConsumerThread:
        return _ConsumerThread(self, loop=self.loop, beacon=self.beacon)

    @override
    async def _wait_next_records(self, timeout: float) -> Any:
        records = await super()._wait_next_records(timeout)
        self.app.flow.fetch_count += 1
        # Faust drops whatever lies below the highest offset that it has seen, as after a reset.
        self._read_offset.clear()
        return records

    @override
    def on_buffer_full(self, tp: Any) -> None:
        """Do nothing. The bounded queue applies backpressure, and a pause makes Faust sleep."""


class _Transport(driver.Transport):
    Consumer = _Consumer


class BatchApp(faust.App):
    class BootStrategy(faust.app.BootStrategy):
        enable_kafka_producer = False
        enable_web = False

    def __init__(self, settings: Settings, resolve_starts: Callable[[], Positions]) -> None:
        """Configure the app. `resolve_starts` may block, and returns the positions to seek to."""
        patch_aiokafka()
        self.resolve_starts = resolve_starts
        self.flow = FlowControl(min(INITIAL_BATCH_SIZE, settings.batch_size))
        super().__init__(
            settings.kafka_group,
            broker=[f"kafka://{broker}" for broker in settings.brokers],
            ConsumerScheduler=_PollScheduler,
            # The default would restart a failed agent without rereading its messages.
            agent_supervisor="mode.CrashingSupervisor",
            broker_credentials=_create_credentials(settings),
            broker_client_id="foodsignal",
            broker_session_timeout=10,
            broker_heartbeat_interval=1,
            broker_request_timeout=40,
            broker_rebalance_timeout=30,
            # Leaving the group would not end the process; `Heartbeat` does that.
            broker_max_poll_interval=7 * 24 * 3600,
            # How soon it notices new partitions, or a recreated topic.
            consumer_metadata_max_age_ms=5_000,
            # A reset would skip deleted records without recording the gap.
            consumer_auto_offset_reset="none",
            stream_buffer_maxsize=2,
            stream_wait_empty=False,
            table_standby_replicas=0,
            topic_allow_declare=False,
            topic_disable_leader=True,
            web_enabled=False,
            loop=asyncio.get_running_loop(),
        )
        self.polls = self.topic(*settings.topics, acks=False, value_serializer=_IdentityCodec())

    @override
    def _create_directories(self) -> None:
        """Do nothing. The app has no tables, so it needs no data directory."""

    @override
    def _new_transport(self) -> _Transport:
        return _Transport(self.conf.broker_consumer, self)

    async def commit_poll(self, poll: Poll) -> bool:
        """Commit the offsets of `poll`. Return False after a timeout, which calls for a retry."""
        if poll.generation_id != self.consumer_generation_id:
            # After a rebalance, this would undo what another worker has committed since.
            return True
        consumer: Any = self.consumer
        return bool(await consumer._commit(poll.ends))


def _create_credentials(settings: Settings) -> Credentials | None:
    context = create_tls_context(settings)
    if not settings.kafka_password:
        return faust.SSLCredentials(context) if context else None
    if settings.kafka_mechanism == "OAUTHBEARER":
        provider = AsyncTokenProvider(get_token_cache(settings))
        return OAuthCredentials(oauth_cb=provider, ssl_context=context)
    # Faust ignores the app's `ssl_context` with SASL, and would send the password unencrypted.
    return faust.SASLCredentials(
        username=settings.kafka_username or "",
        password=settings.kafka_password.get_secret_value(),
        mechanism=settings.kafka_mechanism,
        ssl_context=context,
    )
