"""The bodies and forms that add and edit a subscription."""

import re
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, ConfigDict, Field

from foodsignal.delivery.subscriptions import SubscriptionFilter
from foodsignal.utils.i18n import Language
from foodsignal_console.services import constants
from foodsignal_console.web.field_types import Position, ShortText
from foodsignal_console.web.request_models import RequestModel, SubscriptionBody
from foodsignal_schemas.decoding import sanitize_text
from foodsignal_schemas.messages import Hazard, Severity

_LIST_FIELDS = ("regions", "chains", "merchants")


def _split_at_commas(values: list[str]) -> list[str]:
    parts = (part.strip() for value in values for part in re.split("[,，、]", value))
    return list(filter(None, parts))


_CommaSeparated = Annotated[list[ShortText], AfterValidator(_split_at_commas)]
_DigestMinutes = Annotated[int, Field(ge=1, le=constants.MAX_DIGEST_MINUTES)]


class SubscriptionForm(SubscriptionBody):
    regions: _CommaSeparated = Field(default_factory=list)
    chains: _CommaSeparated = Field(default_factory=list)
    merchants: _CommaSeparated = Field(default_factory=list)


class SubscriptionPatch(BaseModel):
    """The fields to change. An omitted or null field keeps its value, except `digest_minutes`."""

    model_config = ConfigDict(extra="forbid")

    revision: Position | None = Field(None, description="Fail if this is not the listed revision.")
    url: ShortText | None = None
    secret: ShortText | None = Field(
        None, description="An empty string removes a bot's secret, and generates a webhook's."
    )
    severity: Severity | None = None
    hazards: list[Hazard] | None = None
    regions: list[ShortText] | None = None
    chains: list[ShortText] | None = None
    merchants: list[ShortText] | None = None
    language: Language | None = None
    digest_minutes: _DigestMinutes | None = Field(None, description="Null ends the digests.")

    def to_changes(self) -> dict[str, Any]:
        fields = self.model_dump(exclude={"revision"}, exclude_unset=True)
        return {
            name: value
            for name, value in fields.items()
            if value is not None or name == "digest_minutes"
        }


class SubscriptionEditForm(RequestModel):
    """An empty field clears its value, except the URL and the secret, which a page never shows."""

    revision: Position
    url: ShortText | None = None
    secret: ShortText | None = None
    severity: Severity
    hazards: list[Hazard] = Field(default_factory=list)
    # Not limited to `ShortText`, because a list made through the API may be longer when joined.
    regions: str = ""
    chains: str = ""
    merchants: str = ""
    language: Language
    digest_minutes: _DigestMinutes | None = None

    def to_changes(self, shown_filter: SubscriptionFilter) -> dict[str, Any]:
        changes = self.model_dump(exclude={"revision", *_LIST_FIELDS}, exclude_none=True)
        for name in _LIST_FIELDS:
            text = getattr(self, name)
            # Splitting an unchanged list would break a value such as "Washington, DC".
            if text != ", ".join(getattr(shown_filter, name)):
                changes[name] = _split_at_commas([sanitize_text(text)])
        return changes | {"digest_minutes": self.digest_minutes}
