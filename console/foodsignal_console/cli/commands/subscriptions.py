"""Commands that manage subscriptions to alerts."""

import logging
import sys
from typing import Annotated, Literal

from typer import Argument, Context, Option, Typer

from foodsignal_console.cli.lazy_imports import import_lazily
from foodsignal_console.cli.options import (
    JsonFlag,
    Name,
)
from foodsignal_console.services.constants import DEFAULT_SUBSCRIPTION_SEVERITY, MAX_DIGEST_MINUTES
from foodsignal_console.services.context import AppContext
from foodsignal_schemas.constants import Severity

with import_lazily():
    from foodsignal.delivery import redis_relay, subscriptions
    from foodsignal.delivery.channels import factory
    from foodsignal_console.cli import output
    from foodsignal_console.services import subscriptions as subscription_service

log = logging.getLogger(__name__)

app = Typer()
subscriptions_app = Typer()
app.add_typer(subscriptions_app, name="subscriptions")

# The channels whose URLs can look alike. A Stream's or an Apprise URL has its own scheme.
HttpChannelName = Literal[
    "webhook", "dingtalk", "wecom", "feishu", "teams", "googlechat", "discord"
]

SecretOption = Annotated[str | None, Option("--secret", help="The signing secret.")]
ChannelOption = Annotated[
    HttpChannelName | None, Option("--channel", help="Override the channel detected from URL.")
]
HazardsOption = Annotated[
    list[str] | None, Option("--hazard", help="Filter by hazard. Repeatable.")
]
RegionsOption = Annotated[
    list[str] | None, Option("--region", help="Filter by region. Repeatable.")
]
ChainsOption = Annotated[
    list[str] | None, Option("--chain", help="Filter by chain id. Repeatable.")
]
MerchantsOption = Annotated[
    list[str] | None, Option("--merchant", help="Filter by merchant id. Repeatable.")
]
DigestOption = Annotated[
    int | None,
    Option(
        "--digest-minutes",
        min=1,
        max=MAX_DIGEST_MINUTES,
        help="Collect events for this long, and send them as one digest.",
    ),
]
_SEVERITY_OPTION = Option("--severity", help="The minimum severity to send.")
_LANGUAGE_OPTION = Option("--language", help="The language of chat and email messages.")
_URL_HELP = (
    "A webhook or bot URL, stream:NAME, or an Apprise URL. "
    "- reads the URL, then the secret, from standard input."
)

_TABLE_FIELDS = ("name", "channel", "url", "state", "waiting", "failed", "error")


@subscriptions_app.callback(invoke_without_command=True)
def list_subscriptions(invocation: Context, as_json: JsonFlag = False) -> None:
    """List and manage subscriptions to alerts.

    Example: foodsignal subscriptions --json
    """
    if invocation.invoked_subcommand:
        return
    with AppContext() as context:
        statuses = subscriptions.list_subscription_statuses(context.database)
    output.write_items(statuses, *_TABLE_FIELDS, as_json=as_json)


@subscriptions_app.command("add")
def add_subscription(
    name: Name,
    url: Annotated[str, Argument(metavar="URL", help=_URL_HELP)],
    secret: SecretOption = None,
    channel: ChannelOption = None,
    severity: Annotated[Severity, _SEVERITY_OPTION] = DEFAULT_SUBSCRIPTION_SEVERITY,
    hazards: HazardsOption = None,
    regions: RegionsOption = None,
    chain_ids: ChainsOption = None,
    merchant_ids: MerchantsOption = None,
    language: Annotated[Literal["en", "zh"], _LANGUAGE_OPTION] = "en",
    digest_minutes: DigestOption = None,
) -> None:
    """Send future alerts to a URL. A webhook's generated signing secret is printed only once.

    Example: foodsignal subscriptions add north https://desk.example/hook --region Leeds
    """
    if url == "-":
        url, secret = _read_url_and_secret(secret)
    request = subscription_service.SubscriptionRequest(
        name=name,
        url=url,
        secret=secret,
        channel=channel,
        severity=severity,
        hazards=hazards or (),
        regions=regions or (),
        chains=chain_ids or (),
        merchants=merchant_ids or (),
        language=language,
        digest_minutes=digest_minutes,
    )
    with AppContext() as context:
        generated_secret = subscription_service.create_subscription(context, request)
    log.info("Added; try it with `foodsignal subscriptions test %s`", name)
    if generated_secret:
        print(generated_secret)


