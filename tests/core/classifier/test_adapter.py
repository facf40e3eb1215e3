"""An adapter adds its output to the margin of any network, and changes nothing else."""

import shutil
from pathlib import Path

import numpy as np
import pytest

from foodsignal.classifier.adapter import attach_adapter, detach_adapter
from foodsignal.classifier.backends import create_scorer
from foodsignal.classifier.bundle import Bundle, Network
from foodsignal.classifier.evidence import select_hazards
from foodsignal.classifier.ngrams import build_normalization_table, extract_ngram_features
from foodsignal_trainer.normalization_table import build_normalization_pairs
from tests.support.comments import COCKROACH_TEXT, ILLNESS_TEXT, SAFE_TEXT

ARCHIVE = Path(__file__).parents[2] / "compatibility/bundles/0.1.0.tar.xz"
TEXTS = [ILLNESS_TEXT, SAFE_TEXT, COCKROACH_TEXT]


@pytest.fixture(scope="module")
def directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("bundles")
    shutil.unpack_archive(ARCHIVE, directory)
    return directory


@pytest.fixture(scope="module")
def adapter():
    pairs = build_normalization_pairs()
    buckets = extract_ngram_features(["the salad"], build_normalization_table(pairs)).columns
    tensors = {
        "folding": pairs,
        "buckets": buckets.astype(np.int32),
        "weights": np.full((len(buckets), 1), 0.5, np.float32),
        "bias": np.zeros(1, np.float32),
    }
    return Network("linear", {}, tensors)


@pytest.mark.parametrize("name", ["linear", "cascade", "mean", "terms-tfidf"])
def test_adapter_lowers_only_the_safe_logit(directory, adapter, name):
    base = Bundle.load(directory / name).load_network()
    corrections = create_scorer(adapter).compute_logits(TEXTS)
    expected = create_scorer(base).compute_logits(TEXTS)
    expected[:, :1] -= corrections

    adapted = attach_adapter(base, adapter)

    assert corrections[1] > 10
    assert create_scorer(adapted).compute_logits(TEXTS) == pytest.approx(expected, abs=1e-4)
    detached, _ = detach_adapter(adapted)
    assert detached.config == base.config
    assert detached.tensors.keys() == base.tensors.keys()


def test_a_passage_without_hazard_logits_has_the_hazard_other():
    assert select_hazards(["illness", "undercooked"], [0.0, 0.0]) == ["other"]
