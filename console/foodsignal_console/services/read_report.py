"""Telling the user what was understood of their files, and whether the result can be trusted."""

import logging
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, tzinfo
from typing import Self

from foodsignal.readers import FileReport, TableReport
from foodsignal.readers.ordering import OrderedRecords
from foodsignal.utils.language_detection import (
    LANGUAGE_SAMPLE_SIZE,
    UnreadLanguages,
    detect_unread_languages,
)
from foodsignal.utils.text import strip_control_characters
from foodsignal_schemas.errors import UserError
from foodsignal_schemas.translatable import Translatable

log = logging.getLogger(__name__)

# Above this share of rejected or unread rows, finding no reports would be a false all-clear.
_MAX_UNREAD_SHARE = 0.5


@dataclass(frozen=True)
class ReadReport:
    files: list[FileReport]
    # In the configured time zone. None if no comment has a date.
    first_time: datetime | None
    last_time: datetime | None
    unread_languages: UnreadLanguages | None
    # Set if a file has no rows, or if its rows were mostly rejected or unread.
    failure: Translatable | None

    @classmethod
    def from_records(cls, files: list[FileReport], records: OrderedRecords, zone: tzinfo) -> Self:
        first_time, last_time = (
            time and time.astimezone(zone) for time in records.get_time_range()
        )
        unread = detect_unread_languages(records.sample_texts(LANGUAGE_SAMPLE_SIZE))
        failure = next(filter(None, (_find_failure(file, records) for file in files)), None)
        if not failure and unread and unread.share > _MAX_UNREAD_SHARE:
            failure = Translatable(
                "most comments are in a language that the model does not read, so the result is "
                "incomplete; add a column of translations"
            )
        return cls(files, first_time, last_time, unread, failure)

    def describe_files(self) -> list[Translatable]:
        """Return a line for each layout, merchant name and skipped sheet, and the date range."""
        lines = [line for file in self.files for line in _describe_file(file)]
        if self.first_time and self.last_time:
            lines.append(
                Translatable(
                    "Dates: {first} to {last}",
                    first=self.first_time.date().isoformat(),
                    last=self.last_time.date().isoformat(),
                )
            )
        return lines

    def list_warnings(self) -> list[Translatable]:
        warnings = [warning for file in self.files for warning in _list_file_warnings(file)]
        if self.unread_languages:
            warnings.append(self.unread_languages.message)
        return warnings

    def write_log(self) -> None:
        """Log the description as one block, and then each warning."""
        if lines := self.describe_files():
            log.info("%s", "\n  ".join(map(strip_control_characters, lines)))
        for warning in self.list_warnings():
            log.warning("%s", strip_control_characters(warning))

    def check_complete(self) -> None:
        """Raise `UserError` if a file is empty, or its rows were mostly rejected or unread."""
        if self.failure:
            raise UserError(self.failure)


def _find_failure(file: FileReport, records: OrderedRecords) -> Translatable | None:
    # A failed export or recording leaves an empty file, which looks like one without reports.
    if not file.row_count:
        return Translatable("{name} has no rows; export or record it again", name=file.name)
    invalid_count = sum(records.invalid_counts[source] for source in file.sources)
    textless_count = sum(records.textless_counts[source] for source in file.sources)
    # Ratings without text are common, and hide nothing.
    if invalid_count > _MAX_UNREAD_SHARE * max(file.row_count - textless_count, 0):
        return Translatable(
            "{name}: {invalid_count:,} of {row_count:,} rows were rejected, so the result is "
            "incomplete; correct the rows that are listed",
            name=file.name,
            invalid_count=invalid_count,
            row_count=file.row_count,
        )
    if textless_count >= file.row_count:
        return Translatable(
            "{name}: no row has a text; name the text column with --column text=NAME",
            name=file.name,
        )
    return None


def _describe_file(file: FileReport) -> Iterator[Translatable]:
    tables_by_mapping: dict[str, list[TableReport]] = {}
    for table in file.tables:
        if mapping := ", ".join(f"{field}={column}" for field, column in table.columns.items()):
            tables_by_mapping.setdefault(mapping, []).append(table)
    for mapping, tables in tables_by_mapping.items():
        sheets = ", ".join(repr(table.sheet) for table in tables if table.sheet)
        source = f"{file.name} ({sheets})" if sheets else file.name
        yield Translatable("Read {source}: {mapping}", source=source, mapping=mapping)
    if merchants := dict.fromkeys(table.merchant for table in file.tables if table.merchant):
        yield Translatable("Merchant, not from a column: {names}", names=", ".join(merchants))
    if file.skipped_sheets:
        names = ", ".join(map(repr, file.skipped_sheets))
        yield Translatable("Sheets skipped: {names}", names=names)


def _list_file_warnings(file: FileReport) -> Iterator[Translatable]:
    # The sheets of a workbook usually have the same warnings.
    warnings = {str(warning): warning for table in file.tables for warning in table.warnings}
    yield from warnings.values()
    if file.approximate_count or file.undated_count:
        yield Translatable(
            "{name}: {approximate_count:,} rows have a relative or partial date, and "
            "{undated_count:,} have no readable date. They are counted, but make no cluster.",
            name=file.name,
            approximate_count=file.approximate_count,
            undated_count=file.undated_count,
        )
