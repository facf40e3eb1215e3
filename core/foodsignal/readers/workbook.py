"""Reading a spreadsheet's cells as text, in a subprocess with a memory limit.

A file of a few kilobytes can describe billions of cells, and the library that reads it aborts the
whole process when memory runs out.
"""

import io
import shutil
import subprocess
import sys
import tempfile
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import takewhile
from typing import IO

import msgspec

from foodsignal.readers import workbook_converter
from foodsignal.readers.streams import has_prefix
from foodsignal_schemas.errors import UserError

_SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_MIN_MEMORY_BYTES = 400_000_000
# Bytes of memory per uncompressed byte. Real spreadsheets need about 3.
_MEMORY_FACTOR = 12


def is_workbook(stream: IO[bytes]) -> bool:
    return has_prefix(stream, *_SIGNATURES)


@contextmanager
def open_workbook(stream: IO[bytes], max_bytes: int) -> Iterator[IO[bytes]]:
    """Convert a spreadsheet to a temporary file for `index_sheets`. Raises `UserError`."""
    with tempfile.TemporaryFile() as source, tempfile.TemporaryFile() as rows:
        shutil.copyfileobj(stream, source)
        size = _measure_uncompressed_size(source)
        if size > max_bytes:
            raise UserError("it unpacks to over {limit:,} bytes; split it", limit=max_bytes)
        memory_limit = _MIN_MEMORY_BYTES + _MEMORY_FACTOR * size
        command = [sys.executable, "-P", workbook_converter.__file__, str(memory_limit)]
        process = subprocess.run(command, stdin=source, stdout=rows, stderr=subprocess.PIPE)
        if process.returncode == workbook_converter.UNREADABLE_EXIT_STATUS:
            raise _create_unreadable_error(process.stderr.decode(errors="replace"))
        if process.returncode:
            raise UserError(
                "the spreadsheet reader exited with status {status} under a memory "
                "limit of {limit:,} bytes; export the sheet as CSV",
                status=process.returncode,
                limit=memory_limit,
            )
        yield rows


def index_sheets(workbook: IO[bytes]) -> dict[str, int]:
    """Return the offset of each sheet's first row, by sheet name."""
    workbook.seek(0)
    return {msgspec.json.decode(line): workbook.tell() for line in workbook if not _is_row(line)}


def read_sheet(workbook: IO[bytes], offset: int) -> Iterator[list[str]]:
    """Return the rows of the sheet at `offset`. This invalidates the rows of any other sheet."""
    workbook.seek(offset)
    return map(msgspec.json.Decoder(list[str]).decode, takewhile(_is_row, workbook))


def _is_row(line: bytes) -> bool:
    return line.startswith(b"[")


def _measure_uncompressed_size(source: IO[bytes]) -> int:
    size = source.seek(0, io.SEEK_END)
    if zipfile.is_zipfile(source):
        try:
            return sum(member.file_size for member in zipfile.ZipFile(source).infolist())
        except (zipfile.BadZipFile, NotImplementedError, ValueError) as error:
            raise _create_unreadable_error(str(error)) from None
    return size


def _create_unreadable_error(cause: str) -> UserError:
    return UserError("not a readable spreadsheet ({cause}); save it again as xlsx", cause=cause)
