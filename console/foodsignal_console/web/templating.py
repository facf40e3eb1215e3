"""The Jinja environment of each language."""

from functools import cache
from typing import get_args

import jinja2

from foodsignal.alerts.queries import StatusFilter
from foodsignal.alerts.ranking_rows import explain_rank
from foodsignal.inspections.formatting import (
    RESEMBLANCE_LABELS,
    describe_inspection,
)
from foodsignal.utils.i18n import Language, load_translations, translate
from foodsignal_console.auth.roles import ROLES
from foodsignal_console.services import constants
from foodsignal_console.web import highlighting
from foodsignal_schemas import limits
from foodsignal_schemas.messages import HAZARDS, SEVERITIES
from foodsignal_schemas.translatable import Translatable
from foodsignal_schemas.urls import get_http_url


@cache
def get_template_environment(language: Language) -> jinja2.Environment:
    """Return an environment whose `_` and `ngettext` translate into `language`.

    Both take `str.format` placeholders, like every other message in the catalog. They return plain
    strings, so autoescaping applies to the translation and to every value in it.
    """

    def translate_text(template: str, /, **values: object) -> str:
        return translate(Translatable(template, **values), language)

    def translate_count(singular: str, plural: str, count: int, /) -> str:
        template = load_translations(language).ngettext(singular, plural, count)
        return template.format(count=f"{count:,}")

    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("foodsignal_console.web"),
        extensions=["jinja2.ext.i18n"],
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    environment.globals |= {
        "gettext": translate_text,
        "ngettext": translate_count,
        "HAZARDS": HAZARDS,
        "SEVERITIES": SEVERITIES,
        "STATUSES": get_args(StatusFilter),
        "ROLES": ROLES,
        "RESEMBLANCE_LABELS": RESEMBLANCE_LABELS,
        "constants": constants,
        "limits": limits,
        "highlighting": highlighting,
        "describe_inspection": describe_inspection,
        "explain_rank": explain_rank,
        "get_http_url": get_http_url,
    }
    return environment
