"""Parsing one row of an inspection or licence table."""

import re
import sys
from collections.abc import Mapping, Sequence
from datetime import date, tzinfo
from typing import NamedTuple

from foodsignal.inspections.cell_values import (
    is_active_status,
    is_serious_level,
    parse_count,
    parse_outcome,
)
from foodsignal.inspections.columns import (
    COUNT_FIELDS,
    ColumnIndexes,
    Field,
)
from foodsignal.inspections.records import Establishment
from foodsignal.readers.columns import normalize_name
from foodsignal.readers.tabular import ROUNDED_ID
from foodsignal_schemas import limits
from foodsignal_schemas.decoding import sanitize_text
from foodsignal_schemas.errors import InvalidMessageError
from foodsignal_schemas.identifiers import NULL_MARKERS, normalize_id
from foodsignal_schemas.messages import compute_stable_id
from foodsignal_schemas.timestamps import DateOrder, parse_time

_EMPTY_CELLS = NULL_MARKERS | {"", "-", "--", "/", "NaT", "none", "无"}
_ASCII_DIGITS = str.maketrans("０１２３４５６７８９", "0123456789")
# New York's date of a place that it has not inspected yet, and licences that never expire.
_NO_DATE = re.compile(r"(?<!\d)(?:1900|[39]999)(?!\d)|长期|永久")
_DATE_RANGE_SEPARATOR = re.compile(r"至|到|~|～| to | - ")
# Chicago lists all the violations of an inspection in one cell.
_VIOLATION_SEPARATOR = re.compile(r" \| |[;；]\s*(?=\d+[.、])")

# What a table has in place of the licence number of a place that has none.
_NO_LICENSE_ID = re.compile(r"(?i)0+|pending|unknown|tbd|待办|办理中|暂无|无证")


class Place(NamedTuple):
    merchant_id: str
    license_id: str
    names: tuple[str, ...]
    address: str
    status: str
    expiry: str


class Findings(NamedTuple):
    result: str
    # The hash of each violation, with its level.
    violations: tuple[tuple[int, str], ...]
    # None if the row has no count.
    violation_count: int | None
    serious_count: int | None

    @property
    def is_adverse(self) -> bool:
        has_violations = self.violations or self.violation_count or self.serious_count
        return bool(has_violations) or parse_outcome(self.result) == "failed"


class ParsedRow(NamedTuple):
    """A row whose dates are still text, because their order may depend on later rows."""

    number: int
    place: Place
    date: str
    findings: Findings


def parse_row(number: int, cells: Sequence[str], indexes: ColumnIndexes) -> ParsedRow:
    """Parse all but the dates. Raises `InvalidMessageError` if a value is invalid."""
    values = {
        name: [cell for index in field_indexes if (cell := _clean_cell(cells[index]))]
        for name, field_indexes in indexes.items()
    }
    day = sys.intern(_get_first(values, "date"))
    return ParsedRow(number, _parse_place(values), day, _parse_findings(values))


def _clean_cell(cell: str) -> str:
    cell = " ".join(sanitize_text(cell).split())
    return "" if cell in _EMPTY_CELLS else cell


def _get_first(values: Mapping[Field, list[str]], name: Field) -> str:
    cells = values.get(name)
    return cells[0] if cells else ""


def _parse_place(values: Mapping[Field, list[str]]) -> Place:
    address = _get_first(values, "address")
    house_number = _normalize_number(_get_first(values, "house_number"))
    if address and not address.startswith(f"{house_number} "):
        address = f"{house_number} {address}".strip()
    place = Place(
        merchant_id=_parse_id(_get_first(values, "merchant_id")),
        license_id=_parse_id(_get_first(values, "license_id")),
        names=tuple(dict.fromkeys(values.get("name", ()))),
        address=address,
        status=_get_first(values, "license_status"),
        expiry=_DATE_RANGE_SEPARATOR.split(_get_first(values, "license_expiry"))[-1].strip(),
    )
    if _NO_LICENSE_ID.fullmatch(place.license_id):
        place = place._replace(license_id="")
    if not (place.merchant_id or place.license_id or place.names):
        raise InvalidMessageError("the row has neither an id nor a name")
    if any(len(text) > limits.MAX_NAME_CHARS for text in (*place.names, address)):
        raise InvalidMessageError(
            "a name or an address is longer than {limit:,} characters", limit=limits.MAX_NAME_CHARS
        )
    return place


def _parse_id(cell: str) -> str:
    if ROUNDED_ID.fullmatch(cell):
        raise InvalidMessageError("a spreadsheet rounded an id to {id}; save it as text", id=cell)
    if len(cell) > limits.MAX_ID_CHARS:
        raise InvalidMessageError(
            "an id is longer than {limit:,} characters", limit=limits.MAX_ID_CHARS
        )
    return _normalize_number(cell)


def _normalize_number(cell: str) -> str:
    """Return `12` for `12.0` and for full-width digits."""
    return normalize_id(cell.translate(_ASCII_DIGITS))


def _parse_findings(values: Mapping[Field, list[str]]) -> Findings:
    level = sys.intern(_get_first(values, "violation_level"))
    text = " ".join(values.get("violation", ()))
    # Boston lists a violation again, as passed, at the visit that finds it corrected.
    is_corrected = _get_first(values, "violation_status").casefold() == "pass"
    has_violation = (text or is_serious_level(level)) and not is_corrected
    texts = _VIOLATION_SEPARATOR.split(text) if has_violation else []
    total_count, serious_count, minor_count = (
        sum(map(_require_count, values[name])) if values.get(name) else None
        for name in COUNT_FIELDS
    )
    if minor_count is not None:
        # Beside another level's count, a blank cell is a zero.
        serious_count = serious_count or (0 if "serious_count" in values else None)
        total_count = total_count or minor_count + (serious_count or 0)
    return Findings(
        result=sys.intern(_get_first(values, "result")),
        violations=tuple((hash(text), level) for text in texts),
        violation_count=total_count,
        serious_count=serious_count,
    )


def _require_count(cell: str) -> int:
    if (count := parse_count(cell)) is not None:
        return count
    raise InvalidMessageError("{value!r:.70} is not a number of violations", value=cell)


def parse_date(cell: str, zone: tzinfo, order: DateOrder | None) -> date | None:
    timestamp = None if _NO_DATE.search(cell) else parse_time(cell, zone, order)
    return timestamp.astimezone(zone).date() if timestamp else None


def create_establishment(place: Place, expires_on: date | None) -> Establishment:
    name, other_name, *_ = (*place.names, None, None)
    derived_id = compute_stable_id(normalize_name(name or ""), normalize_name(place.address))[:16]
    return Establishment(
        id=place.license_id or place.merchant_id or derived_id,
        merchant_id=place.merchant_id or None,
        license_id=place.license_id or None,
        name=name,
        other_name=other_name,
        address=place.address or None,
        is_license_active=is_active_status(place.status),
        license_expires_on=expires_on,
    )
