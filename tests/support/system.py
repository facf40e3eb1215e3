"""Foodsignal as its users run it: real processes, with a private database, topic and stream."""

import json
import os
import shlex
import socket
import subprocess
import sys
import tempfile
import threading
import time
import uuid
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from kafka import KafkaProducer
from kafka.errors import CoordinatorNotAvailableError, UnknownTopicOrPartitionError
from sqlalchemy import func, make_url, select

from foodsignal.alerts.outbox import count_unsent
from foodsignal.delivery.redis_relay import connect_redis
from foodsignal.settings import ENV_PREFIX, Settings
from foodsignal.storage.database import Database
from foodsignal.storage.migrate import open_database
from foodsignal.utils.retry import retry_with_backoff
from foodsignal_streamer.kafka.topics import ensure_topics, measure_lag, open_admin_client
from tests.support.comments import encode_message

ROOT = Path(__file__).parents[2]
URL_SETTING_NAMES = ("kafka_url", "database_url", "redis_url")
_SERVER_NAMES = {"kafka_url": "kafka", "database_url": "postgres", "redis_url": "redis"}
_MAIN_MODULE = "foodsignal_console"


class Servers:
    """Dedicated servers, which a test may stop, kill or reconfigure."""

    def __init__(self, directory):
        self.directory = Path(directory)
        self.directory.chmod(0o711)

    def run(self, *arguments):
        env = os.environ | {"SERVERS_DIR": str(self.directory)}
        return subprocess.check_output([ROOT / "scripts/servers", *arguments], env=env, text=True)

    def start(self, *names):
        """Start these servers, or all of them, and return their URLs by setting name."""
        urls = {}
        for line in self.run("start", *names).splitlines():
            variable, url = shlex.split(line)[1].split("=", 1)
            urls[variable.removeprefix(ENV_PREFIX).lower()] = url
        return urls

    def send_signal(self, name, signal_number):
        os.kill(int((self.directory / f"{name}.pid").read_text()), signal_number)


@contextmanager
def start_dedicated_servers():
    with tempfile.TemporaryDirectory(prefix="foodsignal-") as directory:
        servers = Servers(directory)
        try:
            yield servers
        finally:
            servers.run("stop")


@contextmanager
def ensure_servers():
    """Yield the three server URLs from the environment, starting any server that it omits."""
    urls = {name: os.environ.get(ENV_PREFIX + name.upper()) for name in URL_SETTING_NAMES}
    missing_servers = [_SERVER_NAMES[name] for name, url in urls.items() if not url]
    with start_dedicated_servers() as servers:
        yield urls | (servers.start(*missing_servers) if missing_servers else {})


@contextmanager
def create_postgres_database(url, template="template1"):
    """Yield the URL of a new database on the server at `url`, and drop it afterwards."""
    name = f"test_{uuid.uuid4().hex}"
    engine = Database.from_settings(Settings(database_url=url)).engine
    with engine.connect().execution_options(isolation_level="AUTOCOMMIT") as admin:
        admin.exec_driver_sql(f"CREATE DATABASE {name} TEMPLATE {template}")
        try:
            yield make_url(url).set(database=name).render_as_string(hide_password=False)
        finally:
            admin.exec_driver_sql(f"DROP DATABASE {name} WITH (FORCE)")
    engine.dispose()


def wait_until(condition, timeout_seconds=90):
    """Return the first true value of `condition()`, or fail after `timeout_seconds`."""
    start_time = time.monotonic()
    while not (result := condition()):
        elapsed = time.monotonic() - start_time
        assert elapsed < timeout_seconds, f"the condition is still false after {timeout_seconds} s"
        # Back off, or the polling takes the CPU from the process that it waits for.
        time.sleep(min(0.5, 0.05 + elapsed / 10))
    return result


def find_free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def parse_json_lines(text):
    return [json.loads(line) for line in text.split("\n") if line]


