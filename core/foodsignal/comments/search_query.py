"""The syntax of a search: words, `prefix*` and "quoted phrases", all of which must match."""

import re
from functools import lru_cache

from foodsignal.comments.text_matching import Phrase, compile_phrase, fold_text

# The closing quote is optional at the end of the query.
_TERM_PATTERN = re.compile(r'"([^"]*)"?|([^\s"]+)')


# A page parses its query again to highlight each result.
@lru_cache(maxsize=64)
def parse_query(query: str) -> tuple[Phrase, ...]:
    """Return the phrases of `query`. An unquoted word also matches its plural or singular."""
    phrases = []
    for quoted, word in _TERM_PATTERN.findall(fold_text(query)):
        if quoted.strip():
            phrases.append(compile_phrase(quoted))
        elif word:
            stem = word.rstrip("*") or word
            phrases.append(compile_phrase(stem, inflect=True, is_prefix=stem != word))
    return tuple(phrases)
