"""A disk cache of the neural stages' logits, whose weights no refresh changes."""

import pickle
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from hashlib import sha256
from pathlib import Path
from unittest.mock import patch

import numpy as np
from numpy.typing import NDArray

from foodsignal.classifier.bundle import Network
from foodsignal.classifier.cpu import scorer
from foodsignal.classifier.cpu.scorer import OnnxScorer


class _CachedScorer:
    device = "cpu"

    def __init__(self, network: Network, path: Path) -> None:
        self._path = path
        self._get_scorer = cache(lambda: OnnxScorer(network))
        self._logits = pickle.loads(path.read_bytes()) if path.exists() else {}

    def compute_logits(self, texts: Sequence[str]) -> NDArray[np.float32]:
        if missing := [text for text in dict.fromkeys(texts) if text not in self._logits]:
            rows = self._get_scorer().compute_logits(missing).tolist()
            self._logits.update(zip(missing, rows, strict=True))
        return np.array([self._logits[text] for text in texts], np.float32)

    def save_logits(self) -> None:
        self._path.write_bytes(pickle.dumps(self._logits))


@contextmanager
def cache_neural_logits(directory: Path) -> Iterator[None]:
    """Make every CPU scorer that is created in this context share the cache in `directory`."""
    directory.mkdir(parents=True, exist_ok=True)
    scorers: dict[str, _CachedScorer] = {}

    def get_scorer(network: Network) -> _CachedScorer:
        key = sha256(network.tensors["output.weight"].tobytes()).hexdigest()[:16]
        if key not in scorers:
            scorers[key] = _CachedScorer(network, directory / f"{key}.pickle")
        return scorers[key]

    try:
        with patch.object(scorer, "OnnxScorer", get_scorer):
            yield
    finally:
        for cached_scorer in scorers.values():
            cached_scorer.save_logits()
