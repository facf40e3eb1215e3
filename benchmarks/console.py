"""The latency of each page and API list, and the intake rate, of `serve` on a large Postgres.

python -m benchmarks.console DATA_DIRECTORY [--comments N] [--merchants N] [--keep]

With --keep, the database of FOODSIGNAL_DATABASE_URL is filled once and reused.
"""

import argparse
import random
import re
import tempfile
import time
import uuid
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, nullcontext
from itertools import batched, product
from pathlib import Path

import httpx
import msgspec
import numpy as np
from sqlalchemy import func, select

from benchmarks.reporting import print_table
from benchmarks.texts import (
    CORPUS_FILES,
    SECONDS_PER_DAY,
    START_TIMESTAMP,
    build_messages,
    load_distinct_texts,
)
from foodsignal.classifier.bundle import STARTER_BUNDLE_DIRECTORY
from foodsignal.classifier.model import Model
from foodsignal.comments.search_index import index_next_segment
from foodsignal_console.auth.tokens import add_token
from foodsignal_schemas.messages import Record
from foodsignal_schemas.tables import comments
from foodsignal_streamer.pipeline import Pipeline
from tests.support.system import System, create_postgres_database, ensure_servers, wait_until

DAY_COUNT = 90
REQUESTS_PER_URL = 25
UNMATCHED_QUERY = "no comment says this"
# The corpus, the number of comments, and the comments per request.
INTAKE_RUNS = (
    ("short Chinese", 40_000, 1_000),
    ("15% unsafe", 20_000, 1_000),
    ("short Chinese", 500, 1),
)

_ALERT_QUERIES = (
    "",
    "?status=all&hazard=illness&region=york",
    "?merchant=kitchen 12",
    "?cursor={later_alerts}",
)
_SEARCH_QUERIES = (
    "",
    "?q=拉肚子",
    "?q=hair soup",
    f"?q={UNMATCHED_QUERY}",
    "?hazard=chemical",
    "?merchant_id={merchant_id}",
    "?unsafe=true&cursor={later_comments}",
)
_RANKING_QUERIES = ("", "?region=York", "?days=90")
URL_TEMPLATES = [
    *map("".join, product(("/", "/api/v1/alerts"), _ALERT_QUERIES)),
    *map("".join, product(("/search", "/api/v1/comments"), _SEARCH_QUERIES)),
    *map("".join, product(("/merchants", "/api/v1/merchants"), _RANKING_QUERIES)),
    *("/alerts/{alert_id}", "/alerts/{alert_id}/report", "/api/v1/alerts/{alert_id}"),
    *("/merchant?id={merchant_id}", "/api/v1/merchants/{merchant_id}"),
    *("/overview", "/overview?days=90", "/api/v1/overview", "/api/v1/vitals", "/metrics"),
    *("/comment?comment_id={comment}", "/review", "/api/v1/labels", "/api/v1/labels/queue", "/try"),
    *("/models", "/models/words", "/api/v1/models", "/api/v1/models/decisions", "/account"),
    *(f"/settings/{page}" for page in ("subscriptions", "terms", "rules", "people", "tokens")),
    *(f"/api/v1/{resource}" for resource in ("subscriptions", "watch-terms", "rules")),
]


def fill_database(system: System, data_directory: Path, count: int, merchant_count: int) -> None:
    """Store nine short Chinese comments for each long English one."""
    english_count = count // 10
    texts = load_distinct_texts(
        data_directory / CORPUS_FILES["short Chinese"], count - english_count
    )
    texts += load_distinct_texts(data_directory / CORPUS_FILES["long English"], english_count)
    random.Random(0).shuffle(texts)
    # The starter model only makes the filling faster. The server uses the default model.
    model = Model.load(STARTER_BUNDLE_DIRECTORY)
    pipeline = Pipeline(system.settings, system.database, lambda: model)
    for batch in batched(build_messages(texts, merchant_count, DAY_COUNT), 5_000, strict=False):
        records = [Record(msgspec.json.encode(comment), "fill", 0) for comment in batch]
        pipeline.process_records(records)
    while index_next_segment(system.database):
        pass
    with system.database.engine.connect() as connection:
        connection.execution_options(isolation_level="AUTOCOMMIT").exec_driver_sql("VACUUM ANALYZE")


