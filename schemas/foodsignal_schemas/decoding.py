"""Decoding the bytes of a message into a comment."""

import json
import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, time, tzinfo
from typing import Any, NamedTuple, TypeGuard

import msgspec

from foodsignal_schemas import limits
from foodsignal_schemas.booleans import parse_boolean
from foodsignal_schemas.errors import InvalidMessageError
from foodsignal_schemas.field_mapping import DEFAULT_FIELD_MAPPING, FieldMapping, Message
from foodsignal_schemas.identifiers import (
    NULL_MARKERS,
    derive_content_id,
    derive_record_id,
    normalize_author_id,
    normalize_id,
)
from foodsignal_schemas.messages import Comment, Record
from foodsignal_schemas.timestamps import DateOrder, parse_time
from foodsignal_schemas.titles_and_tags import join_text

_UNSTORABLE_CHARACTERS = re.compile("[\0\ud800-\udfff]")
_NAME_FIELDS = ("merchant_name", "region", "item", "order_id", "address", "url")
_MIDNIGHT = time(0)
_MAX_RATING = 1_000
_MAX_EXACT_FLOAT = 2**53
# Confluent's wire format starts with a zero byte and a four-byte schema id.
_WIRE_FORMAT_HEADER = re.compile(rb"\0(.{4})", re.DOTALL)
# Most messages have none of these fields, so one test skips all of them.
_EXTENDED_FIELDS = frozenset(
    {
        "title",
        "tags",
        "deleted",
        "is_merchant_reply",
        "time_is_approximate",
    }
)


def load_json(data: bytes | str) -> Any:
    """Parse `data`. Raises `InvalidMessageError` if it is not JSON."""
    try:
        try:
            return msgspec.json.decode(data)
        except ValueError:
            # Real producers send NaN and unpaired surrogates, which only `json` accepts.
            return json.loads(data)
    except RecursionError:
        raise _create_nesting_error() from None
    except ValueError as error:
        raise InvalidMessageError("not JSON: {cause}", cause=str(error)) from None


def dump_json(value: object) -> bytes:
    """Serialize `value` as UTF-8 JSON, escaping any unpaired surrogate."""
    try:
        return msgspec.json.encode(value)
    except RecursionError:
        raise _create_nesting_error() from None
    except UnicodeEncodeError:
        return json.dumps(msgspec.to_builtins(value)).encode()


def dump_json_lines(values: Iterable[object]) -> bytes:
    return b"".join([dump_json(value) + b"\n" for value in values])


def is_within_nesting_limit(value: object) -> bool:
    """Return whether `value` has at most `MAX_NESTING_DEPTH` levels of arrays and objects."""
    level = [value]
    for _ in range(limits.MAX_NESTING_DEPTH + 1):
        containers = [node for node in level if isinstance(node, dict | list)]
        if not containers:
            return True
        level = []
        for container in containers:
            level += container.values() if isinstance(container, dict) else container
    return False


def _create_nesting_error() -> InvalidMessageError:
    return InvalidMessageError(
        "JSON is nested more than {limit} deep", limit=limits.MAX_NESTING_DEPTH
    )


def sanitize_text(text: str) -> str:
    """Replace each character that Postgres rejects with U+FFFD, preserving character offsets."""
    # Encoding detects a surrogate several times faster than the pattern does.
    if "\0" not in text:
        try:
            text.encode()
        except UnicodeEncodeError:
            pass
        else:
            return text
    return _UNSTORABLE_CHARACTERS.sub("\ufffd", text)


def parse_fields(record: Record) -> dict[str, Any]:
    """Return the JSON object in `record`, or an empty one for a Kafka tombstone."""
    if record.problem:
        raise InvalidMessageError(record.problem)
    if record.value is None:
        return {}
    if len(record.value) > limits.MAX_MESSAGE_BYTES:
        raise InvalidMessageError(
            "message is larger than {limit:,} bytes", limit=limits.MAX_MESSAGE_BYTES
        )
    try:
        fields = load_json(record.value)
    except InvalidMessageError:
        _check_is_not_wire_format(record.value)
        raise
    if not isinstance(fields, dict):
        raise InvalidMessageError("message is not a JSON object")
    # Searching is faster than counting, and rules out nesting in a flat message.
    if record.value.find(b"[") >= 0 or record.value.rfind(b"{") > 0:
        bracket_count = record.value.count(b"[") + record.value.count(b"{")
        if bracket_count > limits.MAX_NESTING_DEPTH and not is_within_nesting_limit(fields):
            raise _create_nesting_error()
    return fields


