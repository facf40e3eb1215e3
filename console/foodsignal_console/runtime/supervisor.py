"""A long-running process: its threads, started and stopped together."""

import gc
import logging
import signal
import sys
import threading
from collections.abc import Callable
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path
from socket import socket
from typing import Self

from foodsignal.classifier.model import Model
from foodsignal.comments.search_index import run_indexer
from foodsignal.delivery.dispatcher import run_dispatcher
from foodsignal.delivery.redis_relay import Relay
from foodsignal.settings import Settings
from foodsignal.storage.migrate import get_schema_revision, open_database
from foodsignal.utils.periodic import run_periodically
from foodsignal_console.runtime import schedulers
from foodsignal_console.runtime.batch_logging import BatchLogger
from foodsignal_console.runtime.logging_config import enable_json_logging
from foodsignal_console.services.context import AppContext
from foodsignal_console.services.server_context import ServerContext
from foodsignal_schemas.errors import ConflictError, ServiceUnavailableError
from foodsignal_streamer.annotator import run_annotation_scheduler
from foodsignal_streamer.model_watcher import ModelWatcher
from foodsignal_streamer.pipeline import BatchResult
from foodsignal_trainer.recommender.repository import refresh_recommender

log = logging.getLogger(__name__)

_HEALTH_INTERVAL_SECONDS = 1
_GIL_SWITCH_INTERVAL_SECONDS = 0.0005


class Supervisor:
    """Runs threads until SIGTERM or SIGINT arrives, or until one of them fails.

    Leaving the `with` block stops and joins them, then raises the failure, if any.
    """

    def __init__(self, settings: Settings, *, upgrade: bool = False) -> None:
        log_format = settings.log_format or ("text" if sys.stderr.isatty() else "json")
        if log_format == "json":
            enable_json_logging()
        self._settings = settings
        self._database = open_database(settings, upgrade=upgrade)
        log.info("Using the database %s", self._database)
        self.context = ServerContext(settings, self._database, self._handle_batch)
        self._failure: BaseException | None = None
        for signal_number in (signal.SIGTERM, signal.SIGINT):
            signal.signal(signal_number, self._handle_signal)
        self._relay = Relay(settings, self._database) if settings.redis_url else None
        self._batch_logger = BatchLogger()
        self._threads = ExitStack()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, _: object, error: BaseException | None, __: object) -> None:
        self.context.stop.set()
        self._threads.close()
        if failure := self._failure or error:
            # If a newer version has migrated the database, raise that instead: it is the cause.
            with suppress(ServiceUnavailableError):
                get_schema_revision(self._database)
            raise failure

    def start_trainer(self) -> None:
        """Start the schedulers that refresh the model and refit the recommender."""
        database = self._database
        self._start_thread(partial(schedulers.run_refresh_scheduler, self._settings, database))
        self._start_thread(partial(schedulers.run_recommender_scheduler, database))

    def fit_recommender(self) -> None:
        """Fit the recommender once, in a thread of this process."""

        def fit_once(_stop: threading.Event) -> None:
            # An erasure during the fit invalidates it.
            with suppress(ConflictError):
                refresh_recommender(self._database)

        self._start_thread(fit_once)

    def start_pipeline(self, model_directory: Path | None) -> None:
        """Load the model, and start delivery, maintenance and annotation."""
        if self._relay:
            self._start_thread(self._relay.run)
        self._start_thread(partial(run_dispatcher, self._settings, self._database))
        self._start_thread(schedulers.MaintenanceJob(self._settings, self._database).run)
        annotate_command = schedulers.build_command("annotate", "--linger", "300")
        self._start_thread(partial(run_annotation_scheduler, self._database, annotate_command))
        self.context.model_directory = model_directory
        self.context.set_model_source(self._create_model_source(model_directory))
        self.context.heartbeat.record_progress()
        # Everything loaded so far is permanent, so garbage collections need not scan it.
        gc.freeze()
        # Each database response waits this long for the GIL while another thread classifies.
        sys.setswitchinterval(_GIL_SWITCH_INTERVAL_SECONDS)

    def start_http(self, listener: socket | None, *, with_console: bool) -> None:
        """Serve health and metrics on `listener`, and if `with_console` the pages and the API."""
        if listener:
            from foodsignal_console.web.server import run_server

            self._start_thread(partial(run_server, self.context, listener, with_console))
        if with_console:
            self._start_thread(partial(run_indexer, self._database))

    def run_worker(self) -> None:
        """Run the Kafka worker in this thread. Blocks until the process stops."""
        from foodsignal_streamer.kafka.worker import Worker

        context = self.context
        self._start_thread(context.heartbeat.exit_when_stuck)
        self._start_thread(partial(schedulers.run_schema_check, self._database))
        Worker(context.pipeline, context.heartbeat, context.stop, self._handle_batch).run()

    def wait_until_stopped(self) -> None:
        """Block until the process stops. It counts as healthy while the database responds."""
        run_periodically(self._check_database, _HEALTH_INTERVAL_SECONDS, self.context.stop)

    def _check_database(self) -> None:
        try:
            get_schema_revision(self._database)
        except ServiceUnavailableError:
            self.context.heartbeat.record_progress(waiting=True)
            raise
        self.context.heartbeat.record_progress()

    def _create_model_source(self, model_directory: Path | None) -> Callable[[], Model]:
        """Return a getter of the pinned model, or else of the current champion."""
        if self.context.is_model_pinned:
            pinned_context = AppContext(self._settings, model_directory=model_directory)
            model = pinned_context.model.require_safety().warm_up()
            log.info("Classifying with %s, whatever is promoted", model.name)
            return lambda: model
        watcher = ModelWatcher(self.context.registry)
        self._start_thread(watcher.run)
        return lambda: watcher.get_model().copy_with_threshold(self._settings.threshold)

    def _start_thread(self, target: Callable[[threading.Event], None]) -> None:
        """Run `target` with its own stop event.

        Threads stop in reverse order of starting, so the relay can still send the last events.
        """
        stop = threading.Event()

        def run_target() -> None:
            try:
                target(stop)
            except BaseException as error:
                self._failure = error
                self.context.stop.set()

        thread = threading.Thread(target=run_target, daemon=True)
        thread.start()
        self._threads.callback(thread.join)
        self._threads.callback(stop.set)

    def _handle_signal(self, signal_number: int, _frame: object) -> None:
        # A second signal kills the process, which loses nothing: uncommitted work is redelivered.
        signal.signal(signal_number, signal.SIG_DFL)
        self.context.stop.set()

    def _handle_batch(self, result: BatchResult) -> None:
        if result.events and self._relay:
            self._relay.notify_new_events()
        self.context.metrics.record_batch(result)
        self._batch_logger.log_batch(result)
