"""One comment causes a bounded amount of work, counted in tokens, bytes and mentions."""

from copy import copy
from functools import cache
from itertools import cycle, islice

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace
from tokenizers import Tokenizer

from foodsignal.classifier import budget
from foodsignal.classifier.budget import MAX_BYTES_PER_COMMENT, select_within_budget
from foodsignal.classifier.bundle import DEFAULT_BUNDLE_DIRECTORY, STARTER_BUNDLE_DIRECTORY
from foodsignal.classifier.cascade import UncertaintyBand
from foodsignal.classifier.explanation import compute_explanation
from foodsignal.classifier.facts import find_facts
from foodsignal.classifier.facts.context import ReportText
from foodsignal.classifier.manifest import DecisionRule
from foodsignal.classifier.model import Model
from foodsignal.classifier.passages import split_passages
from foodsignal_trainer.packaged_data import load_hard_cases

MAX_LENGTH = 100_000
HAZARD = "Sadly my son found a shard of glass in his risotto."
HARMLESS = "The terrace is lovely in summer and the staff remembered our names. "
DECOYS = {
    "english": "Nobody got food poisoning or vomited and the chicken was not raw. ",
    "chinese": "吃完拉肚子，菜里有蟑螂和头发，肉也变质了，呕吐。",
    "run_on": "vomit sick raw mould cockroach diarrhea hair ",
}


def create_long_comment(filler, ending=HAZARD):
    return "".join(islice(cycle(filler), MAX_LENGTH - len(ending) - 1)) + "\n" + ending


class RecordingScorer:
    """Records the texts that reach `scorer`, and scores each distinct text once."""

    def __init__(self, scorer):
        self.score_text = cache(lambda text: scorer.compute_logits([text])[0])
        self.texts = []

    def compute_logits(self, texts):
        self.texts += texts
        return np.stack([self.score_text(text) for text in texts])

    def count_bytes(self):
        return len("".join(self.texts).encode())


class GlassScorer:
    """A stub for a bundle's only encoder. It flags glass and nothing else."""

    def compute_logits(self, texts):
        return np.array([[0, 9 if "glass" in text else -9] for text in texts], np.float32)


@pytest.fixture(scope="module")
def default_model():
    """Return the default model, with a band that sends every passage to the encoder."""
    model = Model.load(device="cpu")
    band = UncertaintyBand(below=100, above=100, hazard_lead=0)
    model.scorer.config = replace(model.scorer.config, chinese_band=band, other_band=band)
    return model


@pytest.fixture
def encoder(default_model, monkeypatch):
    recorder = RecordingScorer(default_model.scorer.encoder)
    monkeypatch.setattr(default_model.scorer, "encoder", recorder)
    return recorder


@pytest.mark.parametrize("filler", DECOYS.values(), ids=DECOYS)
def test_encoder_tokens_are_bounded_and_final_hazard_is_found(default_model, encoder, filler):
    (verdict,) = default_model.classify([create_long_comment(filler)])

    tokenizer = Tokenizer.from_file(str(DEFAULT_BUNDLE_DIRECTORY / "tokenizer.json"))
    token_count = sum(map(len, tokenizer.encode_batch(encoder.texts)))
    assert 1_000 < token_count < 4_000
    assert verdict.unsafe
    assert verdict.evidence[-1][1] == MAX_LENGTH
    assert "foreign_object" in verdict.hazards
    assert verdict.facts.sharp_object


def test_hazard_amid_passages_that_exhaust_the_budget_is_found(default_model, encoder):
    filler = DECOYS["english"] * 100
    text = f"{filler}{HAZARD} {filler}"
    (verdict,) = default_model.classify([text])
    assert encoder.count_bytes() <= MAX_BYTES_PER_COMMENT
    assert any(HAZARD in text[start:end] for start, end in verdict.evidence)
    assert verdict.facts.sharp_object


def test_ordinary_verdicts_are_unchanged_beside_a_long_comment(default_model, monkeypatch):
    texts = [example.text for example in load_hard_cases()[::100]]
    texts.append(" ".join(texts))
    _, *actual = default_model.classify([create_long_comment(DECOYS["chinese"]), *texts])
    monkeypatch.setattr(budget, "MAX_BYTES_PER_COMMENT", np.inf)
    assert actual == default_model.classify(["", *texts])[1:]


