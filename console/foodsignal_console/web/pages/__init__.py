"""The console's pages. They work as plain forms; `static/main.js` avoids full page loads.

A route's `name` is its value of the `route` metric label, so it must not change.
"""

from fastapi import APIRouter

from foodsignal_console.web.pages import (
    accounts,
    alert_detail,
    classify,
    comments,
    inbox,
    inspections,
    login,
    merchants,
    models,
    recommendations,
    review,
    settings,
    uploads,
)

router = APIRouter()
for _module in (
    login,
    inbox,
    alert_detail,
    merchants,
    uploads,
    inspections,
    recommendations,
    review,
    comments,
    classify,
    models,
    settings,
    accounts,
):
    router.include_router(_module.router)
