"""The rule settings that the console can change. They reach every worker with its next batch."""

from collections.abc import Mapping
from datetime import datetime

import msgspec
from sqlalchemy import select

from foodsignal.settings import ENV_PREFIX, Settings, load_settings
from foodsignal.storage.database import Database
from foodsignal.storage.stored_settings import load_effective_settings, store_settings
from foodsignal_schemas.errors import ConflictError, NotFoundError
from foodsignal_schemas.tables import stored_settings

TUNABLE_SETTINGS = (
    "cluster_hours",
    "cluster_chance",
    "excess_days",
    "excess_chance",
    "food_days",
    "food_chance",
    "food_merchants",
    "least_excess",
    "history_days",
    "usual_report_rate",
    "quiet_days",
)


class RuleSetting(msgspec.Struct):
    name: str
    value: float
    default: float
    # True if an environment variable sets it, which overrides the console.
    pinned: bool
    changed_by: str | None
    changed_at: datetime | None


def list_rule_settings(settings: Settings, database: Database) -> list[RuleSetting]:
    with database.open_connection() as connection:
        effective_settings = load_effective_settings(connection, settings)
        rows = {row.name: row for row in connection.execute(select(stored_settings))}
    return [
        RuleSetting(
            name=name,
            value=getattr(effective_settings, name),
            default=Settings.model_fields[name].default,
            pinned=name in settings.model_fields_set,
            changed_by=rows[name].changed_by if name in rows else None,
            changed_at=rows[name].changed_at if name in rows else None,
        )
        for name in TUNABLE_SETTINGS
    ]


def update_rule_settings(
    settings: Settings, database: Database, values: Mapping[str, object], changed_by: str
) -> None:
    """Store those of `values` that differ. If one is unknown, invalid or pinned, store none."""
    current = {setting.name: setting for setting in list_rule_settings(settings, database)}
    for name in values:
        if name not in current:
            raise NotFoundError(
                "{name!r:.40} is not one of {choices}", name=name, choices=", ".join(current)
            )
    validated = load_settings(**values).model_dump(include=set(values))
    changes = {name: value for name, value in validated.items() if value != current[name].value}
    for name in changes:
        if current[name].pinned:
            raise ConflictError(
                "{variable} is set; unset it first", variable=ENV_PREFIX + name.upper()
            )
    store_settings(database, changes, changed_by)
