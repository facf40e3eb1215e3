"""Saving a form of rule settings without undoing another person's changes."""

from collections.abc import Mapping
from math import isclose

from foodsignal.alerts.rule_settings import list_rule_settings, update_rule_settings
from foodsignal_console.services.context import AppContext
from foodsignal_schemas.errors import ConflictError


def save_rule_edits(
    context: AppContext, actor: str, values: Mapping[str, float], shown: Mapping[str, float]
) -> None:
    """Store those of `values` that differ from what the actor was `shown`.

    Raises `ConflictError` if someone else has since given one of those another value.
    """
    changes = {name: value for name, value in values.items() if value != shown.get(name)}
    for rule in list_rule_settings(context.settings, context.database):
        if rule.name not in changes.keys() & shown.keys():
            continue
        # A page shows a rounded value.
        if not isclose(rule.value, shown[rule.name]) and rule.value != changes[rule.name]:
            raise ConflictError(
                "{person} has changed that rule from {shown:g} to {value:g}; reload the page",
                person=rule.changed_by,
                shown=shown[rule.name],
                value=rule.value,
            )
    update_rule_settings(context.settings, context.database, changes, actor)
