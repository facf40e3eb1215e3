"""The records of an inspecting authority."""

from collections.abc import Iterable
from datetime import date
from typing import Annotated

from msgspec import Meta, Struct
from msgspec.structs import asdict, replace


class Establishment(Struct, frozen=True):
    """A place as an inspection or licence table lists it."""

    id: str
    # The ids as the table gave them.
    merchant_id: str | None = None
    license_id: str | None = None
    name: str | None = None
    # A legal or alternative name.
    other_name: str | None = None
    address: str | None = None
    is_license_active: bool | None = None
    license_expires_on: date | None = None

    @property
    def names(self) -> list[str]:
        return [name for name in (self.name, self.other_name) if name]

    def update_from(self, newer: Establishment) -> Establishment:
        """Return this establishment with the values that `newer` has."""
        values = {name: value for name, value in asdict(newer).items() if value is not None}
        return replace(self, **values)


class Inspection(Struct, frozen=True):
    """What was found at one establishment on one day. A value that the table lacks is null."""

    establishment_id: str
    day: date
    result: Annotated[str | None, Meta(description="As the table spells it.")] = None
    violation_count: int | None = None
    serious_count: int | None = None
    is_serious: Annotated[
        bool | None,
        Meta(description="Whether a violation was serious or, without levels, the result failed."),
    ] = None
    is_out_of_business: bool = False


class MatchDecision(Struct, frozen=True):
    """A person's decision whether a merchant and an establishment are one place."""

    merchant_id: str
    establishment_id: str
    is_match: bool
    decided_by: str


def merge_establishments(oldest_first: Iterable[Establishment]) -> list[Establishment]:
    """Return one establishment for each id, with the latest of each of its values."""
    merged: dict[str, Establishment] = {}
    for establishment in oldest_first:
        older = merged.setdefault(establishment.id, establishment)
        if older != establishment:
            merged[establishment.id] = older.update_from(establishment)
    return list(merged.values())
