"""Subscriptions: their filters, their channels, and their rows in the database."""

import base64
import re
import secrets
from collections.abc import Collection
from datetime import UTC, datetime
from typing import Any, Literal
from urllib.parse import urlsplit

import msgspec
from sqlalchemy import Connection, delete, func, insert, select, update

from foodsignal.alerts.rules import get_severity_rank
from foodsignal.storage.database import Database
from foodsignal.storage.sql import convert_row
from foodsignal.utils.i18n import Language
from foodsignal_schemas.errors import ConflictError, NotFoundError, UserError
from foodsignal_schemas.messages import AlertEvent, Hazard, Severity
from foodsignal_schemas.tables import deliveries, outbox, subscriptions
from foodsignal_schemas.timestamps import EPOCH

type ChannelName = Literal[
    "webhook", "dingtalk", "wecom", "feishu", "teams", "googlechat", "discord", "redis", "apprise"
]
# "retrying" lasts from a retry until the next attempt.
type SubscriptionState = Literal["untested", "ok", "failing", "retrying", "disabled"]

_SECRET_PREFIX = "whsec_"
_STREAM_SCHEME = "stream"
_BASE64_PATTERN = re.compile(r"([A-Za-z0-9+/]{4})*[A-Za-z0-9+/]{2,4}={0,2}")
_NAME_PATTERN = re.compile(r"[\w.-]{1,64}")
# Each pattern is matched against the host and path of an HTTP(S) URL.
_CHANNEL_PATTERNS: dict[ChannelName, str] = {
    "dingtalk": r"oapi\.dingtalk\.(com|io)/",
    "wecom": r"qyapi\.weixin\.qq\.com/",
    "feishu": r"open\.(feishu\.cn|larksuite\.com|larkoffice\.com)/",
    # A Teams workflow's trigger is named "manual"; any other belongs to a user's own Logic App.
    "teams": (
        r"[^/]+\.(logic\.azure\.(com|us|cn)|api\.powerplatform\.com)/(?!.*triggers/(?!manual/))"
        r"|([^/]+\.webhook|outlook)\.office(365)?\.(com|us)/"
    ),
    "googlechat": r"chat\.googleapis\.com/",
    "discord": r"((ptb|canary)\.)?discord(app)?\.com/",
    "apprise": r"hooks\.slack(-gov)?\.com/",
}


class SubscriptionFilter(msgspec.Struct, frozen=True, omit_defaults=True):
    """An event must match every filter that is set, and at least one value of each."""

    severity: Severity = "notice"
    hazards: list[Hazard] = []
    regions: list[str] = []
    chains: list[str] = []
    merchants: list[str] = []

    def matches_event(self, event: AlertEvent) -> bool:
        regions = [region.casefold() for region in self.regions]
        return (
            get_severity_rank(event.severity) >= get_severity_rank(self.severity)
            and _matches_any(self.hazards, *event.hazards, event.reason.hazard)
            and _matches_any(regions, (event.region or "").casefold())
            and _matches_any(self.chains, event.chain_id)
            and _matches_any(self.merchants, event.merchant_id)
        )


def _matches_any(allowed: Collection[str], *values: str | None) -> bool:
    """Return whether any of `values` is in `allowed`. An empty filter allows everything."""
    return not allowed or any(value in allowed for value in values)


class Subscription(msgspec.Struct):
    """A row of `subscriptions`."""

    name: str
    channel: ChannelName
    url: str
    secret: str | None = None
    filters: SubscriptionFilter = SubscriptionFilter()
    language: Language = "en"
    digest_minutes: int | None = None
    position: int = 0
    disabled: bool = False
    busy_until: datetime = EPOCH
    failures: int = 0
    revision: int = 1
    outcome: SubscriptionState = "untested"
    error: str | None = None

    def __repr__(self) -> str:
        return f"Subscription({self.name!r}, {self.masked_url!r})"

    @property
    def masked_url(self) -> str:
        """The URL without its path and query, which may hold tokens, as may an Apprise host."""
        if self.channel == "redis":
            return self.url
        parts = urlsplit(self.url)
        host = parts.hostname if parts.scheme.startswith("http") else ""
        return f"{parts.scheme}://{host}/***"

    def get_state(self, waiting_count: int, failed_count: int) -> SubscriptionState:
        """Return "ok" only if the last message arrived and no event has been given up."""
        if self.disabled:
            return "disabled"
        if self.failures or failed_count:
            return "failing"
        # With nothing to send, a retry cannot show that the receiver has recovered.
        return "failing" if self.outcome == "retrying" and not waiting_count else self.outcome