def _check_is_not_wire_format(value: bytes) -> None:
    if header := _WIRE_FORMAT_HEADER.match(value):
        raise InvalidMessageError(
            "message is in Confluent's wire format, with schema id {schema_id}; "
            "set FOODSIGNAL_SCHEMA_REGISTRY_URL to decode it",
            schema_id=int.from_bytes(header[1]),
        ) from None


def get_text_field(
    fields: dict[str, Any], name: str = "text", limit: int = limits.MAX_TEXT_CHARS
) -> str:
    """Return the field as storable text, or an empty string if it is absent."""
    value = fields.get(name)
    if value is None:
        return ""
    if isinstance(value, str):
        if len(value) > limit:
            raise InvalidMessageError(
                "{name} is longer than {limit:,} characters", name=name, limit=limit
            )
        # A fixed-width column pads its value with NUL.
        return sanitize_text(value.rstrip("\0"))
    if type(value) is float and value != value:  # pandas writes an empty cell as NaN
        return ""
    if type(value) in (int, float):
        return get_text_field({name: str(value)}, name, limit)
    raise InvalidMessageError(
        "{name} must be a string, not {type}", name=name, type=type(value).__name__
    )


def get_id_field(fields: dict[str, Any], name: str = "id") -> str:
    """Return the field as a normalised id, or an empty string if it is absent."""
    return normalize_id(_read_raw_id(fields, name))


def _read_optional_id(fields: dict[str, Any], name: str) -> str | None:
    value = _read_raw_id(fields, name)
    return normalize_id(value) if value and value not in NULL_MARKERS else None


def _read_raw_id(fields: dict[str, Any], name: str) -> str:
    """Return the id as sent. An invalid one is rejected: repairing it might merge two ids."""
    value = fields.get(name)
    if value is None:
        return ""
    if _is_plain_text(value, limits.MAX_ID_CHARS):
        return value.strip()
    if type(value) is float and value == value:
        if not value.is_integer() or abs(value) > _MAX_EXACT_FLOAT:
            raise InvalidMessageError(
                "{name} {value!r} has lost digits; send it as a string", name=name, value=value
            )
        return str(int(value))
    if isinstance(value, str) and _UNSTORABLE_CHARACTERS.search(value):
        raise InvalidMessageError(
            "{name} contains a NUL character or an unpaired surrogate", name=name
        )
    return get_text_field(fields, name, limits.MAX_ID_CHARS).strip()


def _is_plain_text(value: object, limit: int) -> TypeGuard[str]:
    """Return whether `value` needs no conversion or repair, which is the usual, fast case."""
    return type(value) is str and len(value) <= limit and value.isprintable()


class DecodedTexts(NamedTuple):
    """The parallel ids and texts of the valid records, and a message for each invalid one."""

    ids: list[str]
    texts: list[str]
    problems: list[str]


def decode_texts(
    records: Iterable[Record],
    first_number: int = 1,
    field_mapping: FieldMapping = DEFAULT_FIELD_MAPPING,
) -> DecodedTexts:
    """Decode only the id and text of each record, which is all that classification needs.

    A record without an id gets its sequence number, counted from `first_number`. A merchant's
    reply has an empty text.
    """
    decoded = DecodedTexts([], [], [])
    for number, record in enumerate(records, first_number):
        try:
            message = parse_fields(record)
            mapping = field_mapping.get_topic_mapping(record.source)
            fields = mapping.map_fields(message)
            is_reply = parse_boolean(fields.get("is_merchant_reply"))
            body = get_text_field(fields)
            # The file reader has not validated these fields, and an empty text would score as safe.
            is_validated = record.partition is None and not mapping.matches_message(message)
            if not (body or is_validated or is_reply or parse_boolean(fields.get("deleted"))):
                _check_text_is_not_misplaced(message, mapping)
            comment_id = get_id_field(fields) or str(number)
            text = "" if is_reply else _append_title_and_tags(body, fields)
        except InvalidMessageError as error:
            decoded.problems.append(f"{record.position}: {error}")
        else:
            decoded.ids.append(comment_id)
            decoded.texts.append(text)
    return decoded


