"""Commands that collect and export the labels from which the model learns."""

import logging
from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

from foodsignal_console.cli import defaults
from foodsignal_console.cli.lazy_imports import import_lazily
from foodsignal_console.cli.options import (
    Actor,
    Columns,
    CommentId,
    InputFile,
    JsonFlag,
    Platform,
    parse_columns,
    resolve_actor,
)
from foodsignal_console.services.context import AppContext
from foodsignal_schemas.errors import UserError

with import_lazily():
    from foodsignal_console.cli import output
    from foodsignal_console.services import labeling, review, spreadsheets
    from foodsignal_trainer import examples

log = logging.getLogger(__name__)

app = Typer()
labels_app = Typer(
    help="Label comments to train the model.\n\nExample: foodsignal labels queue",
    no_args_is_help=True,
)
app.add_typer(labels_app, name="labels")

_MAX_QUOTED_CHARS = 60

OutputFile = Annotated[
    Path | None, Option("--out", metavar="FILE", help="Write an .xlsx or .csv file instead.")
]
ReplaceFlag = Annotated[
    bool, Option("--replace", help="Replace a different label that another person gave.")
]


@labels_app.command("queue")
def write_review_queue(
    sample_size: Annotated[
        int, Option("--size", min=1, help="The number of comments to sample if the queue is empty.")
    ] = defaults.REVIEW_QUEUE_SIZE,
    output_path: OutputFile = None,
    as_json: JsonFlag = False,
) -> None:
    """Write the review queue as CSV with an empty label column.

    Example: foodsignal labels queue > review.csv
    """
    with AppContext() as context:
        queue = review.list_queued_comments(context, sample_size)
    if output_path:
        _save_sheet(output_path, review.build_queue_sheet(queue))
    elif as_json:
        output.write_json(queue)
    else:
        output.write_bytes(spreadsheets.render_csv(*review.build_queue_sheet(queue)))
    log.info("%d comments await a label", len(queue))


@labels_app.command("import")
def import_labels(
    path: InputFile,
    replace_others: ReplaceFlag = False,
    actor: Actor = None,
    columns: Columns = None,
) -> None:
    """Store and apply the labels in a file with `text` and `label` columns. Skips empty labels.

    Example: foodsignal labels import review.csv --by night-shift
    """
    labelled = examples.read_examples(path, columns=parse_columns(columns), skip_unlabelled=True)
    with AppContext() as context:
        result = labeling.import_labels(
            context, resolve_actor(actor), labelled, replace_others=replace_others
        )
    print(
        f"{len(labelled):,} labels read, {result.changed_count:,} new or changed;"
        f" {result.alert_count:,} alerts changed"
    )
    for label in result.conflicts:
        finding = ", ".join(label.hazards) or label.label
        quote = label.text[:_MAX_QUOTED_CHARS]
        log.warning("Skipped %r, which %r has labelled as %s", quote, label.labelled_by, finding)
    if result.conflicts:
        raise UserError(
            "{count:,} rows contradict other people's labels and were skipped; "
            "pass --replace to store them",
            count=len(result.conflicts),
        )


@labels_app.command("add")
def label_comment(
    comment_id: CommentId,
    label: Annotated[str, Argument(metavar="LABEL", help="unsafe or safe.")],
    hazards: Annotated[
        list[str] | None, Option("--hazard", help="A hazard of an unsafe comment. Repeatable.")
    ] = None,
    replace_others: ReplaceFlag = False,
    platform: Platform = None,
    actor: Actor = None,
) -> None:
    """Label a stored comment's text. A report that the model missed opens or joins an alert.

    Example: foodsignal labels add c-017 unsafe --hazard illness
    """
    request = labeling.LabelRequest(label, hazards or (), None if replace_others else 0)
    with AppContext() as context:
        try:
            stored = labeling.label_comment(
                context, resolve_actor(actor), comment_id, platform, request
            )
        except labeling.LabelConflictError as error:
            raise UserError("{cause}; pass --replace to replace it", cause=error.message) from None
    alert_count = len(stored.alert_ids)
    log.info("%s is labelled %s; %d alerts changed", comment_id, stored.label, alert_count)


@labels_app.command("export")
def export_labels(output_path: OutputFile = None) -> None:
    """Write the latest label of each text as JSON Lines, for `train` and `evaluate`.

    Example: foodsignal labels export > labelled.jsonl
    """
    with AppContext() as context:
        exported = review.list_exported_labels(context.database)
    if output_path:
        _save_sheet(output_path, review.build_label_sheet(exported))
    else:
        output.write_json(exported)


def _save_sheet(path: Path, sheet: spreadsheets.Sheet) -> None:
    spreadsheets.check_spreadsheet_path(path)
    render_sheet = spreadsheets.RENDERERS[path.suffix.lower().lstrip(".")]
    path.write_bytes(render_sheet(*sheet))
