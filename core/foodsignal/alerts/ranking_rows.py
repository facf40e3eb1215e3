"""One row of the ranking: a merchant's scores, its evidence, and the reason in words."""

from collections import Counter
from collections.abc import Collection, Sequence
from datetime import datetime, tzinfo
from typing import Annotated, NamedTuple

import msgspec
from msgspec import Meta

from foodsignal.alerts.priority import HarmEvidence
from foodsignal.alerts.rate_model import GammaRate
from foodsignal.alerts.reason_formatting import translate_term
from foodsignal.alerts.reports import Report, sort_reports
from foodsignal.alerts.severity import FACTOR_SEVERITIES
from foodsignal.comments.merchant_details import MerchantDetails
from foodsignal.inspections.formatting import LICENSE_STATUS_LABELS
from foodsignal.inspections.matching import PossibleMatch
from foodsignal.inspections.records import Inspection
from foodsignal.inspections.status import LicenseStatus, MerchantStatus
from foodsignal.utils.i18n import Language, translate
from foodsignal_schemas.messages import CommentKey, Hazard, Severity
from foodsignal_schemas.translatable import Translatable

_RISK_UNIT_COMMENTS = 1_000
_LOW_QUANTILE = 0.05
_HIGH_QUANTILE = 0.95
_MAX_FINDINGS_IN_REASON = 4
_FACTOR_INDEXES = {factor: index for index, factor in enumerate(FACTOR_SEVERITIES)}


class CitedReport(msgspec.Struct):
    """An active report, cited as evidence."""

    comment_id: str
    platform: str
    # None if the comment has no date.
    at: datetime | None
    hazards: list[Hazard]
    quote: str
    severity: Severity
    finding: Annotated[str, Meta(description="The reason for its severity, or else its hazard.")]
    score: float
    is_repeat: Annotated[
        bool, Meta(description="Whether another report has its author or text, and counts instead.")
    ] = False
    # True if the author has edited the comment since.
    edited: bool = False
    deleted: bool = False
    time_is_approximate: bool = False
    order_id: str | None = None
    url: str | None = None
    address: str | None = None


class RankedMerchant(msgspec.Struct):
    merchant_id: str
    merchant_name: str | None
    region: str | None
    priority: Annotated[float, Meta(description="The expected harm, in relative units.")]
    # Reports per 1,000 comments, and its 90% credible interval.
    risk: float
    low: float
    high: float
    reports: int
    comments: int
    expected: Annotated[float, Meta(description="The reports that its comment count explains.")]
    severity: Annotated[Severity, Meta(description="That of its gravest report.")]
    hazards: list[Hazard]
    findings: Annotated[
        dict[str, int], Meta(description="The report count of each finding, gravest first.")
    ]
    # None if no report has an exact date.
    last_report_at: datetime | None
    latest_evidence: str
    evidence: Annotated[list[CitedReport], Meta(description="The gravest first, and repeats last.")]
    why: Annotated[str, Meta(description="The reason for its rank, in English.")] = ""
    license_status: Annotated[
        LicenseStatus | None, Meta(description="Null if no inspection table has been imported.")
    ] = None
    last_inspection: Inspection | None = None
    possible_matches: list[PossibleMatch] = []

    @property
    def license_label(self) -> Translatable | None:
        """The words for `license_status`, unless the last inspection implies them."""
        if not self.license_status or (self.last_inspection and self.license_status == "listed"):
            return None
        return LICENSE_STATUS_LABELS[self.license_status]

    @property
    def counted_evidence(self) -> list[CitedReport]:
        return [report for report in self.evidence if not report.is_repeat]


class MerchantScores(NamedTuple):
    merchant_id: str
    priority: float
    rate: GammaRate
    # The reports that count, which excludes repeats.
    report_keys: Collection[CommentKey]
    comment_count: int
    expected_count: float


def create_row(
    scores: MerchantScores,
    details: MerchantDetails,
    reports: Sequence[Report],
    status: MerchantStatus | None,
    last_day: int,
    zone: tzinfo,
) -> RankedMerchant:
    """Return the row that cites all of `reports`, of which at least one must count."""

    def get_sort_key(report: Report) -> tuple[bool, int, float, CommentKey]:
        evidence = HarmEvidence(
            report.severity, "illness" in report.hazards, report.score, report.at
        )
        return (
            report.key not in scores.report_keys,
            _FACTOR_INDEXES.get(_get_finding(report), len(_FACTOR_INDEXES)),
            -evidence.compute_weight(last_day),
            report.key,
        )

    sorted_by_severity = sorted(reports, key=get_sort_key)
    counted = [report for report in sorted_by_severity if report.key in scores.report_keys]
    latest = sort_reports(counted)[-1]
    row = RankedMerchant(
        merchant_id=scores.merchant_id,
        merchant_name=details.merchant_name,
        region=details.region,
        priority=round(scores.priority, 1),
        risk=_to_risk(scores.rate.mean),
        low=_to_risk(scores.rate.compute_quantile(_LOW_QUANTILE)),
        high=_to_risk(scores.rate.compute_quantile(_HIGH_QUANTILE)),
        reports=len(counted),
        comments=scores.comment_count,
        expected=float(f"{scores.expected_count:.2g}"),
        severity=counted[0].severity,
        hazards=list(dict.fromkeys(hazard for report in counted for hazard in report.hazards)),
        findings=dict(Counter(map(_get_finding, counted))),
        last_report_at=None if latest.time_is_approximate else latest.at,
        latest_evidence=latest.excerpt,
        evidence=[
            _to_citation(report, is_repeat=report.key not in scores.report_keys)
            for report in sorted_by_severity
        ],
        **(status._asdict() if status else {}),
    )
    row.why = explain_rank(row, "en", zone)
    return row


def explain_rank(row: RankedMerchant, language: Language, zone: tzinfo) -> str:
    """Return the sentence that says why the merchant is listed."""
    terms = []
    for finding, count in list(row.findings.items())[:_MAX_FINDINGS_IN_REASON]:
        term = translate_term(finding, language)
        repeated = Translatable("{finding} ({count} times)", finding=term, count=count)
        terms.append(term if count == 1 else translate(repeated, language))
    message = Translatable(
        "Reported: {findings}; {reports:,} of {comments:,} comments, {expected:g} expected",
        findings=translate(Translatable(", "), language).join(terms),
        reports=row.reports,
        comments=row.comments,
        expected=row.expected,
    )
    if row.last_report_at:
        day = row.last_report_at.astimezone(zone).date()
        message = Translatable("{reason}; last on {date}", reason=message, date=day)
    return translate(message, language)


def _get_finding(report: Report) -> str:
    if report.reason and report.reason.about:
        return report.reason.about
    return "illness" if "illness" in report.hazards else report.hazards[0]


def _to_risk(rate: float) -> float:
    return round(_RISK_UNIT_COMMENTS * rate, 1)


def _to_citation(report: Report, *, is_repeat: bool) -> CitedReport:
    return CitedReport(
        comment_id=report.comment_id,
        platform=report.platform,
        at=report.written_at,
        hazards=report.hazards,
        quote=report.excerpt,
        severity=report.severity,
        finding=_get_finding(report),
        score=round(report.score, 3),
        is_repeat=is_repeat,
        edited=report.edited,
        deleted=report.deleted,
        time_is_approximate=report.time_is_approximate,
        order_id=report.order_id,
        url=report.url,
        address=report.address,
    )
