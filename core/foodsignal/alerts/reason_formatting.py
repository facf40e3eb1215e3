"""One-sentence explanations of why an alert fired."""

import math
from collections.abc import Sequence

from foodsignal.alerts.ingredients import get_ingredient_name
from foodsignal.utils.i18n import Language, translate
from foodsignal_schemas.messages import Reason
from foodsignal_schemas.translatable import Translatable

_MAX_HOURS_SHOWN_AS_HOURS = 72

# Hazards, severity factors and changes as they read inside a sentence, and the severities.
_TERMS = {
    "illness": Translatable("illness"),
    "foreign_object": Translatable("a foreign object"),
    "spoilage": Translatable("spoilage"),
    "undercooked": Translatable("undercooked food"),
    "hygiene": Translatable("poor hygiene"),
    "allergen": Translatable("an allergen"),
    "chemical": Translatable("a chemical"),
    "other": Translatable("a hazard"),
    "death": Translatable("a death"),
    "anaphylaxis": Translatable("anaphylaxis"),
    "hospital_admission": Translatable("a hospital admission"),
    "ambulance": Translatable("an ambulance"),
    "many_ill": Translatable("five or more people ill"),
    "medical_care": Translatable("medical care"),
    "several_ill": Translatable("several people ill"),
    "sharp_object": Translatable("a sharp object"),
    "recurrence": Translatable("a report after a quiet period"),
    "suspected_cluster": Translatable("a suspected cluster"),
    "shared_food": Translatable("a food shared with other merchants"),
    "report_moved": Translatable("a report moved to another merchant"),
    "notice": Translatable("Notice"),
    "warning": Translatable("Warning"),
    "critical": Translatable("Critical"),
}

# Each template uses a subset of the values that `format_reason` supplies.
_RULE_EXPLANATIONS = {
    "report": Translatable("A report of {hazard}"),
    "severe_report": Translatable("A severe report: {about}"),
    "watch_term": Translatable("A comment mentions “{about}”"),
    "excess": Translatable("{reports} reports in {span}; {expected:g} expected"),
    "chain": Translatable(
        "{reports} reports of {hazard} across the chain {about} in {span}; {expected:g} expected"
    ),
    "item": Translatable(
        "{reports} reports of {hazard} for “{about}” in {span}; {expected:g} expected"
    ),
    "food": Translatable(
        "{reports} illness reports name {about} at {merchants} merchants in {span}; "
        "{expected:g} expected"
    ),
    "cluster": Translatable(
        "A suspected cluster: {reports} people report illness in {span}; {expected:g} expected"
    ),
    "person": Translatable("Escalated by {about}"),
}
# For a pattern without `hours`, which includes a report whose time is approximate.
_EXPLANATIONS_WITHOUT_SPAN = {
    "excess": Translatable("{reports} reports; {expected:g} expected"),
    "chain": Translatable(
        "{reports} reports of {hazard} across the chain {about}; {expected:g} expected"
    ),
    "item": Translatable("{reports} reports of {hazard} for “{about}”; {expected:g} expected"),
}
_HAZARD_EXCESS_EXPLANATION = Translatable("{reports} reports of {hazard}; {expected:g} expected")


def translate_term(name: str, language: Language) -> str:
    """Return the words for a hazard, a severity factor, a change or a severity."""
    return translate(_TERMS[name], language)


def format_reason(reason: Reason, language: Language = "en") -> str:
    """Return the sentence that explains `reason`."""
    message = Translatable(
        _select_explanation(reason).template,
        about=_describe_subject(reason, language),
        hazard=_TERMS[reason.hazard or "other"],
        reports=reason.reports,
        merchants=reason.merchants,
        span=_describe_duration(reason.hours or 1),
        expected=reason.expected,
    )
    return translate(message, language)


def describe_event(reason: Reason, changes: Sequence[str], language: Language = "en") -> str:
    """Return the sentence for `reason`, preceded by the event's `changes` if it has any."""
    explanation = format_reason(reason, language)
    if not changes:
        return explanation
    # A change that is not in `_TERMS` is a watch term.
    terms = [translate_term(name, language) if name in _TERMS else f"“{name}”" for name in changes]
    listed = translate(Translatable(", "), language).join(terms)
    if _is_stated_by_changes(reason, changes):
        return translate(Translatable("New: {changes}", changes=listed), language)
    message = Translatable("New: {changes}. {explanation}", changes=listed, explanation=explanation)
    return translate(message, language)


def _is_stated_by_changes(reason: Reason, changes: Sequence[str]) -> bool:
    is_single_claim = reason.rule in ("report", "severe_report", "watch_term")
    return is_single_claim and not reason.people_ill and (reason.about or reason.hazard) in changes


def _select_explanation(reason: Reason) -> Translatable:
    if reason.rule == "excess" and reason.hazard:
        return _HAZARD_EXCESS_EXPLANATION
    if reason.hours is None and reason.rule in _EXPLANATIONS_WITHOUT_SPAN:
        return _EXPLANATIONS_WITHOUT_SPAN[reason.rule]
    return _RULE_EXPLANATIONS[reason.rule]


def _describe_subject(reason: Reason, language: Language) -> Translatable | str | None:
    if reason.rule == "food":
        return get_ingredient_name(reason.about or "", language)
    if reason.rule != "severe_report":
        return reason.about
    if reason.people_ill:
        return Translatable("at least {count} people ill", count=reason.people_ill)
    return _TERMS[reason.about or ""]


def _describe_duration(hours: int) -> Translatable:
    if hours > _MAX_HOURS_SHOWN_AS_HOURS:
        return Translatable("{days} days", days=math.ceil(hours / 24))
    if hours > 1:
        return Translatable("{hours} hours", hours=hours)
    return Translatable("1 hour")
