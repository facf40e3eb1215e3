"""Settings: subscriptions, watch terms and rules."""

from typing import Annotated, Literal

from fastapi import APIRouter, Form, Request, Response
from fastapi.concurrency import run_in_threadpool

from foodsignal.alerts import rule_settings, watch_terms
from foodsignal.delivery import subscriptions
from foodsignal.delivery.channels import factory
from foodsignal_console.services.rule_edits import save_rule_edits
from foodsignal_console.services.subscriptions import create_subscription, edit_subscription
from foodsignal_console.web.dependencies import Admin, ContextDep
from foodsignal_console.web.field_types import FormText, ShortText
from foodsignal_console.web.notices import Notice
from foodsignal_console.web.rendering import Renderer, RendererDep
from foodsignal_console.web.request_models import WatchTermBody
from foodsignal_console.web.subscription_models import SubscriptionEditForm, SubscriptionForm
from foodsignal_console.web.validation_messages import parse_rule_value

router = APIRouter(prefix="/settings")

# The prefix of a rule's hidden field, which has the value that the page showed.
_SHOWN_PREFIX = "shown."


@router.get("/subscriptions", name="subscriptions_page")
def show_subscriptions(renderer: RendererDep, context: ContextDep, _: Admin) -> Response:
    return renderer.render_page(
        "subscriptions.html",
        subscriptions=subscriptions.list_subscription_statuses(context.database),
    )


@router.post("/subscriptions", name="subscribe")
def add_subscription(
    renderer: RendererDep, context: ContextDep, _: Admin, form: Annotated[SubscriptionForm, Form()]
) -> Response:
    return _render_saved(renderer, context, create_subscription(context, form.to_request()))


@router.get("/subscriptions/edit")
def show_subscription_form(
    renderer: RendererDep, context: ContextDep, _: Admin, name: ShortText
) -> Response:
    status = subscriptions.find_subscription_status(context.database, name)
    return renderer.render_page("subscription_edit.html", subscription=status)


@router.post("/subscriptions/edit")
def save_subscription(
    renderer: RendererDep,
    context: ContextDep,
    _: Admin,
    name: ShortText,
    form: Annotated[SubscriptionEditForm, Form()],
) -> Response:
    changes = form.to_changes(subscriptions.find_subscription(context.database, name).filters)
    secret = edit_subscription(context, name, changes, form.revision)
    return _render_saved(renderer, context, secret)


def _render_saved(renderer: Renderer, context: ContextDep, new_secret: str | None) -> Response:
    if new_secret:
        statuses = subscriptions.list_subscription_statuses(context.database)
        return renderer.render_page("subscriptions.html", subscriptions=statuses, secret=new_secret)
    return renderer.redirect_to("/settings/subscriptions", Notice.DONE)


@router.post("/subscriptions/{action}", name="mend_subscription")
def apply_subscription_action(
    renderer: RendererDep,
    context: ContextDep,
    _: Admin,
    action: Literal["test", "retry", "remove"],
    name: FormText,
) -> Response:
    match action:
        case "test":
            factory.send_test_message(context.settings, context.database, name)
        case "retry":
            subscriptions.retry_subscription(context.database, name)
        case "remove":
            subscriptions.remove_subscription(context.database, name)
    notice = Notice.TEST_DELIVERED if action == "test" else Notice.DONE
    return renderer.redirect_to("/settings/subscriptions", notice)


@router.get("/terms", name="terms_page")
def show_watch_terms(renderer: RendererDep, context: ContextDep, _: Admin) -> Response:
    return renderer.render_page(
        "watch_terms.html", terms=watch_terms.list_watch_terms(context.database)
    )


@router.post("/terms", name="watch_term")
def add_watch_term(
    renderer: RendererDep, context: ContextDep, admin: Admin, form: Annotated[WatchTermBody, Form()]
) -> Response:
    watch_terms.add_watch_term(context.database, form.term, form.severity, admin.name)
    return renderer.redirect_to("/settings/terms", Notice.DONE)


@router.post("/terms/remove", name="unwatch_term")
def remove_watch_term(
    renderer: RendererDep, context: ContextDep, _: Admin, term: FormText
) -> Response:
    watch_terms.remove_watch_term(context.database, term)
    return renderer.redirect_to("/settings/terms", Notice.DONE)


@router.get("/rules", name="rules_page")
def show_rules(renderer: RendererDep, context: ContextDep, _: Admin) -> Response:
    return renderer.render_page(
        "rules.html", rules=rule_settings.list_rule_settings(context.settings, context.database)
    )


@router.post("/rules", name="tune_rules")
async def update_rules(
    request: Request, renderer: RendererDep, context: ContextDep, admin: Admin
) -> Response:
    form = await request.form()

    def parse_values(prefix: str) -> dict[str, float]:
        return {
            name: parse_rule_value(name, str(form[prefix + name]))
            for name in rule_settings.TUNABLE_SETTINGS
            if prefix + name in form
        }

    values = parse_values("")
    shown_values = parse_values(_SHOWN_PREFIX)
    await run_in_threadpool(save_rule_edits, context, admin.name, values, shown_values)
    return renderer.redirect_to("/settings/rules", Notice.RULES_SAVED)
