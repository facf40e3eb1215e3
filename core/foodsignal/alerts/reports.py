"""A report: what the rules need to know about a flagged or watched comment."""

import re
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime, timedelta
from itertools import compress
from operator import attrgetter
from typing import Literal

import msgspec
from msgspec.structs import replace

from foodsignal.alerts.ingredients import Ingredient, find_ingredients
from foodsignal.alerts.severity import assess_report, list_severity_factors
from foodsignal.classifier.facts.merging import merge_facts
from foodsignal.classifier.normalization import normalize_text
from foodsignal_schemas.messages import (
    SEVERITIES,
    Comment,
    CommentKey,
    Facts,
    Hazard,
    Quote,
    Reason,
    Severity,
    Span,
    Verdict,
    compute_stable_id,
)

# An author, as a platform and an author id, or a text digest.
type DedupKey = tuple[str, str] | str

_MAX_EXCERPT_CHARS = 500
_MAX_ORIGINAL_EXCERPT_CHARS = 3 * _MAX_EXCERPT_CHARS
_EXCERPT_SEPARATOR = " … "
# Short enough for an index key.
_MAX_ITEM_CHARS = 200
# Strangers write "Food poisoning" or 吃完拉肚子 independently, so a text this short is no copy.
_MAX_COINCIDENCE_BYTES = 15
_MAX_CLOCK_ERROR = timedelta(days=1)
_NON_WORD_CHARACTERS = re.compile(r"\W+")


class WatchMatch(msgspec.Struct, frozen=True):
    term: str
    severity: Severity
    span: Span


class Report(msgspec.Struct):
    """A comment that reports a hazard or contains a watch term."""

    comment_id: str
    platform: str
    # Empty for a historical report that counts only in the rates.
    alert_id: str
    state: Literal["counts", "dismissed", "withdrawn"]
    merchant_id: str
    chain_id: str | None
    item: str | None
    at: datetime
    author_id: str | None
    # Shared by pasted copies of one text.
    text_digest: str | None = msgspec.field(name="copy")
    # Empty for a comment that only has a watch term.
    hazards: list[Hazard]
    facts: Facts | None
    watch_match: WatchMatch | None = msgspec.field(name="watched")
    excerpt: str
    # True if the author has edited the comment since, and this report keeps the original claims.
    edited: bool = False
    address: str | None = None
    # As sent. Pass it through `get_http_url` before using it as a link.
    url: str | None = None
    order_id: str | None = None
    # True if the comment was deleted. Such a report is active only on a protected alert.
    deleted: bool = False
    # True if `at` is an estimate. Such a report is in no cluster and in no reason's `hours`.
    time_is_approximate: bool = False
    # True if that estimate is only a substitute for a missing date.
    is_undated: bool = False
    # From its hazards and facts alone. Both are stored, so that they outlast an erasure of `facts`.
    severity: Severity = "notice"
    # None for a comment that only has a watch term.
    reason: Reason | None = None
    # The verdict's score, which is 1 if a person's label filed the report.
    score: float = 1.0
    # Normalized. The comments without a region share the empty one.
    region: str = ""
    # Those that an illness report names. Empty for any other report.
    ingredients: list[Ingredient] = []

    @property
    def key(self) -> CommentKey:
        return self.comment_id, self.platform

    @property
    def sort_key(self) -> tuple[datetime, CommentKey]:
        return self.at, self.key

    @property
    def written_at(self) -> datetime | None:
        """The time to show: `at`, or None if the comment has no date."""
        return None if self.is_undated else self.at

    @property
    def is_active(self) -> bool:
        """Whether it is neither dismissed nor withdrawn."""
        return self.state == "counts"

    @property
    def dedup_keys(self) -> set[DedupKey]:
        return get_dedup_keys(self.platform, self.author_id, self.text_digest)

    @property
    def claims(self) -> set[str]:
        """Its hazards, severity factors and watch term."""
        claims = {*self.hazards, *list_severity_factors(self.hazards, self.facts)}
        if self.reason and self.reason.about:
            claims.add(self.reason.about)
        if self.watch_match:
            claims.add(self.watch_match.term)
        return claims

    @property
    def quote(self) -> Quote:
        return Quote(
            comment_id=self.comment_id,
            platform=self.platform,
            text=self.excerpt,
            edited=self.edited,
            order_id=self.order_id,
            url=self.url,
            address=self.address,
            deleted=self.deleted,
        )


def create_report(
    comment: Comment, verdict: Verdict, watch_match: WatchMatch | None, at: datetime
) -> Report:
    """Return an active report that is not yet attached to an alert."""
    spans = verdict.evidence or ([watch_match.span] if watch_match else [])
    excerpt = _extract_excerpt(comment.text, spans)
    is_illness = "illness" in verdict.hazards
    report = Report(
        comment_id=comment.id,
        platform=comment.platform,
        alert_id="",
        state="counts",
        merchant_id=comment.merchant_id,
        chain_id=comment.chain_id,
        item=normalize_item_name(comment.item),
        at=at,
        author_id=comment.author_id,
        text_digest=_compute_text_digest(comment.text),
        hazards=verdict.hazards,
        facts=verdict.facts,
        watch_match=watch_match,
        excerpt=excerpt,
        time_is_approximate=comment.time_is_approximate,
        is_undated=comment.is_undated and not comment.updated_at,
        score=verdict.score,
        region=normalize_region(comment.region),
        ingredients=find_ingredients(excerpt, comment.item or "", comment.text)
        if is_illness
        else [],
    )
    return copy_comment_metadata(_apply_assessment(report), comment)


