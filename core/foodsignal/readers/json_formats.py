"""Reading JSON Lines, JSON documents and `kcat -J` recordings."""

import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from datetime import timedelta
from functools import lru_cache
from itertools import chain, islice, starmap
from typing import IO, Any

import msgspec

from foodsignal.readers.columns import match_columns
from foodsignal.readers.json_document import ANNOTATION_LINE, read_elements
from foodsignal.readers.json_layout import create_object_mapper, detect_object_layout
from foodsignal.readers.nesting import NestedReview, find_nested_reviews
from foodsignal.readers.options import ReadOptions
from foodsignal.readers.rows import (
    OVERSIZED_ROW_PROBLEM,
    SAMPLE_ROW_COUNT,
    InvalidRow,
    Item,
    Row,
    SourceTable,
    take_sample,
)
from foodsignal.readers.streams import read_lines
from foodsignal_schemas import limits
from foodsignal_schemas.decoding import dump_json, load_json
from foodsignal_schemas.errors import InvalidMessageError, UserError
from foodsignal_schemas.field_mapping import REQUIRED_FIELDS, FieldMapping
from foodsignal_schemas.messages import Record
from foodsignal_schemas.timestamps import EPOCH

_KCAT_KEYS = frozenset({"topic", "partition", "offset", "payload"})
# A file that opens an array or an object, or a line near the top that opens one with a key.
_JSON_START = re.compile(r'\s*(\[\s*[{\]]|\{\s*["}])|(?:[^\n]*\n){1,5}(?:\[\s*)?\{\s*"[^"\n]*"\s*:')
_FORMAT_SAMPLE_CHARS = limits.MAX_MESSAGE_BYTES

type FieldRenamer = Callable[[dict[str, Any]], dict[str, Any]]


def is_json(text: IO[str]) -> bool:
    """Return whether `text`, which must be at its start, is JSON or JSON Lines."""
    return bool(_JSON_START.match(text.read(_FORMAT_SAMPLE_CHARS)))


def read_objects(text: IO[str], options: ReadOptions) -> SourceTable:
    """Read a `Row` from each JSON object, or a `Record` from each line of a recording."""
    field_mapping = options.field_mapping
    values = _expand_values(read_values(text), options)
    sample = take_sample(values, lambda numbered_value: _measure_size(numbered_value[1]))
    objects = [
        value
        for _, value in sample
        if isinstance(value, dict) and not _has_known_format(value, field_mapping)
    ]
    # A place without reviews has other keys than the reviews of the other places.
    objects = [value for value in objects if isinstance(value, NestedReview)] or objects
    layout = detect_object_layout(objects, options, is_complete=len(sample) < SAMPLE_ROW_COUNT)
    map_object = create_object_mapper(layout, options)
    rename_fields = create_field_renamer(options.columns, field_mapping)

    def convert_value(number: int, value: Any) -> Item:
        if isinstance(value, InvalidRow):
            return value
        if not isinstance(value, dict):
            return InvalidRow(number, dump_json(value).decode(), "message is not a JSON object")
        if value.keys() >= _KCAT_KEYS:
            return _parse_kcat_line(number, value, rename_fields if options.columns else None)
        if field_mapping.matches_message(value):
            return Row(number, rename_fields(value))
        return Row(number, map_object(value))

    rows = starmap(convert_value, chain(sample, values))
    return SourceTable(layout, rows, has_variable_columns=True)


def _has_known_format(message: dict[str, Any], field_mapping: FieldMapping) -> bool:
    return message.keys() >= _KCAT_KEYS or field_mapping.matches_message(message)


def _measure_size(value: Any) -> int:
    try:
        return len(dump_json(value))
    except InvalidMessageError:
        return 0


def _expand_values(
    values: Iterator[tuple[int, Any]], options: ReadOptions
) -> Iterator[tuple[int, Any]]:
    """Replace each object that contains reviews by those reviews, numbered consecutively."""
    column_paths = FieldMapping(options.columns)
    extra_count = 0
    for number, value in values:
        if (
            isinstance(value, dict)
            and "text" not in value
            and not _has_known_format(value, options.field_mapping)
            and "text" not in column_paths.extract_mapped_fields(value)
            and (reviews := find_nested_reviews(value)) is not None
        ):
            yield from enumerate(reviews, number + extra_count)
            extra_count += max(len(reviews) - 1, 0)
        else:
            yield number + extra_count, value