class SubscriptionStatus(msgspec.Struct):
    """A subscription without its secrets, and the state of its deliveries."""

    name: str
    channel: ChannelName
    url: str
    wants: SubscriptionFilter
    language: Language
    digest_minutes: int | None
    state: SubscriptionState
    waiting: int
    failed: int
    error: str
    revision: int

    @property
    def is_failing(self) -> bool:
        return self.state not in ("ok", "untested")


def detect_channel(url: str) -> ChannelName:
    """Return the channel for `url`. An HTTP(S) URL of no known service is a webhook."""
    try:
        parts = urlsplit(url)
    except ValueError:
        # The URL is not quoted, because it may contain a token.
        raise UserError("the subscription's URL is malformed") from None
    if parts.scheme == _STREAM_SCHEME:
        return "redis"
    if parts.scheme not in ("http", "https"):
        return "apprise"
    location = (parts.hostname or "").rstrip(".") + (parts.path or "/")
    for channel, pattern in _CHANNEL_PATTERNS.items():
        if re.match(pattern, location):
            return channel
    return "webhook"


def parse_stream_name(url: str) -> str:
    """Return the Redis key that a `stream:NAME` URL names."""
    return url.removeprefix(f"{_STREAM_SCHEME}:")


def encode_signing_secret(secret: str | None) -> str:
    """Return `secret` as `whsec_` and its key in base64. Without a secret, the key is random.

    The key of a secret without that prefix is its UTF-8 text.
    """
    if secret and secret.startswith(_SECRET_PREFIX):
        if not _BASE64_PATTERN.fullmatch(secret.removeprefix(_SECRET_PREFIX)):
            raise UserError("a secret that starts with whsec_ must continue in base64")
        return secret
    key = secret.encode() if secret else secrets.token_bytes(32)
    return _SECRET_PREFIX + base64.b64encode(key).decode()


def insert_subscription(database: Database, subscription: Subscription) -> None:
    """Store `subscription` at the end of the outbox, so that it receives only later events."""
    name = subscription.name
    if not _NAME_PATTERN.fullmatch(name):
        raise UserError(
            "a subscription's name must be 1 to 64 letters, digits, dots and dashes, not {name!r}",
            name=name,
        )
    with database.begin_transaction() as connection:
        if connection.scalar(select(subscriptions.c.name).where(subscriptions.c.name == name)):
            raise ConflictError(
                "the subscription {name!r} exists already; edit it or choose another name",
                name=name,
            )
        subscription.position = connection.scalar(select(func.max(outbox.c.position))) or 0
        connection.execute(insert(subscriptions).values(msgspec.structs.asdict(subscription)))


def remove_subscription(database: Database, name: str) -> None:
    """Delete subscription `name` and its queue, or raise `NotFoundError`."""
    find_subscription(database, name)
    with database.begin_transaction() as connection:
        connection.execute(delete(subscriptions).where(subscriptions.c.name == name))


def find_subscription(database: Database, name: str) -> Subscription:
    """Return subscription `name`, or raise `NotFoundError`."""
    return _select_by_name(list_subscriptions(database), name)


def _select_by_name[T: (Subscription, SubscriptionStatus)](candidates: list[T], name: str) -> T:
    # Compared in Python, because `name` may contain characters that the database rejects.
    for subscription in candidates:
        if subscription.name == name:
            return subscription
    raise NotFoundError(
        "there is no subscription {name!r}; list them with `foodsignal subscriptions`", name=name
    )


