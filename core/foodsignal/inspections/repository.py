"""The SQL that stores and loads inspection records."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from datetime import UTC, date, datetime
from itertools import batched
from typing import NamedTuple

from msgspec.structs import asdict, replace
from sqlalchemy import Connection, delete, func, select

from foodsignal.inspections.comparison import is_other_place, list_lookup_keys
from foodsignal.inspections.records import (
    Establishment,
    Inspection,
    MatchDecision,
    merge_establishments,
)
from foodsignal.storage.locks import acquire_transaction_lock
from foodsignal.storage.sql import build_in_condition, insert_bulk, upsert_rows
from foodsignal_schemas import limits
from foodsignal_schemas.errors import NotFoundError, UserError
from foodsignal_schemas.messages import compute_stable_id
from foodsignal_schemas.tables import (
    establishment_keys,
    establishments,
    inspections,
    match_decisions,
)

_TABLES = (establishments, establishment_keys, inspections, match_decisions)
_BATCH_SIZE = 10_000


class RecordCounts(NamedTuple):
    establishment_count: int
    inspection_count: int


def save_records(
    connection: Connection,
    new_establishments: Sequence[Establishment],
    new_inspections: Sequence[Inspection],
) -> None:
    """Store the records of one file. Repeating it changes nothing.

    An establishment keeps the stored values that the file lacks. An inspection replaces the one
    that is stored for its establishment and day.
    """
    acquire_transaction_lock(connection, "inspections")
    stored_ids = _resolve_id_conflicts(connection, new_establishments)
    stored = load_establishments(connection, stored_ids.values())
    renamed = (replace(place, id=stored_ids[place.id]) for place in new_establishments)
    merged = merge_establishments([*stored.values(), *renamed])
    inspections_by_key = {
        (stored_ids[inspection.establishment_id], inspection.day): inspection
        for inspection in new_inspections
    }
    inspection_rows = (
        asdict(inspection) | {"establishment_id": establishment_id}
        for (establishment_id, _), inspection in inspections_by_key.items()
    )
    key_rows = (
        {"key": key, "establishment_id": place.id}
        for place in merged
        for key in list_lookup_keys(
            (place.merchant_id, place.license_id), place.names, place.address
        )
    )
    for table, rows in (
        (establishments, map(asdict, merged)),
        (establishment_keys, key_rows),
        (inspections, inspection_rows),
    ):
        for batch in batched(rows, _BATCH_SIZE, strict=False):
            upsert_rows(connection, table, batch)


def _resolve_id_conflicts(
    connection: Connection, new_establishments: Sequence[Establishment]
) -> dict[str, str]:
    """Return the id to store for each id. Two authorities can give two places one number."""
    stored_ids = {place.id: place.id for place in new_establishments}
    stored = load_establishments(connection, stored_ids)
    for place in new_establishments:
        if place.id in stored and is_other_place(place, stored[place.id]):
            digest = compute_stable_id(place.name or "", place.address or "")
            stored_ids[place.id] = f"{place.id}~{digest[:8]}"
    return stored_ids


def has_records(connection: Connection) -> bool:
    return connection.scalar(select(establishments.c.id).limit(1)) is not None


def count_records(connection: Connection) -> RecordCounts:
    queries = (select(func.count()).select_from(table) for table in (establishments, inspections))
    return RecordCounts(*(connection.execute(query).scalar_one() for query in queries))


def load_establishments(connection: Connection, ids: Collection[str]) -> dict[str, Establishment]:
    query = select(establishments).where(build_in_condition(connection, establishments.c.id, ids))
    return {row.id: Establishment(*row) for row in connection.execute(query)}


def find_establishment_ids(connection: Connection, keys: Collection[str]) -> dict[str, list[str]]:
    """Return the ids of the establishments that have each of the lookup `keys`."""
    has_key = build_in_condition(connection, establishment_keys.c.key, keys)
    ids_by_key: dict[str, list[str]] = {key: [] for key in keys}
    for key, establishment_id in connection.execute(select(establishment_keys).where(has_key)):
        ids_by_key[key].append(establishment_id)
    return ids_by_key


def iter_inspections(
    connection: Connection, establishment_ids: Collection[str], last_day: date = date.max
) -> Iterator[Inspection]:
    """Yield the inspections of `establishment_ids` up to and including `last_day`."""
    query = select(inspections).where(
        build_in_condition(connection, inspections.c.establishment_id, establishment_ids),
        inspections.c.day <= last_day,
    )
    return (Inspection(*row) for row in connection.execute(query).all())


def load_decisions(
    connection: Connection, merchant_ids: Collection[str]
) -> defaultdict[str, dict[str, bool]]:
    """Return for each merchant whether each reviewed establishment is its match."""
    query = select(*match_decisions.c["merchant_id", "establishment_id", "is_match"]).where(
        build_in_condition(connection, match_decisions.c.merchant_id, merchant_ids)
    )
    decisions: defaultdict[str, dict[str, bool]] = defaultdict(dict)
    for merchant_id, establishment_id, is_match in connection.execute(query):
        decisions[merchant_id][establishment_id] = is_match
    return decisions


def save_decision(connection: Connection, decision: MatchDecision) -> None:
    """Store `decision` in place of any earlier one about the same pair.

    The merchant need not be stored, because it may be one of a file that is only ranked.
    """
    establishment_id = decision.establishment_id
    if not load_establishments(connection, [establishment_id]):
        raise NotFoundError("no imported establishment has the id {id!r}", id=establishment_id)
    if len(decision.merchant_id) > limits.MAX_ID_CHARS:
        raise UserError("an id is longer than {limit:,} characters", limit=limits.MAX_ID_CHARS)
    upsert_rows(connection, match_decisions, [asdict(decision) | {"decided_at": datetime.now(UTC)}])


def copy_records(source: Connection, target: Connection) -> None:
    """Copy all records and decisions into a database that has none."""
    for table in _TABLES:
        for rows in source.execute(select(table)).partitions(_BATCH_SIZE):
            insert_bulk(target, table, rows)


def delete_records(connection: Connection) -> None:
    """Delete all records and decisions."""
    acquire_transaction_lock(connection, "inspections")
    for table in _TABLES:
        connection.execute(delete(table))
