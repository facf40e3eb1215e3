"""Opens the channel of a subscription, to validate it, test it or deliver to it."""

import time
import uuid
from contextlib import suppress
from datetime import UTC, datetime

from foodsignal.delivery.channels.base import Channel, DeliveryError
from foodsignal.delivery.rate_limits import RateLimitedError, send_within_rate_limit
from foodsignal.delivery.subscriptions import (
    Subscription,
    encode_signing_secret,
    find_subscription,
    insert_subscription,
    record_test_result,
)
from foodsignal.settings import Settings
from foodsignal.storage.database import Database
from foodsignal.utils.i18n import Language, translate
from foodsignal_schemas.errors import ConflictError, UserError
from foodsignal_schemas.messages import AlertEvent, Quote, Reason
from foodsignal_schemas.translatable import Translatable

_TEST_MESSAGE_TIMEOUT_SECONDS = 15


def open_channel(subscription: Subscription, settings: Settings) -> Channel:
    """Return the channel of `subscription`, without sending anything.

    Raises `UserError` if its URL or secret is invalid.
    """
    # Channels are imported on first use: most workers have no subscription, and Apprise is large.
    match subscription.channel:
        case "apprise":
            from foodsignal.delivery.channels.apprise import AppriseChannel

            return AppriseChannel(subscription, settings)
        case "redis":
            from foodsignal.delivery.redis_relay import StreamChannel

            return StreamChannel(subscription, settings)
        case _:
            return _open_http_channel(subscription, settings)


def _open_http_channel(subscription: Subscription, settings: Settings) -> Channel:
    import httpx

    from foodsignal.delivery.channels.chat_bot import ChatBot
    from foodsignal.delivery.channels.chat_webhooks import Discord, GoogleChat, Teams
    from foodsignal.delivery.channels.chinese_chat_bots import DingTalk, Feishu, WeCom
    from foodsignal.delivery.channels.webhook import Webhook

    channel_types: dict[str, type[Webhook | ChatBot]] = {
        "webhook": Webhook,
        "dingtalk": DingTalk,
        "wecom": WeCom,
        "feishu": Feishu,
        "teams": Teams,
        "googlechat": GoogleChat,
        "discord": Discord,
    }
    with suppress(httpx.InvalidURL, ValueError):
        if httpx.URL(subscription.url).scheme in ("http", "https"):
            return channel_types[subscription.channel](subscription, settings)
    raise UserError("the URL must be a valid http or https URL")


def add_subscription(
    settings: Settings, database: Database, subscription: Subscription
) -> str | None:
    """Validate and store `subscription`, and return the result of `prepare_signing_secret`."""
    new_secret = prepare_signing_secret(subscription)
    open_channel(subscription, settings)
    insert_subscription(database, subscription)
    return new_secret


def prepare_signing_secret(subscription: Subscription) -> str | None:
    """Generate or encode a webhook's secret in place, and return it if the user has not seen it."""
    if subscription.channel != "webhook":
        return None
    typed_secret = subscription.secret
    subscription.secret = encode_signing_secret(typed_secret)
    return subscription.secret if subscription.secret != typed_secret else None


def send_test_message(settings: Settings, database: Database, name: str) -> None:
    """Send a test message and record the outcome. Waits for a bot's rate limit, up to a timeout."""
    subscription = find_subscription(database, name)
    channel = open_channel(subscription, settings)
    deadline = time.monotonic() + _TEST_MESSAGE_TIMEOUT_SECONDS
    while True:
        try:
            send_within_rate_limit(database, channel, [create_test_event(subscription.language)])
        except DeliveryError as error:
            if not isinstance(error, RateLimitedError):
                record_test_result(database, subscription, str(error))
            elif time.monotonic() <= deadline:
                time.sleep(error.retry_after)
                continue
            raise ConflictError(
                "not delivered to {name}: {cause}", name=name, cause=error.message
            ) from None
        record_test_result(database, subscription, None)
        return


def create_test_event(language: Language = "en") -> AlertEvent:
    """Return an event that is recognisable as a test to a reader of `language`."""
    quote = translate(Translatable("Nobody reported anything."), language)
    return AlertEvent(
        id=uuid.uuid4().hex,
        type="alert.opened",
        alert_id="test",
        sequence=1,
        merchant_id="test",
        merchant_name=translate(Translatable("Test message"), language),
        region=None,
        chain_id=None,
        severity="notice",
        rule="report",
        why="This is a test",
        reason=Reason("report"),
        at=datetime.now(UTC),
        comment_ids=["test"],
        hazards=["other"],
        quotes=[Quote("test", "", quote)],
        by=None,
        resolution=None,
        link=None,
    )
