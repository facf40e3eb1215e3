"""Writes a ranking to standard output."""

from collections.abc import Iterator, Sequence
from datetime import tzinfo

from rich.text import Text

from foodsignal.alerts.ranking_rows import CitedReport, RankedMerchant
from foodsignal.inspections.formatting import describe_inspection
from foodsignal.utils.text import strip_control_characters
from foodsignal_console.cli.output import stdout

_MAX_QUOTE_COUNT = 3


def write_ranking(merchants: Sequence[RankedMerchant], zone: tzinfo) -> None:
    for rank, merchant in enumerate(merchants, 1):
        name = merchant.merchant_name or merchant.merchant_id
        title = f"{name}, {merchant.region}" if merchant.region else name
        text = Text.assemble(
            (f"{rank}. {strip_control_characters(title)}", "bold"),
            f"  priority {merchant.priority};"
            f" risk {merchant.risk} per 1,000 ({merchant.low} to {merchant.high})",
            (f"\n    {merchant.why}", "cyan"),
        )
        for line in _describe_records(merchant):
            text.append(f"\n    {strip_control_characters(line)}", "cyan")
        for report in merchant.counted_evidence[:_MAX_QUOTE_COUNT]:
            text.append(f"\n    {_describe_report(report, zone)}", "dim")
            text.append(f"  “{strip_control_characters(report.quote)}”")
        stdout.print(text, soft_wrap=True)


def _describe_records(merchant: RankedMerchant) -> Iterator[object]:
    """Yield a line for each thing that the imported inspection records say."""
    if merchant.last_inspection:
        yield describe_inspection(merchant.last_inspection)
    if label := merchant.license_label:
        places = "; ".join(
            f"{match.label} (id {match.establishment_id})" for match in merchant.possible_matches
        )
        yield f"{label}: {places}" if places else label


def _describe_report(report: CitedReport, zone: tzinfo) -> str:
    day = f"{report.at.astimezone(zone):%Y-%m-%d}  " if report.at else ""
    if day and report.time_is_approximate:
        day = f"about {day}"
    return f"{day}{report.severity}  {', '.join(report.hazards)}"
