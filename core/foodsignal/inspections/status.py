"""What the imported records say about a merchant."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import date
from typing import Literal, NamedTuple

from sqlalchemy import Connection

from foodsignal.inspections.matching import MerchantMatches, PossibleMatch, match_merchants
from foodsignal.inspections.records import Inspection
from foodsignal.inspections.repository import iter_inspections

# `listed` is a place of a table that has no licence data, and `unlisted` one that is in no table.
LicenseStatus = Literal["valid", "listed", "match_uncertain", "not_valid", "unlisted"]


class MerchantStatus(NamedTuple):
    license_status: LicenseStatus
    last_inspection: Inspection | None
    possible_matches: list[PossibleMatch]

    @property
    def is_unlicensed(self) -> bool:
        return self.license_status in ("not_valid", "unlisted")


def load_statuses(
    connection: Connection,
    merchant_ids: Sequence[str],
    license_day: date,
    last_inspection_day: date,
) -> dict[str, MerchantStatus]:
    """Return each merchant's licence on `license_day`, and its last inspection up to a day."""
    all_matches = match_merchants(connection, merchant_ids)
    histories = load_histories(connection, all_matches, last_inspection_day)
    statuses = {}
    for matches in all_matches:
        merchant_id = matches.merchant.merchant_id
        last_inspection = next(reversed(histories[merchant_id]), None)
        license_status = _get_license_status(matches, last_inspection, license_day)
        statuses[merchant_id] = MerchantStatus(
            license_status, last_inspection, matches.possible_matches
        )
    return statuses


def load_histories(
    connection: Connection, all_matches: Sequence[MerchantMatches], last_day: date = date.max
) -> dict[str, list[Inspection]]:
    """Return each merchant's inspections up to `last_day`, oldest first."""
    ids = {place.id for matches in all_matches for place in matches.establishments}
    inspections_by_id = defaultdict(list)
    for inspection in iter_inspections(connection, ids, last_day):
        inspections_by_id[inspection.establishment_id].append(inspection)
    return {
        matches.merchant.merchant_id: sorted(
            (item for place in matches.establishments for item in inspections_by_id[place.id]),
            # A former licence can end on the day on which the new one is inspected.
            key=lambda item: (item.day, not item.is_out_of_business, bool(item.is_serious)),
        )
        for matches in all_matches
    }


def _get_license_status(
    matches: MerchantMatches, last_inspection: Inspection | None, day: date
) -> LicenseStatus:
    if not matches.establishments:
        return "match_uncertain" if matches.possible_matches else "unlisted"
    if last_inspection and last_inspection.is_out_of_business:
        return "not_valid"
    validities = [
        place.is_license_active is not False and (place.license_expires_on or day) >= day
        for place in matches.establishments
        if place.is_license_active is not None or place.license_expires_on
    ]
    if not validities:
        return "listed"
    return "valid" if any(validities) else "not_valid"
