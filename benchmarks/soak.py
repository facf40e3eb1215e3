"""The memory of `foodsignal up` with the default model, under comments and page requests.

python -m benchmarks.soak DATA_DIRECTORY [--minutes N] [--rate N]
"""

import argparse
import time
from collections.abc import Iterator
from itertools import batched
from pathlib import Path

import httpx

from benchmarks.reporting import print_table, read_memory_megabytes
from benchmarks.stream import Message, count_stored_comments, create_system, load_messages
from benchmarks.texts import CORPUS_FILES
from foodsignal_console.auth.tokens import add_token
from tests.support.comments import encode_message
from tests.support.system import System, ensure_servers, find_free_port, wait_until

PAGES = ("/", "/overview", "/merchants", "/search?q=拉肚子", "/metrics")
SAMPLE_COUNT = 10


def run_soak(system: System, comments: list[Message], rate: int) -> Iterator[tuple[str, ...]]:
    """Send `rate` comments and request one page each second, and yield memory samples."""
    port = find_free_port()
    token = add_token(system.database, "soak", "viewer", "benchmark")
    process = system.start("up", "--port", port)
    wait_until(lambda: "Consuming" in process.log())
    headers = {"authorization": f"Bearer {token}"}
    topic = system.overrides["kafka_topic"]
    sample_interval_seconds = len(comments) // rate // SAMPLE_COUNT
    with (
        system.create_producer() as producer,
        httpx.Client(base_url=f"http://127.0.0.1:{port}", headers=headers, timeout=60) as client,
    ):
        started_at = time.monotonic()
        for second, batch in enumerate(batched(comments, rate, strict=False), 1):
            for comment in batch:
                producer.send(topic, encode_message(comment), comment["merchant_id"].encode())
            client.get(PAGES[second % len(PAGES)]).raise_for_status()
            time.sleep(max(0, started_at + second - time.monotonic()))
            if second % sample_interval_seconds == 0:
                yield (
                    f"{(time.monotonic() - started_at) / 60:.0f}",
                    f"{count_stored_comments(system.database):,}",
                    f"{read_memory_megabytes(process.pid, 'RSS'):.0f}",
                )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--minutes", type=int, default=30)
    parser.add_argument("--rate", type=int, default=150, help="comments a second")
    arguments = parser.parse_args()
    count = 60 * arguments.minutes * arguments.rate
    comments = load_messages(arguments.data / CORPUS_FILES["short Chinese"], count)
    with ensure_servers() as urls, create_system(urls) as system:
        print_table(("minutes", "stored", "MB"), run_soak(system, comments, arguments.rate))


if __name__ == "__main__":
    main()