def read_values(text: IO[str]) -> Iterator[tuple[int, Any]]:
    """Yield each numbered element of a JSON document, or else each line of JSON Lines."""
    try:
        elements = read_elements(text)
    except InvalidMessageError as error:
        if _is_single_document(text):
            raise UserError(
                "{cause}; correct the file, or write one JSON object per line", cause=error.message
            ) from None
    else:
        yield from enumerate(elements, 1)
        return
    for number, line in enumerate(read_lines(text), 1):
        if len(line) > limits.MAX_ROW_CHARS:
            yield number, InvalidRow(number, line, OVERSIZED_ROW_PROBLEM)
        elif line.strip():
            try:
                yield number, load_json(line)
            except InvalidMessageError as error:
                if not ANNOTATION_LINE.match(line):
                    yield number, InvalidRow(number, line.rstrip("\r\n"), str(error))


def _is_single_document(text: IO[str]) -> bool:
    """Return whether invalid JSON is one broken document, as opposed to JSON Lines."""
    lines = (line for line in read_lines(text) if line.strip() and not ANNOTATION_LINE.match(line))
    first_line, *later_lines = islice(lines, 2)
    if len(first_line) > limits.MAX_ROW_CHARS and not later_lines:
        return True
    first_line = first_line.strip()
    return first_line == "{" or (first_line.startswith("[") and not first_line.endswith("]"))


def create_field_renamer(columns: Mapping[str, str], field_mapping: FieldMapping) -> FieldRenamer:
    """Return a function that adds the standard field names to a JSON object.

    `columns` overrides `field_mapping`. If `columns` is empty, an object that matches
    `field_mapping` is returned unchanged, for the decoder to map.
    """
    column_paths = FieldMapping(columns)

    @lru_cache(maxsize=256)
    def find_aliases(keys: tuple[str, ...]) -> dict[str, str]:
        indexes = match_columns(keys, columns)
        return {field: keys[index] for field, index in indexes.items() if field != keys[index]}

    def rename_fields(message: dict[str, Any]) -> dict[str, Any]:
        overrides = column_paths.extract_mapped_fields(message) if columns else {}
        if field_mapping.matches_message(message):
            mapped = field_mapping.map_fields(message) | overrides
            return mapped if columns and mapped.keys() >= REQUIRED_FIELDS else message
        # A nested object under an alias, such as `user`, is not that field's value.
        aliased = {
            field: message[key]
            for field, key in find_aliases(tuple(message)).items()
            if not isinstance(message[key], dict)
        }
        return message | aliased | overrides

    return rename_fields


class _KcatLine(msgspec.Struct):
    topic: str
    partition: int
    offset: int
    payload: Any
    ts: int | None = None


def _parse_kcat_line(
    number: int, fields: dict[str, Any], rename_fields: FieldRenamer | None
) -> Record | InvalidRow:
    try:
        line = msgspec.convert(fields, _KcatLine)
        timestamp = EPOCH + timedelta(milliseconds=line.ts) if line.ts and line.ts > 0 else None
        if not (0 <= line.partition < 2**31 and 0 <= line.offset < 2**63):
            raise ValueError("partition or offset is out of range")
    except (ValueError, OverflowError) as error:
        return InvalidRow(number, dump_json(fields).decode(), f"not a kcat line: {error}")
    record = Record(
        _encode_payload(line.payload), line.topic, line.offset, line.partition, timestamp
    )
    return rename_record_fields(record, rename_fields) if rename_fields else record


def rename_record_fields(record: Record, rename_fields: FieldRenamer) -> Record:
    """Return `record` with its fields renamed, or unchanged if it is not a JSON object."""
    with suppress(InvalidMessageError):
        if record.value and isinstance(message := load_json(record.value), dict):
            return msgspec.structs.replace(record, value=dump_json(rename_fields(message)))
    return record


def _encode_payload(payload: Any) -> bytes | None:
    if not isinstance(payload, str):
        return None if payload is None else dump_json(payload)
    try:
        # `foodsignal record` writes bytes that are not UTF-8 as surrogate escapes.
        return payload.encode(errors="surrogateescape")
    except UnicodeEncodeError:
        return payload.encode(errors="backslashreplace")