def list_subscriptions(database: Database) -> list[Subscription]:
    with database.open_connection() as connection:
        rows = connection.execute(select(subscriptions).order_by(subscriptions.c.name))
        return [convert_row(row, Subscription) for row in rows]


def list_subscription_statuses(database: Database) -> list[SubscriptionStatus]:
    query = (
        select(
            deliveries.c.subscription,
            deliveries.c.state,
            func.count().label("delivery_count"),
            func.max(deliveries.c.error).label("error"),
        )
        .where(deliveries.c.state != "sent")
        .group_by(deliveries.c.subscription, deliveries.c.state)
    )
    with database.open_connection() as connection:
        rows = connection.execute(query).all()
    counts = {(row.subscription, row.state): row.delivery_count for row in rows}
    errors = {(row.subscription, row.state): row.error for row in rows}

    def build_status(subscription: Subscription) -> SubscriptionStatus:
        waiting_key = (subscription.name, "waiting")
        failed_key = (subscription.name, "failed")
        waiting_count = counts.get(waiting_key, 0)
        failed_count = counts.get(failed_key, 0)
        return SubscriptionStatus(
            name=subscription.name,
            channel=subscription.channel,
            url=subscription.masked_url,
            wants=subscription.filters,
            language=subscription.language,
            digest_minutes=subscription.digest_minutes,
            state=subscription.get_state(waiting_count, failed_count),
            waiting=waiting_count,
            failed=failed_count,
            error=subscription.error or errors.get(waiting_key) or errors.get(failed_key) or "",
            revision=subscription.revision,
        )

    return [build_status(subscription) for subscription in list_subscriptions(database)]


def find_subscription_status(database: Database, name: str) -> SubscriptionStatus:
    """Return the status of subscription `name`, or raise `NotFoundError`."""
    return _select_by_name(list_subscription_statuses(database), name)


def record_test_result(database: Database, subscription: Subscription, error: str | None) -> None:
    """Store the outcome of a test message, unless `subscription` was edited during the test."""
    statement = (
        update(subscriptions)
        .filter_by(name=subscription.name, revision=subscription.revision)
        .values(outcome="failing" if error else "ok", error=error)
    )
    with database.begin_transaction() as connection:
        connection.execute(statement)


def list_undelivered(database: Database, name: str) -> list[dict[str, Any]]:
    """Return the waiting and failed deliveries of subscription `name`, in outbox order."""
    query = (
        select(
            deliveries.c.alert_id,
            outbox.c.event_id,
            deliveries.c.state,
            deliveries.c.attempts,
            deliveries.c.error,
        )
        .join(outbox, outbox.c.position == deliveries.c.position)
        .where(deliveries.c.subscription == name, deliveries.c.state != "sent")
        .order_by(deliveries.c.position)
    )
    with database.open_connection() as connection:
        return [row._asdict() for row in connection.execute(query)]


def retry_subscription(database: Database, name: str) -> None:
    """Call `resume_deliveries` for subscription `name`, or raise `NotFoundError`."""
    find_subscription(database, name)
    with database.begin_transaction() as connection:
        resume_deliveries(connection, name)


def resume_deliveries(connection: Connection, name: str) -> None:
    """Queue the failed deliveries of subscription `name` again, enable it, and end its back-off."""
    now = datetime.now(UTC)
    update_subscription = update(subscriptions).where(subscriptions.c.name == name)
    # Without failures, `busy_until` is a lease or a rate limit, which must stay.
    end_backoff = update_subscription.where(subscriptions.c.failures > 0).values(busy_until=now)
    requeue_failed = (
        update(deliveries)
        .where(deliveries.c.subscription == name, deliveries.c.state == "failed")
        .values(state="waiting", attempts=0, refusals=0, due_at=now)
    )
    connection.execute(end_backoff)
    connection.execute(update_subscription.values(disabled=False, failures=0))
    if not connection.execute(requeue_failed).rowcount:
        update_subscription = update_subscription.filter_by(outcome="failing")
    connection.execute(update_subscription.values(outcome="retrying"))
