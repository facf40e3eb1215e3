"""Translatable equivalents of pydantic's validation messages."""

from fastapi.exceptions import RequestValidationError
from pydantic import TypeAdapter, ValidationError
from pydantic_core import ErrorDetails

from foodsignal.settings import Settings
from foodsignal_console.web.display_names import get_field_label
from foodsignal_schemas.errors import UserError
from foodsignal_schemas.translatable import Translatable

# Keyed by pydantic's error type. The placeholders are the keys of the error's context.
_MESSAGES = {
    "missing": Translatable("Field required"),
    "literal_error": Translatable("Input should be {expected}"),
    "greater_than": Translatable("Input should be greater than {gt}"),
    "greater_than_equal": Translatable("Input should be greater than or equal to {ge}"),
    "less_than": Translatable("Input should be less than {lt}"),
    "less_than_equal": Translatable("Input should be less than or equal to {le}"),
    "string_too_long": Translatable("String should have at most {max_length} characters"),
    "string_pattern_mismatch": Translatable("String should match pattern '{pattern}'"),
    "too_long": Translatable("List should have at most {max_length} items, not {actual_length}"),
    "bool_parsing": Translatable("Input should be a valid boolean"),
    "int_parsing": Translatable("Input should be a valid integer"),
    "float_parsing": Translatable("Input should be a valid number"),
    "date_from_datetime_parsing": Translatable("Input should be a valid date, such as 2026-06-30"),
}
# The form fields that `get_field_label` does not know, or knows with another meaning.
_FORM_LABELS = {
    "annotation": Translatable("Annotation"),
    "assignee": Translatable("Assignee"),
    "chains": Translatable("Chain ids"),
    "current": Translatable("Current password"),
    "days": Translatable("Days"),
    "digest_minutes": Translatable("Digest interval, in minutes"),
    "hours": Translatable("Hours"),
    "merchant": Translatable("Merchant name or id"),
    "merchants": Translatable("Merchant ids"),
    "name": Translatable("Name"),
    "password": Translatable("Password"),
    "q": Translatable("Search"),
    "regions": Translatable("Regions"),
    "secret": Translatable("Signing secret, if any"),
    "since": Translatable("Since"),
    "term": Translatable("Term"),
    "text": Translatable("Text"),
    "until": Translatable("Until"),
}


def describe_validation_error(error: RequestValidationError, *, for_page: bool) -> Translatable:
    """Return the first invalid field and its problem. A page names the field by its label."""
    first_error = error.errors()[0]
    source, *field_path = first_error["loc"]
    field: Translatable | str = ".".join(map(str, field_path)) or source
    if for_page and field_path:
        name = str(field_path[0])
        field = _FORM_LABELS.get(name) or get_field_label(name)
    return Translatable("{field}: {cause}", field=field, cause=_describe_cause(first_error))


def parse_rule_value(name: str, text: str) -> float:
    """Return `text` as the value of the setting `name`. An error names only the value."""
    field = Settings.model_fields[name]
    adapter: TypeAdapter[float] = TypeAdapter(field.rebuild_annotation())
    try:
        return adapter.validate_python(text)
    except ValidationError as error:
        cause = _describe_cause(error.errors()[0])
        raise UserError("{value!r:.40} is not allowed: {cause}", value=text, cause=cause) from None


def _describe_cause(error: ErrorDetails) -> Translatable | str:
    """Return the message for `error`. An unlisted type keeps pydantic's text."""
    if message := _MESSAGES.get(error["type"]):
        return Translatable(message.template, **error.get("ctx", {}))
    return error["msg"]
