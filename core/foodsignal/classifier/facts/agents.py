"""Whether the text confirms an allergen or a chemical: the hazards that are warnings alone.

A model's hazard type is its best guess among eight, and is often wrong for these two rare ones. A
weak cue in the text is enough to confirm that guess, and an explicit statement replaces it.
"""

from collections.abc import Sequence

from foodsignal.classifier.facts.context import CLAUSE, SENTENCE, ReportText, get_window_size
from foodsignal.classifier.facts.lexicon import Mention, has_term

_ALLERGIC_SYMPTOMS = ("rash", "swelling", "breathing")
# The distance, in context windows, from an allergy to the words that say what was served.
_MAX_INCIDENT_WINDOWS = 2


def find_allergen(report: ReportText, harms: Sequence[Mention]) -> Mention | None:
    """Return the words that tell of an allergic reaction, or of an allergen wrongly served."""
    is_predicted = "allergen" in report.hazards
    symptom = next((harm for harm in harms if harm.list_name in _ALLERGIC_SYMPTOMS), None)
    for cue in report.find_mentions("allergic_reaction", "allergy", "allergen_request"):
        if cue.list_name == "allergic_reaction":
            if report.is_affirmed(cue):
                return cue
        elif not report.is_preceded_by(cue, "no_allergy") and (
            symptom or _is_incident(report, cue, harms)
        ):
            return cue
    symptom_kinds = {harm.list_name for harm in harms}.intersection(_ALLERGIC_SYMPTOMS)
    if not is_predicted:
        return symptom if len(symptom_kinds) > 1 else None
    weak_cues = report.find_affirmed_mentions("possible_reaction", "anaphylaxis")
    if report.has_term("allergen_disclosure"):
        weak_cues += report.find_mentions("allergen_food")
    return symptom or next(iter(weak_cues), None)


def find_chemical(report: ReportText, harms: Sequence[Mention]) -> Mention | None:
    """Return the name of a chemical that the food contained, or tasted or smelled of."""
    is_predicted = "chemical" in report.hazards
    list_names = ("toxicant", "chemical", *(["possible_chemical"] if is_predicted else []))
    for cue in report.find_affirmed_mentions(*list_names):
        if cue.list_name == "toxicant":
            return cue
        if report.is_preceded_by(cue, "chemical_not_in_food"):
            continue
        if not harms and _describes_flavoring(report, cue):
            continue
        if is_predicted and report.is_in_evidence(cue):
            return cue
        if has_term(report.get_text_around(cue, CLAUSE), "contamination"):
            return cue
    return None


def _describes_flavoring(report: ReportText, cue: Mention) -> bool:
    """Return whether the chemical `cue` only expresses dislike of an artificial flavouring."""
    sentence = report.get_text_around(cue, SENTENCE)
    return has_term(cue.phrase, "vague_chemical") and has_term(sentence, "flavoring")


def _is_incident(report: ReportText, cue: Mention, harms: Sequence[Mention]) -> bool:
    """Return whether the allergy or request `cue` was disregarded, and is not merely mentioned."""
    is_predicted = "allergen" in report.hazards
    is_allergy = cue.list_name == "allergy"
    distance = _MAX_INCIDENT_WINDOWS * get_window_size(cue)
    start = cue.start - len(report.get_text_before(cue, SENTENCE))
    if has_term(report.text[start : cue.end + distance], "allergen_served"):
        return is_predicted or is_allergy
    window = report.text[max(0, cue.start - distance) : cue.end + distance]
    if not (harms or has_term(window, "possible_exposure")):
        return False
    # In a long review, an allergy far from the evidence is only something about its author.
    return is_predicted and is_allergy and report.has_evidence_between(start, cue.end + distance)
