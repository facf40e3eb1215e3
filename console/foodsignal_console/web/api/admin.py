"""Endpoints for admins: subscriptions, watch terms, rules and erasure."""

from http import HTTPStatus
from typing import Annotated

import msgspec
from fastapi import APIRouter
from pydantic import BaseModel, Field, StrictBool

from foodsignal.alerts import rule_settings, watch_terms
from foodsignal.delivery import subscriptions
from foodsignal.delivery.channels import factory
from foodsignal_console.services import constants
from foodsignal_console.services.erasure import ErasureResult, erase_data
from foodsignal_console.services.subscriptions import create_subscription, edit_subscription
from foodsignal_console.web.api.routing import MsgspecRoute
from foodsignal_console.web.dependencies import Admin, ContextDep
from foodsignal_console.web.field_types import ShortText
from foodsignal_console.web.request_models import SubscriptionBody, WatchTermBody
from foodsignal_console.web.subscription_models import SubscriptionPatch
from foodsignal_schemas import limits

router = APIRouter(tags=["setup"], route_class=MsgspecRoute)


class CreatedSubscription(msgspec.Struct):
    name: str
    secret: Annotated[
        str | None, msgspec.Meta(description="A webhook's new secret, in `whsec_` form.")
    ]


class ErasureBody(BaseModel):
    kind: constants.ErasureKind
    id: Annotated[
        ShortText, Field(max_length=limits.MAX_ID_CHARS, description="As the producer sent it.")
    ]
    platform: Annotated[ShortText | None, Field(max_length=limits.MAX_ID_CHARS)] = None
    force: Annotated[
        StrictBool, Field(description="Accept an unknown id, and skip it when it arrives.")
    ] = False


@router.get("/subscriptions")
def list_subscriptions(context: ContextDep, _: Admin) -> list[subscriptions.SubscriptionStatus]:
    return subscriptions.list_subscription_statuses(context.database)


@router.post("/subscriptions", status_code=HTTPStatus.CREATED)
def add_subscription(body: SubscriptionBody, context: ContextDep, _: Admin) -> CreatedSubscription:
    """Create a subscription, which receives the events written after this request."""
    secret = create_subscription(context, body.to_request())
    return CreatedSubscription(body.name, secret)


@router.patch("/subscriptions/{name}")
def change_subscription(
    name: str, body: SubscriptionPatch, context: ContextDep, _: Admin
) -> CreatedSubscription:
    """Change the given fields. The subscription keeps its undelivered events and its secret."""
    secret = edit_subscription(context, name, body.to_changes(), body.revision)
    return CreatedSubscription(name, secret)


@router.delete("/subscriptions/{name}", status_code=HTTPStatus.NO_CONTENT)
def remove_subscription(name: str, context: ContextDep, _: Admin) -> None:
    subscriptions.remove_subscription(context.database, name)


@router.post(
    "/subscriptions/{name}/test", status_code=HTTPStatus.NO_CONTENT, name="try_subscription"
)
def send_test_message(name: str, context: ContextDep, _: Admin) -> None:
    """Send a test message now."""
    factory.send_test_message(context.settings, context.database, name)


@router.post("/subscriptions/{name}/retry", status_code=HTTPStatus.NO_CONTENT)
def retry_subscription(name: str, context: ContextDep, _: Admin) -> None:
    """Enable the subscription, clear its backoff and resend its failed deliveries."""
    subscriptions.retry_subscription(context.database, name)


@router.get("/watch-terms")
def list_watch_terms(context: ContextDep, _: Admin) -> list[watch_terms.WatchTerm]:
    return watch_terms.list_watch_terms(context.database)


@router.post("/watch-terms", status_code=HTTPStatus.NO_CONTENT)
def add_watch_term(body: WatchTermBody, context: ContextDep, admin: Admin) -> None:
    watch_terms.add_watch_term(context.database, body.term, body.severity, admin.name)


@router.delete("/watch-terms", status_code=HTTPStatus.NO_CONTENT)
def remove_watch_term(term: ShortText, context: ContextDep, _: Admin) -> None:
    watch_terms.remove_watch_term(context.database, term)


@router.get("/rules")
def list_rules(context: ContextDep, _: Admin) -> list[rule_settings.RuleSetting]:
    return rule_settings.list_rule_settings(context.settings, context.database)


@router.patch("/rules")
def change_rules(
    values: dict[str, float], context: ContextDep, admin: Admin
) -> list[rule_settings.RuleSetting]:
    """Set rule settings by name. Workers apply them from their next batch."""
    rule_settings.update_rule_settings(context.settings, context.database, values, admin.name)
    return rule_settings.list_rule_settings(context.settings, context.database)


@router.post("/erasures", name="erase_for_good")
def erase_comments(body: ErasureBody, context: ContextDep, _: Admin) -> ErasureResult:
    """Erase one comment, or all comments of an author. Redelivery does not restore them."""
    return erase_data(
        context.settings, context.database, body.kind, body.id, body.platform, force=body.force
    )
