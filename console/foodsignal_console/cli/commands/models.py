"""Commands for the model registry, and for rescoring after a promotion."""

import logging
from datetime import datetime
from typing import Annotated

from typer import Argument, Context, Option, Typer

from foodsignal.utils.text import format_local_time
from foodsignal_console.cli.lazy_imports import import_lazily
from foodsignal_console.cli.options import (
    Actor,
    JsonFlag,
    ModelDirectory,
    resolve_actor,
)
from foodsignal_console.services.context import AppContext
from foodsignal_schemas.constants import SAFETY

with import_lazily():
    from foodsignal.classifier import model_card
    from foodsignal_console.cli import alert_output, output
    from foodsignal_console.services import models
    from foodsignal_streamer import rescore
    from foodsignal_trainer.refresh import drift, history

log = logging.getLogger(__name__)

app = Typer()
models_app = Typer()
app.add_typer(models_app, name="models")

Reason = Annotated[str, Option("--reason", help="The reason to record in the history.")]


@models_app.callback(invoke_without_command=True)
def run_default_command(invocation: Context, as_json: JsonFlag = False) -> None:
    """List, promote and roll back models.

    Example: foodsignal models --json
    """
    if not invocation.invoked_subcommand:
        list_versions(as_json)


@models_app.command("list")
def list_versions(as_json: JsonFlag = False) -> None:
    """List the model versions, newest first.

    Example: foodsignal models list
    """
    with AppContext() as context:
        versions = context.registry.list_versions()
    if as_json:
        output.write_json(versions)
        return
    zone = context.settings.timezone
    rows = (
        (
            version.name,
            version.task,
            "champion" if version.champion else "",
            format_local_time(version.added_at, zone) if version.added_at else "in the package",
            version.provenance.rows,
            version.provenance.parent or "",
        )
        for version in versions
    )
    output.write_table(("name", "task", "", "added", "rows", "refreshed from"), rows)


@models_app.command("promote")
def promote_model(
    name: Annotated[
        str, Argument(metavar="NAME|DIR", help="A version's name, or a bundle directory.")
    ],
    reason: Reason = "",
    actor: Actor = None,
    force: Annotated[
        bool, Option("--force", help="Accept a model that is no better than a constant prediction.")
    ] = False,
) -> None:
    """Make a model the champion of its task. Running workers switch to it.

    Example: foodsignal models promote ./my-model --reason "trained on June's labels"
    """
    with AppContext() as context:
        bundle = models.promote_model(
            context, resolve_actor(actor), name, reason, allow_directory=True, force=force
        )
    print(f"{bundle.name} is the champion of {bundle.manifest.decision.task}")
    _warn_if_pinned(context, bundle.manifest.decision.task)


@models_app.command("rollback")
def rollback_champion(
    task: Annotated[str, Option("--task", help="The task to roll back.")] = SAFETY,
    reason: Reason = "",
    actor: Actor = None,
) -> None:
    """Restore the previous champion. Repeat it to go back further.

    Example: foodsignal models rollback --reason "too many false reports"
    """
    with AppContext() as context:
        context.registry.roll_back(task, resolve_actor(actor), reason)
        fallback = "the default" if task == SAFETY else "no model"
        print(f"Rolled back to {context.registry.get_champion(task) or fallback}")
        _warn_if_pinned(context, task)


@models_app.command("card")
def print_model_card(
    name: Annotated[
        str | None, Argument(metavar="NAME", help="A version. The default is the champion.")
    ] = None,
) -> None:
    """Print a version's model card.

    Example: foodsignal models card
    """
    with AppContext() as context:
        bundle = context.registry.fetch_bundle(name or context.registry.get_champion())
    print(model_card.render_model_card(bundle.manifest), end="")


@models_app.command("history")
def list_history(as_json: JsonFlag = False) -> None:
    """List every refresh, promotion and rollback, with its reason.

    Example: foodsignal models history
    """
    with AppContext() as context:
        entries = history.list_history(context.database)
    if as_json:
        output.write_json(entries)
        return
    zone = context.settings.timezone
    rows = (
        (
            format_local_time(entry.at, zone),
            entry.outcome,
            entry.model or "",
            entry.replaced or "",
            entry.by,
            entry.reason,
        )
        for entry in entries
    )
    output.write_table(("when", "outcome", "model", "replaced", "by", "reason"), rows)


@models_app.command("drift")
def measure_drift(as_json: JsonFlag = False) -> None:
    """Compare the last day's scores and flag rate with those of the week before.

    Example: foodsignal models drift
    """
    with AppContext() as context:
        output.write_value(drift.measure_drift(context.database), as_json=as_json)


@app.command("rescore")
def rescore_comments(
    model_directory: ModelDirectory = None,
    since: Annotated[
        datetime | None, Option("--since", help="Rescore only comments written since this time.")
    ] = None,
    notify: Annotated[
        bool, Option("--notify/--no-notify", help="Announce the alerts that have a recent report.")
    ] = True,
) -> None:
    """Score stored comments again with the champion. New reports open or join alerts.

    Example: foodsignal rescore --since 2026-06-01
    """
    scored_count = flagged_count = cleared_count = 0
    with AppContext(model_directory=model_directory) as context:
        zone = context.settings.timezone
        start_time = since.replace(tzinfo=zone) if since else None
        for result in rescore.rescore_comments(context.pipeline, start_time, announce=notify):
            alert_output.write_events(result.events, zone, as_json=False)
            scored_count += result.scored
            flagged_count += result.flagged
            cleared_count += result.cleared
        print(
            f"{scored_count:,} scored by {context.model.name}:"
            f" {flagged_count:,} newly flagged, {cleared_count:,} no longer"
        )


def _warn_if_pinned(context: AppContext, task: str) -> None:
    if task == SAFETY and context.is_model_pinned:
        log.warning("A process with FOODSIGNAL_MODEL set keeps using %s", context.settings.model)
