"""The layout of a table: which of its columns holds each field."""

from dataclasses import dataclass, field

from foodsignal_schemas.translatable import Translatable


@dataclass
class Layout:
    """The columns of a table, and the index among `names` of each field's column."""

    names: list[str]
    indexes: dict[str, int]
    sample_rows: list[list[str]] = field(default_factory=list)
    # The most likely column of each required field that is not in `indexes`.
    suggestions: dict[str, str] = field(default_factory=dict)
    warnings: list[Translatable] = field(default_factory=list)
    # True if no column can hold a merchant.
    is_about_one_merchant: bool = False
    # True if the text column was chosen by its values alone.
    is_text_guessed: bool = False
    unused_prose_names: list[str] = field(default_factory=list)
