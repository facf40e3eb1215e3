"""The packaged models, on model-written comments that neither was trained on."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from foodsignal.classifier.bundle import (
    CARD_FILE,
    DEFAULT_BUNDLE_DIRECTORY,
    STARTER_BUNDLE_DIRECTORY,
    Bundle,
)
from foodsignal.classifier.cascade import CascadeStages
from foodsignal.classifier.compression import compress_tensors, decompress_tensors
from foodsignal.classifier.cpu.scorer import OnnxScorer
from foodsignal.classifier.model import Model
from foodsignal.classifier.model_card import render_model_card
from foodsignal.classifier.neural import NeuralScorer
from foodsignal_trainer.examples import compute_text_digest
from foodsignal_trainer.packaged_data import load_rehearsal_and_regression_sets

POSITIVE_REVIEW = "The terrace is lovely in summer and the staff remembered our names. " * 40


@pytest.fixture(scope="module")
def default_model():
    return Model.load()


@pytest.fixture(scope="module")
def regression_texts():
    _, examples = load_rehearsal_and_regression_sets()
    return [example.text for example in examples]


@pytest.mark.parametrize(
    ("text", "hazard"),
    [
        # The four kinds of comment in the fusion paper's case study, in other words.
        ("又贵又难吃，一盘全是肥油", None),
        ("披萨上趴着一只蚊子，一口都吃不下了", "foreign_object"),
        ("菜很普通，位置倒是不错，服务员爱答不理的", None),
        ("这是隔了几天的吧？一股馊味！", "spoilage"),
        ("Delicious, but I had diarrhea all night", "illness"),
        ("We have come here for years and never once got sick", None),
        ("The death by chocolate is to die for", None),
        ("他家的臭豆腐真香，下次还来", None),
        ("湯裡有一隻蟑螂，太噁心了", "foreign_object"),
        ("ＴＨＥ ＣＨＩＣＫＥＮ ＷＡＳ ＲＡＷ ＩＮＳＩＤＥ", "undercooked"),
        ("点的burger里面居然有hair🤮", "foreign_object"),
        ("got food poisening from there prawns", "illness"),
    ],
)
def test_first_hazard_matches_the_label(default_model, text, hazard):
    assert default_model.classify([text])[0].hazards[:1] == ([hazard] if hazard else [])


def test_hazard_in_the_last_sentence_of_a_long_review_is_found(default_model):
    text = POSITIVE_REVIEW + "Sadly my son found a shard of glass in his risotto."
    verdict, baseline_verdict = default_model.classify([text, POSITIVE_REVIEW])
    assert not baseline_verdict.unsafe
    assert verdict.evidence == [(len(POSITIVE_REVIEW), len(text))]
    assert verdict.facts.sharp_object
    assert verdict.facts.foods == ["risotto"]


def test_verdict_is_independent_of_its_batch(default_model, regression_texts):
    texts = regression_texts[::4]
    expected = [default_model.classify([text])[0] for text in texts]
    assert default_model.classify(texts, ["1"] * len(texts)) == expected


@pytest.mark.parametrize(("stage", "tolerance"), [("encoder", 0.05), ("distilled_cnn", 1e-4)])
def test_onnx_graph_agrees_with_torch(regression_texts, stage, tolerance):
    stages = CascadeStages.from_network(Bundle.load(DEFAULT_BUNDLE_DIRECTORY).load_network())
    network = getattr(stages, stage)
    texts = [text.lower() for text in regression_texts[::12]]
    actual = OnnxScorer(network).compute_logits(texts)
    expected = NeuralScorer(network).compute_logits(texts)
    assert np.abs(actual - expected).mean() < tolerance * expected.std()


@pytest.fixture(
    params=[DEFAULT_BUNDLE_DIRECTORY, STARTER_BUNDLE_DIRECTORY], ids=["default", "starter"]
)
def bundle_directory(request):
    return request.param


def test_packaged_model_was_not_trained_on_the_regression_set(bundle_directory):
    rehearsal_digests, regression_digests = (
        {compute_text_digest(example.text) for example in examples}
        for examples in load_rehearsal_and_regression_sets()
    )
    training_digests = Bundle.load(bundle_directory).load_training_digests()
    assert rehearsal_digests - training_digests == set()
    assert regression_digests & training_digests == set()


def test_packaged_card_matches_its_manifest(bundle_directory):
    expected = render_model_card(Bundle.load(bundle_directory).manifest)
    assert (bundle_directory / CARD_FILE).read_text(encoding="utf-8") == expected


@given(st.integers(2, 8), st.integers(0, 9))
def test_quantization_error_is_at_most_half_a_step(bit_count, seed):
    matrix = np.random.default_rng(seed).normal(size=(3, 128)).astype(np.float32)
    restored = decompress_tensors(compress_tensors({"weight": matrix}, {"weight": bit_count}))[
        "weight"
    ]
    assert np.abs(restored - matrix).max() <= np.abs(matrix).max() * (1 / (2**bit_count - 1) + 1e-3)


@pytest.mark.parametrize("threshold", [None, 0.1, 0.9])
def test_encoder_rescores_passages_near_the_effective_threshold(
    default_model, regression_texts, threshold
):
    model = default_model.copy_with_threshold(threshold)
    cnn_model = model.copy_without_encoder()
    texts = regression_texts
    scores = model.predict_probabilities(texts)[:, 1]
    is_rescored = scores != cnn_model.predict_probabilities(texts)[:, 1]
    distances = np.abs(cnn_model.compute_logits(texts)[:, 1] - model.decision.boundary)
    passes_prefilter = (
        model.scorer.prefilter.compute_logits(texts)[:, 1]
        >= model.scorer.config.prefilter_threshold
    )
    is_near = (distances < 0.9) & passes_prefilter

    assert is_near.any()
    assert is_rescored[is_near].all()
    assert not is_rescored[distances > 1.5].any()
