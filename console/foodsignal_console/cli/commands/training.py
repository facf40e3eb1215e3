"""Commands that train, evaluate and compare models."""

import logging
from pathlib import Path
from typing import Annotated

from typer import Option, Typer

from foodsignal_console.cli import defaults
from foodsignal_console.cli.lazy_imports import import_lazily
from foodsignal_console.cli.options import (
    Columns,
    InputFile,
    JsonFlag,
    ModelDirectory,
    parse_columns,
    parse_comma_separated,
    parse_key_value_options,
)
from foodsignal_console.services.context import AppContext
from foodsignal_schemas.constants import SAFETY
from foodsignal_schemas.errors import UserError
from foodsignal_trainer.option_values import (
    AUGMENTATIONS,
    RESAMPLINGS,
    Augmentation,
    Resampling,
    list_recipe_names,
)

with import_lazily():
    from foodsignal.classifier import bundle as bundles
    from foodsignal_console.cli import output
    from foodsignal_console.services import evaluation
    from foodsignal_trainer import baseline, comparison, metrics, report, training

log = logging.getLogger(__name__)

app = Typer()

_METRIC_TITLES = {"f1": "F1", "precision": "precision", "recall": "recall", "macro_f1": "macro-F1"}

_RECIPE_CHOICES = f"One of {', '.join(list_recipe_names())}."
_PLOT_SUFFIXES = (".png", ".svg", ".pdf")

Task = Annotated[str, Option("--task", help="safety, or the name of a task with custom labels.")]
Encoder = Annotated[
    str | None, Option("--encoder", help="The hub name or directory of a pretrained encoder.")
]
RecipeOptions = Annotated[
    list[str] | None,
    Option("--set", metavar="NAME=VALUE", help="Set an option of the recipe, as in epochs=2."),
]
Augment = Annotated[Augmentation, Option("--augment", help="Add noisy copies of training rows.")]
Resample = Annotated[Resampling, Option("--resample", help="Balance the training rows' labels.")]
DropRarest = Annotated[
    int, Option("--drop-rarest", min=0, metavar="N", help="Exclude the N rarest labels.")
]


@app.command("train")
def train_model(
    path: InputFile,
    output_directory: Annotated[
        Path, Option("--out", metavar="DIR", help="The directory to write the bundle to.")
    ],
    recipe: Annotated[str, Option("--recipe", help=_RECIPE_CHOICES)] = defaults.RECIPE,
    task: Task = SAFETY,
    encoder: Encoder = None,
    options: RecipeOptions = None,
    augment: Augment = "none",
    resample: Resample = "none",
    drop_rarest: DropRarest = 0,
    columns: Columns = None,
) -> None:
    """Train a model on a file with `text` and `label` columns.

    Example: foodsignal train labelled.csv --recipe linear --out my-model
    """
    bundles.check_destination(output_directory)
    recipe_options = _parse_recipe_options(options, encoder)
    config = training.TrainingConfig(recipe, task, recipe_options, augment, resample)
    file = evaluation.LabelledFile(path, parse_columns(columns), drop_rarest)
    bundle = training.train_bundle(file.read_examples(task), config)
    bundle.save(output_directory)
    log.info("Wrote %s to %s", bundle.name, output_directory)
    _write_validation_table(bundle.manifest.provenance.metrics)
    if reason := baseline.check_beats_constant(bundle.manifest):
        log.warning("%s", reason)


def _write_validation_table(tables: dict[str, list[dict[str, float]]]) -> None:
    (model_row,) = tables[baseline.MODEL_TABLE]
    (constant_row,) = tables[baseline.CONSTANT_TABLE]
    rows = (
        (title, f"{model_row[key]:.3f}", f"{constant_row[key]:.3f}")
        for key, title in _METRIC_TITLES.items()
        if key in model_row
    )
    output.write_table((f"{model_row['rows']:,.0f} validation rows", "model", "constant"), rows)


@app.command("evaluate")
def evaluate_model(
    path: InputFile,
    model_directory: ModelDirectory = None,
    fold_count: Annotated[
        int | None,
        Option("--folds", min=2, help="Cross-validate a recipe instead of testing a model."),
    ] = None,
    recipe: Annotated[
        str | None, Option("--recipe", help=f"Requires --folds. {_RECIPE_CHOICES}")
    ] = None,
    task: Task = SAFETY,
    encoder: Encoder = None,
    options: RecipeOptions = None,
    augment: Augment = "none",
    resample: Resample = "none",
    drop_rarest: DropRarest = 0,
    base_rate: Annotated[
        float,
        Option("--base-rate", min=0, max=1, help="The fraction of a real stream that is unsafe."),
    ] = defaults.BASE_RATE,
    report_path: Annotated[
        Path | None,
        Option("--report", metavar="FILE", help="Write an HTML report with plots and errors."),
    ] = None,
    columns: Columns = None,
    as_json: JsonFlag = False,
) -> None:
    """Evaluate a model on a labelled file, or a recipe by cross-validation.

    Example: foodsignal evaluate test.csv --model my-model
    """
    if fold_count and model_directory:
        raise UserError("--folds trains a model on each fold, and cannot be combined with --model")
    if not fold_count and (recipe or encoder or options or augment != "none" or resample != "none"):
        raise UserError("--recipe, --encoder, --set, --augment and --resample require --folds")
    file = evaluation.LabelledFile(path, parse_columns(columns), drop_rarest)
    if fold_count:
        recipe_options = _parse_recipe_options(options, encoder)
        config = training.TrainingConfig(
            recipe or defaults.RECIPE, task, recipe_options, augment, resample
        )
        result = evaluation.evaluate_recipe(file, config, fold_count, base_rate)
    else:
        with AppContext(model_directory=model_directory) as context:
            result = evaluation.evaluate_model(context, file, task, base_rate)
    if report_path:
        result.write_report(report_path)
    if as_json:
        output.write_json([result.evaluation])
    else:
        _write_evaluation(result.evaluation)


