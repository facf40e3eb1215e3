"""The precision and recall of the serving models on this installation, from labelled samples.

Other labels are omitted, because people choose them from what the model flagged.
"""

from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from datetime import date, datetime, timedelta
from typing import NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray
from sqlalchemy import func, select

from foodsignal.storage.database import Database
from foodsignal_schemas.messages import UNSAFE
from foodsignal_schemas.tables import labels, samples

_MAX_WEEK_COUNT = 12
_DRAW_COUNT = 1_000
_INTERVAL_PERCENTILES = (2.5, 97.5)
_JEFFREYS_PRIOR = 0.5


class Proportion(msgspec.Struct):
    """An estimate with its 95% interval."""

    value: float
    low: float
    high: float


class Accuracy(msgspec.Struct):
    label_count: int
    # None until a flagged comment is labelled.
    precision: Proportion | None
    # None until flagged and unflagged comments are labelled, one of them as unsafe.
    recall: Proportion | None


class MeasuredAccuracy(msgspec.Struct):
    # By the Monday of the week in which the comments were sampled, newest first.
    weeks: dict[date, Accuracy]
    models: dict[str, Accuracy]


class _SampleGroup(NamedTuple):
    """Labelled samples of one draw that agree in stratum, verdict and label."""

    drawn_at: datetime
    stratum: str
    model: str | None
    is_flagged: bool
    is_unsafe: bool
    label_count: int
    # The number of stored comments that they represent.
    weight: float


def measure_accuracy(database: Database) -> MeasuredAccuracy:
    groups = _load_sample_groups(database)
    by_week = _partition_groups(groups, lambda group: _get_week_start(group.drawn_at))
    by_model = _partition_groups(groups, lambda group: group.model)
    recent_weeks = sorted(by_week, reverse=True)[:_MAX_WEEK_COUNT]
    return MeasuredAccuracy(
        weeks={week: _estimate_accuracy(by_week[week]) for week in recent_weeks},
        models={name: _estimate_accuracy(by_model[name]) for name in filter(None, by_model)},
    )


def _load_sample_groups(database: Database) -> list[_SampleGroup]:
    """Return the groups, weighted so that a stratum's labelled samples represent all of it."""
    latest = labels.alias()
    # A later label may have been given after the model was trained on the first.
    first = labels.alias()
    positions = (
        select(
            labels.c.digest,
            func.max(labels.c.position).label("latest"),
            func.min(labels.c.position).filter(labels.c.flagged.is_not(None)).label("first"),
        )
        .group_by(labels.c.digest)
        .subquery()
    )
    keys = samples.c.drawn_at, samples.c.reason, first.c.model, first.c.flagged, latest.c.label
    query = (
        select(*keys, func.count(), func.sum(1 / samples.c.probability))
        .select_from(samples)
        .outerjoin(positions, positions.c.digest == samples.c.digest)
        .outerjoin(first, first.c.position == positions.c.first)
        .outerjoin(latest, latest.c.position == positions.c.latest)
        .group_by(*keys)
    )
    populations: defaultdict[tuple[datetime, str], float] = defaultdict(float)
    labelled_populations: defaultdict[tuple[datetime, str], float] = defaultdict(float)
    groups = []
    with database.open_connection() as connection:
        for drawn_at, stratum, model, flagged, label, count, weight in connection.execute(query):
            populations[drawn_at, stratum] += weight
            if flagged is not None:
                labelled_populations[drawn_at, stratum] += weight
                is_unsafe = label == UNSAFE
                groups.append(
                    _SampleGroup(drawn_at, stratum, model, flagged, is_unsafe, count, weight)
                )
    scales = {key: populations[key] / weight for key, weight in labelled_populations.items()}
    return [
        group._replace(weight=group.weight * scales[group.drawn_at, group.stratum])
        for group in groups
    ]


def _estimate_accuracy(groups: Sequence[_SampleGroup]) -> Accuracy:
    """Estimate from simulated counts of unsafe comments, by whether the model flagged them.

    Index 0 of each array is the point estimate, and the others are draws from its posterior.
    """
    rng = np.random.default_rng(0)
    unsafe_counts = {flagged: np.zeros(1 + _DRAW_COUNT) for flagged in (True, False)}
    populations = dict.fromkeys(unsafe_counts, 0.0)
    strata = _partition_groups(groups, lambda group: (group.stratum, group.is_flagged))
    for (_, is_flagged), stratum in sorted(strata.items()):
        population = sum(group.weight for group in stratum)
        share = sum(group.weight for group in stratum if group.is_unsafe) / population
        # Kish's effective sample size, because each draw has its own sampling probability.
        size = population**2 / sum(group.weight**2 / group.label_count for group in stratum)
        draws = rng.beta(
            size * share + _JEFFREYS_PRIOR, size * (1 - share) + _JEFFREYS_PRIOR, _DRAW_COUNT
        )
        unsafe_counts[is_flagged] += population * np.insert(draws, 0, share)
        populations[is_flagged] += population

    found_counts = unsafe_counts[True]
    total_counts = found_counts + unsafe_counts[False]
    has_precision = populations[True] > 0
    has_recall = all(populations.values()) and total_counts[0] > 0
    return Accuracy(
        label_count=sum(group.label_count for group in groups),
        precision=_summarize_draws(found_counts / populations[True]) if has_precision else None,
        recall=_summarize_draws(found_counts / total_counts) if has_recall else None,
    )


def _summarize_draws(values: NDArray[np.floating]) -> Proportion:
    value = float(values[0])
    low, high = np.percentile(values[1:], _INTERVAL_PERCENTILES).tolist()
    return Proportion(value, min(low, value), max(high, value))


def _partition_groups[K: Hashable](
    groups: Sequence[_SampleGroup], get_key: Callable[[_SampleGroup], K]
) -> dict[K, list[_SampleGroup]]:
    partition: dict[K, list[_SampleGroup]] = {}
    for group in groups:
        partition.setdefault(get_key(group), []).append(group)
    return partition


def _get_week_start(timestamp: datetime) -> date:
    return timestamp.date() - timedelta(days=timestamp.weekday())
