"""Deciding whether a merchant and an establishment are the same place."""

from collections.abc import Iterable, Sequence
from typing import Literal, NamedTuple

from foodsignal.inspections.normalization import (
    compute_similarity,
    normalize_place_name,
    parse_address,
)
from foodsignal.inspections.records import Establishment
from foodsignal.readers.columns import normalize_name

# What two records share, if that is not enough to be certain.
Resemblance = Literal["same_id", "same_address", "similar_address", "similar_name"]

_SAME_NAME_SIMILARITY = 0.85
_SIMILAR_NAME_SIMILARITY = 0.6
_SIMILAR_STREET_SIMILARITY = 0.6
# Six letters or two Chinese characters.
_NAME_KEY_BYTES = 6
_MAX_STREET_KEY_CHARS = 100


class MerchantIdentity(NamedTuple):
    merchant_id: str
    name: str | None
    address: str | None


class Comparison(NamedTuple):
    establishment: Establishment
    # None if the match is certain.
    resemblance: Resemblance | None
    name_similarity: float


def list_lookup_keys(
    ids: Iterable[str | None], names: Iterable[str], address: str | None
) -> set[str]:
    """Return the keys of a place. Two places that share no key are never compared."""
    keys = {f"id:{id_}" for id_ in ids if id_}
    for name in filter(None, map(normalize_place_name, names)):
        keys.add("name:" + name.encode()[:_NAME_KEY_BYTES].decode(errors="ignore"))
    if address:
        parts = parse_address(address)
        keys.add(f"address:{parts.house_number} {parts.street[:_MAX_STREET_KEY_CHARS]}")
    return keys


def compare_candidates(
    merchant: MerchantIdentity, candidates: Sequence[Establishment]
) -> list[Comparison]:
    """Return the `candidates` that are or may be `merchant`, the most similar name first."""
    name = merchant.name or merchant.merchant_id
    similarities = [_compare_names(name, candidate.names) for candidate in candidates]
    # Otherwise the name is a chain's, and says nothing about the branch.
    is_name_unique = sum(similarity >= _SAME_NAME_SIMILARITY for similarity in similarities) == 1
    comparisons = []
    for candidate, similarity in zip(candidates, similarities, strict=True):
        match _compare_place(merchant, candidate, similarity, is_name_unique=is_name_unique):
            case "certain":
                comparisons.append(Comparison(candidate, None, similarity))
            case None:
                pass
            case resemblance:
                comparisons.append(Comparison(candidate, resemblance, similarity))
    return sorted(comparisons, key=lambda item: (-item.name_similarity, item.establishment.id))


def is_other_place(first: Establishment, second: Establishment) -> bool:
    """Return whether both the names and the addresses of two records contradict each other."""
    return bool(
        first.name
        and second.name
        and first.address
        and second.address
        and _compare_names(first.name, second.names) < _SIMILAR_NAME_SIMILARITY
        and not parse_address(first.address).is_same_as(parse_address(second.address))
    )


def _compare_place(
    merchant: MerchantIdentity, candidate: Establishment, similarity: float, *, is_name_unique: bool
) -> Resemblance | Literal["certain"] | None:
    address_relation = _compare_addresses(merchant.address, candidate.address)
    is_same_name = similarity >= _SAME_NAME_SIMILARITY
    is_similar_name = similarity >= _SIMILAR_NAME_SIMILARITY
    if candidate.merchant_id == merchant.merchant_id:
        return "certain"
    if candidate.license_id == merchant.merchant_id:
        # An authority's number can equal a platform's id of another place by chance.
        has_other_name = merchant.name and candidate.name and not is_similar_name
        return "same_id" if has_other_name and address_relation != "same" else "certain"
    if address_relation == "same":
        return "certain" if is_same_name else "same_address"
    if address_relation == "similar":
        return "similar_address" if is_similar_name else None
    if address_relation == "different":
        # The merchant's address may be a delivery's, or the place may have moved.
        return "similar_name" if is_same_name and is_name_unique else None
    if is_name_unique and _is_identified_by_name(merchant, candidate):
        return "certain"
    return "similar_name" if is_similar_name else None


def _is_identified_by_name(merchant: MerchantIdentity, candidate: Establishment) -> bool:
    """Return whether neither record has an address, and their names are spelled alike."""
    name = normalize_name(merchant.name or merchant.merchant_id)
    has_address = merchant.address or candidate.address
    return not has_address and name in map(normalize_name, candidate.names)


def _compare_names(name: str, other_names: Iterable[str]) -> float:
    """Return the highest similarity. "Dunkin" is as good as the same as "Dunkin Donuts"."""
    first = normalize_place_name(name)
    similarities = [0.0]
    for second in filter(None, map(normalize_place_name, other_names)):
        shorter, longer = sorted((first, second), key=len)
        is_prefix = len(shorter.encode()) >= _NAME_KEY_BYTES and longer.startswith(shorter)
        similarities += compute_similarity(first, second), _SAME_NAME_SIMILARITY * is_prefix
    return max(similarities)


def _compare_addresses(
    first_text: str | None, second_text: str | None
) -> Literal["same", "similar", "different", "unknown"]:
    first = parse_address(first_text or "")
    second = parse_address(second_text or "")
    if not first.street or not second.street:
        return "unknown"
    if first.is_same_as(second):
        return "same"
    if compute_similarity(first.street, second.street) >= _SIMILAR_STREET_SIMILARITY:
        return "similar"
    # An address without a house number may name the same building in another way.
    return "different" if first.house_number and second.house_number else "unknown"
