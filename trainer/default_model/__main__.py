"""Rebuild the models that ship with the package.

python -m default_model DATA_DIRECTORY [--only starter|default] [--work DIRECTORY] [--rows N]
"""

import argparse
import logging
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import msgspec

from default_model.base_model import BASE_COMMIT, extend_vocabulary, load_base_bundle
from default_model.card_metrics import compute_card_metrics
from default_model.cascade_tuning import calibrate_network, tune_cascade
from default_model.cnn import CNN_OPTIONS, DEFAULT_ROW_COUNT, fit_cnn
from default_model.corpus import DATA_NOTES, Corpus, SplitName, load_corpus
from default_model.linear_stages import fit_prefilter, fit_starter
from default_model.training_sets import UNCALIBRATED, normalize_network_texts
from foodsignal.classifier.bundle import (
    DEFAULT_BUNDLE_DIRECTORY,
    STARTER_BUNDLE_DIRECTORY,
    Bundle,
    Network,
)
from foodsignal.classifier.cascade import CascadeStages
from foodsignal.classifier.manifest import Provenance
from foodsignal.classifier.model import Model
from foodsignal_trainer.examples import compute_fingerprint, compute_text_digest

log = logging.getLogger("default_model")

_KNOWN_FAILURES = {
    "cascade": [
        "Each sentence of a long review is read alone, so a hazard that takes two sentences to "
        "tell can be missed, and a denial in the next sentence is not seen.",
        "Hazards that are only implied or joked about are missed more often than plain ones.",
        "It can flag hearsay, an incident elsewhere, or pests and dirt at a business that sells "
        "no food.",
        "It reads Chinese and English. It has seen little Cantonese and Roman Urdu.",
    ],
    "linear": [
        "It matches characters, so denials, dish names and jokes that hold a hazard's words can "
        "fool it, and it misses hazards told in words that it has not seen.",
    ],
}


def build_starter(corpora: dict[SplitName, Corpus]) -> Bundle:
    return _build_bundle("linear", {}, fit_starter(corpora["train"]), corpora)


def build_default(corpora: dict[SplitName, Corpus], work_directory: Path, row_count: int) -> Bundle:
    """Train the cascade's stages, reusing those that `work_directory` has, and combine them."""
    train = corpora["train"]

    def load_or_fit(name: str, fit: Callable[[], Network]) -> Network:
        directory = work_directory / name
        if not directory.exists():
            log.info("Training the %s", name)
            Bundle.from_network(fit(), UNCALIBRATED, Provenance(name), set()).save(directory)
        return Bundle.load(directory).load_network()

    base = extend_vocabulary(
        CascadeStages.from_network(load_base_bundle().load_network()),
        normalize_network_texts([example.text for example in train.examples]),
    )
    prefilter = load_or_fit("prefilter", lambda: fit_prefilter(train))
    cnn = load_or_fit("cnn", lambda: fit_cnn(train, base, prefilter, row_count))
    config = tune_cascade(prefilter, cnn, corpora["tune"])
    network = CascadeStages(prefilter, cnn, base.encoder, config).to_network()
    options = msgspec.to_builtins(CNN_OPTIONS) | {"base": BASE_COMMIT, "cnn_rows": row_count}
    return _build_bundle("cascade", options, network, corpora)


def _build_bundle(
    recipe: str, options: dict[str, Any], network: Network, corpora: dict[SplitName, Corpus]
) -> Bundle:
    """Calibrate `network` on the tuning split, and bundle it with its test metrics."""
    decision = calibrate_network(network, corpora["tune"])
    examples = corpora["train"].examples + corpora["tune"].examples
    digests = {compute_text_digest(example.text) for example in examples}
    provenance = Provenance(
        recipe,
        options,
        len(examples),
        compute_fingerprint(examples),
        list(DATA_NOTES),
        known_failures=_KNOWN_FAILURES[recipe],
    )
    model = Model.from_bundle(Bundle.from_network(network, decision, provenance, digests))
    metrics = compute_card_metrics(model, corpora["test"])
    provenance = msgspec.structs.replace(provenance, metrics=metrics)
    return Bundle.from_network(network, decision, provenance, digests)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--only", choices=["starter", "default"])
    parser.add_argument("--work", type=Path, help="cache each stage here, and reuse cached stages")
    parser.add_argument("--rows", type=int, default=DEFAULT_ROW_COUNT, help="rows for the CNN")
    arguments = parser.parse_args()
    logging.basicConfig(format="%(asctime)s %(message)s")
    for name in ("default_model", "foodsignal", "foodsignal_trainer"):
        logging.getLogger(name).setLevel(logging.INFO)

    corpora = load_corpus(arguments.data)
    if arguments.only != "default":
        build_starter(corpora).save(STARTER_BUNDLE_DIRECTORY)
    if arguments.only != "starter":
        with tempfile.TemporaryDirectory() as temporary_directory:
            work_directory = arguments.work or Path(temporary_directory)
            build_default(corpora, work_directory, arguments.rows).save(DEFAULT_BUNDLE_DIRECTORY)


if __name__ == "__main__":
    main()
