"""The elements of a file that is one JSON document, read incrementally when it is large."""

import json
import re
from collections import deque
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import IO, Any

from foodsignal.readers.nesting import PROBED_ELEMENT_COUNT, is_review_array
from foodsignal.readers.streams import rewind_text
from foodsignal_schemas import limits
from foodsignal_schemas.decoding import load_json
from foodsignal_schemas.errors import InvalidMessageError
from foodsignal_schemas.translatable import Translatable

# A Markdown code fence or a comment. No line of valid JSON starts like one.
ANNOTATION_LINE = re.compile(r"^[ \t]*(?:```|//|#).*", re.MULTILINE)

_WHITESPACE = re.compile(r"[ \t\r\n]*")


def read_elements(text: IO[str]) -> Iterable[Any]:
    """Return an array's elements, the comments inside a large API response, or the one value.

    Raises `InvalidMessageError`, before yielding anything, unless `text` is one JSON document.
    """
    head = rewind_text(text).read(limits.MAX_ROW_CHARS)
    if len(head) < limits.MAX_ROW_CHARS:
        document = load_json(ANNOTATION_LINE.sub("", head))
        return document if isinstance(document, list) else [document]
    deque(_scan_elements(text), maxlen=0)  # Validates the whole document first.
    return _scan_elements(text)


def _scan_elements(text: IO[str]) -> Iterator[Any]:
    scanner = _Scanner(rewind_text(text))
    yield from scanner.read_array() if scanner.peek_character() == "[" else _scan_response(scanner)
    scanner.consume_character("")


def _scan_response(scanner: "_Scanner") -> Iterator[Any]:
    """Yield the elements of the object's first array of comments."""
    has_comments = False
    for _ in scanner.visit_items("{", "}"):
        key = scanner.read_value()
        scanner.consume_character(":")
        if scanner.peek_character() != "[":
            scanner.read_value()
            continue
        elements = scanner.read_array()
        head = list(islice(elements, PROBED_ELEMENT_COUNT))
        if not has_comments and is_review_array(str(key), head):
            has_comments = True
            yield from chain(head, elements)
        deque(elements, maxlen=0)
    if not has_comments:
        raise InvalidMessageError("the JSON object has no array of comments")


class _Scanner:
    """A cursor over JSON text that keeps at least `MAX_ROW_CHARS` of lookahead in its buffer.

    Values go through the standard parser because streaming libraries reject the NaN and the
    unpaired surrogates that real exports contain.
    """

    def __init__(self, text: IO[str]) -> None:
        self._text = text
        self._decoder = json.JSONDecoder()
        self._buffer = ""
        self._index = 0
        self._discarded_count = 0
        self._is_exhausted = False

    def peek_character(self) -> str:
        """Skip whitespace and return the next character, or "" at the end."""
        while True:
            if whitespace := _WHITESPACE.match(self._buffer, self._index):
                self._index = whitespace.end()
            if self._is_exhausted or len(self._buffer) - self._index >= limits.MAX_ROW_CHARS:
                return self._buffer[self._index : self._index + 1]
            block = self._text.read(limits.MAX_ROW_CHARS)
            self._is_exhausted = not block
            self._discarded_count += self._index
            self._buffer = self._buffer[self._index :] + block
            self._index = 0

    def consume_character(self, character: str) -> None:
        if self.peek_character() != character:
            raise InvalidMessageError(
                "not JSON: expected {expected} at character {position:,}",
                expected=character or Translatable("the end of the file"),
                position=self._position,
            )
        self._index += len(character)

    def read_value(self) -> Any:
        self.peek_character()
        try:
            value, self._index = self._decoder.raw_decode(self._buffer, self._index)
        except (ValueError, RecursionError) as error:
            raise InvalidMessageError(
                "not JSON: invalid value, or one longer than {limit:,} characters, "
                "at character {position:,}",
                limit=limits.MAX_ROW_CHARS,
                position=self._position,
            ) from error
        return value

    def read_array(self) -> Iterator[Any]:
        return (self.read_value() for _ in self.visit_items("[", "]"))

    def visit_items(self, opening: str, closing: str) -> Iterator[None]:
        """Yield with the cursor at each item of a container; the caller consumes the item."""
        self.consume_character(opening)
        if self.peek_character() != closing:
            yield
            while self.peek_character() == ",":
                self._index += 1
                yield
        self.consume_character(closing)

    @property
    def _position(self) -> int:
        return self._discarded_count + self._index + 1
