"""Merchants in the order in which to inspect them."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta, tzinfo
from functools import partial
from math import inf

from sqlalchemy import Connection, func, select

from foodsignal.alerts.daily_counts import to_day_number
from foodsignal.alerts.ranking_rows import MerchantScores, RankedMerchant, create_row
from foodsignal.alerts.ranking_scores import Candidate, MerchantScorer, ReportFilter
from foodsignal.alerts.rule_state_store import RuleStateStore
from foodsignal.comments.merchant_details import MerchantDetails
from foodsignal.inspections.repository import has_records
from foodsignal.inspections.status import MerchantStatus, load_statuses
from foodsignal.settings import Settings
from foodsignal.storage.database import Database
from foodsignal.storage.pagination import Page, build_page, decode_cursor
from foodsignal.storage.sql import build_in_condition
from foodsignal.storage.stored_settings import load_effective_settings
from foodsignal_schemas.constants import RankingOrder
from foodsignal_schemas.errors import UserError
from foodsignal_schemas.messages import Hazard, Severity
from foodsignal_schemas.tables import alerts, daily_counts, reports

type _SortKey = tuple[float, str]

_MAX_CITED_REPORTS = 3


@dataclass(frozen=True)
class RankingOptions:
    sort: RankingOrder = "priority"
    region: str | None = None
    # Only the reports of this hazard, and of at least this severity, count.
    hazard: Hazard | None = None
    severity: Severity | None = None
    exclude_unlicensed: bool = False
    # Leaves out the merchants that were inspected in the period's last so many days, or since.
    exclude_inspected_days: int | None = None
    limit: int | None = None
    cursor: str | None = None
    # Otherwise a row cites its gravest few reports, and no repeat.
    cite_all_reports: bool = False

    @property
    def needs_inspections(self) -> bool:
        return self.exclude_unlicensed or bool(self.exclude_inspected_days)


def get_last_comment_day(database: Database) -> date:
    """Return the last UTC day, up to today, that has a comment; today if there is none."""
    with database.open_connection() as connection:
        return _get_last_comment_day(connection)


def rank_merchants(
    settings: Settings,
    database: Database,
    until: date,
    day_count: int,
    options: RankingOptions | None = None,
) -> Page[RankedMerchant]:
    """Rank the merchants that have a report in the `day_count` UTC days that end with `until`.

    Raises `UserError` if `options` needs inspection records and there are none.
    """
    options = options or RankingOptions()
    report_filter = ReportFilter(
        _get_days(until, day_count), options.region, options.hazard, options.severity or "notice"
    )
    # One snapshot, so that a report that is scored is also there to cite.
    with database.open_snapshot() as connection:
        settings = load_effective_settings(connection, settings)
        ranker = _Ranker(connection, settings, report_filter, options)
        page = ranker.select_page()
        return Page(list(ranker.create_rows(page.items, settings.timezone)), page.next)


def list_past_ranking(
    settings: Settings, database: Database, order: RankingOrder, day_count: int, until: date
) -> list[str]:
    """Return the merchant ids in their order on `until`, ignoring every later dismissal."""
    report_filter = ReportFilter(_get_days(until, day_count), includes_inactive=True)
    with database.open_connection() as connection:
        page = _Ranker(connection, settings, report_filter, RankingOptions(order)).select_page()
    return [scores.merchant_id for scores in page.items]


def check_inspection_options(options: RankingOptions, *, has_inspections: bool) -> None:
    """Raise `UserError` if `options` would leave out merchants by records that do not exist."""
    if options.needs_inspections and not has_inspections:
        raise UserError(
            "no inspection or licence table has been imported, so no merchant can be left out; "
            "upload one on the Inspections page, or run `foodsignal inspections import FILE`"
        )


class _Ranker:
    def __init__(
        self,
        connection: Connection,
        settings: Settings,
        report_filter: ReportFilter,
        options: RankingOptions,
    ) -> None:
        self._connection = connection
        self._filter = report_filter
        self._options = options
        self._scorer = MerchantScorer(
            connection, report_filter, options.sort, settings.usual_report_rate
        )
        self._until = date.fromordinal(report_filter.days[-1])
        self._has_inspections = has_records(connection)
        check_inspection_options(options, has_inspections=self._has_inspections)

    def select_page(self) -> Page[MerchantScores]:
        options = self._options
        limit = options.limit
        get_sort_key = partial(_get_sort_key, options.sort)
        last_key = (
            decode_cursor(options.cursor, tuple[float, str]) if options.cursor else (-inf, "")
        )
        selected: list[MerchantScores] = []
        for candidates in self._scorer.iter_candidates():
            min_score = -get_sort_key(selected[limit])[0] if limit and selected[limit:] else 0
            # Most merchants have too few reports to reach the page, however few their comments.
            contenders = [item for item in candidates if item.max_score >= min_score]
            if not contenders:
                break
            batch = self._scorer.score_candidates(self._remove_excluded(contenders), min_score)
            selected += (scores for scores in batch if get_sort_key(scores) > last_key)
            selected.sort(key=get_sort_key)
        return build_page(selected, limit, get_sort_key)

    def create_rows(
        self, all_scores: Sequence[MerchantScores], zone: tzinfo
    ) -> Iterator[RankedMerchant]:
        connection = self._connection
        merchant_ids = [scores.merchant_id for scores in all_scores]
        alert_query = (
            select(*alerts.c["merchant_id", "merchant_name", "region"])
            .where(build_in_condition(connection, alerts.c.merchant_id, merchant_ids))
            .order_by(alerts.c.number)
        )
        details = {
            row.merchant_id: MerchantDetails(row.merchant_name, row.region)
            for row in connection.execute(alert_query)
        }
        has_merchant = build_in_condition(connection, reports.c.merchant_id, merchant_ids)
        store = RuleStateStore(connection)
        reports_by_merchant = defaultdict(list)
        for report in store.load_reports(has_merchant, *self._filter.build_conditions()):
            reports_by_merchant[report.merchant_id].append(report)
        statuses = self._load_statuses(merchant_ids) if self._has_inspections else {}

        for merchant_id, scores in zip(merchant_ids, all_scores, strict=True):
            row = create_row(
                scores,
                details[merchant_id],
                reports_by_merchant[merchant_id],
                statuses.get(merchant_id),
                self._until.toordinal(),
                zone,
            )
            if not self._options.cite_all_reports:
                row.evidence = row.counted_evidence[:_MAX_CITED_REPORTS]
            yield row

    def _remove_excluded(self, candidates: list[Candidate]) -> list[Candidate]:
        if not self._options.needs_inspections:
            return candidates
        statuses = self._load_statuses([item.merchant_id for item in candidates])
        return [item for item in candidates if not self._is_excluded(statuses[item.merchant_id])]

    def _is_excluded(self, status: MerchantStatus) -> bool:
        if self._options.exclude_unlicensed and status.is_unlicensed:
            return True
        day_count = self._options.exclude_inspected_days
        inspection = status.last_inspection
        return bool(day_count and inspection and (self._until - inspection.day).days < day_count)

    def _load_statuses(self, merchant_ids: Sequence[str]) -> dict[str, MerchantStatus]:
        # A visit after the last comment is news to whoever plans today's visits.
        is_current = self._until == _get_last_comment_day(self._connection)
        last_day = datetime.now(UTC).date() + timedelta(days=1) if is_current else self._until
        return load_statuses(self._connection, merchant_ids, self._until, last_day)


def _get_sort_key(order: RankingOrder, scores: MerchantScores) -> _SortKey:
    return -(scores.priority if order == "priority" else scores.rate.mean), scores.merchant_id


def _get_days(until: date, day_count: int) -> range:
    return range(max(1, until.toordinal() - day_count + 1), until.toordinal() + 1)


def _get_last_comment_day(connection: Connection) -> date:
    today = to_day_number(datetime.now(UTC))
    query = select(func.max(daily_counts.c.day)).where(
        daily_counts.c.scope == "platform", daily_counts.c.day <= today
    )
    return date.fromordinal(connection.scalar(query) or today)
