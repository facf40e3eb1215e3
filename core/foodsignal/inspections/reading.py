"""Reading a file of inspections or licences, with one row per violation, inspection or place."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import date
from functools import cache, partial
from itertools import chain
from pathlib import Path
from typing import IO

from foodsignal.inspections.cell_values import is_serious_level, parse_outcome
from foodsignal.inspections.columns import (
    ColumnIndexes,
    Field,
    check_mapping,
    choose_columns,
    score_header,
)
from foodsignal.inspections.records import Establishment, Inspection, merge_establishments
from foodsignal.inspections.row_parsing import (
    Findings,
    ParsedRow,
    Place,
    create_establishment,
    parse_date,
    parse_row,
)
from foodsignal.readers import ReadOptions
from foodsignal.readers.dates import DateOrderDetector
from foodsignal.readers.raw_tables import RawTable, read_raw_tables
from foodsignal.readers.rows import InvalidRow, Row, take_sample
from foodsignal.readers.streams import open_bytes, translate_read_errors
from foodsignal_schemas.errors import InvalidMessageError, UserError
from foodsignal_schemas.timestamps import DateOrder


@dataclass
class InspectionFile:
    """What was read from one file."""

    establishments: list[Establishment] = field(default_factory=list)
    inspections: list[Inspection] = field(default_factory=list)
    # For each table that was read, the column names of each field.
    layouts: list[dict[Field, list[str]]] = field(default_factory=list)
    row_count: int = 0
    # The position and the cause of each row that was rejected.
    rejects: list[str] = field(default_factory=list)
    skipped_sheets: list[str] = field(default_factory=list)


def read_inspection_file(
    path: Path, options: ReadOptions, open_file: IO[bytes] | None = None
) -> InspectionFile:
    """Read every sheet that has inspections or licences. With `open_file`, `path` is only a name.

    A bad row is rejected. Raises `UserError` if no table can be read, or most rows are bad.
    """
    check_mapping(options.columns)
    file = InspectionFile()
    errors = []
    scorer = partial(score_header, mapping=options.columns)
    with (
        translate_read_errors(path, path.name),
        open_bytes(path, open_file, options.max_bytes) as stream,
    ):
        for table in read_raw_tables(stream, scorer, options.max_bytes):
            sample = take_sample(table.rows, lambda row: sum(map(len, row[1])))
            sample_cells = [row[1] for row in sample if not isinstance(row, InvalidRow)]
            if not sample:
                continue
            try:
                indexes = choose_columns(table.names, sample_cells, options.columns)
            except UserError as error:
                errors.append(error)
                file.skipped_sheets.append(table.sheet or "")
            else:
                whole_table = table._replace(rows=chain(sample, table.rows))
                _TableReader(whole_table, indexes, options, file).read_table()
        if not file.layouts:
            raise errors[0] if errors else UserError("the file has no rows")
        if 2 * len(file.rejects) > file.row_count:
            raise UserError(
                "{reject_count:,} of {row_count:,} rows cannot be read, as {first_reject}",
                reject_count=len(file.rejects),
                row_count=file.row_count,
                first_reject=file.rejects[0],
            )
    return file


class _TableReader:
    """Adds the establishments, inspections and rejects of one table to `file`."""

    def __init__(
        self, table: RawTable, indexes: ColumnIndexes, options: ReadOptions, file: InspectionFile
    ) -> None:
        self._table = table
        self._indexes = indexes
        self._options = options
        self._file = file

    def read_table(self) -> None:
        dated_establishments: dict[tuple[date, Establishment], None] = {}
        findings_by_key: defaultdict[tuple[str, date], list[Findings]] = defaultdict(list)
        for establishment, day, findings in self._resolve_dates(list(self._parse_rows())):
            dated_establishments[day or date.min, establishment] = None
            if day and parse_outcome(findings.result) != "not_inspected":
                findings_by_key[establishment.id, day].append(findings)

        # The latest row has the current name and licence.
        oldest_first = sorted(
            dated_establishments, key=lambda item: (item[0], item[1].license_expires_on or date.min)
        )
        self._file.establishments += merge_establishments(place for _, place in oldest_first)
        self._file.inspections += (
            self._create_inspection(*key, findings) for key, findings in findings_by_key.items()
        )
        names = self._table.names
        layout = {name: [names[i] for i in indexes] for name, indexes in self._indexes.items()}
        self._file.layouts.append(layout)

    def _resolve_dates(
        self, rows: Sequence[ParsedRow]
    ) -> Iterator[tuple[Establishment, date | None, Findings]]:
        order = self._detect_date_order(rows)
        get_date = cache(partial(parse_date, zone=self._options.zone, order=order))

        @cache
        def get_establishment(place: Place) -> Establishment:
            return create_establishment(place, get_date(place.expiry))

        for row in rows:
            try:
                day = get_date(row.date)
                if not day and "date" in self._indexes and row.findings.is_adverse:
                    raise InvalidMessageError("the row has a violation or a failure, but no date")
                yield get_establishment(row.place), day, row.findings
            except InvalidMessageError as error:
                self._reject_row(row.number, error)

    def _parse_rows(self) -> Iterator[ParsedRow]:
        # Most rows repeat an earlier row's place, so the rows share one tuple for it.
        places: dict[Place, Place] = {}
        for row in self._table.rows:
            self._file.row_count += 1
            if isinstance(row, InvalidRow):
                self._reject_row(row.number, row.problem)
                continue
            number, cells = row
            try:
                parsed = parse_row(number, cells, self._indexes)
            except InvalidMessageError as error:
                self._reject_row(number, error)
            else:
                yield parsed._replace(place=places.setdefault(parsed.place, parsed.place))

    def _reject_row(self, number: int, cause: object) -> None:
        sheet = f"{self._table.sheet} " if self._table.sheet else ""
        self._file.rejects.append(f"{sheet}row {number}: {cause}")

    def _detect_date_order(self, rows: Sequence[ParsedRow]) -> DateOrder | None:
        detector = DateOrderDetector()
        numbers_by_date = {
            value: row.number for row in reversed(rows) for value in (row.date, row.place.expiry)
        }
        for value, number in numbers_by_date.items():
            detector.add_row(Row(number, {"created_at": value}))
        return detector.resolve_order(self._options.date_order)

    def _create_inspection(
        self, establishment_id: str, day: date, rows: Sequence[Findings]
    ) -> Inspection:
        """Merge the rows of one day. A count that several rows repeat is taken once."""
        violations = {violation for row in rows for violation in row.violations}
        violation_counts = [row.violation_count for row in rows]
        serious_counts = [row.serious_count for row in rows]
        if self._indexes.keys() & {"violation", "violation_level"}:
            violation_counts.append(len(violations))
        if "violation_level" in self._indexes:
            serious_counts.append(sum(bool(is_serious_level(level)) for _, level in violations))
        serious_count = _get_max_count(serious_counts)
        # A failure stands even if a second visit passed on the same day.
        results = [row.result for row in rows if row.result]
        result = max(results, key=lambda text: parse_outcome(text) == "failed", default=None)
        outcome = parse_outcome(result or "")
        is_failed = outcome == "failed" if outcome in ("failed", "passed") else None
        return Inspection(
            establishment_id=establishment_id,
            day=day,
            result=result,
            violation_count=_get_max_count(violation_counts),
            serious_count=serious_count,
            is_serious=is_failed if serious_count is None else serious_count > 0,
            is_out_of_business=outcome == "out_of_business",
        )


def _get_max_count(counts: Iterable[int | None]) -> int | None:
    return max((count for count in counts if count is not None), default=None)
