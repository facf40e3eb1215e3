"""Every Foodsignal process under a supervisor, with continuous traffic while faults occur."""

import math
import random
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from itertools import batched
from typing import NamedTuple

from sqlalchemy import func, select

from foodsignal.classifier.bundle import Bundle
from foodsignal.delivery.channels.factory import add_subscription
from foodsignal.delivery.subscriptions import Subscription
from foodsignal.registry import Registry
from foodsignal.utils.periodic import run_periodically
from foodsignal.utils.retry import retry_with_backoff
from foodsignal_schemas.tables import comments
from tests.faults import fault_injection
from tests.support.comments import (
    ILLNESS_TEXT,
    SAFE_TEXT,
    encode_message,
    make_comment,
    make_examples,
)
from tests.support.mock_receivers import Receiver
from tests.support.proxy import Proxy
from tests.support.system import System, wait_until

PROBE_MERCHANT_ID = "probes"
WORKER_NAMES = ("worker 1", "worker 2")
_COMMANDS = dict.fromkeys(WORKER_NAMES, ("stream",)) | {
    "serve": ("serve", "--port", 0),
    "trainer": ("trainer",),
}
_SEND_SECONDS = 2.5
_SEND_STEP_COUNT = 30


class AcknowledgedMessage(NamedTuple):
    partition: int
    offset: int
    value: bytes


