"""Completing a row's fields: its text, its merchant and its time."""

import re
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

from foodsignal.readers.column_values import TIME_OF_DAY
from foodsignal.readers.dates import DateOrderDetector
from foodsignal.readers.merchants import REVIEW_RESOURCE, MerchantIndex
from foodsignal.readers.options import ReadOptions
from foodsignal.readers.relative_dates import parse_approximate_time
from foodsignal.readers.report import FileReport
from foodsignal.readers.rows import Row
from foodsignal.readers.text_cleanup import clean_review_text
from foodsignal_schemas.errors import InvalidMessageError
from foodsignal_schemas.timestamps import is_ambiguous_date, parse_time

_APPENDED_FIELDS = ("extra_text", "translation")
_ISO_DATE_LENGTH = len("2026-01-01")
# Epoch seconds or milliseconds from 2001 to 2033.
_EPOCH_TIME = re.compile(r"1[0-9]{9}(?:[0-9]{3})?")
_DAY_NUMBER = re.compile(r"[0-9]{5}")

type Fields = dict[str, Any]


class RowNormalizer:
    """Modifies the rows of one file in place, so that no date makes the decoder reject one."""

    def __init__(self, options: ReadOptions, report: FileReport, merchants: MerchantIndex) -> None:
        self.date_order_detector = DateOrderDetector()
        self._options = options
        self._reads_comments = options.reads_comments
        self._report = report
        self._merchants = merchants

    def normalize_row(self, row: Row, default_merchant: str | None) -> None:
        fields = row.fields
        if "time_of_day" in fields:
            _join_time_of_day(fields)
        if not self._reads_comments:
            return
        field_mapping = self._options.field_mapping
        if field_mapping.matches_message(fields):
            # The row is a message of the user's topic, and the decoder maps its fields.
            if not field_mapping.map_fields(fields).get("created_at"):
                fields["time_is_approximate"] = True
            return
        _assemble_text(fields)
        self._set_merchant(fields, default_merchant)
        if not _is_plain_time(fields.get("created_at")) or fields.get("updated_at"):
            self._normalize_times(row)

    def _set_merchant(self, fields: Fields, default_merchant: str | None) -> None:
        merchant_id = fields.get("merchant_id")
        if default_merchant and (self._options.merchant or not merchant_id):
            fields["merchant_id"] = fields["merchant_name"] = default_merchant
        elif isinstance(merchant_id, str) and "/reviews/" in merchant_id:
            match = REVIEW_RESOURCE.fullmatch(merchant_id)
            fields["merchant_id"] = match[1] if match else merchant_id
        elif not merchant_id and merchant_id != 0 and fields.get("merchant_name"):
            fields["merchant_id"] = fields["merchant_name"]
        if "merchant_name" in fields:
            self._merchants.add_row(fields)

    def _normalize_times(self, row: Row) -> None:
        """Rewrite the times in ISO 8601, which also spares the decoder a slow parse."""
        fields = row.fields
        self.date_order_detector.add_row(row)
        if "updated_at" in fields:
            fields["updated_at"] = self._format_exact_time(fields["updated_at"])
        value = fields.get("created_at")
        if exact_time := self._format_exact_time(value):
            fields["created_at"] = exact_time
            return
        retrieved_at = self._parse_exact_time(fields.get("retrieved_at"))
        reference = retrieved_at or self._report.reference_time
        approximate_time = None
        if isinstance(value, str) and value:
            approximate_time = parse_approximate_time(value, reference, self._options.zone)
        if approximate_time:
            self._report.approximate_count += 1
        else:
            self._report.undated_count += 1
        if time := approximate_time or retrieved_at:
            fields["created_at"] = time.isoformat()
        else:
            fields.pop("created_at", None)
        fields["time_is_approximate"] = True

    def _format_exact_time(self, value: Any) -> str | None:
        """Return the time as a string that the decoder accepts, or None if `value` is not one."""
        if _is_plain_time(value):
            return str(value)
        parsed = self._parse_exact_time(value)
        if parsed is None:
            return None
        # The order of day and month is known only after the last row.
        return value if isinstance(value, str) and is_ambiguous_date(value) else parsed.isoformat()

    def _parse_exact_time(self, value: Any) -> datetime | None:
        if type(value) not in (str, int, float):
            return None
        try:
            return parse_time(value, self._options.zone, self._options.date_order or "mdy")
        except InvalidMessageError:
            return None


def _is_plain_time(value: Any) -> bool:
    """Return whether `value` is a recent ISO 8601 or epoch time, which is the usual, fast case."""
    if type(value) is not str:
        return type(value) is int and bool(_EPOCH_TIME.fullmatch(str(value)))
    if len(value) < _ISO_DATE_LENGTH or value[4] != "-":
        return bool(_EPOCH_TIME.fullmatch(value))
    try:
        return 2000 <= datetime.fromisoformat(value).year < 2100
    except ValueError:
        return False


def _join_time_of_day(fields: Fields) -> None:
    time = fields.pop("time_of_day")
    date = fields.get("created_at")
    if isinstance(date, str) and isinstance(time, str) and TIME_OF_DAY.match(time.strip()):
        date = _format_day_number(date.strip()).removesuffix("T00:00:00").removesuffix(" 00:00:00")
        if date and ":" not in date:
            fields["created_at"] = f"{date} {time.strip()}"


def _format_day_number(value: str) -> str:
    """Return a spreadsheet's day number in ISO 8601, and any other value unchanged."""
    with suppress(InvalidMessageError):
        if _DAY_NUMBER.fullmatch(value) and (day := parse_time(value, UTC)):
            return day.date().isoformat()
    return value


def _assemble_text(fields: Fields) -> None:
    """Clean the text and the title, and append a second text and a translation to the text."""
    text = fields.get("text")
    if isinstance(text, str):
        text = fields["text"] = clean_review_text(text)
    if "title" in fields and isinstance(fields["title"], str):
        fields["title"] = clean_review_text(fields["title"])
    for name in _APPENDED_FIELDS:
        if name in fields and isinstance(part := fields.pop(name), str):
            part = clean_review_text(part).strip()
            text = text if isinstance(text, str) else ""
            if part not in text:
                text = fields["text"] = f"{text}\n{part}" if text.strip() else part
