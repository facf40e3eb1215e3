"""Identifying the merchants of files that have names and no merchant ids."""

import re
from collections.abc import Iterable, Iterator
from functools import cached_property

from msgspec.structs import replace

from foodsignal.readers.columns import normalize_name
from foodsignal_schemas import limits
from foodsignal_schemas.decoding import dump_json, load_json
from foodsignal_schemas.messages import Record, compute_stable_id

# A REST resource name, which contains the merchant's: accounts/1/locations/21/reviews/r1.
REVIEW_RESOURCE = re.compile(r"([\w-]+(?:/[\w-]+)+)/reviews/[^/\s]+")

_EXTENSIONS = re.compile(r"(?i)(?:\.(?:csv|tsv|txt|xls[xmb]?|ods|jsonl?|ndjson))?(?:\.gz)?\Z")
_GENERIC_NAME = re.compile(
    r"(?i)(?:sheet|table|book|data|export|reviews?|comments?|工作[表簿]|评[论价]|数据|[\W\d_])*"
)

# A name and an address as a row spells them. The address may be empty.
type _Spelling = tuple[str, str]


def choose_default_merchant(
    file_name: str | None, sheet: str | None, sheet_count: int
) -> str | None:
    """Return the merchant of a table without a merchant column: its sheet's or its file's name."""
    stem = file_name and _EXTENSIONS.sub("", file_name)
    is_sheet_specific = sheet and not _GENERIC_NAME.fullmatch(sheet)
    if is_sheet_specific and (sheet_count > 1 or not stem or _GENERIC_NAME.fullmatch(stem)):
        return sheet
    return stem or file_name


class MerchantIndex:
    """Collects the names that stand in for ids, and then gives each merchant one id.

    Names that differ only in case or spacing are one merchant, with the first spelling. A name at
    several addresses is a chain, whose branches have the ids "name, address".
    """

    def __init__(self) -> None:
        self._spellings: dict[_Spelling, None] = {}

    def add_row(self, fields: dict[str, object]) -> None:
        if spelling := _get_spelling(fields):
            self._spellings[spelling] = None

    def has_renames(self) -> bool:
        """Return whether any id changes. Call it after the last `add_row`."""
        return bool(self._renames)

    def rename_merchants(self, records: Iterable[Record]) -> Iterator[Record]:
        """Yield `records` with their final merchant ids."""
        for record in records:
            if record.value and not record.problem and record.partition is None:
                fields = load_json(record.value)
                spelling = _get_spelling(fields)
                if spelling and (renamed := self._renames.get(spelling)):
                    if "chain_id" in renamed and fields.get("chain_id"):
                        renamed = renamed | {"chain_id": fields["chain_id"]}
                    yield replace(record, value=dump_json(fields | renamed))
                    continue
            yield record

    @cached_property
    def _renames(self) -> dict[_Spelling, dict[str, str]]:
        """The fields to replace in the rows of each spelling whose id changes."""
        names: dict[str, str] = {}
        addresses: dict[str, dict[str, str]] = {}
        for name, address in self._spellings:
            names.setdefault(_fold_name(name), name.strip())
            if address_key := normalize_name(address):
                addresses.setdefault(_fold_name(name), {}).setdefault(address_key, address.strip())
        renames = {}
        for name, address in self._spellings:
            merchant = names[_fold_name(name)]
            branches = addresses.get(_fold_name(name), {})
            if len(branches) > 1 and (branch := branches.get(normalize_name(address))):
                branch_name = f"{merchant}, {branch}"
                is_too_long = len(branch_name) > limits.MAX_ID_CHARS
                renames[name, address] = {
                    "merchant_id": compute_stable_id(branch_name) if is_too_long else branch_name,
                    "merchant_name": branch_name,
                    "chain_id": merchant,
                }
            elif merchant != name.strip():
                renames[name, address] = {"merchant_id": merchant, "merchant_name": merchant}
        return renames


def _get_spelling(fields: dict[str, object]) -> _Spelling | None:
    """Return the row's name and address if the name stands in for its id."""
    name = fields.get("merchant_name")
    if not name or not isinstance(name, str) or name != fields.get("merchant_id"):
        return None
    address = fields.get("address")
    return name, address if isinstance(address, str) else ""


def _fold_name(name: str) -> str:
    return " ".join(name.casefold().split())
