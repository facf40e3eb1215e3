"""The search index's hashes of terms, and their encoding as postings.

A term is a word, or one or two adjacent characters of a script without spaces. Its hash has 24
bits, of which the high 8 select a bucket. A posting has the other 16, then a document's 16.
"""

import re
from collections.abc import Sequence
from itertools import batched

import numpy as np
from numpy.typing import NDArray

from foodsignal.comments.text_matching import (
    FIRST_UNSPACED_CODE_POINT,
    WORD_CHARACTER,
    fold_text,
    is_word,
)

BUCKET_COUNT = 256
DOCUMENT_BITS = 16
DOCUMENT_MASK = (1 << DOCUMENT_BITS) - 1

_HASH_BITS = 24
_REMAINDER_BITS = 16
_POSTING_TYPE = np.dtype("<u4")
# Odd, so that its powers are invertible modulo 2**64.
_BASE = 0x9E3779B97F4A7C15
_INVERSE_BASE = pow(_BASE, -1, 2**64)
# Bounds the memory of the temporary arrays.
_TEXTS_PER_CHUNK = 200
# By code point. The last entry stands for all higher ones.
_IS_WORD_CHARACTER = np.array(
    [bool(re.match(WORD_CHARACTER, chr(code))) for code in range(FIRST_UNSPACED_CODE_POINT + 1)]
)


def encode_postings(texts: Sequence[str]) -> list[bytes]:
    """Return the postings of each bucket. A text's document is its index, modulo 2**16."""
    chunks = [np.empty(0, np.uint64)]
    for chunk_index, chunk in enumerate(batched(texts, _TEXTS_PER_CHUNK, strict=False)):
        hashes, indices = _hash_terms(chunk)
        documents = (indices + chunk_index * _TEXTS_PER_CHUNK) & DOCUMENT_MASK
        chunks.append(hashes << DOCUMENT_BITS | documents.astype(np.uint64))
    # Several times faster than `np.unique`, which uses a hash table.
    entries = np.sort(np.concatenate(chunks))
    entries = np.delete(entries, np.flatnonzero(entries[1:] == entries[:-1]))
    bucket_starts = np.arange(1, BUCKET_COUNT, dtype=np.uint64) << (_REMAINDER_BITS + DOCUMENT_BITS)
    buckets = np.split(entries.astype(_POSTING_TYPE), np.searchsorted(entries, bucket_starts))
    return [bucket.tobytes() for bucket in buckets]


def get_bucket(term_hash: int) -> int:
    return term_hash >> _REMAINDER_BITS


def decode_documents(postings: bytes, term_hash: int) -> NDArray[np.int64]:
    """Return the documents that the `postings` of its bucket list for `term_hash`."""
    entries = np.frombuffer(postings, _POSTING_TYPE)
    matches = entries[entries >> DOCUMENT_BITS == term_hash % (1 << _REMAINDER_BITS)]
    return (matches & DOCUMENT_MASK).astype(np.int64)


def hash_token(token: str) -> list[int]:
    """Return the hashes of the terms that every text with the folded `token` has."""
    length = len(token) if is_word(token) else min(len(token), 2)
    starts = np.arange(len(token) - length + 1)
    hashes: list[int] = _hash_spans(_to_code_points(token), starts, starts + length).tolist()
    return hashes


def _hash_terms(texts: Sequence[str]) -> tuple[NDArray[np.uint64], NDArray[np.intp]]:
    """Return the hash of each term in `texts`, and the index of its text."""
    lines = [fold_text(text) + "\n" for text in texts]
    code_points = _to_code_points("".join(lines))
    is_in_word = _IS_WORD_CHARACTER[np.minimum(code_points, FIRST_UNSPACED_CODE_POINT)]
    word_edges = np.flatnonzero(np.diff(is_in_word, prepend=False))
    is_unspaced = code_points >= FIRST_UNSPACED_CODE_POINT
    unigrams = np.flatnonzero(is_unspaced)
    bigrams = np.flatnonzero(is_unspaced[:-1] & is_unspaced[1:])
    starts = np.concatenate([word_edges[::2], unigrams, bigrams])
    ends = np.concatenate([word_edges[1::2], unigrams + 1, bigrams + 2])
    text_indices = np.repeat(np.arange(len(lines)), list(map(len, lines)))
    return _hash_spans(code_points, starts, ends), text_indices[starts]


def _to_code_points(text: str) -> NDArray[np.uint32]:
    return np.frombuffer(text.encode("utf-32-le"), "<u4")


def _hash_spans(
    code_points: NDArray[np.uint32], starts: NDArray[np.intp], ends: NDArray[np.intp]
) -> NDArray[np.uint64]:
    """Return the polynomial hash of each span, from prefix sums that wrap at 64 bits."""
    powers = np.cumprod(np.full(len(code_points), _BASE, np.uint64))
    inverse_powers = np.cumprod(np.full(len(code_points), _INVERSE_BASE, np.uint64))
    prefix_sums = np.cumulative_sum(code_points * powers, include_initial=True)
    # The product leaves a span's first character with the factor `_BASE`, wherever it starts.
    hashes = (prefix_sums[ends] - prefix_sums[starts]) * inverse_powers[starts] * np.uint64(_BASE)
    return np.asarray(hashes >> (64 - _HASH_BITS), np.uint64)
