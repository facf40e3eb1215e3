"""Combining the facts of two versions of one comment."""

from foodsignal_schemas.messages import CARE_LEVELS, Facts


def merge_facts(original: Facts, revision: Facts) -> Facts:
    """Return facts that state every harm in `original` or in `revision`."""
    # The object that is named must be the sharp one, if only one of the two is sharp.
    prefers_revision = revision.sharp_object > original.sharp_object or not original.object
    return Facts(
        symptoms=list(dict.fromkeys(original.symptoms + revision.symptoms)),
        foods=list(dict.fromkeys(original.foods + revision.foods)),
        people_ill=max(original.people_ill or 0, revision.people_ill or 0) or None,
        onset_hours=original.onset_hours or revision.onset_hours,
        medical_care=original.medical_care or revision.medical_care,
        sharp_object=original.sharp_object or revision.sharp_object,
        vulnerable_person=original.vulnerable_person or revision.vulnerable_person,
        care=max(original.care, revision.care, key=CARE_LEVELS.index),
        ambulance=original.ambulance or revision.ambulance,
        anaphylaxis=original.anaphylaxis or revision.anaphylaxis,
        death=original.death or revision.death,
        person_at_risk=original.person_at_risk or revision.person_at_risk,
        object=revision.object if prefers_revision else original.object,
    )
