"""Throughput from Kafka to committed rows and alerts, for the worker and its baselines."""

import math
import tempfile
import time
import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import NamedTuple

from confluent_kafka import Producer
from sqlalchemy import inspect

from benchmarks.consumers import Consumer
from benchmarks.reporting import read_memory_megabytes
from benchmarks.texts import build_messages, load_distinct_texts
from foodsignal.delivery.redis_relay import connect_redis
from foodsignal.storage.database import Database
from foodsignal_streamer.kafka.topics import ensure_topics
from tests.support.comments import encode_message
from tests.support.system import Cli, System, create_postgres_database

type Message = dict[str, object]

_MERCHANT_COUNT = 100_000
_DAY_COUNT = 30
_SAMPLE_INTERVAL_SECONDS = 0.1
# The second is the table's name in version 0.1.
_COUNT_TABLE_NAMES = ("daily_counts", "tallies")


class Sample(NamedTuple):
    seconds: float
    stored_count: int
    resident_megabytes: float


class Run(NamedTuple):
    # One for each time that the count of stored comments had changed.
    samples: list[Sample]
    peak_megabytes: float
    report_count: int
    database_bytes: int

    def find_sample(self, fraction: float) -> Sample:
        """Return the first sample at which `fraction` of the run's comments were stored."""
        threshold = fraction * self.samples[-1].stored_count
        return next(sample for sample in self.samples if sample.stored_count >= threshold)

    def compute_rate(self, start_fraction: float = 0, end_fraction: float = 1) -> float:
        """Return comments per second between two fractions. Start-up is never included."""
        first = self.find_sample(start_fraction)
        last = self.find_sample(end_fraction)
        if first is last:
            raise ValueError(f"no batch follows {first.stored_count:,} comments; send more")
        return (last.stored_count - first.stored_count) / (last.seconds - first.seconds)


class Backlog(NamedTuple):
    """A topic that already holds its comments."""

    comment_count: int
    # What a consumer needs to read the topic.
    settings: dict[str, str]


def load_messages(path: Path, count: int) -> list[Message]:
    """Return `count` comments with the texts of `path`, from 100,000 merchants over 30 days."""
    return build_messages(load_distinct_texts(path, count), _MERCHANT_COUNT, _DAY_COUNT)


@contextmanager
def create_system(urls: dict[str, str]) -> Iterator[System]:
    """Yield a system with a new database and topic."""
    with (
        tempfile.TemporaryDirectory() as directory,
        create_postgres_database(urls["database_url"]) as database_url,
    ):
        system_urls = urls | {"database_url": database_url}
        with closing(System(Path(directory), system_urls, kafka_partitions=12)) as system:
            yield system


@contextmanager
def open_producer(system: System) -> Iterator[Callable[[str, bytes], None]]:
    """Yield a function that sends a key and a value to the system's topic, and flush on exit.

    It uses librdkafka, because a producer in Python would take a large share of two cores.
    """
    settings = system.settings
    ensure_topics(settings)
    options = {
        "bootstrap.servers": ",".join(settings.brokers),
        "compression.type": "lz4",
        "queue.buffering.max.messages": 0,
    }
    producer = Producer(options)
    # Connects, so that the first message is not delayed.
    producer.list_topics(settings.kafka_topic)
    yield lambda key, value: producer.produce(settings.kafka_topic, value, key)
    producer.flush()


@contextmanager
def create_backlog(
    urls: dict[str, str],
    comments: list[Message],
    serialize: Callable[[Message], bytes] = encode_message,
    **settings: str,
) -> Iterator[Backlog]:
    """Yield a new topic that holds `comments`, keyed by merchant. Consumers get `settings`."""
    with create_system(urls) as system:
        with open_producer(system) as send_message:
            for comment in comments:
                send_message(comment["merchant_id"], serialize(comment))
        yield Backlog(len(comments), settings | {"kafka_topic": system.settings.kafka_topic})


def count_stored_comments(database: Database, table_name: str = _COUNT_TABLE_NAMES[0]) -> int:
    """Sum the daily counts, because counting the rows would cost more than storing them."""
    query = f"SELECT sum(count) FROM {table_name} WHERE scope = 'platform' AND kind = 'comments'"
    return _query_number(database, query)


def drain_backlog(
    urls: dict[str, str], backlog: Backlog, consumer: Consumer, max_seconds: float = math.inf
) -> Run:
    """Let `consumer` store `backlog` in a new database, for `max_seconds` from its first batch."""
    with _create_empty_installation(urls) as (cli, database):
        process = consumer.start_process(cli, **backlog.settings)

        def wait_for_next_sample() -> None:
            time.sleep(_SAMPLE_INTERVAL_SECONDS)
            if process.poll() is not None:
                raise RuntimeError(f"{consumer.name} exited:\n{process.log()}")

        while not (table_name := _find_count_table(database)):
            wait_for_next_sample()
        samples: list[Sample] = []
        stored_count = 0
        while stored_count < backlog.comment_count:
            wait_for_next_sample()
            previous_count = stored_count
            stored_count = count_stored_comments(database, table_name)
            if stored_count > previous_count:
                resident_megabytes = read_memory_megabytes(process.pid, "RSS")
                samples.append(Sample(time.monotonic(), stored_count, resident_megabytes))
                if samples[-1].seconds - samples[0].seconds >= max_seconds:
                    break
        return Run(
            samples,
            read_memory_megabytes(process.pid),
            report_count=_query_number(database, "SELECT count(*) FROM reports"),
            database_bytes=_query_number(database, "SELECT pg_database_size(current_database())"),
        )


def compare_consumers(
    urls: dict[str, str],
    pairs: Sequence[tuple[Consumer, Backlog]],
    run_count: int,
    max_seconds: float = math.inf,
) -> dict[str, list[Run]]:
    """Return `run_count` runs of each consumer on its backlog, by the consumer's name."""
    runs_by_name: dict[str, list[Run]] = {consumer.name: [] for consumer, _ in pairs}
    # Interleaved, so that a slow minute on the machine affects every consumer.
    for _ in range(run_count):
        for consumer, backlog in pairs:
            runs_by_name[consumer.name].append(drain_backlog(urls, backlog, consumer, max_seconds))
    return runs_by_name


@contextmanager
def _create_empty_installation(urls: dict[str, str]) -> Iterator[tuple[Cli, Database]]:
    """Yield a new group, stream and database. It has no tables, so that any version can use it."""
    name = f"benchmark-{uuid.uuid4().hex}"
    with (
        tempfile.TemporaryDirectory() as directory,
        create_postgres_database(urls["database_url"]) as database_url,
    ):
        settings = urls | {"database_url": database_url, "kafka_group": name, "redis_stream": name}
        cli = Cli(Path(directory), **settings)
        database = Database.from_settings(cli.settings)
        try:
            yield cli, database
        finally:
            for process in cli.processes:
                process.kill()
                process.wait()
            database.engine.dispose()
            connect_redis(cli.settings).delete(name, f"{name}:sent")


def _find_count_table(database: Database) -> str | None:
    table_names = inspect(database.engine).get_table_names()
    return next((name for name in _COUNT_TABLE_NAMES if name in table_names), None)


def _query_number(database: Database, query: str) -> int:
    with database.open_connection() as connection:
        return connection.exec_driver_sql(query).scalar() or 0
