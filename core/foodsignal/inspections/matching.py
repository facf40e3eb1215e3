"""Matching merchants to establishments.

Matches are computed on demand, so they also cover the merchants that appear after an import. Only
people's decisions are stored.
"""

from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import batched
from typing import NamedTuple

import msgspec
from sqlalchemy import Connection, func, select

from foodsignal.comments.merchant_details import MerchantDirectory
from foodsignal.inspections.comparison import (
    MerchantIdentity,
    Resemblance,
    compare_candidates,
    list_lookup_keys,
)
from foodsignal.inspections.records import Establishment
from foodsignal.inspections.repository import (
    find_establishment_ids,
    load_decisions,
    load_establishments,
)
from foodsignal.storage.sql import build_in_condition
from foodsignal_schemas.tables import alerts, comments, daily_counts

_MAX_POSSIBLE_MATCHES = 3
_MERCHANT_BATCH_SIZE = 1_000


class PossibleMatch(msgspec.Struct):
    """An establishment that may be the merchant. It counts only once a person confirms it."""

    establishment_id: str
    name: str | None
    address: str | None
    resemblance: Resemblance

    @property
    def label(self) -> str:
        return ", ".join(filter(None, (self.name, self.address)))


class MerchantMatches(NamedTuple):
    merchant: MerchantIdentity
    # A place has several if it has had several licences.
    establishments: list[Establishment]
    # Empty if the merchant has a match.
    possible_matches: list[PossibleMatch]


def match_merchants(connection: Connection, merchant_ids: Sequence[str]) -> list[MerchantMatches]:
    """Return the matches of each of `merchant_ids`, in the same order."""
    identities = _load_identities(connection, merchant_ids)
    key_sets = [
        list_lookup_keys([merchant_id], [name or merchant_id], address)
        for merchant_id, name, address in identities
    ]
    ids_by_key = find_establishment_ids(connection, set().union(*key_sets))
    decisions = load_decisions(connection, merchant_ids)
    candidate_ids = [
        {id_ for key in keys for id_ in ids_by_key[key]} | decisions[merchant_id].keys()
        for merchant_id, keys in zip(merchant_ids, key_sets, strict=True)
    ]
    establishments = load_establishments(connection, set().union(*candidate_ids))
    return [
        _match_merchant(
            identity, [establishments[id_] for id_ in sorted(ids)], decisions[identity.merchant_id]
        )
        for identity, ids in zip(identities, candidate_ids, strict=True)
    ]


def iter_all_matches(connection: Connection) -> Iterator[MerchantMatches]:
    """Yield the matches of every stored merchant, those that have had an alert first."""
    alerted_ids = set(connection.scalars(select(alerts.c.merchant_id).distinct()))
    counted = select(daily_counts.c.subject).where(daily_counts.c.scope == "merchant")
    other_ids = set(connection.scalars(counted.distinct())) - alerted_ids
    merchant_ids = sorted(alerted_ids) + sorted(other_ids)
    for batch in batched(merchant_ids, _MERCHANT_BATCH_SIZE, strict=False):
        yield from match_merchants(connection, batch)


def _match_merchant(
    merchant: MerchantIdentity, candidates: Sequence[Establishment], decisions: Mapping[str, bool]
) -> MerchantMatches:
    comparisons = [
        comparison
        for comparison in compare_candidates(merchant, candidates)
        if comparison.establishment.id not in decisions
    ]
    matched = [candidate for candidate in candidates if decisions.get(candidate.id)]
    matched += (place for place, resemblance, _ in comparisons if resemblance is None)
    possible_matches = [
        PossibleMatch(place.id, place.name, place.address, resemblance)
        for place, resemblance, _ in comparisons
        if resemblance and not matched
    ]
    return MerchantMatches(merchant, matched, possible_matches[:_MAX_POSSIBLE_MATCHES])


def _load_identities(connection: Connection, merchant_ids: Sequence[str]) -> list[MerchantIdentity]:
    directory = MerchantDirectory(connection, merchant_ids)
    addresses = _load_addresses(connection, merchant_ids)
    identities = []
    for merchant_id in merchant_ids:
        name = directory.get_details(merchant_id).merchant_name
        address = addresses.get(merchant_id)
        # The file reader names a chain's branches "name, address".
        if name and address:
            name = name.removesuffix(f", {address}")
        identities.append(MerchantIdentity(merchant_id, name, address))
    return identities


def _load_addresses(connection: Connection, merchant_ids: Collection[str]) -> dict[str, str]:
    """Return the address that most of each merchant's comments give."""
    query = (
        select(comments.c.merchant_id, comments.c.address)
        .where(build_in_condition(connection, comments.c.merchant_id, merchant_ids))
        .where(comments.c.address.is_not(None))
        .group_by(comments.c.merchant_id, comments.c.address)
        .order_by(func.count(), func.max(comments.c.created_at), comments.c.address)
    )
    return {row.merchant_id: row.address for row in connection.execute(query)}
