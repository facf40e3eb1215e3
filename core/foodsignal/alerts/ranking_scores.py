"""Scoring the merchants that have a report in a period, by priority and by risk."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from itertools import compress
from typing import Any, NamedTuple

from sqlalchemy import (
    ColumnElement,
    Connection,
    Row,
    Text,
    case,
    cast,
    func,
    literal_column,
    select,
    true,
)

from foodsignal.alerts.priority import (
    HarmEvidence,
    build_max_weight_expression,
    compute_priority,
    get_report_share,
)
from foodsignal.alerts.queries import build_region_condition
from foodsignal.alerts.ranking_rows import MerchantScores
from foodsignal.alerts.rate_model import compute_posterior_rate, estimate_peer_rate
from foodsignal.alerts.reports import get_dedup_keys, mark_first_occurrences
from foodsignal.alerts.rule_state_store import build_day_range_condition
from foodsignal.storage.sql import build_in_condition, build_json_contains_condition
from foodsignal_schemas.constants import RankingOrder
from foodsignal_schemas.messages import SEVERITIES, Hazard, Severity
from foodsignal_schemas.tables import alerts, daily_counts, reports

type _ReportRow = Row[*tuple[Any, ...]]

_MERCHANT_BATCH_SIZE = 100


class Candidate(NamedTuple):
    merchant_id: str
    # Including repeats.
    report_count: int
    # An upper bound on its priority or its rate, whichever is the order.
    max_score: float


@dataclass(frozen=True)
class ReportFilter:
    """The reports that a ranking counts."""

    days: range
    region: str | None = None
    hazard: Hazard | None = None
    min_severity: Severity = "notice"
    # A backtest must not know which reports were dismissed or withdrawn later.
    includes_inactive: bool = False

    def build_conditions(self) -> list[ColumnElement[bool]]:
        """Return the conditions on `reports`. The region selects merchants, so it adds none."""
        conditions = [build_day_range_condition(self.days)]
        if self.hazard:
            conditions.append(build_json_contains_condition(reports.c.hazards, self.hazard))
        else:
            conditions.append(cast(reports.c.hazards, Text) != "[]")
        if self.min_severity != "notice":
            severities = SEVERITIES[SEVERITIES.index(self.min_severity) :]
            conditions.append(reports.c.severity.in_(severities))
        if not self.includes_inactive:
            conditions.append(reports.c.state == "counts")
        return conditions


class MerchantScorer:
    """Scores merchants in batches, so that a page of a ranking need not score all of them."""

    def __init__(
        self,
        connection: Connection,
        report_filter: ReportFilter,
        order: RankingOrder,
        configured_rate: float,
    ) -> None:
        self._connection = connection
        self._filter = report_filter
        self._order = order
        days = report_filter.days
        self._is_in_period = daily_counts.c.day.between(days.start, days.stop - 1)
        self._report_share = get_report_share(report_filter.min_severity)
        # For a platform that has no counts in the period.
        self._default_peer_rate = estimate_peer_rate(
            report_filter.hazard or "reports", 0, 0, configured_rate
        )
        self._peer_rates = self._estimate_peer_rates(configured_rate)

    def iter_candidates(self) -> Iterator[list[Candidate]]:
        """Yield the merchants that have a report in batches, the highest `max_score` first."""
        max_score = (
            func.sum(build_max_weight_expression(self._filter.days[-1]))
            if self._order == "priority"
            else self._build_max_rate_expression()
        )
        query = (
            select(reports.c.merchant_id, func.count(), max_score.label("max_score"))
            .where(*self._filter.build_conditions())
            .group_by(reports.c.merchant_id)
            .order_by(literal_column("max_score").desc())
        )
        if self._filter.region:
            is_in_region = build_region_condition(self._filter.region)
            query = query.where(
                reports.c.merchant_id.in_(select(alerts.c.merchant_id).where(is_in_region))
            )
        with self._connection.execute(query) as result:
            for rows in result.partitions(_MERCHANT_BATCH_SIZE):
                yield [Candidate(*row) for row in rows]

    def score_candidates(
        self, candidates: Sequence[Candidate], min_score: float
    ) -> list[MerchantScores]:
        """Return the scores of `candidates`. Those that are below `min_score` may be omitted."""
        comment_counts = self._count_comments([item.merchant_id for item in candidates])
        # Most merchants with many reports merely have many comments.
        merchant_ids = [
            merchant_id
            for merchant_id, report_count, _ in candidates
            if self._order == "priority"
            or self._compute_max_rate(report_count, comment_counts[merchant_id]) >= min_score
        ]
        return [
            self._score_merchant(merchant_id, rows, comment_counts[merchant_id])
            for merchant_id, rows in self._load_reports(merchant_ids).items()
        ]

    def _load_reports(self, merchant_ids: Collection[str]) -> dict[str, list[_ReportRow]]:
        # Of an author's reports the gravest counts, and else the first: a repeat is not news.
        severity_index = case(
            {name: index for index, name in enumerate(SEVERITIES)}, value=reports.c.severity
        )
        query = (
            select(
                *reports.c["merchant_id", "comment_id", "platform", "author_id", "text_digest"],
                *reports.c["severity", "score", "at"],
                build_json_contains_condition(reports.c.hazards, "illness").label("is_illness"),
            )
            .where(build_in_condition(self._connection, reports.c.merchant_id, merchant_ids))
            .where(*self._filter.build_conditions())
            .order_by(severity_index.desc(), *reports.c["at", "comment_id", "platform"])
        )
        rows_by_merchant = defaultdict(list)
        for row in self._connection.execute(query).all():
            rows_by_merchant[row.merchant_id].append(row)
        return rows_by_merchant

    def _score_merchant(
        self, merchant_id: str, rows: Sequence[_ReportRow], comment_count: int
    ) -> MerchantScores:
        key_sets = (get_dedup_keys(row.platform, row.author_id, row.text_digest) for row in rows)
        counted = list(compress(rows, mark_first_occurrences(key_sets)))
        repeat_count = len(rows) - len(counted)
        comment_count = max(comment_count - repeat_count, len(counted))
        latest = max(rows, key=lambda row: row.at)
        peer_rate = self._peer_rates.get(latest.platform, self._default_peer_rate)
        evidence = (
            HarmEvidence(row.severity, row.is_illness, row.score, row.at) for row in counted
        )
        return MerchantScores(
            merchant_id=merchant_id,
            priority=compute_priority(evidence, self._filter.days[-1], peer_rate * comment_count),
            rate=compute_posterior_rate(
                len(counted), comment_count, peer_rate * self._report_share
            ),
            report_keys={(row.comment_id, row.platform) for row in counted},
            comment_count=comment_count,
            expected_count=peer_rate * self._report_share * comment_count,
        )

    def _compute_max_rate(self, report_count: int, comment_count: int) -> float:
        """Return the rate that a merchant would have if none of its reports were a repeat."""
        peer_rate = max([self._default_peer_rate, *self._peer_rates.values()]) * self._report_share
        comment_count = max(comment_count, report_count)
        return compute_posterior_rate(report_count, comment_count, peer_rate).mean

    def _build_max_rate_expression(self) -> ColumnElement[Any]:
        """Return the rate that a merchant would have if every one of its comments were a report."""
        default_prior = compute_posterior_rate(0, 0, self._default_peer_rate * self._report_share)
        prior_comments = case(
            *(
                (
                    reports.c.platform == platform,
                    compute_posterior_rate(0, 0, rate * self._report_share).comments,
                )
                for platform, rate in self._peer_rates.items()
            ),
            (true(), default_prior.comments),
        )
        return (default_prior.reports + func.count()) / (func.min(prior_comments) + func.count())

    def _estimate_peer_rates(self, configured_rate: float) -> dict[str, float]:
        """Return each platform's rate of the filter's hazard, or of all reports."""
        kind = self._filter.hazard or "reports"
        total = func.sum(daily_counts.c.count)
        query = (
            select(
                daily_counts.c.subject,
                total.filter(daily_counts.c.kind == kind),
                total.filter(daily_counts.c.kind == "comments"),
            )
            .where(daily_counts.c.scope == "platform", self._is_in_period)
            .group_by(daily_counts.c.subject)
        )
        return {
            platform: estimate_peer_rate(
                kind, report_count or 0, comment_count or 0, configured_rate
            )
            for platform, report_count, comment_count in self._connection.execute(query)
        }

    def _count_comments(self, merchant_ids: Collection[str]) -> Counter[str]:
        query = (
            select(daily_counts.c.subject, func.sum(daily_counts.c.count).label("total"))
            .where(
                daily_counts.c.scope == "merchant",
                build_in_condition(self._connection, daily_counts.c.subject, merchant_ids),
                self._is_in_period,
                daily_counts.c.kind == "comments",
            )
            .group_by(daily_counts.c.subject)
        )
        return Counter({row.subject: row.total for row in self._connection.execute(query)})