@dataclass(frozen=True)
class Decoder:
    """Validates and normalises messages. `zone` applies to times that have no UTC offset."""

    zone: tzinfo = UTC
    date_order: DateOrder | None = None
    field_mapping: FieldMapping = DEFAULT_FIELD_MAPPING

    def decode_comment(self, record: Record) -> Comment | None:
        """Return the comment, or None for a merchant's reply or a message with nothing to read.

        A deletion has `deleted` set, and may have an empty text and merchant id. Raises
        `InvalidMessageError`.
        """
        return self._decode_record(record, is_outline=False)

    def decode_outline(self, record: Record) -> Comment | None:
        """Validate `record` as `decode_comment` does, and decode only what sorting it needs.

        The descriptive fields are omitted. So is a derived id, if the comment has an author or a
        time of day: `id` is then empty.
        """
        return self._decode_record(record, is_outline=True)

    def has_time_of_day(self, timestamp: datetime | None) -> bool:
        """Return False if `timestamp` is None or a bare date, which is midnight in `zone`."""
        if timestamp is None:
            return False
        # Since `MIN_YEAR`, every zone's offset is whole minutes, so seconds need no conversion.
        return timestamp.second != 0 or timestamp.astimezone(self.zone).time() != _MIDNIGHT

    def _decode_record(self, record: Record, *, is_outline: bool) -> Comment | None:
        message = parse_fields(record)
        mapping = self.field_mapping.get_topic_mapping(record.source)
        fields = mapping.map_fields(message)
        is_extended = not _EXTENDED_FIELDS.isdisjoint(fields)
        if is_extended and parse_boolean(fields.get("is_merchant_reply")):
            return None
        if is_extended and parse_boolean(fields.get("deleted")):
            return self._decode_deletion(record, fields, mapping)

        body = get_text_field(fields)
        text = _append_title_and_tags(body, fields) if is_extended else body
        if not body or body.isspace():
            _check_text_is_not_misplaced(message, mapping)
            if not text or text.isspace():
                return None
        merchant_id = _read_raw_id(fields, "merchant_id")
        if not merchant_id:
            raise _create_missing_field_error("merchant_id", mapping)
        raw_author_id = _read_raw_id(fields, "author_id")
        author_id = normalize_author_id(raw_author_id) if raw_author_id else None
        created_at = self._parse_time_field(fields, "created_at")
        is_approximate = is_extended and parse_boolean(fields.get("time_is_approximate"))
        # An approximate time differs between imports.
        exact_time = None if is_approximate else created_at
        comment_id = _read_optional_id(fields, "id") if "id" in fields else None
        if not comment_id and not (is_outline and (author_id or self.has_time_of_day(exact_time))):
            # A title or tags must not change the id under which the body is already stored.
            hashed_text = body.strip() or text
            content_id = derive_content_id(merchant_id, raw_author_id, exact_time, hashed_text)
            is_ambiguous = not (author_id or exact_time)
            comment_id = derive_record_id(content_id, record, is_ambiguous=is_ambiguous)
        comment = Comment(
            id=comment_id or "",
            merchant_id=normalize_id(merchant_id),
            text=text,
            created_at=created_at or record.timestamp or datetime.now(UTC),
            author_id=author_id,
            time_is_approximate=is_approximate,
            is_undated=is_approximate and created_at is None,
        )
        # Most messages lack most optional fields, and a membership test is cheaper than a call.
        if "platform" in fields:
            comment.platform = _read_raw_id(fields, "platform")
        if "updated_at" in fields:
            comment.updated_at = self._parse_time_field(fields, "updated_at")
        if "chain_id" in fields:
            comment.chain_id = _read_optional_id(fields, "chain_id")
        if not is_outline:
            _set_descriptive_fields(comment, fields)
        return comment

    def _decode_deletion(self, record: Record, fields: Message, mapping: FieldMapping) -> Comment:
        """Return the fields that identify the deleted comment, with the deletion's time.

        Where a database logs only the primary key, the other columns are null, empty or zero.
        """
        body = get_text_field(fields)
        text = _append_title_and_tags(body, fields)
        merchant_id = _read_raw_id(fields, "merchant_id")
        raw_author_id = _read_raw_id(fields, "author_id")
        created_at = self._parse_optional_time_field(fields, "created_at")
        comment_id = _read_optional_id(fields, "id")
        if not comment_id and not (text and merchant_id):
            raise _create_missing_field_error("id", mapping)
        return Comment(
            id=comment_id
            or derive_content_id(merchant_id, raw_author_id, created_at, body.strip() or text),
            merchant_id="" if merchant_id == "0" and not text else normalize_id(merchant_id),
            text=text,
            created_at=created_at or record.timestamp or datetime.now(UTC),
            platform=_read_raw_id(fields, "platform"),
            updated_at=self._parse_optional_time_field(fields, "updated_at"),
            author_id=normalize_author_id(raw_author_id),
            deleted=True,
        )

    def _parse_optional_time_field(self, fields: Message, name: str) -> datetime | None:
        with suppress(InvalidMessageError):
            return self._parse_time_field(fields, name)
        return None

    def _parse_time_field(self, fields: dict[str, Any], name: str) -> datetime | None:
        value = fields.get(name)
        if value is None or value != value:
            return None
        if type(value) not in (str, int, float):
            raise InvalidMessageError("{name} must be a string or a number", name=name)
        try:
            return parse_time(value, self.zone, self.date_order)
        except InvalidMessageError as error:
            raise InvalidMessageError("{name}: {cause}", name=name, cause=error.message) from None


