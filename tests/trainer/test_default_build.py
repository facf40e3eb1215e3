"""The build of the packaged models, on model-written data."""

import csv
import gzip
import json
import random
import sys

import pytest
import xlsxwriter
from tokenizers import Tokenizer

from default_model import __main__ as build
from default_model import cnn, corpus, labels, linear_stages
from default_model.base_model import extend_vocabulary
from default_model.reviews import REVIEW_SOURCES, read_reviews
from foodsignal.classifier.backends import create_scorer
from foodsignal.classifier.bundle import DEFAULT_BUNDLE_DIRECTORY, Bundle
from foodsignal.classifier.cascade import CascadeStages
from foodsignal.classifier.model import Model
from tests.support.comments import (
    COCKROACH_TEXT,
    ILLNESS_TEXT,
    SAFE_TEXT,
    make_examples,
    write_examples,
)

SAFE_TEXTS = [example.text for example in make_examples(600, seed=1, unsafe_share=0)]


def build_padding(is_chinese, sentence_count, rng):
    texts = [text for text in SAFE_TEXTS if text.isascii() != is_chinese]
    separator = "。" if is_chinese else ". "
    return "".join(text + separator for text in rng.sample(texts, sentence_count))


def write_low_star_reviews(path, rng):
    """Write reviews of every length that the model card reports, with evidence offsets."""
    with path.open("w") as file:
        for example in make_examples(200, seed=2, unsafe_share=0.5):
            sentence_count = rng.choice([0, 0, 10, 30])
            padding = build_padding(not example.text.isascii(), sentence_count, rng)
            text = padding + example.text
            evidence = [[len(padding), len(text)]] if example.hazards else []
            row = {"label": example.label, "hazards": example.hazards, "evidence": evidence}
            print(json.dumps({"text": text} | row), file=file)


def write_table(path, rows):
    if path.suffix == ".xlsx":
        with xlsxwriter.Workbook(path) as workbook:
            sheet = workbook.add_worksheet()
            for index, row in enumerate(rows):
                sheet.write_row(index, 0, row)
    else:
        open_file = gzip.open if path.suffix == ".gz" else open
        with open_file(path, "wt", newline="") as file:
            csv.writer(file).writerows(rows)


@pytest.fixture
def data_directory(tmp_path, monkeypatch):
    directory = tmp_path / "data"
    directory.mkdir()
    rng = random.Random(0)
    contest_rows = [(example.text, example.label) for example in make_examples(100, seed=3)]
    write_table(directory / "o2o-labelled.csv", [("text", "label"), *contest_rows])
    write_examples(directory / "tweet-fid.jsonl", make_examples(100, seed=4))
    write_low_star_reviews(directory / "low-star-labelled.jsonl", rng)
    review_labels = [("row", "label", "hazards", "evidence", "ambiguity", "language")]
    for source in REVIEW_SOURCES:
        texts = [build_padding(is_chinese, 2, rng) for is_chinese in (True, False) * 30]
        texts += [build_padding(is_chinese, 16, rng) for is_chinese in (True, False) * 5]
        rows = [(text, source.top_rating, index) for index, text in enumerate(texts)]
        for index, example in enumerate(make_examples(60, seed=7, unsafe_share=1)):
            if source.labelled_ratings:
                text = f"{example.text}, {source.name}"
                rows += [(text, 1, index), (f"{SAFE_TEXTS[index]}, {source.name}", 1, index)]
                review_labels.append(build_label_row(text, example, index))
        write_table(directory / source.file_name, [("text", "rating", "merchant_id"), *rows])

    for file_name in corpus.WRITTEN_FILES.values():
        write_examples(directory / file_name, make_examples(200, seed=5))
    write_table(directory / "low-star-labels.csv", review_labels)
    (directory / "passage-labels.csv").symlink_to(labels.DATA_DIRECTORY / "passage-labels.csv")
    monkeypatch.setattr(labels, "DATA_DIRECTORY", directory)
    monkeypatch.setattr(corpus, "DATA_DIRECTORY", directory)
    monkeypatch.setattr(corpus, "load_hard_cases", lambda: make_examples(100, seed=6))
    return directory


def build_label_row(text, example, index):
    """Return a row of low-star-labels.csv. Some are ambiguous, and some are in another language."""
    key = labels.compute_row_key(text)
    evidence = f"0-{len(example.text)}"
    if index % 10 == 0:
        return key, labels.AMBIGUOUS_LABEL, "", evidence, "other", ""
    return key, "unsafe", " ".join(example.hazards), evidence, "", "ur" * (index % 3 == 0)


def test_no_merchant_is_in_two_splits(data_directory):
    corpora = corpus.load_corpus(data_directory)

    source = next(source for source in REVIEW_SOURCES if source.splits_by_merchant)
    merchants = {review.text: review.split_key for review in read_reviews(data_directory, source)}
    train, tune, test = (
        {merchants[example.text] for example in corpora[split].labelled[source.name]}
        for split in ("train", "tune", "test")
    )
    assert test
    assert not test & (train | tune)
    assert not train & tune


def test_new_characters_get_tokens_and_change_no_other_logits():
    base = CascadeStages.from_network(Bundle.load(DEFAULT_BUNDLE_DIRECTORY).load_network())

    extended = extend_vocabulary(base, ["ꙮ"] * 3)

    tokenizer = Tokenizer.from_str(extended.encoder.tokenizer)
    assert tokenizer.token_to_id("ꙮ") == base.distilled_cnn.config["vocabulary"]
    for name in ("distilled_cnn", "encoder"):
        actual, expected = (
            create_scorer(getattr(stages, name), "cpu").compute_logits([ILLNESS_TEXT, "a ꙮ b"])
            for stages in (extended, base)
        )
        assert actual == pytest.approx(expected)


def test_the_build_writes_both_models(data_directory, tmp_path, monkeypatch):
    # A shallow clone lacks the base commit.
    monkeypatch.setattr(build, "load_base_bundle", lambda: Bundle.load(DEFAULT_BUNDLE_DIRECTORY))
    # In this small corpus no safe passage is near the boundary.
    monkeypatch.setattr(cnn, "_MIN_HARD_MARGIN", -100)
    for name in ("PLAIN_COUNTS", "INSERTED_COUNTS"):
        monkeypatch.setattr(linear_stages, name, dict.fromkeys(getattr(linear_stages, name), 100))
    monkeypatch.setattr(build, "STARTER_BUNDLE_DIRECTORY", tmp_path / "linear")
    monkeypatch.setattr(build, "DEFAULT_BUNDLE_DIRECTORY", tmp_path / "cascade")
    monkeypatch.setattr(build.logging, "basicConfig", lambda **options: None)
    monkeypatch.setattr(sys, "argv", ["build", str(data_directory), "--rows", "500"])

    build.main()

    for kind in ("linear", "cascade"):
        bundle = Bundle.load(tmp_path / kind)
        verdicts = Model.from_bundle(bundle).classify([SAFE_TEXT, ILLNESS_TEXT, COCKROACH_TEXT])
        assert bundle.manifest.kind == kind
        assert [verdict.unsafe for verdict in verdicts] == [False, True, True]
        assert "Foodpanda" in (tmp_path / kind / "card.md").read_text()
