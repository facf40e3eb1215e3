"""The latency of the ranking on Postgres, with synthetic rows that SQL generates in seconds.

python -m benchmarks.ranking [--comments N] [--merchants N] [--keep]

Only the tables that the ranking reads are filled. `benchmarks.console` measures real comments.
With --keep, the database of FOODSIGNAL_DATABASE_URL is filled once and reused.
"""

import argparse
import os
from collections.abc import Iterator
from contextlib import closing, nullcontext
from itertools import product

import numpy as np
from sqlalchemy import select, text

from benchmarks.reporting import print_table
from foodsignal.settings import Settings
from foodsignal.storage.database import Database
from foodsignal.storage.migrate import open_database
from foodsignal_schemas.tables import reports
from tests.support.system import create_postgres_database, ensure_servers
from tests.support.web_server import WebServer

REQUESTS_PER_URL = 25
QUERIES = (
    "days=30",
    "days=90",
    "days=90&sort=risk",
    "days=90&region=york",
    "days=90&hazard=illness&severity=warning",
)
# Merchant volumes are skewed, and 2% of the comments of 90 days are reports.
_FILL_STATEMENTS = (
    "SELECT setseed(0)",
    """CREATE TEMPORARY TABLE generated AS
    SELECT number, 'm' || floor(:merchant_count * random() ^ 2) AS merchant_id,
        timestamptz '2026-06-01Z' + interval '90 days' * ((number - 1.0) / :comment_count) AS at,
        random() < 0.02 AS is_report, random() AS draw
    FROM generate_series(1, :comment_count) AS number""",
    """INSERT INTO daily_counts
    SELECT scope, subject, (at AT TIME ZONE 'UTC')::date - date '0001-01-01' + 1, kind, 0, count(*)
    FROM generated,
        LATERAL (VALUES ('merchant', merchant_id), ('platform', '')) AS subjects (scope, subject),
        unnest(CASE
            WHEN NOT is_report THEN ARRAY['comments']
            WHEN draw < 0.4 THEN ARRAY['comments', 'reports', 'illness']
            ELSE ARRAY['comments', 'reports', 'hygiene']
        END) AS kind
    GROUP BY 1, 2, 3, 4""",
    """INSERT INTO reports (comment_id, platform, alert_id, state, merchant_id, at, author_id,
        text_digest, hazards, facts, excerpt, severity, reason, score)
    SELECT number, '', merchant_id, 'counts', merchant_id, at, 'u' || number, md5(number::text),
        json_build_array(CASE WHEN draw < 0.4 THEN 'illness' ELSE 'hygiene' END),
        '{"symptoms": ["vomiting"]}', repeat('a quote ', 10),
        CASE WHEN draw < 0.02 THEN 'critical' WHEN draw < 0.15 THEN 'warning' ELSE 'notice' END,
        CASE
            WHEN draw < 0.02 THEN '{"rule": "severe_report", "about": "ambulance"}'
            WHEN draw < 0.15 THEN '{"rule": "severe_report", "about": "medical_care"}'
            ELSE '{"rule": "report"}'
        END::json,
        0.5 + random() / 2
    FROM generated WHERE is_report""",
    """INSERT INTO alerts (id, merchant_id, number, merchant_name, region, severity, reason,
        hazards, opened_at, last_report_at, touched_at, announced, audit_entry_count, events)
    SELECT merchant_id, merchant_id, 1, 'Kitchen ' || merchant_id,
        CASE WHEN random() < 0.125 THEN 'York' ELSE 'Leeds' END, 'notice', '{"rule": "report"}',
        '[]', min(at), max(at), max(at), true, 0, '[]'
    FROM reports GROUP BY merchant_id""",
    "VACUUM ANALYZE",
)


def fill_database(database: Database, comment_count: int, merchant_count: int) -> None:
    values = {"comment_count": comment_count, "merchant_count": merchant_count}
    with database.engine.execution_options(isolation_level="AUTOCOMMIT").connect() as connection:
        if connection.execute(select(reports).limit(1)).first():
            return
        for statement in _FILL_STATEMENTS:
            connection.execute(text(statement), values)


def measure_urls(server: WebServer) -> Iterator[tuple[str, ...]]:
    """Yield each URL with its least, median and p95 latency in milliseconds."""
    client = server.create_token_client("viewer")
    for url in map("?".join, product(("/merchants", "/api/v1/merchants"), QUERIES)):
        milliseconds = [
            1_000 * client.get(url).raise_for_status().elapsed.total_seconds()
            for _ in range(REQUESTS_PER_URL)
        ]
        yield f"`{url}`", *(f"{value:.0f}" for value in np.quantile(milliseconds, [0, 0.5, 0.95]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--comments", type=int, default=1_000_000)
    parser.add_argument("--merchants", type=int, default=50_000)
    parser.add_argument("--keep", action="store_true")
    arguments = parser.parse_args()
    use_database = nullcontext if arguments.keep else create_postgres_database
    with ensure_servers() as urls, use_database(urls["database_url"]) as database_url:
        settings = Settings(database_url=database_url, kafka_url=None, redis_url=None)
        database = open_database(settings)
        fill_database(database, arguments.comments, arguments.merchants)
        with closing(WebServer(settings, database, model=None)) as server:
            print_table(("URL", "least, ms", "median", "p95"), measure_urls(server))
        print(f"\nThe load average was {os.getloadavg()[0]:.1f} on {os.cpu_count()} cores.")


if __name__ == "__main__":
    main()