def test_explain_bounds_the_encoder(default_model, encoder):
    text = create_long_comment(DECOYS["english"])
    explanation = compute_explanation(default_model, text)
    assert encoder.count_bytes() <= MAX_BYTES_PER_COMMENT
    assert explanation.score == default_model.classify([text])[0].score


@pytest.mark.parametrize(
    "text",
    [
        create_long_comment(DECOYS["run_on"]),
        HARMLESS * 700 + HAZARD + " " + HARMLESS * 700,
        create_long_comment(HAZARD + " "),
    ],
    ids=["hazard_last", "hazard_in_the_middle", "hazard_throughout"],
)
def test_single_encoder_is_bounded_and_finds_the_hazard(text):
    recorder = RecordingScorer(GlassScorer())
    decision = DecisionRule("safety", ["safe", "unsafe"], [], 1.0, [0.0, 0.0])
    model = Model("glass", recorder, decision)
    (verdict,) = model.classify([text])
    # Once for the passages, and once for the clauses of those that are flagged.
    assert recorder.count_bytes() <= 2 * MAX_BYTES_PER_COMMENT
    assert verdict.unsafe
    assert "shard of glass" in text[slice(*verdict.evidence[-1])]


def test_cascade_bounds_the_clauses_scored_for_evidence(default_model):
    scorer = copy(default_model.scorer)
    recorder = RecordingScorer(scorer.distilled_cnn)
    scorer.distilled_cnn = recorder
    text = (HAZARD + " ") * 300
    (verdict,) = Model("recording", scorer, default_model.decision).classify([text])
    assert recorder.count_bytes() <= len(text) + MAX_BYTES_PER_COMMENT
    assert len(verdict.evidence) == 300


def test_linear_bundle_scores_every_passage():
    (verdict,) = Model.load(STARTER_BUNDLE_DIRECTORY).classify([(HAZARD + " ") * 300])
    assert len(verdict.evidence) == 300


def test_fact_rules_read_a_bounded_number_of_mentions(monkeypatch):
    mentions = []
    is_affirmed = ReportText.is_affirmed

    def record_mention(report, mention):
        mentions.append(mention)
        return is_affirmed(report, mention)

    monkeypatch.setattr(ReportText, "is_affirmed", record_mention)
    filler = "I vomited. " * 4_000
    facts = find_facts(f"{filler}I had a fever. {filler}I went to the hospital.", [], ["illness"])
    assert len(mentions) < 1_000
    assert set(facts.symptoms) == {"vomiting", "fever"}
    assert facts.medical_care


def test_run_of_dots_is_split_into_windows():
    assert split_passages("." * MAX_LENGTH + "x")[-1][1] == MAX_LENGTH + 1


def test_budget_counts_characters_that_normalization_expands():
    texts = ["ﷺ" * 20] * 100
    selected = select_within_budget(texts, np.zeros(100, int), np.zeros(100).take)
    assert selected.sum() == MAX_BYTES_PER_COMMENT // (20 * 33)


@given(st.lists(st.tuples(st.integers(0, 2), st.integers(0, 4_000), st.integers(0, 9)), min_size=1))
def test_selection_is_bounded_ordered_and_independent_of_other_comments(rows):
    comment_indices, sizes, priorities = np.array(rows).T
    texts = np.array(["x" * size for size in sizes], object)
    selected = select_within_budget(texts, comment_indices, priorities.take)
    for comment_index in set(comment_indices):
        indices = np.flatnonzero(comment_indices == comment_index)
        selected_alone = select_within_budget(
            texts[indices], comment_indices[indices], priorities[indices].take
        )
        assert (selected[indices] == selected_alone).all()
        assert sizes[indices][selected_alone].sum() <= MAX_BYTES_PER_COMMENT
        assert selected_alone.all() == (sizes[indices].sum() <= MAX_BYTES_PER_COMMENT)
        assert selected_alone[-1]
        earlier_priorities = priorities[indices][:-1]
        assert earlier_priorities[selected_alone[:-1]].min(initial=9) >= earlier_priorities[
            ~selected_alone[:-1]
        ].max(initial=0)
