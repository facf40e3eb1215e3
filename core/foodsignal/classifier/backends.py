"""Selecting the scorer implementation for a network and a device."""

from functools import partial

from foodsignal.classifier.adapter import (
    AdaptedScorer,
    detach_adapter,
    find_ngram_stage,
    fold_adapter,
)
from foodsignal.classifier.bundle import Network
from foodsignal.classifier.cascade import CascadeScorer, CascadeStages
from foodsignal.classifier.devices import select_device
from foodsignal.classifier.linear import LinearScorer
from foodsignal.classifier.scorer import Scorer
from foodsignal.utils.extras import require_neural_extra


def create_scorer(network: Network, device: str | None = None) -> Scorer:
    """Return a scorer whose neural parts run on `device`, as `select_device` resolves it.

    Raises `UserError` if `network` needs the neural extra and it is not installed.
    """
    base, adapter = detach_adapter(network)
    if adapter is not None:
        if find_ngram_stage(base) is None:
            return AdaptedScorer(create_scorer(base, device), adapter)
        network = fold_adapter(base, adapter)
    if network.kind == "linear":
        return LinearScorer(network)
    if network.kind == "terms":
        from foodsignal.classifier.bag_of_words import BagOfWordsScorer

        return BagOfWordsScorer(network, partial(create_scorer, device=device))
    device = select_device(device)
    if network.kind == "cascade":
        gpu_encoder = None
        if device != "cpu":
            gpu_encoder = create_scorer(CascadeStages.from_network(network).encoder, device)
        return CascadeScorer(network, partial(create_scorer, device="cpu"), gpu_encoder)
    # Importing torch takes seconds, so these two architectures run without it.
    if device == "cpu" and (network.is_mean_pooled_bert or _is_dilated_cnn(network)):
        from foodsignal.classifier.cpu.scorer import OnnxScorer

        return OnnxScorer(network)
    with require_neural_extra("this model bundle"):
        if device == "cpu":
            from foodsignal.classifier.neural import NeuralScorer

            return NeuralScorer(network)
        from foodsignal.classifier.gpu.scorer import GpuScorer

        return GpuScorer(network, device)


def _is_dilated_cnn(network: Network) -> bool:
    return not network.config["encoder"] and network.config["pooling"] == "dilated"
