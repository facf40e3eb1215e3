"""Measured accuracy, model versions, the refresh history, promotion and rollback."""

from typing import Annotated

from fastapi import APIRouter, Form, Response

from foodsignal.utils.i18n import load_translations
from foodsignal_console.services import models
from foodsignal_console.web.dependencies import Admin, ContextDep, Viewer
from foodsignal_console.web.notices import Notice
from foodsignal_console.web.rendering import RendererDep
from foodsignal_console.web.request_models import PromotionBody, RollbackBody
from foodsignal_trainer.refresh.history import get_refresh_schedule, list_history
from foodsignal_trainer.refresh.labels import count_current_labels
from foodsignal_trainer.refresh.measured_accuracy import measure_accuracy

router = APIRouter(prefix="/models")

_MAX_DECISIONS_SHOWN = 50
# The page polls until the result is ready, so the request does not wait for it.
_CLASS_WORDS_TIMEOUT_SECONDS = 0.05


@router.get("", name="models_page")
def show_models(renderer: RendererDep, context: ContextDep, _: Viewer) -> Response:
    translations = load_translations(renderer.formatter.language)
    history = list_history(context.database, translations.gettext)
    return renderer.render_page(
        "models.html",
        model=context.model,
        versions=context.registry.list_versions(),
        is_pinned=context.is_model_pinned,
        history=history[::-1][:_MAX_DECISIONS_SHOWN],
        accuracy=measure_accuracy(context.database),
        label_counts=count_current_labels(context.database),
        schedule=get_refresh_schedule(context.settings, context.database),
        drift=context.drift.get_value(),
    )


@router.get("/words", name="words_page")
def show_class_words(renderer: RendererDep, context: ContextDep, _: Viewer) -> Response:
    return renderer.render_page(
        "class_words.html",
        model=context.model,
        classes=context.get_class_words(_CLASS_WORDS_TIMEOUT_SECONDS),
    )


@router.post("/promote", name="promote")
def promote_model(
    renderer: RendererDep, context: ContextDep, admin: Admin, form: Annotated[PromotionBody, Form()]
) -> Response:
    models.promote_model(context, admin.name, form.name, form.reason)
    return renderer.redirect_to("/models", Notice.MODEL_CHANGED)


@router.post("/rollback", name="roll_back")
def roll_back_model(
    renderer: RendererDep, context: ContextDep, admin: Admin, form: Annotated[RollbackBody, Form()]
) -> Response:
    context.registry.roll_back(form.task, admin.name, form.reason, form.champion)
    return renderer.redirect_to("/models", Notice.MODEL_CHANGED)
