"""The adapter: n-gram weights, fitted to an installation's labels, that correct a base network.

It is a linear network with one output, which is added to each passage's margin. A bundle stores it
beside the unchanged base network, so that every refresh can start from that base.
"""

from collections.abc import Sequence

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from foodsignal.classifier.bundle import Network
from foodsignal.classifier.cascade import CascadeStages
from foodsignal.classifier.linear import LinearScorer
from foodsignal.classifier.scorer import Scorer

_CONFIG_KEY = "adapter"
_TENSOR_PREFIX = "adapter."


def attach_adapter(base: Network, adapter: Network) -> Network:
    return replace(
        base,
        config=base.config | {_CONFIG_KEY: adapter.config},
        tensors=base.tensors | adapter.add_tensor_prefix(_TENSOR_PREFIX),
    )


def detach_adapter(network: Network) -> tuple[Network, Network | None]:
    """Return the base of `network`, and its adapter or None."""
    if _CONFIG_KEY not in network.config:
        return network, None
    config = dict(network.config)
    adapter = Network(
        "linear", config.pop(_CONFIG_KEY), network.get_prefixed_tensors(_TENSOR_PREFIX)
    )
    tensors = {
        name: tensor
        for name, tensor in network.tensors.items()
        if not name.startswith(_TENSOR_PREFIX)
    }
    return replace(network, config=config, tensors=tensors), adapter


def find_ngram_stage(network: Network) -> Network | None:
    """Return the part of `network` that hashes n-grams, or None if it has no such part."""
    if network.kind == "cascade":
        return CascadeStages.from_network(network).prefilter
    return network if network.kind == "linear" else None


def fold_adapter(base: Network, adapter: Network) -> Network:
    """Return `base`, with `adapter` subtracted from the safe logit of its n-gram stage.

    That logit is otherwise zero, so the adapter adds no work. A cascade routes passages by the
    unsafe logit, so the same passages reach each stage as without the adapter.
    """
    if base.kind == "cascade":
        stages = CascadeStages.from_network(base)
        return stages._replace(prefilter=fold_adapter(stages.prefilter, adapter)).to_network()
    tensors = base.tensors
    buckets = np.union1d(tensors["buckets"], adapter.tensors["buckets"])
    weights = np.zeros((len(buckets), len(tensors["bias"])), np.float32)
    weights[buckets.searchsorted(tensors["buckets"])] = tensors["weights"]
    weights[buckets.searchsorted(adapter.tensors["buckets"]), :1] -= adapter.tensors["weights"]
    return replace(base, tensors=tensors | {"buckets": buckets, "weights": weights})


class AdaptedScorer:
    """Applies an adapter to a base that has no n-gram stage."""

    def __init__(self, base: Scorer, adapter: Network) -> None:
        self._base = base
        self._adapter = LinearScorer(adapter)
        self.device = base.device
        self.is_cheap = getattr(base, "is_cheap", False)

    def compute_logits(self, texts: Sequence[str]) -> NDArray[np.float32]:
        logits = self._base.compute_logits(texts)
        logits[:, :1] -= self._adapter.compute_logits(texts)
        return logits