class Cli:
    """Runs `foodsignal` with these settings, and none from the environment."""

    def __init__(self, directory, **settings):
        self.directory = directory
        self.overrides = {"home": directory / "home"} | settings
        self.processes = []

    @property
    def settings(self):
        return Settings(**dict.fromkeys(URL_SETTING_NAMES) | self.overrides)

    def build_process_options(self, arguments, settings, module=_MAIN_MODULE, python_path=None):
        env = {name: value for name, value in os.environ.items() if not name.startswith(ENV_PREFIX)}
        for name, value in (self.overrides | settings).items():
            if value:
                env[ENV_PREFIX + name.upper()] = str(value)
        if python_path:
            env["PYTHONPATH"] = str(python_path)
        command = [sys.executable, "-m", module, *map(str, arguments)]
        return {"args": command, "env": env, "cwd": ROOT}

    def run(self, *arguments, status=0, input=None, **settings):
        """Run a command to completion, and assert that it exits with `status`."""
        options = self.build_process_options(arguments, settings)
        result = subprocess.run(**options, input=input, capture_output=True, text=True, timeout=300)
        assert result.returncode == status, result.stderr
        return result

    def run_json(self, *arguments, **settings):
        return parse_json_lines(self.run(*arguments, "--json", **settings).stdout)

    def start(self, *arguments, module=_MAIN_MODULE, python_path=None, **settings):
        """Start a command, and return its process, whose `log()` returns the output so far."""
        options = self.build_process_options(arguments, settings, module, python_path)
        log_file = self.directory / f"process-{len(self.processes)}.log"
        with log_file.open("w") as output:
            process = subprocess.Popen(**options, stdout=output, stderr=output)
        process.log = log_file.read_text
        self.processes.append(process)
        return process

    def close(self):
        for process in self.processes:
            process.kill()
            process.wait()
            print(process.log()[-6000:], file=sys.stderr)


class System(Cli):
    """A `Cli` on real servers, with access to its topic, database and Redis stream."""

    def __init__(self, directory, urls, **settings):
        name = f"test-{uuid.uuid4().hex}"
        defaults = {
            "kafka_topic": name,
            "kafka_group": name,
            "redis_stream": name,
            "kafka_partitions": 4,
        }
        super().__init__(directory, **urls | defaults | settings)
        self.database = open_database(self.settings)
        self.redis = connect_redis(self.settings)

    def create_producer(self, **options):
        ensure_topics(self.settings)
        producer = KafkaProducer(bootstrap_servers=self.settings.brokers, linger_ms=20, **options)
        return closing(producer)

    def send_messages(self, messages, *, keyed=True, topic=None, partition=None, **options):
        """Produce `messages`. If `keyed`, a merchant's messages share one partition."""
        topic = topic or self.settings.topics[0]
        with self.create_producer(**options) as producer:
            for index, message in enumerate(messages):
                key = message["merchant_id"] if keyed and isinstance(message, dict) else str(index)
                producer.send(topic, encode_message(message), key.encode(), partition=partition)
            producer.flush()

    def get_rows(self, table):
        with self.database.open_connection() as connection:
            return connection.execute(select(table)).all()

    def count_rows(self, table):
        with self.database.open_connection() as connection:
            return connection.scalar(select(func.count()).select_from(table))

    def get_events(self):
        entries = self.redis.xrange(self.settings.redis_stream)
        return [json.loads(fields[b"event"]) for _, fields in entries]

    def measure_lag(self):
        # The broker may be restarting.
        return retry_with_backoff(lambda: measure_lag(self.settings), threading.Event())

    def count_group_members(self):
        """Return the number of workers in the consumer group, or 0 during a rebalance."""
        group = self.settings.kafka_group
        with open_admin_client(self.settings) as admin:
            try:
                description = admin.describe_groups([group])[group]
            except CoordinatorNotAvailableError:
                # A new broker creates its coordinator on the first request.
                return 0
        return len(description["members"]) if description["group_state"] == "Stable" else 0

    def wait_until_caught_up(self):
        """Wait until every message is committed and every event is relayed.

        The timeout restarts whenever the backlog shrinks, so a slow machine does not exceed it.
        """
        smallest_backlog = (float("inf"), 0)

        def has_progressed():
            nonlocal smallest_backlog
            was_running = any(process.poll() is None for process in self.processes)
            backlog = self.measure_lag(), count_unsent(self.database)
            assert was_running or not any(backlog), f"all processes exited; (lag, unsent) {backlog}"
            is_smaller = backlog < smallest_backlog
            smallest_backlog = min(smallest_backlog, backlog)
            return is_smaller

        wait_until(has_progressed)
        while any(smallest_backlog):
            time.sleep(0.2)
            wait_until(has_progressed)

    def close(self):
        super().close()
        self.database.engine.dispose()
        for key in self.redis.scan_iter(f"{self.settings.redis_stream}*", 1000):
            self.redis.delete(key)
        with open_admin_client(self.settings) as admin, suppress(UnknownTopicOrPartitionError):
            admin.delete_topics(self.settings.topics)
