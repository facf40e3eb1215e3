"""The subjects that the food rule counts: a region, and an ingredient within a region."""

from foodsignal.alerts.daily_counts import Subject, list_report_subjects
from foodsignal.alerts.ingredients import Ingredient
from foodsignal.alerts.reports import Report

# No ingredient's key contains it.
_SEPARATOR = "/"


def get_food_subjects(report: Report) -> dict[Ingredient, Subject]:
    """Return the subject of each ingredient that `report` counts for."""
    if report.time_is_approximate:
        return {}
    return {
        ingredient: ("food", f"{ingredient}{_SEPARATOR}{report.region}")
        for ingredient in report.ingredients
    }


def get_region_subject(report: Report) -> Subject:
    return "region", report.region


def list_counted_subjects(report: Report) -> list[Subject]:
    """Return every subject whose counts `report` adds to, for the food rule or any other."""
    food_subjects = get_food_subjects(report).values()
    region_subjects = [get_region_subject(report)] if food_subjects else []
    return [*list_report_subjects(report), *region_subjects, *food_subjects]


def split_food_subject(subject: Subject) -> tuple[Ingredient, str]:
    """Return the ingredient and the region of a subject in the scope "food"."""
    ingredient, _, region = subject[1].partition(_SEPARATOR)
    return Ingredient(ingredient), region
