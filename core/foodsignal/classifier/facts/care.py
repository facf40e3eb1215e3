"""Medical care and its outcome: the level of care, an ambulance, anaphylaxis and a death."""

from collections.abc import Sequence

from foodsignal.classifier.facts.context import SENTENCE, ReportText, get_window_size
from foodsignal.classifier.facts.lexicon import Mention, has_term
from foodsignal_schemas.messages import CARE_LEVELS, CareLevel

# In a report of any hazard, these need no stated link to the food.
_SELF_EVIDENT_LISTS = ("anaphylaxis", "admission", "ambulance")
# The distance, in context windows, from other care to the harm or the meal that explains it.
_MAX_CAUSE_WINDOWS = 2
_LEVEL_BY_LIST: dict[str, CareLevel] = {
    "admission": "admitted",
    "ambulance": "emergency",
    "emergency": "emergency",
    "outpatient": "outpatient",
}
_EVENT_LISTS = ("anaphylaxis", "death", "hospital_stay", *_LEVEL_BY_LIST)


def find_medical_events(report: ReportText, harms: Sequence[Mention]) -> list[Mention]:
    """Return the mentions of care, anaphylaxis or death that are a consequence of the food."""
    events = [
        event
        for event in report.find_affirmed_mentions(*_EVENT_LISTS)
        if not _is_unrelated(report, event)
        and _is_consequence(report, event, harms)
        and (event.list_name != "death" or _is_human_death(report, event))
    ]
    if events and report.is_provider_review():
        return []
    events = [event._replace(list_name=_resolve_stay(report, event)) for event in events]
    # Trouble breathing together with swelling or hives is anaphylaxis by its clinical criteria.
    harm_by_list = {harm.list_name: harm for harm in harms}
    if "breathing" in harm_by_list and harm_by_list.keys() & {"swelling", "rash"}:
        events.append(harm_by_list["breathing"]._replace(list_name="anaphylaxis"))
    return events


def get_care_level(events: Sequence[Mention]) -> CareLevel:
    levels = (_LEVEL_BY_LIST.get(event.list_name, "none") for event in events)
    return max(levels, key=CARE_LEVELS.index, default="none")


def _resolve_stay(report: ReportText, event: Mention) -> str:
    """Return the list that `event` belongs in, given the length of a stay in hospital."""
    if event.list_name == "hospital_stay":
        return "outpatient" if report.has_term("same_day_release") else "admission"
    is_at_hospital = event.list_name == "emergency" or has_term(event.phrase, "hospital")
    if is_at_hospital and report.is_followed_by(event, "overnight_stay", SENTENCE):
        return "admission"
    return event.list_name


def _is_unrelated(report: ReportText, event: Mention) -> bool:
    """Return whether `event` is a landmark, a job, or care for another illness or for a pet."""
    return (
        report.is_preceded_by(event, "landmark")
        or report.is_followed_by(event, "unrelated_care")
        or report.is_preceded_by(event, "animal_patient", SENTENCE)
    )


def _is_consequence(report: ReportText, event: Mention, harms: Sequence[Mention]) -> bool:
    """Return whether `event` came after the food. The cues are in descending order of strength."""
    if (harms and harms[0].start <= event.start) or report.is_followed_by(event, "cause"):
        return True
    if report.is_preceded_by(event, "background", SENTENCE):
        return False
    if report.is_preceded_by(event, "ingestion", SENTENCE):
        return True
    if report.is_followed_by(event, "ordering_afterwards", SENTENCE):
        return False
    if event.list_name in _SELF_EVIDENT_LISTS:
        return True
    if event.list_name == "death" and harms:
        # A bereavement is often only the occasion of a meal, so the illness must be beside it.
        return harms[0].start < report.get_span_around(event, SENTENCE)[1]
    distance = _MAX_CAUSE_WINDOWS * get_window_size(event)
    if harms:
        return harms[0].start - event.end <= distance
    start = max(0, event.start - distance)
    return report.has_evidence_between(start, event.end + distance) and (
        report.is_about_illness
        or report.is_preceded_by(event, "seeking_care")
        or report.is_followed_by(event, "cause", SENTENCE)
        or has_term(report.text[start : event.start], "ingestion")
    )


def _is_human_death(report: ReportText, death: Mention) -> bool:
    has_human_subject = report.is_preceded_by(death, "deceased", SENTENCE)
    return has_human_subject or has_term(death.phrase, "human_death")
