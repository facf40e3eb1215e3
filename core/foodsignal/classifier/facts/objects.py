"""The foreign object in the food, and whether it is sharp."""

from collections.abc import Sequence
from operator import attrgetter
from typing import NamedTuple

from foodsignal.classifier.facts.context import CLAUSE, ReportText
from foodsignal.classifier.facts.lexicon import Mention, has_term


class ForeignObject(NamedTuple):
    mention: Mention
    is_sharp: bool


def find_foreign_object(report: ReportText, harms: Sequence[Mention]) -> ForeignObject | None:
    """Return the first sharp object in the food, or else the first other object."""
    has_cut = any(has_term(harm.phrase, "cut") for harm in harms if harm.list_name == "injury")
    objects = [
        ForeignObject(mention, _is_sharp(report, mention, has_cut))
        for mention in report.find_mentions("sharp", "hard_object", "soft_object")
        if _is_in_food(report, mention, has_cut)
        and (report.is_affirmed(mention) or report.is_preceded_by(mention, "presupposition"))
    ]
    return max(objects, key=attrgetter("is_sharp"), default=None)


def _is_sharp(report: ReportText, mention: Mention, has_cut: bool) -> bool:
    if mention.list_name != "hard_object":
        return mention.list_name == "sharp"
    return has_cut or has_term(report.get_text_around(mention, CLAUSE), "sharpness")


def _is_in_food(report: ReportText, mention: Mention, has_cut: bool) -> bool:
    if report.is_preceded_by(mention, "likeness") or report.is_followed_by(mention, "not_in_food"):
        return False
    if has_cut or has_term(report.get_text_around(mention, CLAUSE), "discovery"):
        return True
    return "foreign_object" in report.hazards and report.is_in_evidence(mention)