def copy_comment_metadata(report: Report, comment: Comment) -> Report:
    """Return `report` with the address, URL, order id and deleted flag of `comment`."""
    return replace(
        report,
        address=comment.address,
        url=comment.url,
        order_id=comment.order_id,
        deleted=comment.deleted,
    )


def copy_report_time(report: Report, source: Report) -> Report:
    """Return `report` with the time of `source`."""
    return replace(
        report,
        at=source.at,
        time_is_approximate=source.time_is_approximate,
        is_undated=source.is_undated,
    )


def mark_edited(report: Report, original_text: str) -> Report:
    """Return `report` marked as edited, quoting all of `original_text` if it fits an excerpt."""
    if report.edited:
        return report
    excerpt = original_text if len(original_text) <= _MAX_EXCERPT_CHARS else report.excerpt
    return replace(report, excerpt=excerpt, edited=True)


def merge_reports(original: Report, revision: Report) -> Report:
    """Return `original` at the time of `revision`, with the claims and the excerpts of both."""
    watch_match = max(
        filter(None, (revision.watch_match, original.watch_match)),
        key=lambda match: SEVERITIES.index(match.severity),
        default=None,
    )
    merged = replace(
        copy_report_time(original, revision),
        hazards=list(dict.fromkeys(original.hazards + revision.hazards)),
        facts=merge_facts(original.facts or Facts(), revision.facts or Facts()),
        watch_match=watch_match,
        excerpt=_merge_excerpts(original.excerpt, revision.excerpt),
        score=max(original.score, revision.score),
        region=revision.region,
        ingredients=list(dict.fromkeys(original.ingredients + revision.ingredients)),
    )
    return _apply_assessment(merged)


def get_event_time(comment: Comment, arrived_at: datetime | None, now: datetime) -> datetime:
    """Return when `comment` was written, or when it arrived if that time is in the future."""
    written_at = comment.written_at
    if written_at - now <= _MAX_CLOCK_ERROR:
        return written_at
    return min(arrived_at or now, now)


def normalize_item_name(item: str | None) -> str | None:
    return item and " ".join(normalize_text(item).split())[:_MAX_ITEM_CHARS]


def normalize_region(region: str | None) -> str:
    return normalize_item_name(region) or ""


def sort_reports(reports: Iterable[Report]) -> list[Report]:
    """Return `reports` oldest first, in an order that does not depend on their arrival."""
    return sorted(reports, key=attrgetter("sort_key"))


def get_approximate_times(reports: Iterable[Report]) -> set[datetime]:
    """Return the times of `reports` that are estimates.

    Alerts, audit entries and events take their times from reports, so these identify theirs too.
    """
    return {report.at for report in reports if report.time_is_approximate}


def get_dedup_keys(platform: str, author_id: str | None, text_digest: str | None) -> set[DedupKey]:
    """Return the keys that a report shares with its repeats: its author and its text."""
    dedup_keys: set[DedupKey] = set()
    if author_id:
        dedup_keys.add((platform, author_id))
    if text_digest:
        dedup_keys.add(text_digest)
    return dedup_keys


def mark_first_occurrences(key_sets: Iterable[set[DedupKey]]) -> Iterator[bool]:
    """Yield for each of `key_sets` whether it shares no key with an earlier one."""
    seen_keys: set[DedupKey] = set()
    for dedup_keys in key_sets:
        yield seen_keys.isdisjoint(dedup_keys)
        seen_keys |= dedup_keys


def deduplicate_reports(reports: Iterable[Report]) -> list[Report]:
    """Return the earliest report of each author and of each text. Anonymous authors all differ."""
    ordered = sort_reports(reports)
    return list(compress(ordered, mark_first_occurrences(report.dedup_keys for report in ordered)))


def _compute_text_digest(text: str) -> str | None:
    letters = _NON_WORD_CHARACTERS.sub("", normalize_text(text))
    return compute_stable_id(letters) if len(letters.encode()) > _MAX_COINCIDENCE_BYTES else None


def _extract_excerpt(text: str, spans: Sequence[Span]) -> str:
    excerpt = _EXCERPT_SEPARATOR.join(text[start:end] for start, end in spans)
    if len(excerpt) <= _MAX_EXCERPT_CHARS:
        return excerpt
    return excerpt[: _MAX_EXCERPT_CHARS - 1] + "…"


def _apply_assessment(report: Report) -> Report:
    """Return `report` with the severity and reason of its hazards and facts."""
    if not report.hazards:
        return report
    severity, reason = assess_report(report.hazards, report.facts)
    return replace(report, severity=severity, reason=reason)


def _merge_excerpts(original: str, revision: str) -> str:
    # The oldest text is at the end, so this cap on repeated edits preserves it.
    capped_original = original[-_MAX_ORIGINAL_EXCERPT_CHARS:]
    if revision in original:
        return capped_original
    if original in revision:
        return revision
    # The revision goes first, because chat messages truncate quotes.
    return revision + _EXCERPT_SEPARATOR + capped_original
