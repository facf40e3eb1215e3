"""Opening a file or a pipe as a rewindable stream of bytes or text."""

import gzip
import io
import sys
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import IO, cast

import charset_normalizer

from foodsignal_schemas import limits
from foodsignal_schemas.errors import InvalidMessageError, UserError

STANDARD_INPUT = Path("-")

_BLOCK_BYTES = 2**16
_MAX_BUFFERED_BYTES = 16 * 2**20
_ENCODING_SAMPLE_BYTES = 2**20
_GZIP_MAGIC = b"\x1f\x8b"
_ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "gb18030", "big5", "cp1252"]
# In UTF-8, GB18030 and Big5, no other byte is part of a multibyte character.
_MULTIBYTE_VALUES = bytes(range(0x30, 0x100))


@contextmanager
def translate_read_errors(path: Path, name: str) -> Iterator[None]:
    """Raise any failure to read `path` as a `UserError` that names the file."""
    try:
        yield
    except (OSError, EOFError, zlib.error) as error:
        cause = getattr(error, "strerror", None) or str(error)
        raise UserError("cannot read {path}: {cause}", path=path, cause=cause) from None
    except (UserError, InvalidMessageError) as error:
        raise UserError("{name}: {cause}", name=name, cause=error.message) from None


@contextmanager
def open_bytes(path: Path, open_file: IO[bytes] | None, max_bytes: int) -> Iterator[IO[bytes]]:
    """Yield the decompressed content of `open_file`, or else of `path`, as a seekable stream.

    Raises `UserError` if it exceeds `max_bytes` before or after decompression.
    """
    with ExitStack() as stack:
        if open_file is None and path == STANDARD_INPUT:
            open_file = sys.stdin.buffer
        stream = open_file or stack.enter_context(path.open("rb"))
        if open_file or not path.is_file():
            copy = stack.enter_context(tempfile.SpooledTemporaryFile(_MAX_BUFFERED_BYTES))
            while copy.tell() <= max_bytes and (block := stream.read(_BLOCK_BYTES)):
                copy.write(block)
            stream = copy
        byte_count = stream.seek(0, io.SEEK_END)
        if byte_count <= max_bytes and has_prefix(stream, _GZIP_MAGIC):
            stream = cast("IO[bytes]", stack.enter_context(gzip.open(stream)))
            stream, byte_count = _measure_decompressed(stream, max_bytes)
        if byte_count > max_bytes:
            raise UserError("the file is larger than {limit:,} bytes; split it", limit=max_bytes)
        stream.seek(0)
        yield stream


def _measure_decompressed(stream: IO[bytes], max_bytes: int) -> tuple[IO[bytes], int]:
    """Return a stream of the same content, and its size up to `max_bytes + 1`.

    Small content is kept in memory, because each rewind of `stream` decompresses it again.
    """
    head = stream.read(min(max_bytes, _MAX_BUFFERED_BYTES) + 1)
    if len(head) <= _MAX_BUFFERED_BYTES:
        return io.BytesIO(head), len(head)
    return stream, stream.seek(max_bytes + 1)


def has_prefix(stream: IO[bytes], *prefixes: bytes) -> bool:
    """Return whether `stream` starts with one of `prefixes`, and rewind it."""
    stream.seek(0)
    head = stream.read(max(map(len, prefixes)))
    stream.seek(0)
    return head.startswith(prefixes)


def open_text(stream: IO[bytes]) -> IO[str]:
    """Decode `stream` in its detected encoding, leaving line endings untranslated."""
    encoding = _detect_encoding(_sample_bytes(stream))
    stream.seek(0)
    text = io.TextIOWrapper(stream, encoding, "replace", newline="")
    return rewind_text(text)


def _detect_encoding(sample: bytes) -> str:
    # The library can score valid UTF-8 with a few rare characters below its Windows-1252 reading.
    with suppress(UnicodeDecodeError):
        if "\0" not in sample.decode():
            return "utf_8"
    match = charset_normalizer.from_bytes(
        sample, cp_isolation=_ENCODINGS, threshold=0.3, preemptive_behaviour=False
    ).best()
    return match.encoding if match else "utf_8"


def rewind_text(text: IO[str]) -> IO[str]:
    """Seek to the first character after any byte-order mark, and return `text`."""
    text.seek(0)
    if text.read(1) != "\ufeff":
        text.seek(0)
    return text


def read_lines(text: IO[str]) -> Iterator[str]:
    """Yield every line from the start. A line over `MAX_ROW_CHARS` is cut just past it."""
    rewind_text(text)
    cut_length = limits.MAX_ROW_CHARS + 1
    while line := text.readline(cut_length):
        yield line
        while len(line) == cut_length and not line.endswith(("\n", "\r")):
            line = text.readline(cut_length)


def _sample_bytes(stream: IO[bytes]) -> bytes:
    """Return the first block and the blocks that are not plain ASCII, up to the sample size."""
    sample = b""
    remainder = b""
    while block := stream.read(_BLOCK_BYTES):
        if len(sample) >= _ENCODING_SAMPLE_BYTES:
            # UTF-16 needs an even length.
            return sample + b" " * (len(sample) % 2)
        block = remainder + block
        complete = block.rstrip(_MULTIBYTE_VALUES) or block
        remainder = block[len(complete) :]
        if not sample or not complete.isascii() or b"\0" in complete:
            sample += complete
    return sample + remainder
