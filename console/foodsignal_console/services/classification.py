"""Classifying and explaining the texts of a file. Nothing is stored."""

import random
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from foodsignal.readers import ReadOptions, spool_records
from foodsignal.readers.spool import batch_records
from foodsignal.utils.progress import track_progress
from foodsignal_console.services.context import AppContext
from foodsignal_console.services.files import ColumnMapping, read_texts
from foodsignal_schemas.decoding import decode_texts
from foodsignal_schemas.errors import UserError
from foodsignal_schemas.messages import SAFETY, Annotation, Record, Verdict

if TYPE_CHECKING:
    from foodsignal.classifier.explanation import ClassWords


@dataclass(frozen=True)
class ClassifiedTexts[T]:
    """Texts, with one prediction each, and an error message for each row that has none."""

    texts: list[str]
    predictions: list[T]
    problems: list[str]


type _Batch = ClassifiedTexts[Verdict] | ClassifiedTexts[Annotation]


def classify_texts(
    context: AppContext, texts: Sequence[str], ids: Sequence[str] | None = None
) -> list[Verdict]:
    """Return the verdicts that `texts` would be stored with: the model's, corrected by labels."""
    verdicts = context.model.classify(texts, ids)
    return context.corrector.correct_verdicts(context.database, texts, verdicts)


def classify_file(context: AppContext, path: Path, columns: ColumnMapping) -> Iterator[_Batch]:
    """Yield a file's predictions in batches: verdicts, or annotations for another task's model.

    Labels correct the champion's verdicts. A pinned model is run alone, without the database.
    After the last batch, raises `UserError` if any row was invalid.
    """
    settings = context.settings
    options = ReadOptions(("text",), columns, field_mapping=settings.field_mapping)
    problem_count = 0
    # Two threads: one holds the GIL while the other runs the networks.
    with ThreadPoolExecutor(2) as pool:
        model_future = pool.submit(lambda: context.model)
        records = spool_records(path, options)
        model = model_future.result()
        uses_labels = not context.is_model_pinned and context.open_existing_database()
        classify = partial(classify_texts, context) if uses_labels else model.classify

        def classify_batch(numbered_batch: tuple[int, list[Record]]) -> _Batch:
            first_number, batch = numbered_batch
            ids, texts, problems = decode_texts(batch, first_number, settings.field_mapping)
            if model.decision.task == SAFETY:
                return ClassifiedTexts(texts, classify(texts, ids), problems)
            return ClassifiedTexts(texts, model.annotate(texts, ids), problems)

        batches = _number_batches(batch_records(records, settings.batch_size))
        with track_progress("Classifying", len(records)) as advance:
            for result in pool.map(classify_batch, batches, buffersize=2):
                yield result
                problem_count += len(result.problems)
                advance(len(result.texts) + len(result.problems))
    if problem_count:
        raise UserError(
            "{problem_count:,} of {row_count:,} rows have no verdict; fix the rows listed above",
            problem_count=problem_count,
            row_count=len(records),
        )


def _number_batches(batches: Iterable[list[Record]]) -> Iterator[tuple[int, list[Record]]]:
    """Yield each batch with the 1-based number of its first record."""
    first_number = 1
    for batch in batches:
        yield first_number, batch
        first_number += len(batch)


def explain_file(
    context: AppContext, path: Path, columns: ColumnMapping, sample_size: int
) -> list[ClassWords]:
    """Return each class's supporting and opposing words in a seeded sample of a file's texts."""
    from foodsignal.classifier.explanation import compute_class_words

    model = context.model
    texts = read_texts(context.settings, path, columns)
    sample = random.Random(0).sample(texts, min(sample_size, len(texts)))
    return compute_class_words(model, sample)
