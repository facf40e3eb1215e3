"""Detecting the layout of JSON objects, whose columns are dotted paths, and applying it."""

from collections.abc import Callable
from functools import lru_cache
from itertools import islice
from typing import Any, NamedTuple

from foodsignal.readers.columns import match_columns
from foodsignal.readers.detection import detect_layout
from foodsignal.readers.layout import Layout
from foodsignal.readers.nesting import JsonObject, NestedReview, flatten_object, is_object_array
from foodsignal.readers.options import ReadOptions
from foodsignal_schemas.field_mapping import FieldMapping

_MAX_COLUMNS = 500


def detect_object_layout(
    objects: list[JsonObject], options: ReadOptions, *, is_complete: bool
) -> Layout:
    """Detect the layout from the sample `objects`, as if they were the rows of a table."""
    rows = [
        {path: value for path, value in flatten_object(row) if not is_object_array(value)}
        for row in objects
    ]
    names = list(islice(dict.fromkeys(path for row in rows for path in row), _MAX_COLUMNS))
    cells = [[format_cell(row.get(name)) for name in names] for row in rows]
    return detect_layout(names, cells, options, is_complete=is_complete)


def format_cell(value: Any) -> str:
    if isinstance(value, list):
        return ", ".join(str(item) for item in value if isinstance(item, str | int | float))
    return "" if value is None else str(value)


class _Plan(NamedTuple):
    """How to convert the objects that have one set of keys."""

    keys_by_field: dict[str, str]
    nested_paths: FieldMapping | None
    removed_keys: list[str]
    # True if an absent text means a rating without text, and not a text under an unknown key.
    is_text_optional: bool


def create_object_mapper(
    layout: Layout, options: ReadOptions
) -> Callable[[JsonObject], JsonObject]:
    """Return a function that adds the standard field names to an object, which it may modify.

    A key that the sample did not have, or that replaces a missing one, is matched by its alias.
    """
    paths = {field: path for field, path in options.columns.items() if path}
    paths |= {field: layout.names[index] for field, index in layout.indexes.items()}
    known_keys = {*layout.names, *(name.partition(".")[0] for name in layout.names)}
    # These keys would be taken for the fields that they are named like.
    misleading_keys = {path for field, path in paths.items() if paths.get(path) != path}
    misleading_keys &= {"title", "text", "tags", "url", "address", "id"}
    misleading_keys |= {field for field, path in options.columns.items() if not path}
    if "id" in layout.names and "id" not in paths:
        misleading_keys.add("id")

    @lru_cache(maxsize=256)
    def create_plan(keys: tuple[str, ...]) -> _Plan:
        present = {
            field: path
            for field, path in paths.items()
            if path in keys or path.partition(".")[0] in keys
        }
        aliases = {
            field: keys[index]
            for field, index in match_columns(keys, options.columns).items()
            if field not in present and (field in paths or keys[index] not in known_keys)
        }
        sources = aliases | present
        nested = {field: path for field, path in sources.items() if path not in keys}
        return _Plan(
            {field: key for field, key in sources.items() if key in keys and key != field},
            FieldMapping(nested) if nested else None,
            [key for key in keys if key in misleading_keys],
            "text" in paths
            and known_keys.issuperset(keys)
            and (options.reads_comments or paths["text"] != "text")
            and not any(name in keys for name in layout.unused_prose_names),
        )

    def map_object(message: JsonObject) -> JsonObject:
        plan = create_plan(tuple(message))
        # A nested object under an alias, such as `user`, is not that field's value.
        fields = {
            field: message[key]
            for field, key in plan.keys_by_field.items()
            if not isinstance(message[key], dict)
        }
        if plan.nested_paths:
            fields |= plan.nested_paths.extract_mapped_fields(message)
        for key in plan.removed_keys:
            del message[key]
        if isinstance(message, NestedReview):
            message = {key: value for key, value in message.items() if "." not in key}
        message.update(fields)
        if plan.is_text_optional:
            message.setdefault("text", None)
        return message

    return map_object
