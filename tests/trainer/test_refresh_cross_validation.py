"""Challengers that are trained and evaluated without a database."""

import random
import shutil
from pathlib import Path

import pytest

from foodsignal.classifier.bundle import Bundle
from foodsignal.classifier.model import Model
from foodsignal_trainer.examples import Example
from foodsignal_trainer.refresh import cross_validation
from foodsignal_trainer.refresh.cross_validation import cross_validate_challenger
from foodsignal_trainer.training import TrainingConfig, train_bundle
from tests.support.comments import COCKROACH_TEXT, DISHES, ILLNESS_TEXT, SAFE_TEXT, make_examples
from tests.support.unknown_word_examples import UNSEEN, make_unknown_word_examples

ORDINARY = make_examples(100, seed=3)
LABELLED = make_unknown_word_examples(40) + ORDINARY
# A linear model that the code of that release trained, then refreshed on `LABELLED`.
REFRESHED_ARCHIVE = Path(__file__).parents[1] / "compatibility/refreshed/0.1.0.tar.xz"


def make_complaints(complaint):
    return [
        Example(f"{prefix}the {dish} {complaint}", "unsafe")
        for dish in DISHES["en"]
        for prefix in ("", "sadly ", "today ", "again ")
    ]


def list_flags(bundle, *texts):
    return [verdict.unsafe for verdict in Model.from_bundle(bundle).classify(texts)]


@pytest.fixture(scope="module", autouse=True)
def substitute_bundled_sets():
    sets = make_examples(100, seed=6), make_examples(100, seed=5)
    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.setattr(cross_validation, "load_rehearsal_and_regression_sets", lambda: sets)
        yield


@pytest.fixture(scope="module")
def base(small_bundle):
    return Bundle.load(small_bundle)


@pytest.fixture(scope="module")
def refreshed(base):
    result, challenger, _ = cross_validate_challenger(base, LABELLED, [])
    assert result.promote, result.reason
    return challenger


def test_a_challenger_learns_a_word_and_forgets_nothing(base, refreshed):
    texts = UNSEEN, ILLNESS_TEXT, COCKROACH_TEXT, SAFE_TEXT
    assert list_flags(base, *texts) == [False, True, True, False]
    assert list_flags(refreshed, *texts) == [True, True, True, False]


def test_the_same_labels_give_the_same_model_and_no_gain(refreshed):
    result, challenger, _ = cross_validate_challenger(refreshed, LABELLED, [])
    assert challenger.name == refreshed.name
    assert not result.promote


def test_a_corrected_label_leaves_no_trace(base, refreshed):
    wrong = [Example(example.text, "safe") for example in LABELLED[:10]] + LABELLED[10:]
    misled = cross_validate_challenger(base, wrong, []).challenger
    assert misled.name != refreshed.name
    assert cross_validate_challenger(misled, LABELLED, []).challenger.name == refreshed.name


def test_a_label_has_no_influence_on_its_own_held_out_score(base):
    first, second = (
        cross_validate_challenger(
            base, [Example("qqxx qqxx " * 40, label), *LABELLED], []
        ).held_out_scores[0]
        for label in ("safe", "unsafe")
    )
    assert first == pytest.approx(second, abs=0.1)
    assert second < base.manifest.decision.threshold


def test_labels_of_complaints_do_not_make_praise_a_report(base):
    challenger = cross_validate_challenger(
        base, make_complaints("was not fresh") + ORDINARY, []
    ).challenger
    assert list_flags(challenger, "my rice was not fresh", "fresh and good!") == [True, False]


def test_shuffled_labels_are_refused(base):
    labels = random.Random(0).sample([example.label for example in LABELLED], len(LABELLED))
    shuffled = map(Example, [example.text for example in LABELLED], labels, strict=True)
    result = cross_validate_challenger(base, list(shuffled), []).result
    assert not result.promote
    assert "chance" in str(result.reason)


def test_inverted_labels_are_refused(base):
    inverted = [Example(item.text, "safe" if item.hazards else "unsafe") for item in LABELLED]
    assert not cross_validate_challenger(base, inverted, []).result.promote


def test_a_champion_without_an_ngram_stage_is_refreshed_too():
    champion = train_bundle(make_examples(100), TrainingConfig("logistic"))
    result, challenger, _ = cross_validate_challenger(champion, LABELLED, [])
    assert result.promote, result.reason
    assert list_flags(challenger, UNSEEN, SAFE_TEXT) == [True, False]


def test_a_champion_that_an_earlier_release_refreshed_is_refreshed_again(tmp_path):
    shutil.unpack_archive(REFRESHED_ARCHIVE, tmp_path)
    champion = Bundle.load(tmp_path)
    texts = UNSEEN, "my soup was all flurbish", SAFE_TEXT
    assert list_flags(champion, *texts) == [True, False, False]

    result, challenger, _ = cross_validate_challenger(
        champion, LABELLED + make_complaints("was flurbish"), []
    )

    assert result.promote, result.reason
    assert list_flags(challenger, *texts) == [True, True, False]
