"""One worker's rate and memory while it drains a large backlog, and the database's growth.

python -m benchmarks.backlog DATA_DIRECTORY [--comments N]
"""

import argparse
from pathlib import Path

from benchmarks.consumers import Consumer
from benchmarks.reporting import print_table
from benchmarks.stream import create_backlog, drain_backlog, load_messages
from benchmarks.texts import CORPUS_FILES
from tests.support.system import ensure_servers


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--comments", type=int, default=1_000_000)
    arguments = parser.parse_args()
    count = arguments.comments
    comments = load_messages(arguments.data / CORPUS_FILES["short Chinese"], count)
    with ensure_servers() as urls, create_backlog(urls, comments) as backlog:
        run = drain_backlog(urls, backlog, Consumer())
    rows = []
    for decile in range(1, 11):
        sample = run.find_sample(decile / 10)
        rate = run.compute_rate((decile - 1) / 10, decile / 10)
        memory = f"{sample.resident_megabytes:.0f}"
        rows.append((f"{sample.stored_count:,}", f"{rate:,.0f}", memory))
    print_table(("stored", "a second, over the last tenth", "MB"), rows)
    print(f"\nPeak {run.peak_megabytes:.0f} MB; {run.database_bytes / count:.0f} bytes a comment.")


if __name__ == "__main__":
    main()
