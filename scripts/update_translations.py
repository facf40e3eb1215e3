"""Update the Chinese catalog from the source: `python -m scripts.update_translations`.

New messages get an empty `msgstr` to fill in, and messages that are no longer used are removed.
"""

from collections.abc import Iterator
from pathlib import Path

from babel.messages import Catalog
from babel.messages.extract import extract_from_file
from babel.messages.pofile import read_po, write_po

from foodsignal.utils.i18n import get_catalog_path

ROOT = Path(__file__).parents[1]
# The classes whose first argument is a message template.
MESSAGE_CLASSES = (
    "Translatable",
    "UserError",
    "NotFoundError",
    "ConflictError",
    "InvalidMessageError",
    "LabelConflictError",
    "MissingExtraError",
    "PositionMismatchError",
    "RequestTooLargeError",
)

_PACKAGE_DIRECTORIES = ("schemas", "core", "streamer", "trainer", "console")
# Their messages reach only a terminal or a log, which are in English.
_UNTRANSLATED_DIRECTORIES = {"cli", "runtime", "default_model"}
_TEMPLATE_DIRECTORY = ROOT / "console/foodsignal_console/web/templates"


def iter_python_files() -> Iterator[Path]:
    """Yield the modules whose messages can reach a page or a chat."""
    for directory in _PACKAGE_DIRECTORIES:
        for path in sorted((ROOT / directory).rglob("*.py")):
            if _UNTRANSLATED_DIRECTORIES.isdisjoint(path.relative_to(ROOT).parts):
                yield path


def extract_messages() -> Catalog:
    """Return a catalog of every message in the modules and templates, with no translations."""
    catalog = Catalog()
    python_keywords = dict.fromkeys(MESSAGE_CLASSES)
    for path in iter_python_files():
        for _, message, *_ in extract_from_file("python", path, python_keywords):
            catalog.add(message)
    template_keywords = {"_": None, "ngettext": (1, 2)}
    for path in sorted(_TEMPLATE_DIRECTORY.glob("*.html")):
        for _, message, *_ in extract_from_file(
            "jinja2.ext:babel_extract", path, template_keywords, options={"silent": "false"}
        ):
            catalog.add(message)
    return catalog


def read_catalog() -> Catalog:
    with get_catalog_path("zh").open("rb") as po_file:
        return read_po(po_file, abort_invalid=True)


def update_catalog() -> None:
    catalog = read_catalog()
    catalog.update(extract_messages(), no_fuzzy_matching=True, update_creation_date=False)
    with get_catalog_path("zh").open("wb") as po_file:
        write_po(po_file, catalog, width=0, sort_output=True, ignore_obsolete=True)
    for message in catalog:
        if not (any(message.string) if message.pluralizable else message.string):
            print(f"untranslated: {message.id!r}")


if __name__ == "__main__":
    update_catalog()
