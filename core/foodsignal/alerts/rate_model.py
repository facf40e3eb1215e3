"""The number of reports that chance explains.

A subject's rate of reports per comment has a Gamma prior around its peers' rate, which its own
history updates. The report count in a window then has a negative binomial distribution. An
ingredient's share of a region's reports has a Beta prior, and its count a beta-binomial one.
"""

from math import log
from typing import NamedTuple

import numpy as np
from scipy.special import betainc, betaln, gammaincinv

from foodsignal.alerts.daily_counts import CountKind, DailyCounts, aggregate_counts

# The widest prior whose density is finite at zero, because merchants differ a great deal.
_PRIOR_SHAPE = 1.0
# The weight of the configured rate against the platform's observed one, in comments.
_CONFIGURED_RATE_WEIGHT = 2_000
# The assumed share of all reports that name any one hazard.
_HAZARD_SHARE = 0.3
# A day above this multiple of the peer rate was an outbreak or review spam, and is capped.
_MAX_DAILY_RATE_RATIO = 10
# The peer rate is rounded to a power of this factor times the configured rate.
_PEER_RATE_STEP = 1.4


class GammaRate(NamedTuple):
    """A Gamma distribution of reports per comment, with shape `reports` and rate `comments`."""

    reports: float
    comments: float

    @property
    def mean(self) -> float:
        return self.reports / self.comments

    def compute_quantile(self, probability: float) -> float:
        return float(gammaincinv(self.reports, probability)) / self.comments

    def compute_p_value(self, report_count: int, comment_count: int) -> float:
        """Return the probability of `report_count` or more reports in `comment_count` comments."""
        exposure_share = comment_count / (comment_count + self.comments)
        return float(betainc(report_count, self.reports, exposure_share))


class BetaShare(NamedTuple):
    """A Beta distribution of a share, from the weights of the reports inside and outside it."""

    inside: float
    outside: float

    @property
    def mean(self) -> float:
        return self.inside / (self.inside + self.outside)

    @property
    def odds(self) -> float:
        return self.inside / self.outside

    def compute_p_value(self, count: int, total_count: int) -> float:
        """Return the probability that `count` or more of `total_count` reports are inside."""
        # `scipy.stats.betabinom` takes far longer to import and to call.
        inside = np.arange(count, total_count + 1)
        outside = total_count - inside
        log_binomials = -log(total_count + 1) - betaln(inside + 1, outside + 1)
        log_ratios = betaln(inside + self.inside, outside + self.outside) - betaln(*self)
        return float(np.exp(log_binomials + log_ratios).sum())


def compute_posterior_share(count: int, total_count: int, prior_share: float) -> BetaShare:
    """Return the share after a history of `count` in `total_count` reports."""
    prior_outside = _PRIOR_SHAPE * (1 / prior_share - 1)
    return BetaShare(_PRIOR_SHAPE + max(count, 0), prior_outside + max(total_count - count, 0))


def estimate_peer_rate(
    kind: CountKind, report_count: int, comment_count: int, configured_rate: float
) -> float:
    """Return a platform's observed rate of `kind`, shrunk towards `configured_rate`."""
    prior_rate = configured_rate * (1 if kind == "reports" else _HAZARD_SHARE)
    weighted_reports = max(report_count, 0) + prior_rate * _CONFIGURED_RATE_WEIGHT
    return weighted_reports / (max(comment_count, 0) + _CONFIGURED_RATE_WEIGHT)


def compute_posterior_rate(report_count: float, comment_count: int, peer_rate: float) -> GammaRate:
    return GammaRate(_PRIOR_SHAPE + report_count, _PRIOR_SHAPE / peer_rate + comment_count)


def estimate_baseline_rate(
    subject_counts: DailyCounts,
    platform_counts: DailyCounts,
    kind: CountKind,
    window: range,
    history: range,
    configured_rate: float,
) -> GammaRate:
    """Return the subject's rate of `kind` from its `history` and its peers, not its `window`."""
    # The progress of other partitions differs from run to run. For a reproducible result, peers
    # count only up to the day before the window's last, and their rate is rounded.
    peer_days = range(history.start, window.stop - 1)
    excluded_days = range(window.start, window.stop - 1)

    def count_at_peers(count_kind: CountKind) -> int:
        platform_total = aggregate_counts(platform_counts[count_kind], peer_days)
        return platform_total - aggregate_counts(subject_counts[count_kind], excluded_days)

    exact_rate = estimate_peer_rate(
        kind, count_at_peers(kind), count_at_peers("comments"), configured_rate
    )
    prior_rate = estimate_peer_rate(kind, 0, 0, configured_rate)
    peer_rate = prior_rate * _PEER_RATE_STEP ** round(log(exact_rate / prior_rate, _PEER_RATE_STEP))

    # Sorted, because the order of a floating-point sum affects its result.
    capped_report_count = sum(
        min(count, 1 + _MAX_DAILY_RATE_RATIO * peer_rate * subject_counts["comments"][day])
        for day, count in sorted(subject_counts[kind].items())
        if day in history
    )
    comment_count = aggregate_counts(subject_counts["comments"], history)
    return compute_posterior_rate(capped_report_count, comment_count, peer_rate)
