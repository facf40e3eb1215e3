"""Synthetic training passages, built from the training split alone."""

import random
from collections import defaultdict
from collections.abc import Iterable

from msgspec.structs import replace

from foodsignal.classifier.passages import is_chinese, split_clauses
from foodsignal.utils.chinese_scripts import to_simplified
from foodsignal_trainer.examples import Example

# In UTF-8 bytes: about 40 Chinese characters or 25 English words.
MAX_INSERTED_SIZE = 130
_MAX_HOST_CLAUSE_COUNTS = {"latin": 2, "simplified": 4, "traditional": 5}
_CLAUSE_PUNCTUATION = " ,，.。"
_TYPO_PROBABILITY = 0.15


class Augmenter:
    """Inserts examples between the clauses of safe passages, and misspells English words."""

    def __init__(self, safe_passages: Iterable[str], seed: int) -> None:
        self._rng = random.Random(seed)
        self._hosts_by_script = defaultdict(list)
        for passage in safe_passages:
            self._hosts_by_script[_detect_script(passage)].append(passage)

    def insert_in_review(self, example: Example) -> Example:
        """Return `example` among a few clauses of a safe passage in the same script.

        Insert safe examples too, or a model learns the insertion as a sign of a hazard.
        """
        script = _detect_script(example.text)
        host = self._rng.choice(self._hosts_by_script[script] or [""])
        clauses = [host[start:end] for start, end in split_clauses(host, (0, len(host)))]
        count = self._rng.randint(1, min(len(clauses), _MAX_HOST_CLAUSE_COUNTS[script]))
        start = self._rng.randrange(len(clauses) - count + 1)
        parts = clauses[start : start + count]
        parts.insert(self._rng.randint(0, count), example.text)
        separator = self._rng.choice((", ", ". ", " ", " and ") if script == "latin" else "，，。 ")
        text = separator.join(part.strip(_CLAUSE_PUNCTUATION) for part in parts)
        return replace(example, text=text, evidence=())

    def add_typos(self, example: Example) -> Example:
        text = " ".join(map(self._misspell_word, example.text.split(" ")))
        return replace(example, text=text, evidence=())

    def _misspell_word(self, word: str) -> str:
        if len(word) < 5 or not word.isascii() or self._rng.random() > _TYPO_PROBABILITY:
            return word
        offset = self._rng.randrange(2, len(word) - 1)
        prefix = word[:offset]
        letter = word[offset]
        suffix = word[offset + 1 :]
        return self._rng.choice(
            [
                prefix + suffix,
                prefix + letter + letter + suffix,
                prefix + suffix[0] + letter + suffix[1:],
                f"{prefix} {letter}{suffix}",
            ]
        )


def _detect_script(text: str) -> str:
    if not is_chinese(text):
        return "latin"
    return "simplified" if to_simplified(text) == text else "traditional"