def generate_traffic(count, seed, unsafe_share):
    """Return the keys and values of one day's comments, with repeats, edits and invalid messages.

    Within one day, no alert depends on how far the other partitions have been consumed.
    """
    rng = random.Random(seed)
    merchant_count = max(20, count // 100)
    traffic = []
    for index, example in enumerate(make_examples(count, seed, unsafe_share)):
        merchant_id = f"m{rng.randrange(merchant_count)}"
        minute = 1_400 * index / count
        comment = make_comment(
            f"c{index}", example.text, merchant_id, minute, author_id=f"u{index % 9_973}"
        )
        messages = [comment]
        draw = rng.random()
        if draw < 0.01:
            messages.append(comment)
        elif draw < 0.01 + unsafe_share / 10:
            edited_text = f"{example.text}; later {ILLNESS_TEXT}"
            messages.append(comment | {"text": edited_text, "updated_at": comment["created_at"]})
        elif draw > 0.999:
            messages.append({"text": f"no merchant {index}"})
        traffic += [(merchant_id.encode(), encode_message(message)) for message in messages]
    return traffic


def _split_evenly(items, part_count):
    return batched(items, math.ceil(len(items) / part_count), strict=False)


class FaultHarness:
    def __init__(self, directory, urls, bundle_directory, seed, servers=None):
        self.directory = directory
        self.bundle_directory = bundle_directory
        self.rng = random.Random(seed)
        self.servers = servers
        # Every message that Kafka acknowledged, except probes.
        self.acknowledged = []
        # For each partition, the offset below which a fault has deleted the records.
        self.log_start_offsets = {}
        # The number of exits by command and status.
        self.exits = Counter()
        self._probe_count = 0
        self._exit_stack = ExitStack()
        self._stop = threading.Event()
        self._supervisor_lock = threading.Lock()

        settings = {"console_url": "https://console.example", "allow_private_webhooks": True}
        # A food warning depends on how far the other partitions have been consumed.
        settings["food_merchants"] = 1_000_000
        self.system = self._close_on_exit(System(directory, urls, **settings))
        self.receiver = self._close_on_exit(Receiver())
        self.proxies = {
            name: self._close_on_exit(Proxy(urls[name])) for name in ("database_url", "redis_url")
        }
        self._producer = self._exit_stack.enter_context(self.system.create_producer())
        self._topic = self.system.settings.kafka_topic

        self.bundle = Bundle.load(bundle_directory)
        self.registry = Registry(self.system.settings, self.system.database)
        self.registry.publish_and_promote(self.bundle, "faults", "")
        subscription = Subscription("hook", "webhook", self.receiver.get_url("hook"))
        add_subscription(self.system.settings, self.system.database, subscription)

        self._processes = {name: self.start(*command) for name, command in _COMMANDS.items()}
        self._start_supervisor()

    def run(self, traffic, faults):
        """Yield each fault, and the seconds from its end until every partition had caught up."""
        self.probe_partitions()
        with ThreadPoolExecutor(1) as executor:
            for fault, messages in zip(faults, _split_evenly(traffic, len(faults)), strict=True):
                sending = executor.submit(self.send_traffic, messages)
                time.sleep(self.rng.uniform(0.2, _SEND_SECONDS / 2))
                fault(self)
                end_time = time.monotonic()
                sending.result()
                self.probe_partitions()
                yield fault, time.monotonic() - end_time

    def start(self, *command):
        """Start an unsupervised process that has injectable faults and uses the proxies."""
        urls = {name: proxy.url for name, proxy in self.proxies.items()}
        return self.system.start(*command, module=fault_injection.__name__, **urls)

    def get_process(self, name):
        """Return the process `name`, waiting for its restart if it has exited."""
        return wait_until(lambda: self._processes[name].poll() is None and self._processes[name])

    @contextmanager
    def stop_processes(self, names=tuple(_COMMANDS)):
        """Stop these processes, by default all. The supervisor restarts them after the block."""
        with self._supervisor_lock:
            processes = [self._processes[name] for name in names]
            for process in processes:
                process.terminate()
            for process in processes:
                process.wait(120)
            yield

    def trigger_fault(self, fault):
        """Enable an `InjectedFault`, and send probes until a worker has hit it."""
        trigger_file = fault.enable_in(self.system.settings.home)
        while trigger_file.exists():
            self._send_probes()
            time.sleep(0.2)

    def restart_server(self, name, signal_number):
        self.servers.send_signal(name, signal_number)
        self.servers.run("stop", name)
        self.servers.start(name)

    def send_traffic(self, traffic, seconds=_SEND_SECONDS):
        """Produce `traffic` over `seconds`, and record where Kafka put each message."""
        futures = []
        for batch in _split_evenly(traffic, _SEND_STEP_COUNT):
            futures += [self._producer.send(self._topic, value, key) for key, value in batch]
            time.sleep(seconds / _SEND_STEP_COUNT)
        for future, (_, value) in zip(futures, traffic, strict=True):
            ack = future.get(timeout=120)
            self.acknowledged.append(AcknowledgedMessage(ack.partition, ack.offset, value))

    def probe_partitions(self):
        """Send a new comment to each partition, and wait until all of them are stored."""
        ids = self._send_probes()

        def count_stored():
            with self.system.database.open_connection() as connection:
                return connection.scalar(select(func.count()).where(comments.c.id.in_(ids)))

        wait_until(lambda: retry_with_backoff(count_stored, self._stop) == len(ids), 180)

    def close(self):
        self._exit_stack.close()

    def _close_on_exit(self, resource):
        return self._exit_stack.enter_context(closing(resource))

    def _start_supervisor(self):
        arguments = self._restart_exited_processes, 0.2, self._stop
        supervisor = threading.Thread(target=run_periodically, args=arguments)
        supervisor.start()
        self._exit_stack.callback(supervisor.join)
        self._exit_stack.callback(self._stop.set)

    def _restart_exited_processes(self):
        with self._supervisor_lock:
            for name, command in _COMMANDS.items():
                status = self._processes[name].poll()
                if status is not None:
                    self.exits[command[0], status] += 1
                    self._processes[name] = self.start(*command)

    def _send_probes(self):
        self._probe_count += 1
        partitions = range(self.system.settings.kafka_partitions)
        ids = [f"probe {self._probe_count} {partition}" for partition in partitions]
        for partition, comment_id in enumerate(ids):
            probe = make_comment(comment_id, SAFE_TEXT, PROBE_MERCHANT_ID)
            self._producer.send(self._topic, encode_message(probe), partition=partition)
        return ids
