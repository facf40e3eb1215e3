"""The search index, which must change the speed of a search and never its result."""

from datetime import UTC, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st
from sqlalchemy import select

from foodsignal.comments import postings, search, search_index
from foodsignal.comments.search import SearchFilter, query_comments
from foodsignal.comments.search_index import find_candidates, index_next_segment
from foodsignal.comments.search_query import parse_query
from foodsignal.comments.text_matching import fold_text
from foodsignal_console.services.erasure import erase_data
from foodsignal_console.services.retention import prune_expired_data
from foodsignal_schemas.tables import search_batches, search_documents, search_postings

FRAGMENTS = ["rat", "rats", "É", "e\u0301", "ß", "头", "發", "发", "7", "🤮", *" .-'’_\"*\n"]
texts = st.lists(st.sampled_from(FRAGMENTS), max_size=8).map("".join)


@pytest.fixture(autouse=True)
def small_segments(monkeypatch):
    monkeypatch.setattr(search_index, "_MIN_SEGMENT_COMMENTS", 2)
    monkeypatch.setattr(search_index, "_TARGET_SEGMENT_COMMENTS", 2)


def send_texts(timeline, *words):
    messages = [timeline.make_message(0, text) for text in words]
    timeline.send_messages(messages)
    return messages


def drain_queue(database):
    while index_next_segment(database):
        pass


def find_ids(database, words):
    return sorted(item.id for item in query_comments(database, SearchFilter(words), 50).items)


def get_candidates(database, words):
    with database.open_connection() as connection:
        return find_candidates(connection, parse_query(words))


def get_rows(database, table):
    with database.open_connection() as connection:
        return connection.execute(select(table)).all()


@given(texts, texts, texts)
def test_postings_list_every_text_that_matches_a_query(prefix, query, suffix):
    text = prefix + query + suffix
    buckets = postings.encode_postings(["other", text])

    for phrase in parse_query(query):
        if phrase.find_span(fold_text(text)):
            for term_hashes in search_index._list_required_terms([phrase]):
                assert any(
                    1 in postings.decode_documents(buckets[postings.get_bucket(term)], term)
                    for term in term_hashes
                )


def test_rare_word_is_found_in_segments_and_in_the_queue_without_a_scan(timeline, monkeypatch):
    database = timeline.database
    send_texts(timeline, "a RAT", "paratha", "汤里有蛆")
    send_texts(timeline, "tasty", "two rats")
    drain_queue(database)
    send_texts(timeline, "queued rat")
    monkeypatch.setattr(search, "_SLICE_ROW_COUNT", 1)
    monkeypatch.setattr(search, "_TIMEOUT_SECONDS", 0)

    assert get_candidates(database, "rat") == {"c1", "c5"}
    assert find_ids(database, "rat") == ["c1", "c5", "c6"]
    assert find_ids(database, "蛆") == ["c3"]
    assert find_ids(database, "湯裡") == ["c3"]


def test_candidates_have_every_term(timeline, monkeypatch):
    monkeypatch.setattr(search_index, "_FEW_CANDIDATES", 0)
    send_texts(timeline, "rat", "soup", "rats in soups", "拉肚子", "肚子")
    drain_queue(timeline.database)

    assert get_candidates(timeline.database, "soup rat") == {"c3"}
    assert get_candidates(timeline.database, "拉肚子") == {"c4"}


@pytest.mark.parametrize("limit_name", ["_MAX_CANDIDATES", "_MAX_QUEUED_COMMENTS"])
def test_search_scans_when_the_index_does_not_help(timeline, monkeypatch, limit_name):
    send_texts(timeline, "rat", "tasty")
    drain_queue(timeline.database)
    send_texts(timeline, "rat")
    monkeypatch.setattr(search_index, limit_name, 0)

    assert get_candidates(timeline.database, "rat") is None
    assert find_ids(timeline.database, "rat") == ["c1", "c3"]


def test_edited_comment_is_found_by_its_new_text_only(timeline):
    message, _ = send_texts(timeline, "rat", "tasty")
    drain_queue(timeline.database)

    timeline.send_edit(message, "mouse")

    assert find_ids(timeline.database, "rat") == []
    assert find_ids(timeline.database, "mouse") == ["c1"]


def test_erasure_removes_the_hashes_of_every_version(timeline):
    database = timeline.database
    message, *_ = send_texts(timeline, "zebra", "rat", "tasty")
    timeline.send_messages([message | {"text": "yak"}, timeline.make_message(0, "tasty")])
    drain_queue(database)
    timeline.send_edit(message, "gnu")

    erase_data(timeline.settings, database, "comment", "c1", None)

    assert get_candidates(database, "yak") == set()
    assert "c1" not in {row.comment_id for row in get_rows(database, search_documents)}
    drain_queue(database)
    assert find_ids(database, "rat") == ["c2"]


def test_segment_is_discarded_if_a_comment_is_erased_while_it_is_built(timeline, monkeypatch):
    database = timeline.database
    send_texts(timeline, "zebra", "rat")
    encode_postings = postings.encode_postings

    def erase_and_encode(texts):
        erase_data(timeline.settings, database, "comment", "c1", None)
        return encode_postings(texts)

    monkeypatch.setattr(postings, "encode_postings", erase_and_encode)
    index_next_segment(database)

    assert get_rows(database, search_postings) == []
    assert find_ids(database, "rat") == ["c2"]


def test_pruning_removes_the_hashes_of_pruned_comments_and_keeps_evidence_searchable(timeline):
    database = timeline.database
    send_texts(timeline, "zebra")
    send_texts(timeline, "illness")
    drain_queue(database)

    list(prune_expired_data(timeline.settings, database, 0, datetime.now(UTC)))

    assert get_rows(database, search_postings) == []
    assert len(get_rows(database, search_batches)) == 1
    assert find_ids(database, "illness") == ["c2"]
