"""Keeping a spreadsheet from evaluating a text in a CSV file, reversibly."""

import re

# Leading apostrophes are included, so that the text `'=1` and the escaped text `=1` differ.
_FORMULA_PREFIX = re.compile(r"'*\s*[=+\-@＝＋－＠]")


def escape_formula(text: str) -> str:
    return f"'{text}" if _FORMULA_PREFIX.match(text) else text


def unescape_formula(cell: str) -> str:
    """Reverse `escape_formula`."""
    return cell[1:] if cell.startswith("'") and _FORMULA_PREFIX.match(cell) else cell
