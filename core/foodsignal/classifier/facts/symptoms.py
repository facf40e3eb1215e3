"""Mentions of harm in a report, and the symptoms that they name."""

from collections.abc import Sequence
from typing import get_args

from foodsignal.classifier.facts.context import ReportText
from foodsignal.classifier.facts.lexicon import Mention, has_term, load_lexicon
from foodsignal_schemas.messages import Symptom

SYMPTOMS: tuple[Symptom, ...] = get_args(Symptom)
HARMS = (*SYMPTOMS, "unwell")


def find_harms(report: ReportText) -> list[Mention]:
    """Return the affirmed symptoms, and vaguer terms such as "got sick", in text order."""
    harms = report.find_affirmed_mentions(*HARMS)
    if harms and report.is_provider_review():
        return []
    if report.is_about_illness:
        return harms
    return [harm for harm in harms if not _can_mean_disgust(report, harm)]


def list_symptoms(harms: Sequence[Mention]) -> list[Symptom]:
    # One phrase, such as 上吐下泻, can be in several lists.
    phrases = {harm.phrase for harm in harms}
    return [
        symptom for symptom in SYMPTOMS if any(map(load_lexicon(symptom).contains_phrase, phrases))
    ]


def _can_mean_disgust(report: ReportText, harm: Mention) -> bool:
    return has_term(harm.phrase, "disgust") and not report.is_preceded_by(harm, "falling_ill")
