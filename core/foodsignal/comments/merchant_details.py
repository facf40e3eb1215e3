"""Each merchant's last known name, region and chain, for the comments that omit them."""

from collections.abc import Collection
from datetime import datetime
from typing import NamedTuple

from msgspec.structs import replace
from sqlalchemy import Connection, select

from foodsignal.storage.sql import build_in_condition, upsert_rows
from foodsignal_schemas.messages import Comment
from foodsignal_schemas.tables import merchants
from foodsignal_schemas.timestamps import EPOCH


class MerchantDetails(NamedTuple):
    merchant_name: str | None = None
    region: str | None = None
    chain_id: str | None = None

    def fill_from(self, fallback: MerchantDetails) -> MerchantDetails:
        """Return these details with the values of `fallback` for the missing ones."""
        return MerchantDetails(
            self.merchant_name or fallback.merchant_name,
            self.region or fallback.region,
            self.chain_id or fallback.chain_id,
        )


_NO_DETAILS = MerchantDetails()


class MerchantDirectory:
    """The details of `merchant_ids` within one transaction. `save_changes` writes them."""

    def __init__(self, connection: Connection, merchant_ids: Collection[str]) -> None:
        self._connection = connection
        self._details: dict[str, MerchantDetails] = {}
        self._changed_at: dict[str, datetime] = {}
        self._changed_ids: set[str] = set()
        query = select(
            merchants.c.id,
            merchants.c.merchant_name,
            merchants.c.region,
            merchants.c.chain_id,
            merchants.c.changed_at,
        ).where(build_in_condition(connection, merchants.c.id, merchant_ids))
        for merchant_id, name, region, chain_id, changed_at in connection.execute(query).all():
            self._details[merchant_id] = MerchantDetails(name, region, chain_id)
            self._changed_at[merchant_id] = changed_at

    def get_details(self, merchant_id: str) -> MerchantDetails:
        return self._details.get(merchant_id, _NO_DETAILS)

    def merge_details(self, comment: Comment, now: datetime) -> Comment:
        """Record the details that `comment` has, and return it with those that it omits."""
        # A plain tuple, because this runs for every comment and nearly always returns early.
        values = comment.merchant_name, comment.region, comment.chain_id
        if values == self._details.get(comment.merchant_id, _NO_DETAILS):
            return comment
        if values != _NO_DETAILS:
            self._record_details(comment, MerchantDetails(*values), now)
        return self.fill_missing_details(comment)

    def fill_missing_details(self, comment: Comment) -> Comment:
        """Return `comment` with its merchant's known values for the details that it omits."""
        known = self.get_details(comment.merchant_id)
        return replace(
            comment,
            merchant_name=comment.merchant_name or known.merchant_name,
            region=comment.region or known.region,
            chain_id=comment.chain_id or known.chain_id,
        )

    def save_changes(self) -> None:
        # In key order, or two workers can deadlock.
        rows = [
            {
                "id": merchant_id,
                "changed_at": self._changed_at[merchant_id],
                **self._details[merchant_id]._asdict(),
            }
            for merchant_id in sorted(self._changed_ids)
        ]
        # Rows are read without a lock, so a null must not replace what another worker has added.
        upsert_rows(self._connection, merchants, rows, ignore_nulls=True)

    def _record_details(self, comment: Comment, details: MerchantDetails, now: datetime) -> None:
        """Merge `details` into the known ones.

        A comment written before the last change only adds missing values, so that importing
        history does not restore a former name.
        """
        merchant_id = comment.merchant_id
        known = self.get_details(merchant_id)
        changed_at = self._changed_at.get(merchant_id, EPOCH)
        # A time in the future must not block later changes.
        written_at = comment.written_at if comment.written_at <= now else changed_at
        merged = details.fill_from(known) if written_at >= changed_at else known.fill_from(details)
        if merged != known:
            self._details[merchant_id] = merged
            self._changed_at[merchant_id] = max(written_at, changed_at)
            self._changed_ids.add(merchant_id)
