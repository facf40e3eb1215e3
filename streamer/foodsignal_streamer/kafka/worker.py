"""The Kafka worker: it stores each poll in the database, and only then commits its offsets."""

import asyncio
import logging
import threading
from collections.abc import AsyncIterable, Awaitable, Callable, Sequence
from contextlib import suppress
from functools import partial

from foodsignal.utils.periodic import run_periodically
from foodsignal_streamer.heartbeat import Heartbeat
from foodsignal_streamer.kafka.batches import BatchTimeoutError, compute_batch_size
from foodsignal_streamer.kafka.faust_app import BatchApp
from foodsignal_streamer.kafka.flow_control import FlowControl, Poll
from foodsignal_streamer.kafka.poll_processor import PollChunk, PollProcessor
from foodsignal_streamer.kafka.positions import PositionMismatchError, move_positions
from foodsignal_streamer.kafka.resume import preview_plan
from foodsignal_streamer.kafka.topics import ensure_topics
from foodsignal_streamer.pipeline import BatchResult, Pipeline
from foodsignal_streamer.warm_up import compile_word_lists, release_free_memory

log = logging.getLogger(__name__)

_SUPERVISION_INTERVAL_SECONDS = 0.1
_POSITION_CHECK_INTERVAL_SECONDS = 15
_SHUTDOWN_TIMEOUT_SECONDS = 15


class Worker:
    """A Faust agent starts to classify each poll on arrival, and a task stores them in order."""

    def __init__(
        self,
        pipeline: Pipeline,
        heartbeat: Heartbeat,
        stop: threading.Event,
        on_result: Callable[[BatchResult], None],
    ) -> None:
        self._settings = pipeline.settings
        self._database = pipeline.database
        self._heartbeat = heartbeat
        self._stop = stop
        self._processor = PollProcessor(pipeline, heartbeat, stop, on_result)
        self._pending_polls = asyncio.Queue[tuple[Poll, Awaitable[list[PollChunk]]]](maxsize=1)
        # Held from a poll's first transaction until its offsets are committed.
        self._store_lock = asyncio.Lock()

    def run(self) -> None:
        """Consume until `stop` is set, then finish the poll that is being stored.

        Blocks, and raises if Faust or any stage fails.
        """
        ensure_topics(self._settings)
        compile_word_lists()
        release_free_memory()
        asyncio.run(self._run())

    async def _run(self) -> None:
        """Create the app, start the tasks, supervise them, and shut down."""
        app = self._create_app()
        faust_task = asyncio.create_task(app.start())
        store_task = asyncio.create_task(self._store_polls(app))
        position_task = asyncio.create_task(asyncio.to_thread(self._watch_positions, app.flow))
        log.info(
            "Consuming %s as the group %s", self._settings.kafka_topic, self._settings.kafka_group
        )
        try:
            await self._supervise_tasks(app, [faust_task, store_task, position_task])
        finally:
            # After a failure too, so that the other workers get the partitions immediately.
            await self._shutdown_app(app, store_task)

    def _create_app(self) -> BatchApp:
        app = BatchApp(self._settings, self._processor.resolve_starts)

        @app.agent(app.polls)
        async def classify_polls(polls: AsyncIterable[Poll]) -> None:
            async for poll in polls:
                # Not awaited here: one poll can use the GIL while another runs the networks.
                classification = asyncio.to_thread(self._processor.classify_poll, poll)
                await self._pending_polls.put((poll, asyncio.create_task(classification)))

        return app

    async def _supervise_tasks(self, app: BatchApp, tasks: Sequence[asyncio.Task[None]]) -> None:
        """Return when `stop` is set, raise if anything fails, and keep an idle worker healthy."""
        last_fetch_count = 0
        while not self._stop.is_set():
            await asyncio.sleep(_SUPERVISION_INTERVAL_SECONDS)
            for task in filter(asyncio.Task.done, tasks):
                task.result()
            if app.crash_reason or app.should_stop:
                raise RuntimeError("the Faust worker crashed") from app.crash_reason
            # Fetches continue behind a batch that hangs, so they count only while idle.
            is_idle = app.flow.is_idle and not self._store_lock.locked()
            if is_idle and app.flow.fetch_count != last_fetch_count:
                self._heartbeat.record_progress()
            last_fetch_count = app.flow.fetch_count

    async def _shutdown_app(self, app: BatchApp, store_task: asyncio.Task[None]) -> None:
        """Wait for the poll that is being stored, then leave the consumer group."""
        self._stop.set()
        async with self._store_lock:
            store_task.cancel()
        with suppress(TimeoutError):
            await asyncio.wait_for(app.stop(), _SHUTDOWN_TIMEOUT_SECONDS)

    async def _store_polls(self, app: BatchApp) -> None:
        while True:
            poll, classification = await self._pending_polls.get()
            chunks = await classification
            async with self._store_lock:
                if self._stop.is_set():
                    return
                if poll.sequence_number <= app.flow.last_discarded:
                    app.flow.finish_poll(poll)
                else:
                    await self._store_and_commit(app, poll, chunks)

    async def _store_and_commit(self, app: BatchApp, poll: Poll, chunks: list[PollChunk]) -> None:
        """Store `poll`, let the next one be fetched, commit the offsets, and resize the batches."""
        flow = app.flow
        try:
            results = await asyncio.to_thread(self._processor.store_poll, poll, chunks)
        except (PositionMismatchError, BatchTimeoutError) as error:
            log.warning("%s; reading again from the stored positions", error)
            if isinstance(error, BatchTimeoutError):
                flow.batch_size = error.retry_size
            flow.discard_issued_polls()
            flow.finish_poll(poll)
            return
        if results is None:
            return
        flow.stored_positions |= move_positions(poll.starts, poll.ends)
        flow.finish_poll(poll)
        await self._commit_offsets(app, poll)
        if results:
            flow.batch_size = self._compute_batch_size(flow.batch_size, chunks, results)

    async def _commit_offsets(self, app: BatchApp, poll: Poll) -> None:
        while not (await app.commit_poll(poll) or self._stop.is_set()):
            log.warning("The offset commit to Kafka timed out; retrying")
            self._heartbeat.record_progress(waiting=True)
        self._heartbeat.record_progress()

    def _compute_batch_size(
        self, batch_size: int, chunks: list[PollChunk], results: list[BatchResult]
    ) -> int:
        record_count = sum(chunk.batch.record_count for chunk in chunks)
        classify_seconds = sum(chunk.batch.seconds for chunk in chunks)
        store_seconds = sum(result.seconds for result in results) - classify_seconds
        next_size = compute_batch_size(batch_size, record_count, classify_seconds, store_seconds)
        return min(next_size, self._settings.batch_size)

    def _watch_positions(self, flow: FlowControl) -> None:
        check_positions = partial(self._check_positions, flow)
        run_periodically(check_positions, _POSITION_CHECK_INTERVAL_SECONDS, self._stop)

    def _check_positions(self, flow: FlowControl) -> None:
        """Request a seek after a restore or a recreated topic that no batch has revealed."""
        expected = dict(flow.stored_positions)
        if not expected:
            return
        actual = preview_plan(self._settings, self._database).positions
        partitions = expected.keys() & actual.keys()
        if not all(actual[tp].has_reached(expected[tp]) for tp in partitions):
            log.warning("The stored positions have moved back; reading again from them")
            flow.needs_seek = True