@subscriptions_app.command("edit")
def edit_subscription(
    name: Name,
    url: Annotated[str | None, Option("--url", help=_URL_HELP)] = None,
    secret: SecretOption = None,
    channel: ChannelOption = None,
    severity: Annotated[Severity | None, _SEVERITY_OPTION] = None,
    hazards: HazardsOption = None,
    regions: RegionsOption = None,
    chain_ids: ChainsOption = None,
    merchant_ids: MerchantsOption = None,
    language: Annotated[Literal["en", "zh"] | None, _LANGUAGE_OPTION] = None,
    digest_minutes: DigestOption = None,
    no_digest: Annotated[bool, Option("--no-digest", help="Send each event at once.")] = False,
    revision: Annotated[
        int | None, Option("--revision", help="Fail if this is not the revision that --json lists.")
    ] = None,
) -> None:
    """Change the given options, and keep the queue and the secret. An empty value clears a filter.

    Example: foodsignal subscriptions edit north --severity critical --region ""
    """
    if url == "-":
        url, secret = _read_url_and_secret(secret)
    options = {
        "url": url,
        "secret": secret,
        "channel": channel,
        "severity": severity,
        "hazards": hazards and list(filter(None, hazards)),
        "regions": regions and list(filter(None, regions)),
        "chains": chain_ids and list(filter(None, chain_ids)),
        "merchants": merchant_ids and list(filter(None, merchant_ids)),
        "language": language,
        "digest_minutes": digest_minutes,
    }
    changes: dict[str, object] = {"digest_minutes": None} if no_digest else {}
    changes |= {field: value for field, value in options.items() if value is not None}
    with AppContext() as context:
        new_secret = subscription_service.edit_subscription(context, name, changes, revision)
    if new_secret:
        print(new_secret)


def _read_url_and_secret(default_secret: str | None) -> tuple[str, str | None]:
    return sys.stdin.readline(), sys.stdin.readline().strip() or default_secret


@subscriptions_app.command("test")
def send_test_message(name: Name) -> None:
    """Send a test message now.

    Example: foodsignal subscriptions test north
    """
    with AppContext() as context:
        factory.send_test_message(context.settings, context.database, name)
    log.info("Delivered")


@subscriptions_app.command("failures")
def list_undelivered(name: Name, as_json: JsonFlag = False) -> None:
    """List a subscription's undelivered events and their errors.

    Example: foodsignal subscriptions failures north
    """
    with AppContext() as context:
        subscription = subscriptions.find_subscription(context.database, name)
        deliveries = subscriptions.list_undelivered(context.database, subscription.name)
    if as_json:
        output.write_json(deliveries)
    else:
        rows = (list(delivery.values()) for delivery in deliveries)
        output.write_table(("alert", "event", "state", "attempts", "error"), rows)


@subscriptions_app.command("retry")
def retry_subscription(name: Name) -> None:
    """Resend a subscription's failed events, end its back-off, and enable it.

    Example: foodsignal subscriptions retry north
    """
    with AppContext() as context:
        subscriptions.retry_subscription(context.database, name)


@subscriptions_app.command("remove")
def remove_subscription(name: Name) -> None:
    """Delete a subscription and its undelivered events.

    Example: foodsignal subscriptions remove north
    """
    with AppContext() as context:
        subscriptions.remove_subscription(context.database, name)


@subscriptions_app.command("rebuild-stream")
def rebuild_stream() -> None:
    """Append every stored event that is missing from the Redis Stream.

    Example: foodsignal subscriptions rebuild-stream
    """
    with AppContext() as context:
        added_count = redis_relay.Relay(context.settings, context.database).rebuild_stream()
    print(f"Added {added_count:,} events")