@app.command("compare")
def compare_recipes(
    path: InputFile,
    recipes: Annotated[
        list[str] | None,
        Option(
            "--recipe",
            metavar="A,B",
            help=f"{_RECIPE_CHOICES} The default is seven, or four without the neural extra.",
        ),
    ] = None,
    task: Task = SAFETY,
    encoder: Encoder = None,
    options: Annotated[
        list[str] | None,
        Option("--set", metavar="NAME=A,B", help="Values to try in the recipes with this option."),
    ] = None,
    augmentations: Annotated[
        list[str] | None, Option("--augment", metavar="A,B", help=", ".join(AUGMENTATIONS))
    ] = None,
    resamplings: Annotated[
        list[str] | None, Option("--resample", metavar="A,B", help=", ".join(RESAMPLINGS))
    ] = None,
    drop_rarest: DropRarest = 0,
    fold_count: Annotated[
        int, Option("--folds", min=2, help="Fewer folds are run if the time budget ends.")
    ] = defaults.COMPARISON_FOLD_COUNT,
    budget_minutes: Annotated[
        float,
        Option("--minutes", min=0, max=defaults.MAX_COMPARISON_MINUTES, help="The time budget."),
    ] = defaults.COMPARISON_MINUTES,
    plot_path: Annotated[
        Path | None,
        Option("--plot", metavar="FILE", help="Plot quality against speed, as png, svg or pdf."),
    ] = None,
    columns: Columns = None,
    as_json: JsonFlag = False,
) -> None:
    """Compare recipes and options on the same folds of a labelled file.

    Example: foodsignal compare labelled.csv --recipe linear,logistic --resample none,over
    """
    if plot_path:
        _check_plot_path(plot_path)
    values_by_option = {
        name: parse_comma_separated([values])
        for name, values in parse_key_value_options("--set", options).items()
    }
    if encoder:
        values_by_option["encoder"] = [encoder]
    configs = comparison.build_config_grid(
        training.TrainingConfig(task=task),
        parse_comma_separated(recipes) or comparison.list_default_recipes(),
        values_by_option,
        augment=_parse_choices("--augment", augmentations, AUGMENTATIONS),
        resample=_parse_choices("--resample", resamplings, RESAMPLINGS),
    )
    file = evaluation.LabelledFile(path, parse_columns(columns), drop_rarest)
    results = comparison.compare_configs(
        file.read_examples(task), list(configs), fold_count, budget_minutes * 60
    )
    if as_json:
        output.write_json(results)
    else:
        _write_comparison(results)
    if not results[0].folds:
        raise UserError(
            "no configuration finished a fold; see the errors above, or raise --minutes"
        )
    if plot_path:
        report.plot_comparison(results, plot_path)


def _parse_recipe_options(options: list[str] | None, encoder: str | None) -> dict[str, str]:
    values_by_name = parse_key_value_options("--set", options)
    if encoder:
        values_by_name["encoder"] = encoder
    return values_by_name


def _parse_choices(option: str, values: list[str] | None, choices: tuple[str, ...]) -> list[str]:
    """Return the comma-separated `values` of `option`, or ["none"] if it has no values."""
    selected = parse_comma_separated(values)
    if invalid := set(selected) - set(choices):
        raise UserError(f"{option} {min(invalid)!r} is not one of {', '.join(choices)}")
    return selected or ["none"]


def _check_plot_path(path: Path) -> None:
    if path.suffix.lower() not in _PLOT_SUFFIXES or not path.parent.is_dir():
        raise UserError(f"{path} must end in .png, .svg or .pdf, and be in an existing directory")


def _write_evaluation(result: metrics.Evaluation) -> None:
    rows = (
        (label, scores.rows, scores.precision, scores.recall, scores.f1, f"{scores.pr_auc:.3f}")
        for label, scores in result.classes.items()
    )
    output.write_table(("label", "rows", "precision", "recall", "F1", "PR-AUC"), rows)
    print(f"\nmacro-F1 {result.macro_f1}, accuracy {result.accuracy}")
    print(f"calibration error {result.calibration_error:.3f}; ranges are 95% intervals")
    if result.at_base_rate:
        print(result.at_base_rate)


def _write_comparison(results: list[comparison.ConfigResult]) -> None:
    rows = (
        (
            result.plan,
            result.macro_f1,
            f"{result.accuracy.value:.3f}",
            f"{result.rarest_recall.value:.3f}",
            f"{result.texts_a_second:,}",
            result.training_seconds,
        )
        for result in results
        if result.accuracy and result.rarest_recall
    )
    headers = ("plan", "macro-F1", "accuracy", "rarest recall", "texts/s", "training s")
    output.write_table(headers, rows)
    print(f"\nFolds that every plan above finished: {results[0].folds}")
    for result in results:
        if result.problem:
            output.write_line(f"{result.plan}: {result.problem}")
