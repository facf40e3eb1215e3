"""A ranking as a spreadsheet, with every report and its date."""

from collections.abc import Iterable, Sequence
from datetime import tzinfo
from pathlib import Path

from msgspec.structs import asdict

from foodsignal.alerts.ranking_rows import CitedReport, RankedMerchant
from foodsignal.alerts.time_formatting import format_report_time
from foodsignal_console.services.spreadsheets import Sheet, format_cell, render_csv, render_workbook

type _Row = dict[str, object]

_MERCHANT_HEADERS = (
    "merchant_id",
    "merchant_name",
    "region",
    "risk",
    "low",
    "high",
    "reports",
    "comments",
    "hazards",
    "latest_evidence",
    "priority",
    "severity",
    "why",
    "gravest_evidence",
)
_INSPECTION_HEADERS = (
    "license_status",
    "last_inspection",
    "inspection_result",
    "violations",
    "serious_violations",
    "possible_matches",
)
_EVIDENCE_HEADERS = (
    "merchant_id",
    "merchant_name",
    "written",
    "hazards",
    "evidence",
    "deleted",
    "order_id",
    "url",
    "address",
    "severity",
    "finding",
    "score",
    "is_repeat",
    "comment_id",
)


def render_ranking(merchants: Sequence[RankedMerchant], extension: str, zone: tzinfo) -> bytes:
    """Return a workbook whose second sheet has the reports, or CSV whose last column has them."""
    headers: Sequence[str] = _MERCHANT_HEADERS
    if any(merchant.license_status for merchant in merchants):
        headers = (*headers, *_INSPECTION_HEADERS)
    rows = [_build_merchant_row(merchant, zone) for merchant in merchants]
    if extension == "csv":
        return render_csv(*_to_sheet((*headers, "all_reports"), rows))
    evidence_rows = (
        _build_evidence_row(merchant, report, zone)
        for merchant in merchants
        for report in merchant.evidence
    )
    return render_workbook(
        {
            "merchants": _to_sheet(headers, rows),
            "evidence": _to_sheet(_EVIDENCE_HEADERS, evidence_rows),
        }
    )


def save_ranking(path: Path, merchants: Sequence[RankedMerchant], zone: tzinfo) -> None:
    """Write `render_ranking` in the format of the suffix of `path`."""
    path.write_bytes(render_ranking(merchants, path.suffix.lower().lstrip("."), zone))


def _build_merchant_row(merchant: RankedMerchant, zone: tzinfo) -> _Row:
    report_lines = (
        f"{_format_time(report, zone)} {report.severity}: {' '.join(report.quote.split())}".lstrip()
        for report in merchant.evidence
    )
    row = asdict(merchant) | {
        "gravest_evidence": merchant.evidence[0].quote,
        "possible_matches": "; ".join(match.label for match in merchant.possible_matches),
        "all_reports": "\n".join(report_lines),
    }
    if inspection := merchant.last_inspection:
        row |= {
            "last_inspection": inspection.day.isoformat(),
            "inspection_result": inspection.result,
            "violations": inspection.violation_count,
            "serious_violations": inspection.serious_count,
        }
    return row


def _build_evidence_row(merchant: RankedMerchant, report: CitedReport, zone: tzinfo) -> _Row:
    return asdict(report) | {
        "merchant_id": merchant.merchant_id,
        "merchant_name": merchant.merchant_name,
        "written": _format_time(report, zone),
        "evidence": report.quote,
    }


def _format_time(report: CitedReport, zone: tzinfo) -> str:
    return format_report_time(report.at, zone, is_approximate=report.time_is_approximate)


def _to_sheet(headers: Sequence[str], rows: Iterable[_Row]) -> Sheet:
    return headers, [[format_cell(row.get(name)) for name in headers] for row in rows]
