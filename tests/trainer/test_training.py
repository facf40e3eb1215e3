import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit

from foodsignal.classifier.explanation import compute_explanation
from foodsignal.classifier.manifest import DecisionRule
from foodsignal.classifier.model import Model
from foodsignal_schemas.errors import UserError
from foodsignal_trainer.calibration import calibrate_decision_rule
from foodsignal_trainer.dataset import build_training_set
from foodsignal_trainer.evaluation import predict_examples
from foodsignal_trainer.examples import Example, compute_text_digest, read_examples
from foodsignal_trainer.metrics import compute_headline_metrics
from foodsignal_trainer.option_values import list_recipe_names
from foodsignal_trainer.pivots import find_pivots
from foodsignal_trainer.recipes import find_recipe
from foodsignal_trainer.recipes.fusion import FusionLayer, FusionOptions
from foodsignal_trainer.splits import split_into_folds
from foodsignal_trainer.training import TrainingConfig, train_bundle
from tests.support.comments import ILLNESS_TEXT, SAFE_TEXT, make_examples
from tests.support.encoders import get_tiny_encoder_options

SAFETY = DecisionRule("safety", ["safe", "unsafe"], [], 1.0, [0.0, 0.0])
VARIANTS = [{}, {"attention": False}, {"only_width": 2}, {"interaction": True}]


@pytest.mark.parametrize(
    ("recipe", "options"),
    [
        *((name, {}) for name in list_recipe_names()),
        ("fusion", {"label_embedding": False}),
        ("naive-bayes", {"features": "word2vec"}),
        ("lightgbm", {"features": "counts"}),
    ],
)
def test_every_recipe_learns_ignores_padding_and_can_be_explained(tiny_encoder, recipe, options):
    option_names = find_recipe(recipe).options.__struct_fields__
    # The default layer sizes are for real data, and take several times as long to train.
    tiny_options = {"hidden": 32, "width": 32}
    if "encoder" in option_names:
        tiny_options |= get_tiny_encoder_options(tiny_encoder)
    options = options | {name: tiny_options[name] for name in tiny_options.keys() & option_names}
    model = Model.from_bundle(
        train_bundle(make_examples(300), TrainingConfig(recipe, options=options))
    )

    assert compute_headline_metrics(predict_examples(model, make_examples(100, seed=1)))["f1"] > 0.9
    unpadded = model.scorer.compute_logits([ILLNESS_TEXT])
    padded = model.scorer.compute_logits([ILLNESS_TEXT, SAFE_TEXT * 5])[:1]
    assert padded == pytest.approx(unpadded, abs=1e-3)
    weights = {entry.word: entry.weight for entry in compute_explanation(model, ILLNESS_TEXT).words}
    unsupported = " ".join(word for word in ILLNESS_TEXT.split() if weights.get(word, 0) <= 0)
    full_logit, ablated_logit = model.compute_logits([ILLNESS_TEXT, unsupported])[:, 1]
    assert ablated_logit < full_logit


def test_the_same_seed_gives_the_same_model():
    names = [
        train_bundle(
            make_examples(60), TrainingConfig("textcnn", options={"seed": seed, "epochs": 1})
        ).name
        for seed in (1, 1, 2)
    ]
    assert names[0] == names[1] != names[2]


@pytest.mark.parametrize("variant", VARIANTS, ids=str)
def test_folding_the_label_branch_changes_no_score(variant):
    torch.manual_seed(0)
    pivots = [torch.randn(9, 32), torch.randn(1, 32)]
    text = torch.randn(50, 64)
    layer = FusionLayer(torch.nn.Linear(64, 5), pivots, FusionOptions(**variant))

    torch.testing.assert_close(layer.fold_to_linear()(text), layer(text), atol=1e-5, rtol=0)
    label_scores = (layer(text) - layer.text(text))[:, :2].detach()
    assert label_scores.abs().min() > 0
    # As the paper writes it, the label branch adds the same to every comment.
    assert (label_scores.std(dim=0).max() > 1e-4) == variant.get("interaction", False)


def test_pivot_words_mark_their_class():
    rows = build_training_set(make_examples(400), SAFETY, None)
    safe, unsafe = find_pivots(rows, share=0.1)
    assert {"poisoning", "蟑螂"} <= unsafe.keys() - safe.keys()
    assert {rows.texts[row][start:end] for row, start, end in unsafe["蟑螂"]} == {"蟑螂"}


def test_evidence_labels_the_sentences_of_a_long_review():
    text = "The room was bright and the staff were kind. " * 8 + ILLNESS_TEXT
    report = Example(text, "unsafe", evidence=[(len(text) - 14, len(text))])
    rows = build_training_set([report, Example(text[: -len(ILLNESS_TEXT)], "safe")], SAFETY, None)
    assert rows.texts[0] == ILLNESS_TEXT
    assert rows.labels[:, 1].tolist() == [1] + [0] * 8


@given(
    st.lists(st.tuples(st.text("aAb !", max_size=4), st.sampled_from(["safe", "unsafe"]))),
    st.integers(2, 5),
)
def test_duplicate_texts_share_a_fold(rows, count):
    splits = list(split_into_folds([Example(*row) for row in rows], count, seed=0))
    assert sum(len(fold) for _, fold in splits) == len(rows)
    for training, fold in splits:
        assert {compute_text_digest(example.text) for example in training}.isdisjoint(
            compute_text_digest(example.text) for example in fold
        )


def test_calibration_recovers_the_true_odds():
    rng = np.random.default_rng(0)
    margin = rng.normal(0, 6, 20_000)
    truth = (rng.random(len(margin)) < expit(margin / 2 - 1)).astype(int)
    decision = calibrate_decision_rule(
        SAFETY, np.column_stack([0 * margin, margin]), truth, np.ones(len(margin))
    )
    assert decision.scale == pytest.approx(0.5, abs=0.06)
    assert decision.bias[1] == pytest.approx(-1, abs=0.06)


def test_read_examples_accepts_label_aliases(tmp_path):
    (tmp_path / "l.csv").write_text("评论;标签\na;是\nb;No\nc;1.0\nd; FALSE\n")
    assert [example.label for example in read_examples(tmp_path / "l.csv")] == [
        "unsafe",
        "safe",
    ] * 2
    (tmp_path / "l.csv").write_text("text,label\na,1\nb,maybe\n")
    with pytest.raises(UserError, match="row 3: the label 'maybe'"):
        read_examples(tmp_path / "l.csv")


@pytest.mark.parametrize(
    ("examples", "config", "message"),
    [
        (
            make_examples(20, unsafe_share=0),
            TrainingConfig(),
            "0 different texts are labelled 'unsafe'",
        ),
        (make_examples(20), TrainingConfig("magic"), "no recipe 'magic'; choose from"),
        (
            make_examples(20),
            TrainingConfig("lstm", resample="smote"),
            "smote requires a recipe with fixed-length",
        ),
        (make_examples(20), TrainingConfig(options={"epochs": 2}), "this recipe has seed, penalty"),
        (
            make_examples(20),
            TrainingConfig("encoder", options={"encoder": "./nowhere"}),
            "cannot load the encoder",
        ),
    ],
)
def test_invalid_training_input_raises_user_error(examples, config, message):
    with pytest.raises(UserError, match=message):
        train_bundle(examples, config)
