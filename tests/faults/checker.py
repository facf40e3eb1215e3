"""Compares the result of a run with faults to a fault-free import of the same messages.

The import omits the messages inside recorded gaps. So a message that is neither stored, rejected
nor in a gap counts as missing, and a stored one inside a gap as unexpected.
"""

import json
from collections import Counter
from contextlib import closing, suppress
from typing import NamedTuple

from sqlalchemy import func, select

from foodsignal.storage.migrate import open_database
from foodsignal_schemas.tables import alerts, comments, daily_counts, outbox, rejects, reports
from foodsignal_streamer.kafka.gaps import list_gaps
from tests.faults.harness import PROBE_MERCHANT_ID
from tests.support.comments import write_lines
from tests.support.system import Cli, wait_until

_QUERIES = {
    "comments": select(comments.c.id, comments.c.text, comments.c.unsafe).where(
        comments.c.merchant_id != PROBE_MERCHANT_ID
    ),
    # A comment that was processed twice would be counted twice here.
    "counts": select(daily_counts.c.subject, daily_counts.c.kind, func.sum(daily_counts.c.count))
    .where(daily_counts.c.scope == "merchant", daily_counts.c.subject != PROBE_MERCHANT_ID)
    .group_by(daily_counts.c.subject, daily_counts.c.kind),
    "rejects": select(rejects.c.reason),
    "reports": select(reports.c.comment_id, reports.c.alert_id, reports.c.state),
    "alerts": select(alerts.c.id, alerts.c.severity, alerts.c.audit_entry_count),
    "events": select(outbox.c.event),
}


class Comparison(NamedTuple):
    expected_count: int
    missing_count: int
    unexpected_count: int


def compare_with_reference(harness, timeout=90):
    """Return a `Comparison` for the gaps, each table and each subscriber, by name.

    `timeout` limits the wait for each subscriber to receive the expected events.
    """
    system = harness.system
    system.wait_until_caught_up()
    outside_gaps, inside_gaps = _split_by_gaps(harness)
    reference_database = _import_messages(harness, [message.value for message in outside_gaps])

    readable_count = sum(
        message.offset >= harness.log_start_offsets.get(message.partition, 0)
        for message in inside_gaps
    )
    comparisons = {"messages in gaps": Comparison(len(inside_gaps), 0, readable_count)}
    for name, query in _QUERIES.items():
        expected_rows = _count_rows(reference_database, query)
        comparisons[name] = _compare_counts(expected_rows, _count_rows(system.database, query))

    event_rows = _count_rows(reference_database, _QUERIES["events"])
    event_ids = {json.loads(event)["id"] for (event,) in event_rows}
    comparisons["events in Redis"] = _compare_event_ids(event_ids, system.get_events, timeout)
    comparisons["events at the webhook"] = _compare_event_ids(
        event_ids, lambda: [request.json for request in harness.receiver.requests], timeout
    )
    return comparisons


def _split_by_gaps(harness):
    """Return the acknowledged messages outside the recorded gaps, and those inside."""
    with harness.system.database.open_connection() as connection:
        gaps = list_gaps(connection)
    gap_offsets = {
        (gap.partition, offset)
        for gap in gaps
        for offset in range(gap.start_offset, gap.end_offset)
    }
    outside_gaps = []
    inside_gaps = []
    for message in harness.acknowledged:
        is_in_gap = (message.partition, message.offset) in gap_offsets
        (inside_gaps if is_in_gap else outside_gaps).append(message)
    return outside_gaps, inside_gaps


def _import_messages(harness, messages):
    """Import `messages` into a new SQLite database, and return that database."""
    directory = harness.directory / "reference"
    directory.mkdir()
    file = write_lines(directory / "messages.jsonl", messages)
    settings = harness.system.settings.model_dump(include={"console_url", "food_merchants"})
    with closing(Cli(directory, model=harness.bundle_directory, **settings)) as cli:
        assert cli.start("import", file, "--notify").wait() == 0
        return open_database(cli.settings)


def _count_rows(database, query):
    with database.open_connection() as connection:
        return Counter(map(tuple, connection.execute(query)))


def _compare_counts(expected, actual):
    return Comparison(expected.total(), (expected - actual).total(), (actual - expected).total())


def _compare_event_ids(expected_ids, get_events, timeout):
    def get_received_ids():
        # A set, because delivery is at least once.
        return {event["id"] for event in get_events()}

    with suppress(AssertionError):
        wait_until(lambda: get_received_ids() >= expected_ids, timeout)
    return _compare_counts(Counter(expected_ids), Counter(get_received_ids()))
