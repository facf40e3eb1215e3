"""Formatting of codes, times and reasons in a user's language and time zone."""

import re
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta, tzinfo

from foodsignal.alerts.reason_formatting import format_reason
from foodsignal.settings import ENV_PREFIX
from foodsignal.utils.i18n import Language, translate
from foodsignal_console.web.display_names import get_display_name, get_field_label
from foodsignal_schemas.messages import Reason
from foodsignal_schemas.translatable import Translatable

_MAX_CLOCK_SKEW = timedelta(minutes=5)
_MAX_RELATIVE_AGE = timedelta(days=7)
# A message states its cause, then its remedies. This matches from the first one that names an
# option, a command or an environment variable.
_REMEDY_START = "; |, or |[；，]"
_TERMINAL_REMEDY_PATTERN = re.compile(
    rf"(?:{_REMEDY_START})(?:(?!{_REMEDY_START}).)*?(?:--[a-z]|`foodsignal |{ENV_PREFIX}).*"
)


@dataclass(frozen=True)
class Formatter:
    language: Language
    zone: tzinfo

    def translate_message(self, message: Translatable | str) -> str:
        """Translate `message`, without the remedies that need a terminal.

        A plain string is data, and is returned unchanged.
        """
        if isinstance(message, str):
            return message
        return _TERMINAL_REMEDY_PATTERN.sub("", translate(message, self.language))

    def format_stored_error(self, error: str) -> str:
        """Call `translate_message` for English text. Text with values in it stays English."""
        return self.translate_message(Translatable(error))

    def format_code(self, code: str) -> str:
        """Return the display name of a hazard, a status or another enumerated value."""
        return self.translate_message(get_display_name(code))

    def format_field(self, field: str) -> str:
        """Return the label of a comment's field, such as "Date" for "created_at"."""
        return self.translate_message(get_field_label(field))

    def format_reason(self, reason: Reason) -> str:
        return format_reason(reason, self.language)

    def format_time(self, timestamp: datetime) -> str:
        return f"{timestamp.astimezone(self.zone):%Y-%m-%d %H:%M}"

    def format_age(self, timestamp: datetime) -> str:
        """Return a relative time such as "3 h ago", or the date if it is old or in the future."""
        age = datetime.now(UTC) - timestamp
        if not -_MAX_CLOCK_SKEW < age < _MAX_RELATIVE_AGE:
            return f"{timestamp.astimezone(self.zone):%Y-%m-%d}"
        return self.translate_message(_describe_age(age))


def _describe_age(age: timedelta) -> Translatable:
    minutes = age // timedelta(minutes=1)
    if age.days > 0:
        return Translatable("{n} d ago", n=age.days)
    if minutes >= 60:
        return Translatable("{n} h ago", n=minutes // 60)
    if minutes > 0:
        return Translatable("{n} min ago", n=minutes)
    return Translatable("just now")
