"""One worker's rate on an Avro topic, against its rate on the same comments in JSON.

python -m benchmarks.avro DATA_DIRECTORY [--comments N] [--runs N]
"""

import argparse
import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from statistics import median

from confluent_kafka.schema_registry.avro import AvroSerializer

from benchmarks.consumers import Consumer
from benchmarks.reporting import format_median_and_range, print_table
from benchmarks.stream import Backlog, Message, compare_consumers, create_backlog, load_messages
from benchmarks.texts import CORPUS_FILES
from tests.support.mock_registry import MockRegistry
from tests.support.system import ensure_servers

_SCHEMA = {
    "type": "record",
    "name": "Comment",
    "fields": [
        {"name": "id", "type": "string"},
        {"name": "merchant_id", "type": "string"},
        {"name": "merchant_name", "type": ["null", "string"]},
        {"name": "region", "type": ["null", "string"]},
        {"name": "author_id", "type": ["null", "string"]},
        {"name": "created_at", "type": {"type": "long", "logicalType": "timestamp-millis"}},
        {"name": "text", "type": ["null", "string"]},
    ],
}


@contextmanager
def create_avro_backlog(urls: dict[str, str], comments: list[Message]) -> Iterator[Backlog]:
    with MockRegistry() as registry:
        serialize = registry.create_serializer(AvroSerializer, json.dumps(_SCHEMA))

        def serialize_comment(comment: Message) -> bytes:
            return serialize(comment | {"created_at": comment["created_at"] * 1_000})

        with create_backlog(
            urls, comments, serialize_comment, schema_registry_url=registry.url
        ) as backlog:
            yield backlog


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--comments", type=int, default=40_000)
    parser.add_argument("--runs", type=int, default=3)
    arguments = parser.parse_args()
    # The shortest texts, for which the conversion is the largest share of the work.
    comments = load_messages(arguments.data / CORPUS_FILES["short Chinese"], arguments.comments)
    with (
        ensure_servers() as urls,
        create_backlog(urls, comments) as json_backlog,
        create_avro_backlog(urls, comments) as avro_backlog,
    ):
        pairs = (Consumer("JSON"), json_backlog), (Consumer("Avro"), avro_backlog)
        runs_by_format = compare_consumers(urls, pairs, arguments.runs)
    json_rate = median(run.compute_rate() for run in runs_by_format["JSON"])
    rows = []
    for name, runs in runs_by_format.items():
        rates = [run.compute_rate() for run in runs]
        ratio = f"{median(rates) / json_rate:.0%}"
        rows.append((name, format_median_and_range(rates), ratio, f"{runs[0].report_count:,}"))
    print_table(("format", "comments a second", "of the JSON rate", "reports"), rows)


if __name__ == "__main__":
    main()
