"""Fine-tuning the base model's CNN on the labelled passages."""

from dataclasses import replace

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.special import softmax
from torch import Tensor, nn

from default_model.base_model import CNN_EMBEDDINGS, ENCODER_EMBEDDINGS
from default_model.corpus import Corpus
from default_model.training_sets import (
    build_pools,
    build_rows,
    draw_examples,
    filter_by_margin,
    normalize_network_texts,
)
from foodsignal.classifier.backends import create_scorer
from foodsignal.classifier.bundle import Network
from foodsignal.classifier.cascade import CascadeStages
from foodsignal.classifier.compression import decompress_tensor
from foodsignal.classifier.neural import export_network, restore_network
from foodsignal.classifier.passages import is_chinese
from foodsignal.classifier.scorer import Scorer
from foodsignal_schemas.messages import SAFE
from foodsignal_trainer.dataset import TrainingSet
from foodsignal_trainer.examples import Example
from foodsignal_trainer.recipes import FitInput
from foodsignal_trainer.training_loop import LoopOptions, run_training_loop

# One epoch, because the rows are drawn with repeats, each with its own augmentation.
CNN_OPTIONS = LoopOptions(epochs=1, batch_size=128, learning_rate=2e-3)
DEFAULT_ROW_COUNT = 450_000
# In percent of the rows, by pool.
_PLAIN_SHARES = {
    "real unsafe": 12,
    "real safe": 3,
    "hard real safe": 17,
    "presumed safe": 2,
    "hard presumed safe": 9,
    "written unsafe": 8,
    "written safe": 9,
    "priority unsafe": 2,
    "priority safe": 2,
    "tweet unsafe": 2,
    "tweet safe": 2,
    "evidence": 3,
    "remainder": 3,
}
_INSERTED_SHARES = {
    "evidence": 7,
    "written unsafe": 6,
    "written safe": 7,
    "hard real safe": 3,
    "priority unsafe": 2,
    "priority safe": 2,
}
# The prefilter was trained on these rows, so this is below the margin that new passages need.
_MIN_HARD_MARGIN = -3.5
# The share of the base CNN's prediction in each target. It preserves what the encoder taught it.
_BASE_WEIGHT = 0.15
# The target of an ambiguous passage, by its kind of doubt and whether it is Chinese. The contest's
# labels count 不新鲜 as a report.
_AMBIGUOUS_TARGETS = {
    "stale": {False: 0.1, True: 0.6},
    "dirty": {False: 0.1, True: 0.15},
    "other": {False: 0.35, True: 0.35},
}
_TOKEN_DROPOUT = 0.03
_VALIDATION_ROW_COUNT = 1_000


class _SharedEmbeddings(nn.Module):
    """Adds a projection of the encoder's embeddings, so that similar tokens learn together."""

    pretrained: Tensor

    def __init__(self, table: Tensor, pretrained: Tensor) -> None:
        super().__init__()
        self.table = nn.Parameter(table)
        self.pretrained = nn.Buffer((pretrained - pretrained.mean(0)) / pretrained.std())
        self.projection = nn.Linear(pretrained.shape[1], table.shape[1], bias=False)
        nn.init.zeros_(self.projection.weight)

    def forward(self, ids: Tensor) -> Tensor:
        projected: Tensor = self.projection(self.pretrained[ids])
        states = nn.functional.embedding(ids, self.table) + projected
        if self.training:
            states = states * (torch.rand_like(states[..., :1]) > _TOKEN_DROPOUT)
        return states

    def to_table(self) -> nn.Embedding:
        table = self.table + self.projection(self.pretrained)
        return nn.Embedding(len(table), table.shape[1], _weight=table.detach())


def fit_cnn(train: Corpus, base: CascadeStages, prefilter: Network, row_count: int) -> Network:
    """Return the CNN of `base`, fine-tuned on about `row_count` rows drawn from `train`."""
    rows = _build_training_set(train, create_scorer(prefilter), row_count)
    base_labels = _predict_labels(base.distilled_cnn, rows.texts)
    rows = replace(rows, labels=(1 - _BASE_WEIGHT) * rows.labels + _BASE_WEIGHT * base_labels)

    torch.manual_seed(CNN_OPTIONS.seed)
    module, tokenizer = restore_network(base.distilled_cnn)
    pretrained = torch.tensor(decompress_tensor(base.encoder.tensors, ENCODER_EMBEDDINGS)).float()
    embeddings = _SharedEmbeddings(module.get_parameter(CNN_EMBEDDINGS).data, pretrained)
    module.encoder = embeddings
    # The loop validates to choose an epoch. With one epoch, any rows will do.
    validation = rows.select_rows(np.linspace(0, len(rows) - 1, _VALIDATION_ROW_COUNT, dtype=int))
    run_training_loop(module, tokenizer, FitInput(rows, validation, CNN_OPTIONS))
    module.encoder = embeddings.to_table()
    return export_network(module, tokenizer)


def _predict_labels(network: Network, texts: list[str]) -> NDArray[np.float32]:
    """Return each text's label probabilities, scoring a repeated text once."""
    distinct_texts, indices = np.unique(np.array(texts, object), return_inverse=True)
    logits = create_scorer(network, "cpu").compute_logits(distinct_texts.tolist())
    probabilities: NDArray[np.float32] = softmax(logits[indices, :2], axis=1)
    return probabilities


def _build_training_set(train: Corpus, prefilter: Scorer, row_count: int) -> TrainingSet:
    pools = build_pools(train, prefilter)
    for name in ("real safe", "presumed safe"):
        pools[f"hard {name}"] = filter_by_margin(pools[name], prefilter, _MIN_HARD_MARGIN)
    # A labeller may have marked only one of several statements of the hazard.
    pools["remainder"] = filter_by_margin(pools["remainder"], prefilter, -np.inf, 0)
    plain_counts, inserted_counts = (
        {name: row_count * share // 100 for name, share in shares.items()}
        for shares in (_PLAIN_SHARES, _INSERTED_SHARES)
    )
    drawn = build_rows(draw_examples(pools, plain_counts, inserted_counts))
    rows = TrainingSet.from_parts([drawn, *[_build_ambiguous_rows(train)] * 2])
    return replace(rows, texts=normalize_network_texts(rows.texts))


def _build_ambiguous_rows(train: Corpus) -> TrainingSet:
    pairs = [
        (text, targets[is_chinese(text)])
        for kind, targets in _AMBIGUOUS_TARGETS.items()
        for text in train.ambiguous[kind]
    ]
    rows = build_rows([Example(text, SAFE) for text, _ in pairs])
    return replace(rows, labels=np.array([(1 - target, target) for _, target in pairs], np.float32))
