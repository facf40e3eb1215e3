"""Writes the results of the `inspections` commands."""

import logging
from collections.abc import Iterable

from foodsignal.inspections.backtest import Backtest, BacktestPlan, MethodResult
from foodsignal.inspections.formatting import RESEMBLANCE_LABELS
from foodsignal.utils.text import strip_control_characters
from foodsignal_console.cli.output import write_table
from foodsignal_console.services.inspections import ImportSummary, UncertainMatch

log = logging.getLogger(__name__)


def log_import_details(summary: ImportSummary) -> None:
    """Log the columns that were used, and what was left out."""
    for layout in summary.layouts:
        columns = (f"{field}={' + '.join(names)}" for field, names in layout.items())
        log.info("Columns: %s", strip_control_characters(", ".join(columns)))
    for sheet in summary.skipped_sheets:
        log.warning("Skipped the sheet %r, which has no inspections or licences", sheet)
    for reject in summary.rejects:
        log.warning("Rejected %s", strip_control_characters(reject))


def write_import_summary(summary: ImportSummary) -> None:
    line = (
        f"{summary.rows:,} rows, {summary.rejected:,} rejected: "
        f"{summary.establishments:,} establishments, {summary.inspections:,} inspections"
    )
    if summary.inspections:
        line += (
            f" from {summary.first_date} to {summary.last_date}, "
            f"{summary.serious:,} with a serious violation"
        )
    print(line)
    print(
        f"Stored merchants: {summary.matched:,} matched, {summary.uncertain:,} uncertain, "
        f"{summary.unmatched:,} unmatched"
    )
    if summary.uncertain:
        print("List the uncertain matches with `foodsignal inspections review`.")


def write_uncertain_matches(matches: Iterable[UncertainMatch]) -> None:
    rows = (
        (
            match.merchant_id,
            ", ".join(filter(None, (match.merchant_name, match.merchant_address))),
            candidate.establishment_id,
            candidate.label,
            RESEMBLANCE_LABELS[candidate.resemblance],
        )
        for match in matches
        for candidate in match.candidates
    )
    write_table(("merchant id", "merchant", "establishment id", "establishment", "why"), rows)


def write_backtest(backtest: Backtest, plan: BacktestPlan) -> None:
    print(
        f"On {backtest.date_count:,} dates from {backtest.first_date} to {backtest.last_date}, "
        f"each method picked up to {plan.pick_count:,} of the merchants that were inspected in the "
        f"next {plan.horizon_days:,} days. The ranking picked {backtest.picked_merchant_count:,} "
        f"different merchants of {backtest.merchant_count:,}.\n"
    )
    headers = ("picked by", "picks", "serious violation next", "95% interval", "points over random")
    write_table(headers, map(_format_method, backtest.methods))
    ranking = next(result for result in backtest.methods if result.method == "ranking")
    if ranking.gain_low > 0:
        print("\nThe ranking did better than a random pick.")
    elif ranking.gain_high < 0:
        print("\nThe ranking did worse than a random pick.")
    else:
        print("\nThese data do not show that the ranking differs from a random pick.")


def _format_method(result: MethodResult) -> tuple[str, ...]:
    gain, gain_low, gain_high = (100 * x for x in (result.gain, result.gain_low, result.gain_high))
    return (
        result.method.replace("_", " "),
        f"{result.picks:,}",
        f"{result.serious:,g} ({result.rate:.1%})",
        f"{result.low:.1%} to {result.high:.1%}",
        "" if result.method == "random" else f"{gain:+.1f} ({gain_low:+.1f} to {gain_high:+.1f})",
    )
