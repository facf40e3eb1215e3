"""Arguments and options that several commands share, and the parsing of their values."""

import getpass
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from foodsignal_console.cli.lazy_imports import import_lazily
from foodsignal_schemas.constants import RankingOrder
from foodsignal_schemas.errors import UserError

with import_lazily():
    from foodsignal.readers import columns

_FILE_HELP = (
    "JSON Lines, a JSON array, CSV, TSV, xlsx or a kcat recording, optionally gzipped. "
    "- reads standard input."
)

InputFile = Annotated[Path, Argument(metavar="FILE", help=_FILE_HELP)]
InputFiles = Annotated[list[Path], Argument(metavar="FILE...", help=_FILE_HELP)]
Merchant = Annotated[
    str | None,
    Option("--merchant", metavar="NAME", help="The name of the one place that the rows are about."),
]
Columns = Annotated[
    list[str] | None,
    Option("--column", metavar="FIELD=NAME", help="Map a field to a column, as in text=Review."),
]
ModelDirectory = Annotated[
    Path | None,
    Option("--model", metavar="DIR", help="Use this bundle, or `starter`, not the champion."),
]
JsonFlag = Annotated[bool, Option("--json", help="Write JSON Lines.")]
BatchSize = Annotated[
    int | None, Option("--batch-size", min=1, help="The number of comments per transaction.")
]
Limit = Annotated[int | None, Option("--limit", min=1, help="The maximum number of results.")]
SortOrder = Annotated[
    RankingOrder, Option("--sort", help="Order by expected harm, or by the rate of reports.")
]
Actor = Annotated[
    str | None, Option("--by", help="The name to record. The default is the login name.")
]
Platform = Annotated[
    str | None, Option("--platform", help="Required if several platforms have the same id.")
]
Name = Annotated[str, Argument(metavar="NAME")]
CommentId = Annotated[str, Argument(metavar="COMMENT_ID")]


def resolve_actor(actor: str | None) -> str:
    """Return the value of `--by`, or else the login name."""
    return actor or getpass.getuser()


def parse_columns(values: list[str] | None) -> Mapping[str, str]:
    """Parse the values of `--column` into a mapping from field to column name."""
    return columns.parse_column_mapping(values or [])


def parse_key_value_options(option: str, values: list[str] | None) -> dict[str, str]:
    """Parse the NAME=VALUE values of `option`. Dashes in a name become underscores."""
    values_by_name = {}
    for assignment in values or []:
        name, separator, value = assignment.partition("=")
        if not separator:
            raise UserError(f"{option} {assignment!r} is not NAME=VALUE")
        values_by_name[name.replace("-", "_")] = value
    return values_by_name


def parse_comma_separated(values: list[str] | None) -> list[str]:
    """Split each of `values` at commas, and return the distinct items in order."""
    items = (item.strip() for value in values or [] for item in value.split(","))
    return list(dict.fromkeys(items))
