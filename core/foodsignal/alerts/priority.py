"""A merchant's priority: the harm that its reports indicate, beyond what its volume explains."""

import math
from collections.abc import Iterable
from datetime import datetime
from typing import NamedTuple

from sqlalchemy import ColumnElement, case

from foodsignal.alerts.daily_counts import get_day_start, to_day_number
from foodsignal_schemas.messages import SEVERITIES, Severity
from foodsignal_schemas.tables import reports

# The steps are wide enough that a critical report of any age outweighs a notice of today.
_SEVERITY_WEIGHTS: dict[Severity, int] = {"notice": 10, "warning": 80, "critical": 400}
# Somebody was harmed, whereas most other notices describe food that nobody ate.
_ILLNESS_NOTICE_WEIGHT = 20
# The assumed share of all reports that have each severity.
_SEVERITY_SHARES: dict[Severity, float] = {"notice": 0.85, "warning": 0.13, "critical": 0.02}
# A power law, because a half-life that suits a month would erase all of a five-year history.
_DECAY_DAYS = 7
_DECAY_EXPONENT = -1 / 3
# The ages at which SQL, which has no portable power function, steps down. The oldest is first.
_RECENCY_STEP_DAYS = (50, 25, 12, 4)


class HarmEvidence(NamedTuple):
    """The part of a report that its weight depends on."""

    severity: Severity
    is_illness: bool
    score: float
    at: datetime

    def compute_weight(self, last_day: int) -> float:
        """Return the product of its severity's weight, its confidence and its recency."""
        is_illness_notice = self.is_illness and self.severity == "notice"
        weight = _ILLNESS_NOTICE_WEIGHT if is_illness_notice else _SEVERITY_WEIGHTS[self.severity]
        return weight * self.score * _compute_recency(last_day - to_day_number(self.at))


def compute_priority(
    evidence: Iterable[HarmEvidence], last_day: int, expected_count: float
) -> float:
    """Sum the weights, each divided by one plus the expected number of reports of its severity.

    `expected_count` is the number of reports that the merchant's volume explains. Volume explains
    many notices and hardly any critical report, so it discounts the former far more.
    """
    return sum(
        item.compute_weight(last_day) / (1 + expected_count * _SEVERITY_SHARES[item.severity])
        for item in evidence
    )


def get_report_share(min_severity: Severity) -> float:
    """Return the assumed share of all reports that have at least `min_severity`."""
    return sum(_SEVERITY_SHARES[name] for name in SEVERITIES[SEVERITIES.index(min_severity) :])


def build_max_weight_expression(last_day: int) -> ColumnElement[float]:
    """Return a bound, cheap to compute, on what a row of `reports` adds to a priority."""
    max_weights = _SEVERITY_WEIGHTS | {"notice": _ILLNESS_NOTICE_WEIGHT}
    max_recency = case(
        *(
            (reports.c.at < get_day_start(last_day - age_days + 1), _compute_recency(age_days))
            for age_days in _RECENCY_STEP_DAYS
        ),
        else_=1.0,
    )
    return reports.c.score * case(max_weights, value=reports.c.severity) * max_recency


def _compute_recency(age_days: int) -> float:
    return math.pow(1 + age_days / _DECAY_DAYS, _DECAY_EXPONENT)
