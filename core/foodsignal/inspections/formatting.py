"""Describing a merchant's inspection record in words."""

from foodsignal.inspections.comparison import Resemblance
from foodsignal.inspections.records import Inspection
from foodsignal.inspections.status import LicenseStatus
from foodsignal_schemas.translatable import Translatable

LICENSE_STATUS_LABELS: dict[LicenseStatus, Translatable] = {
    "valid": Translatable("Valid licence"),
    "listed": Translatable("In the inspection records"),
    "match_uncertain": Translatable("Possibly in the inspection records"),
    "not_valid": Translatable("No valid licence"),
    "unlisted": Translatable("Not in the inspection records"),
}
RESEMBLANCE_LABELS: dict[Resemblance, Translatable] = {
    "same_id": Translatable("Same id, different name"),
    "same_address": Translatable("Same address, different name"),
    "similar_address": Translatable("Similar name and address"),
    "similar_name": Translatable("Similar name, unconfirmed address"),
}


def describe_inspection(inspection: Inspection) -> Translatable:
    """Return a phrase such as "Inspected on 2026-03-02: Fail; violations: 4 (1 serious)"."""
    message = Translatable("Inspected on {date}", date=inspection.day)
    if inspection.result:
        message = Translatable(
            "{inspection}: {result}", inspection=message, result=inspection.result
        )
    counts = {"total": inspection.violation_count, "serious": inspection.serious_count}
    if inspection.violation_count and inspection.serious_count is not None:
        return Translatable(
            "{inspection}; violations: {total} ({serious} serious)", inspection=message, **counts
        )
    if inspection.violation_count is not None:
        return Translatable("{inspection}; violations: {total}", inspection=message, **counts)
    if inspection.serious_count is not None:
        return Translatable(
            "{inspection}; serious violations: {serious}", inspection=message, **counts
        )
    return message