def _set_descriptive_fields(comment: Comment, fields: Message) -> None:
    """Set the fields that are None if invalid, and so never cause a rejection."""
    comment.rating = _parse_rating(fields.get("rating"))
    for name in _NAME_FIELDS:
        if name in fields:
            setattr(comment, name, _read_name(fields, name))
    if comment.order_id:
        comment.order_id = normalize_id(comment.order_id)


def _append_title_and_tags(body: str, fields: Message) -> str:
    """Return `body` with the title and tags, or alone if they would exceed `MAX_TEXT_CHARS`."""
    if "title" not in fields and "tags" not in fields:
        return body
    title = _read_name(fields, "title")
    if title == _read_name(fields, "merchant_name"):
        title = None
    text = sanitize_text(join_text(body, title, fields.get("tags")))
    return text if len(text) <= limits.MAX_TEXT_CHARS else body


def _check_text_is_not_misplaced(message: Message, field_mapping: FieldMapping) -> None:
    """Raise `InvalidMessageError` if the text seems to be in a field with another name.

    Otherwise all of that producer's messages would be skipped as ratings without text.
    """
    if field_mapping.lacks_text_field(message):
        raise _create_missing_field_error("text", field_mapping)


def _create_missing_field_error(name: str, field_mapping: FieldMapping) -> InvalidMessageError:
    if path := field_mapping.paths.get(name):
        return InvalidMessageError("{name} is missing at {path}", name=name, path=path)
    return InvalidMessageError("{name} is missing", name=name)


def _read_name(fields: dict[str, Any], name: str) -> str | None:
    """Return a descriptive field, or None if it is invalid: rejecting might lose a hazard."""
    value = fields.get(name)
    if value is None:
        return None
    if not _is_plain_text(value, limits.MAX_NAME_CHARS):
        try:
            value = get_text_field(fields, name, limits.MAX_NAME_CHARS)
        except InvalidMessageError:
            return None
    stripped: str = value.strip()
    return stripped if stripped and stripped not in NULL_MARKERS else None


def _parse_rating(value: Any) -> float | None:
    """Return the rating, or None if it is absent, invalid or out of range."""
    if value is None:
        return None
    try:
        rating = float(value.replace(",", ".") if isinstance(value, str) else value)
    except (TypeError, ValueError, OverflowError):
        return None
    return rating if 0 <= rating <= _MAX_RATING else None
