"""Pools of labelled passages, and the training sets that are drawn from them."""

import random
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import compress

from default_model.augment import MAX_INSERTED_SIZE, Augmenter
from default_model.corpus import Corpus
from foodsignal.classifier.manifest import DecisionRule
from foodsignal.classifier.ngrams import build_normalization_table, normalize_texts
from foodsignal.classifier.passages import split_clauses
from foodsignal.classifier.scorer import Scorer
from foodsignal_schemas.messages import HAZARDS, SAFE, SAFETY, SAFETY_LABELS, UNSAFE
from foodsignal_trainer.dataset import TrainingSet, build_training_set, split_example
from foodsignal_trainer.examples import Example
from foodsignal_trainer.normalization_table import build_normalization_pairs

type Pools = dict[str, list[Example]]

UNCALIBRATED = DecisionRule(SAFETY, list(SAFETY_LABELS), list(HAZARDS), 1.0, [0.0, 0.0])
# By data set. The others are real reviews. The tweets label "my stomach hurts" as safe because it
# names no meal, but in a review the meal is implied, so they are never inserted in one.
_ORIGINS = {
    "written": "written",
    "hard cases": "written",
    "priority": "priority",
    "tweets": "tweet",
}
_MIN_FRAGMENT_LENGTH = 6
_MISSPELT_SHARE = 0.3


def build_pools(corpus: Corpus, passage_selector: Scorer | None) -> Pools:
    """Return the passages of `corpus` by pool name, such as "real unsafe" or "written safe".

    "evidence" holds the parts of real reports that state the hazard, and "remainder" the rest of
    their passages, which teaches that anger alone is no report.
    """
    pools: Pools = defaultdict(list)
    for name, examples in corpus.labelled.items():
        origin = _ORIGINS.get(name, "real")
        for example in examples:
            pools[f"{origin} {example.label}"] += split_example(example, passage_selector)
            for fragment in _iter_fragments(example):
                pools["evidence" if fragment.label == UNSAFE else "remainder"].append(fragment)
    pools["presumed safe"] = [Example(text, SAFE) for text in corpus.presumed_safe]
    return pools


def filter_by_margin(
    examples: Sequence[Example], prefilter: Scorer, low: float, high: float = float("inf")
) -> list[Example]:
    """Return the examples whose prefilter margin is between `low` and `high`."""
    margins = prefilter.compute_logits([example.text for example in examples])[:, 1]
    return list(compress(examples, (low < margins) & (margins < high)))


def draw_examples(
    pools: Pools, plain_counts: Mapping[str, int], inserted_counts: Mapping[str, int]
) -> list[Example]:
    """Draw from each pool as many examples as the counts say, and misspell some of them.

    Those of `inserted_counts` are short, and are inserted in safe reviews.
    """
    rng = random.Random(0)
    hosts = pools["real safe"] + pools["presumed safe"][::10]
    augmenter = Augmenter((example.text for example in hosts), seed=0)
    examples = []
    for name, count in plain_counts.items():
        examples += _sample_evenly(pools[name], count, rng)
    for name, count in inserted_counts.items():
        pool = [item for item in pools[name] if len(item.text.encode()) <= MAX_INSERTED_SIZE]
        examples += map(augmenter.insert_in_review, _sample_evenly(pool, count, rng))
    return [
        augmenter.add_typos(example) if rng.random() < _MISSPELT_SHARE else example
        for example in examples
    ]


def build_rows(passages: Sequence[Example]) -> TrainingSet:
    return build_training_set(passages, UNCALIBRATED, None, use_full_text=True)


def normalize_network_texts(texts: Sequence[str]) -> list[str]:
    """Normalize `texts` as a cascade does before its CNN and encoder."""
    return normalize_texts(texts, build_normalization_table(build_normalization_pairs()))


def _sample_evenly(pool: list[Example], count: int, rng: random.Random) -> list[Example]:
    """Return `count` examples, in which the repeat counts of any two differ by at most one."""
    repeat_count, remainder = divmod(count, len(pool))
    return pool * repeat_count + rng.sample(pool, remainder)


def _iter_fragments(example: Example) -> Iterator[Example]:
    """Yield a report's evidence, the clauses that hold it, and up to two safe clauses beside it."""
    if not example.evidence:
        return
    text = example.text
    clauses = split_clauses(text, (0, len(text)))
    indices = [
        index
        for index, (start, end) in enumerate(clauses)
        if any(start < span_end and span_start < end for span_start, span_end in example.evidence)
    ]
    first = indices[0]
    last = indices[-1]
    fragments = [
        ("".join(text[slice(*clauses[index])] for index in indices), UNSAFE),
        ("".join(text[slice(*span)] for span in clauses[:first][-2:]), SAFE),
        ("".join(text[slice(*span)] for span in clauses[last + 1 :][:2]), SAFE),
    ]
    if len(example.evidence) == 1:
        fragments.append((text[slice(*example.evidence[0])], UNSAFE))
    for fragment, label in fragments:
        if len(fragment) >= _MIN_FRAGMENT_LENGTH:
            yield Example(fragment.strip(), label, example.hazards if label == UNSAFE else ())
