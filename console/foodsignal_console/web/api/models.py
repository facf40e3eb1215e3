"""The model registry."""

from fastapi import APIRouter

from foodsignal.classifier.explanation import ClassWords
from foodsignal.registry import ModelVersion
from foodsignal_console.services import models
from foodsignal_console.web.api.routing import MsgspecRoute
from foodsignal_console.web.dependencies import Admin, ContextDep, Viewer
from foodsignal_console.web.request_models import PromotionBody, RollbackBody
from foodsignal_trainer.refresh.drift import Drift
from foodsignal_trainer.refresh.history import (
    HistoryEntry,
    RefreshSchedule,
    get_refresh_schedule,
    list_history,
)
from foodsignal_trainer.refresh.measured_accuracy import MeasuredAccuracy, measure_accuracy

router = APIRouter(prefix="/models", tags=["models"], route_class=MsgspecRoute)

_COMPUTATION_TIMEOUT_SECONDS = 30


@router.get("")
def list_models(context: ContextDep, _: Viewer) -> list[ModelVersion]:
    return context.registry.list_versions()


@router.get("/decisions")
def list_decisions(context: ContextDep, _: Viewer) -> list[HistoryEntry]:
    """List every refresh, promotion and rollback, oldest first."""
    return list_history(context.database)


@router.get("/accuracy")
def get_accuracy(context: ContextDep, _: Viewer) -> MeasuredAccuracy:
    """Return precision and recall on the labelled samples, by week and by model."""
    return measure_accuracy(context.database)


@router.get("/schedule")
def get_schedule(context: ContextDep, _: Viewer) -> RefreshSchedule:
    """Return when the next refresh is due."""
    return get_refresh_schedule(context.settings, context.database)


@router.get("/drift")
def get_drift(context: ContextDep, _: Viewer) -> Drift | None:
    """Return the drift, cached for five minutes, or null during the first measurement."""
    return context.drift.get_value(_COMPUTATION_TIMEOUT_SECONDS)


@router.get("/words")
def get_class_words(context: ContextDep, _: Viewer) -> list[ClassWords] | None:
    """Return each class's supporting and opposing words in the latest comments."""
    return context.get_class_words(_COMPUTATION_TIMEOUT_SECONDS)


@router.post("/promote")
def promote_model(body: PromotionBody, context: ContextDep, admin: Admin) -> list[ModelVersion]:
    models.promote_model(context, admin.name, body.name, body.reason)
    return context.registry.list_versions()


@router.post("/rollback")
def roll_back_model(body: RollbackBody, context: ContextDep, admin: Admin) -> list[ModelVersion]:
    context.registry.roll_back(body.task, admin.name, body.reason, body.champion)
    return context.registry.list_versions()
