"""The steps by which a refused message is reduced until its receiver accepts it."""

from enum import IntEnum

from msgspec.structs import replace

from foodsignal_schemas.messages import AlertEvent

_REDACTED = "…"


class Redaction(IntEnum):
    """The form of a delivery's next attempt. `deliveries.refusals` stores it."""

    NONE = 0
    NO_QUOTES = 1
    # The event has a message of its own, so that it cannot make another event fail.
    NO_QUOTES_UNBATCHED = 2
    NO_USER_TEXT = 3

    def get_next(self, batch_size: int) -> Redaction | None:
        """Return the step after a refusal of `batch_size` events, or None after the last step."""
        if self is Redaction.NO_USER_TEXT:
            return None
        if self is Redaction.NO_QUOTES and batch_size == 1:
            return Redaction.NO_USER_TEXT
        return Redaction(self + 1)

    def apply_to(self, event: AlertEvent, *, for_programs: bool) -> AlertEvent:
        """Return `event` as this step sends it. A program loses only the quotes."""
        if self is Redaction.NONE:
            return event
        event = replace(event, quotes=[])
        if for_programs:
            return event
        # Chat services also filter links.
        event = replace(event, link=None)
        if self is not Redaction.NO_USER_TEXT:
            return event
        reason = event.reason
        # A severity factor and an ingredient are fixed terms, not a user's text.
        if reason.rule not in ("severe_report", "food"):
            reason = replace(reason, about=_REDACTED)
        return replace(event, merchant_id=_REDACTED, merchant_name=None, region=None, reason=reason)
