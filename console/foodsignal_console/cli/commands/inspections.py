"""Commands for inspection and licence tables."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer, confirm

from foodsignal_console.cli.lazy_imports import import_lazily
from foodsignal_console.cli.options import (
    Actor,
    JsonFlag,
    Limit,
    SortOrder,
    parse_key_value_options,
    resolve_actor,
)
from foodsignal_console.services.constants import DEFAULT_PERIOD_DAYS
from foodsignal_console.services.context import AppContext

with import_lazily():
    from foodsignal.inspections import backtest, records
    from foodsignal_console.cli import inspection_output, output
    from foodsignal_console.services import inspections

app = Typer()
inspections_app = Typer(
    help="Import inspections or licences, and test the ranking against them.\n\n"
    "Example: foodsignal inspections import inspections.csv",
    no_args_is_help=True,
)
app.add_typer(inspections_app, name="inspections")

MerchantId = Annotated[str, Argument(metavar="MERCHANT_ID")]
EstablishmentId = Annotated[str, Argument(metavar="ESTABLISHMENT_ID")]


@inspections_app.command("import")
def import_inspections(
    path: Annotated[
        Path,
        Argument(
            metavar="FILE",
            help="CSV, TSV, xlsx or JSON, optionally gzipped. - reads standard input.",
        ),
    ],
    columns: Annotated[
        list[str] | None,
        Option("--column", metavar="FIELD=NAME", help="Map a field to a column, as in date=Visit."),
    ] = None,
    as_json: JsonFlag = False,
) -> None:
    """Store a table with one row per violation, inspection or licence. Safe to repeat.

    Example: foodsignal inspections import inspections.csv
    """
    request = inspections.ImportRequest(path, parse_key_value_options("--column", columns))
    with AppContext() as context:
        summary = inspections.import_inspections(context, request)
    inspection_output.log_import_details(summary)
    if as_json:
        output.write_json([summary])
    else:
        inspection_output.write_import_summary(summary)


@inspections_app.command("review")
def list_uncertain_matches(limit: Limit = None, as_json: JsonFlag = False) -> None:
    """List the merchants that may be an imported establishment, to confirm or reject each.

    Example: foodsignal inspections review --limit 20
    """
    with AppContext() as context:
        matches = inspections.list_uncertain_matches(context.database, limit)
    if as_json:
        output.write_json(matches)
    else:
        inspection_output.write_uncertain_matches(matches)


@inspections_app.command("confirm")
def confirm_match(
    merchant_id: MerchantId, establishment_id: EstablishmentId, actor: Actor = None
) -> None:
    """Record that a merchant is an establishment.

    Example: foodsignal inspections confirm m-17 40356018
    """
    decision = records.MatchDecision(merchant_id, establishment_id, True, resolve_actor(actor))
    with AppContext() as context:
        inspections.decide_match(context.database, decision)


@inspections_app.command("reject")
def reject_match(
    merchant_id: MerchantId, establishment_id: EstablishmentId, actor: Actor = None
) -> None:
    """Record that a merchant is not an establishment. This also undoes a certain match.

    Example: foodsignal inspections reject m-17 40356018
    """
    decision = records.MatchDecision(merchant_id, establishment_id, False, resolve_actor(actor))
    with AppContext() as context:
        inspections.decide_match(context.database, decision)


@inspections_app.command("report")
def report_backtest(
    pick_count: Annotated[
        int, Option("--top", min=1, help="The most merchants to pick on each date.")
    ] = 20,
    days: Annotated[
        int, Option("--days", min=1, help="The length of the ranking's period.")
    ] = DEFAULT_PERIOD_DAYS,
    sort: SortOrder = "priority",
    step_days: Annotated[int, Option("--every", min=1, help="The days between two dates.")] = 30,
    horizon_days: Annotated[
        int, Option("--within", min=1, help="The most days from a date to the next inspection.")
    ] = 180,
    as_json: JsonFlag = False,
) -> None:
    """Backtest the ranking: how often its top merchants failed their next inspection.

    Example: foodsignal inspections report --top 10 --days 365
    """
    plan = backtest.BacktestPlan(pick_count, step_days, horizon_days)
    with AppContext() as context:
        result = inspections.backtest_ranking(context, plan, sort, days)
    if as_json:
        output.write_json([result])
    else:
        inspection_output.write_backtest(result, plan)


@inspections_app.command("clear")
def clear_inspections(
    is_confirmed: Annotated[bool, Option("--yes", help="Do not ask for confirmation.")] = False,
) -> None:
    """Delete all imported inspections and licences, and the decisions about their matches.

    Example: foodsignal inspections clear --yes
    """
    with AppContext() as context:
        counts = inspections.count_records(context.database)
        if not is_confirmed:
            confirm(
                f"Delete {counts.establishment_count:,} establishments "
                f"and {counts.inspection_count:,} inspections?",
                abort=True,
            )
        inspections.clear_inspections(context.database)
