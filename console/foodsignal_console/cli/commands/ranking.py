"""The command that ranks merchants."""

import logging
from datetime import datetime
from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

from foodsignal_console.cli.lazy_imports import import_lazily
from foodsignal_console.cli.options import (
    Columns,
    JsonFlag,
    Limit,
    Merchant,
    ModelDirectory,
    SortOrder,
    parse_columns,
)
from foodsignal_console.services.constants import DEFAULT_PERIOD_DAYS
from foodsignal_console.services.context import AppContext
from foodsignal_schemas.constants import Hazard, Severity
from foodsignal_schemas.errors import UserError

with import_lazily():
    from foodsignal_console.cli import output, ranking_output
    from foodsignal_console.services import files, ranking, ranking_export, spreadsheets

log = logging.getLogger(__name__)

app = Typer()


@app.command("ranking")
def rank_merchants(
    paths: Annotated[
        list[Path] | None,
        Argument(metavar="[FILE]...", help="Rank these files' comments without storing them."),
    ] = None,
    model_directory: ModelDirectory = None,
    columns: Columns = None,
    merchant: Merchant = None,
    days: Annotated[
        int | None,
        Option(
            "--days",
            min=1,
            help=f"The period's length. The default is {DEFAULT_PERIOD_DAYS}, or all of a FILE.",
        ),
    ] = None,
    until: Annotated[
        datetime | None,
        Option(
            "--until",
            formats=["%Y-%m-%d"],
            help="The period's last day. The default is the last day that has comments.",
        ),
    ] = None,
    region: Annotated[str | None, Option("--region", help="Filter by region.")] = None,
    hazard: Annotated[
        Hazard | None, Option("--hazard", help="Count only the reports of this hazard.")
    ] = None,
    severity: Annotated[
        Severity | None,
        Option("--severity", help="Count only the reports of at least this severity."),
    ] = None,
    exclude_unlicensed: Annotated[
        bool,
        Option(
            "--exclude-unlicensed",
            help="Leave out the places that the imported records lack, or list as unlicensed.",
        ),
    ] = False,
    exclude_inspected_days: Annotated[
        int | None,
        Option(
            "--exclude-inspected",
            metavar="DAYS",
            min=1,
            help="Leave out the places that were inspected in the last DAYS days.",
        ),
    ] = None,
    sort: SortOrder = "priority",
    limit: Limit = None,
    output_path: Annotated[
        Path | None, Option("--out", metavar="FILE", help="Write an .xlsx or .csv file.")
    ] = None,
    as_json: JsonFlag = False,
) -> None:
    """List merchants by the harm that their reports indicate, with the gravest evidence.

    Example: foodsignal ranking reviews.xlsx --out ranked.xlsx
    """
    if not paths and (model_directory or columns):
        raise UserError("--model and --column require a FILE")
    if not paths and merchant:
        raise UserError("--merchant requires a FILE")
    if output_path:
        spreadsheets.check_spreadsheet_path(output_path)
        for path in paths or []:
            if output_path.resolve() == path.resolve():
                raise UserError(f"--out would overwrite the input file {path}; choose another name")
    request = ranking.RankingRequest(
        days=days,
        until=until.date() if until else None,
        sort=sort,
        region=region,
        hazard=hazard,
        severity=severity,
        exclude_unlicensed=exclude_unlicensed,
        exclude_inspected_days=exclude_inspected_days,
        limit=limit,
        cite_all_reports=True,
    )
    report = None
    with AppContext(model_directory=model_directory) as context:
        if paths:
            file_request = files.FileRequest(paths, parse_columns(columns), merchant)
            file_ranking = ranking.rank_file(context, file_request, request)
            result = file_ranking.ranking
            report = file_ranking.report
        else:
            result = ranking.rank_database(context, request)
    merchants = result.page.items
    period = f" in the {result.days} days to {result.last_day}" if result.days else ""
    log.info("Listing %d merchants with reports%s", len(merchants), period)
    if output_path:
        ranking_export.save_ranking(output_path, merchants, context.settings.timezone)
        log.info("Saved %s", output_path)
    elif as_json:
        output.write_json(merchants)
    else:
        ranking_output.write_ranking(merchants, context.settings.timezone)
    if report:
        report.check_complete()
