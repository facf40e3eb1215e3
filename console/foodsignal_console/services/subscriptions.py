"""Creating and editing a subscription from a user's input."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, cast

from msgspec.structs import asdict

from foodsignal.delivery.channels.factory import add_subscription
from foodsignal.delivery.subscription_edits import update_subscription
from foodsignal.delivery.subscriptions import (
    ChannelName,
    Subscription,
    SubscriptionFilter,
    detect_channel,
    find_subscription,
)
from foodsignal.utils.i18n import Language
from foodsignal_console.services.constants import DEFAULT_SUBSCRIPTION_SEVERITY, MAX_DIGEST_MINUTES
from foodsignal_console.services.context import AppContext
from foodsignal_schemas.errors import UserError
from foodsignal_schemas.limits import MAX_NAME_CHARS
from foodsignal_schemas.messages import HAZARDS, Hazard, Severity


@dataclass(frozen=True)
class SubscriptionRequest:
    """A subscription as a user describes it. The fields are named as in the API."""

    name: str
    url: str
    secret: str | None = None
    # None means that the channel is detected from `url`.
    channel: ChannelName | None = None
    # The minimum severity that is sent.
    severity: Severity = DEFAULT_SUBSCRIPTION_SEVERITY
    hazards: Sequence[str] = ()
    regions: Sequence[str] = ()
    chains: Sequence[str] = ()
    merchants: Sequence[str] = ()
    language: Language = "en"
    digest_minutes: int | None = None


def create_subscription(context: AppContext, request: SubscriptionRequest) -> str | None:
    """Validate and store a subscription. Return its signing secret, if the user has not seen it."""
    return add_subscription(context.settings, context.database, _build_subscription(request))


def edit_subscription(
    context: AppContext, name: str, changes: Mapping[str, Any], revision: int | None = None
) -> str | None:
    """Set the `SubscriptionRequest` fields in `changes`, and return as `create_subscription` does.

    Raises `ConflictError` if the actor saw a `revision` that is no longer the current one.
    """
    current = find_subscription(context.database, name)
    request = SubscriptionRequest(
        name,
        current.url,
        language=current.language,
        digest_minutes=current.digest_minutes,
        **asdict(current.filters),
    )
    request = replace(request, **changes)
    edited = _build_subscription(request)
    # An overridden channel stays, unless the new URL belongs to another service.
    if not request.channel and edited.channel == detect_channel(current.url):
        edited.channel = current.channel
    # One service's secret is of no use to another.
    if "secret" not in changes and edited.channel == current.channel:
        edited.secret = current.secret
    edited.revision = current.revision if revision is None else revision
    return update_subscription(context.settings, context.database, current, edited)


def _build_subscription(request: SubscriptionRequest) -> Subscription:
    _validate_request(request)
    url = request.url.strip()
    event_filter = SubscriptionFilter(
        severity=request.severity,
        hazards=cast("list[Hazard]", list(request.hazards)),
        regions=list(request.regions),
        chains=list(request.chains),
        merchants=list(request.merchants),
    )
    return Subscription(
        name=request.name,
        channel=request.channel or detect_channel(url),
        url=url,
        secret=request.secret or None,
        filters=event_filter,
        language=request.language,
        digest_minutes=request.digest_minutes,
    )


def _validate_request(request: SubscriptionRequest) -> None:
    for hazard in request.hazards:
        if hazard not in HAZARDS:
            raise UserError(
                "hazard must be one of {choices}, got {hazard!r}",
                choices=", ".join(HAZARDS),
                hazard=hazard,
            )
    if request.digest_minutes is not None and not 1 <= request.digest_minutes <= MAX_DIGEST_MINUTES:
        raise UserError(
            "digest_minutes must be between 1 and {limit:,}, got {minutes}",
            limit=MAX_DIGEST_MINUTES,
            minutes=request.digest_minutes,
        )
    values_by_field = {
        "url": [request.url],
        "secret": [request.secret or ""],
        "regions": request.regions,
        "chains": request.chains,
        "merchants": request.merchants,
    }
    for field, values in values_by_field.items():
        if any(len(value) > MAX_NAME_CHARS for value in values):
            raise UserError(
                "{field} is limited to {limit:,} characters", field=field, limit=MAX_NAME_CHARS
            )
