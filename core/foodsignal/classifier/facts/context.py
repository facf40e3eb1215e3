"""A flagged comment, and the context windows that the rules read around a mention."""

import re
from collections import Counter
from collections.abc import Sequence

from foodsignal.classifier.facts.lexicon import Mention, has_term, load_lexicon
from foodsignal.classifier.normalization import normalize_text
from foodsignal_schemas.messages import Hazard, Span

# A period that is not part of a number or of an abbreviation such as "approx." or "p.m.".
_PERIOD = r"\.(?!\d)(?<!\b[aepr]\.)(?<!\b[ap]\.m\.)(?<!\bdr\.)(?<!\babd\.)(?<!approx\.)(?<!incl\.)"
# Boundaries of a context window. Chinese often has a space where English has a comma.
SENTENCE = re.compile(rf"[。!?\n]|{_PERIOD}", re.ASCII)
CLAUSE = re.compile(
    rf"[。!?\n…;—]|{_PERIOD}|[,~](?!\d)|(?<!\d),| (?<=[一-鿿] )(?!\d)|\bbut\b|但是?|可是|结果",
    re.ASCII,
)

# In characters. They bound the cost of one mention, whatever the length of the text.
_ENGLISH_WINDOW_SIZE = 96
_CHINESE_WINDOW_SIZE = 32
# For one search of one comment, since the rules read the context of every mention.
_MAX_MENTIONS = 200


class ReportText:
    def __init__(self, text: str, evidence: Sequence[Span], hazards: Sequence[Hazard]) -> None:
        self.original = text
        self.text = normalize_text(text)
        self.hazards = hazards
        self.is_about_illness = "illness" in hazards or "allergen" in hazards
        self._has_term_by_list: dict[str, bool] = {}
        # 1 for each character of evidence, so that a lookup's cost ignores the span count.
        self._evidence_mask = bytearray(len(text))
        for start, end in evidence or [(0, len(text))]:
            self._evidence_mask[start:end] = b"\1" * len(self._evidence_mask[start:end])

    def find_mentions(self, *list_names: str) -> list[Mention]:
        """Return the terms of `list_names` in text order, at most `_MAX_MENTIONS` of them."""
        mentions = list(load_lexicon(*list_names).find_mentions(self.text))
        return mentions if len(mentions) <= _MAX_MENTIONS else _sample_mentions(mentions)

    def find_affirmed_mentions(self, *list_names: str) -> list[Mention]:
        return list(filter(self.is_affirmed, self.find_mentions(*list_names)))

    def has_term(self, list_name: str) -> bool:
        """Return whether the text has a term of `list_name` anywhere. The answer is cached."""
        if list_name not in self._has_term_by_list:
            self._has_term_by_list[list_name] = has_term(self.text, list_name)
        return self._has_term_by_list[list_name]

    def is_provider_review(self) -> bool:
        """Return whether the text reviews a doctor or a clinic, and mentions no food."""
        return self.has_term("provider_review") and not (
            self.has_term("food_context") or self.has_term("dish")
        )

    def is_affirmed(self, mention: Mention) -> bool:
        """Return whether `mention` happened: not negated, hypothetical, a near miss or hearsay."""
        is_deniable = not has_term(mention.phrase, "negative_polarity")
        return not (
            (is_deniable and self.is_preceded_by(mention, "denial"))
            or self.is_followed_by(mention, "denial_after")
            or self.is_preceded_by(mention, "supposition", SENTENCE)
        )

    def is_in_evidence(self, mention: Mention) -> bool:
        return self.has_evidence_between(mention.start, mention.end)

    def has_evidence_between(self, start: int, end: int) -> bool:
        return any(self._evidence_mask[start:end])

    def is_preceded_by(
        self, mention: Mention, list_name: str, boundary: re.Pattern[str] = CLAUSE
    ) -> bool:
        """Return whether the window before `mention` has a term. `$` matches at the mention."""
        return has_term(self.get_text_before(mention, boundary), list_name)

    def is_followed_by(
        self, mention: Mention, list_name: str, boundary: re.Pattern[str] = CLAUSE
    ) -> bool:
        """Return whether the window after `mention` has a term. `^` matches at its first word."""
        return has_term(self.get_text_after(mention, boundary).lstrip(" :=-"), list_name)

    def get_text_before(self, mention: Mention, boundary: re.Pattern[str]) -> str:
        """Return the window before `mention`, back to a `boundary`: `CLAUSE` or `SENTENCE`."""
        start = max(0, mention.start - get_window_size(mention))
        # One more character lets a boundary's lookahead see the mention.
        for match in boundary.finditer(self.text, start, mention.start + 1):
            if match.end() <= mention.start:
                start = match.end()
        return self.text[start : mention.start]

    def get_text_after(self, mention: Mention, boundary: re.Pattern[str]) -> str:
        """Return the window after `mention`, up to a `boundary`: `CLAUSE` or `SENTENCE`."""
        stop = mention.end + get_window_size(mention)
        match = boundary.search(self.text, mention.end, stop)
        return self.text[mention.end : match.start() if match else stop]

    def get_span_around(self, mention: Mention, boundary: re.Pattern[str]) -> Span:
        start = mention.start - len(self.get_text_before(mention, boundary))
        return start, mention.end + len(self.get_text_after(mention, boundary))

    def get_text_around(self, mention: Mention, boundary: re.Pattern[str]) -> str:
        return self.text[slice(*self.get_span_around(mention, boundary))]

    def get_spelling(self, mention: Mention) -> str:
        """Return `mention` as it is in the text before normalization."""
        return self.original[mention.start : mention.end]


def _sample_mentions(mentions: Sequence[Mention]) -> list[Mention]:
    """Return `_MAX_MENTIONS` in text order: the last of each phrase, then the one before, etc.

    A phrase that is repeated thousands of times thus displaces no other phrase.
    """
    phrase_counts: Counter[str] = Counter()
    ranks = {}
    for mention in reversed(mentions):
        phrase_counts[mention.phrase] += 1
        ranks[mention] = phrase_counts[mention.phrase]
    return sorted(sorted(ranks, key=ranks.__getitem__)[:_MAX_MENTIONS])


def get_window_size(mention: Mention) -> int:
    """Return the context length in characters. Chinese is about three times as dense as English."""
    return _ENGLISH_WINDOW_SIZE if mention.phrase.isascii() else _CHINESE_WINDOW_SIZE