def measure_urls(client: httpx.Client) -> Iterator[tuple[str, ...]]:
    """Yield each URL template with its first, median and p95 latency in milliseconds."""
    alert_page = client.get("/api/v1/alerts?limit=500").json()
    comment_page = client.get("/api/v1/comments?unsafe=true&limit=500").json()

    def measure_request(template: str) -> float:
        url = template.format(
            **random.choice(alert_page["items"]),
            comment=random.choice(comment_page["items"])["id"],
            later_alerts=alert_page["next"],
            later_comments=comment_page["next"],
        )
        return 1_000 * client.get(url).raise_for_status().elapsed.total_seconds()

    for template in URL_TEMPLATES:
        milliseconds = [measure_request(template) for _ in range(REQUESTS_PER_URL)]
        values = milliseconds[0], *np.quantile(milliseconds, [0.5, 0.95])
        yield f"`{template}`", *(f"{value:.0f}" for value in values)


def measure_full_scan(client: httpx.Client) -> float:
    """Return the seconds to page through a search that matches no comment."""
    started_at = time.monotonic()
    query = {"q": UNMATCHED_QUERY}
    while cursor := client.get("/api/v1/comments", params=query).json()["next"]:
        query["cursor"] = cursor
    return time.monotonic() - started_at


def measure_intake(
    client: httpx.Client, data_directory: Path, merchant_count: int
) -> Iterator[tuple[str, ...]]:
    def post_comments(body: bytes) -> int:
        return client.post("/api/v1/comments", content=body).raise_for_status().json()["stored"]

    for corpus, count, request_size in INTAKE_RUNS:
        # A new platform, so that no id is a duplicate.
        overrides = {
            "created_at": START_TIMESTAMP + SECONDS_PER_DAY * DAY_COUNT - 1,
            "platform": uuid.uuid4().hex[:6],
        }
        texts = load_distinct_texts(data_directory / CORPUS_FILES[corpus], count)
        payloads = [comment | overrides for comment in build_messages(texts, merchant_count, 1)]
        bodies = list(map(msgspec.json.encode, batched(payloads, request_size, strict=True)))
        started_at = time.monotonic()
        with ThreadPoolExecutor(2) as pool:
            stored_count = sum(pool.map(post_comments, bodies))
        rate = stored_count / (time.monotonic() - started_at)
        yield corpus, f"{request_size:,}", f"{rate:,.0f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--comments", type=int, default=1_000_000)
    parser.add_argument("--merchants", type=int, default=50_000)
    parser.add_argument("--keep", action="store_true")
    arguments = parser.parse_args()
    use_database = nullcontext if arguments.keep else create_postgres_database
    with (
        ensure_servers() as urls,
        tempfile.TemporaryDirectory() as directory,
        use_database(urls["database_url"]) as database_url,
        closing(System(Path(directory), urls | {"database_url": database_url})) as system,
    ):
        if not system.count_rows(comments):
            fill_database(system, arguments.data, arguments.comments, arguments.merchants)
        with system.database.open_connection() as connection:
            query = select(func.count(), func.count(comments.c.merchant_id.distinct()))
            comment_count, merchant_count = connection.execute(query).one()
        print(f"{comment_count:,} comments of {merchant_count:,} merchants")
        server = system.start("serve", "--port", 0)
        base_url = wait_until(lambda: re.search(r"http://[\d.:]+", server.log()))[0]
        token = add_token(system.database, uuid.uuid4().hex, "admin", "benchmark")
        headers = {"authorization": f"Bearer {token}"}
        with httpx.Client(base_url=base_url, headers=headers, timeout=60) as client:
            print_table(("address", "first call, ms", "median", "p95"), measure_urls(client))
            print(f"\nA search that matches no comment takes {measure_full_scan(client):.1f} s.")
            print_table(
                ("texts", "a request", "comments a second, by two clients"),
                measure_intake(client, arguments.data, arguments.merchants),
            )


if __name__ == "__main__":
    main()
