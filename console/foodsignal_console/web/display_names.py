"""Display names of enumerated values, listed here so that Babel extracts them."""

from foodsignal_schemas.translatable import Translatable

_DISPLAY_NAMES = (
    # Hazards
    Translatable("Illness"),
    Translatable("Foreign object"),
    Translatable("Spoilage"),
    Translatable("Undercooked"),
    Translatable("Hygiene"),
    Translatable("Allergen"),
    Translatable("Chemical"),
    Translatable("Other"),
    # Symptoms and severity factors
    Translatable("Diarrhea"),
    Translatable("Vomiting"),
    Translatable("Nausea"),
    Translatable("Stomach pain"),
    Translatable("Fever"),
    Translatable("Dizziness"),
    Translatable("Rash"),
    Translatable("Swelling"),
    Translatable("Breathing"),
    Translatable("Injury"),
    Translatable("Death"),
    Translatable("Anaphylaxis"),
    Translatable("Hospital admission"),
    Translatable("Ambulance"),
    Translatable("Medical care"),
    Translatable("Sharp object"),
    Translatable("Vulnerable person"),
    # Severities
    Translatable("Notice"),
    Translatable("Warning"),
    Translatable("Critical"),
    # Statuses and resolutions of alerts
    Translatable("Active"),
    Translatable("All"),
    Translatable("Open"),
    Translatable("Acknowledged"),
    Translatable("Snoozed"),
    Translatable("Resolved"),
    Translatable("Confirmed"),
    Translatable("Not confirmed"),
    Translatable("False alarm"),
    Translatable("Expired"),
    Translatable("Withdrawn"),
    # Audit actions that are not also a status
    Translatable("Opened"),
    Translatable("Updated"),
    Translatable("Escalated"),
    Translatable("Lowered"),
    Translatable("Reopened"),
    Translatable("Assigned"),
    Translatable("Noted"),
    Translatable("Dismissed"),
    Translatable("Edited"),
    Translatable("Deleted"),
    Translatable("Restored"),
    Translatable("Moved"),
    Translatable("Rescored"),
    Translatable("Undone"),
    # Orders of the ranking
    Translatable("Priority"),
    Translatable("Risk"),
    # Roles
    Translatable("Producer"),
    Translatable("Viewer"),
    Translatable("Reviewer"),
    Translatable("Admin"),
    # Subscription states
    Translatable("Working"),
    Translatable("Failing"),
    Translatable("Disabled"),
    # Models, their labels, refresh outcomes and the promotion gate's metrics
    Translatable("Safety"),
    Translatable("Safe"),
    Translatable("Unsafe"),
    Translatable("Champion"),
    Translatable("Running"),
    Translatable("Promoted"),
    Translatable("Refused"),
    Translatable("Failed"),
    Translatable("Rolled back"),
    Translatable("Precision"),
    Translatable("Recall"),
    Translatable("Regression recall"),
    Translatable("Regression false-positive rate"),
    Translatable("Stream flag rate"),
)
_DISPLAY_NAMES_BY_TEXT = {name.template: name for name in _DISPLAY_NAMES}
# The fields whose column a user can choose in the browser.
FIELD_LABELS = {
    "text": Translatable("Review text"),
    "merchant_name": Translatable("Merchant name"),
    "merchant_id": Translatable("Merchant id"),
    "created_at": Translatable("Date"),
    "title": Translatable("Review title"),
    "translation": Translatable("Translation"),
    "extra_text": Translatable("Extra text"),
    "id": Translatable("Review id"),
    "author_id": Translatable("Author"),
    "rating": Translatable("Rating"),
    "tags": Translatable("Tags"),
    "address": Translatable("Address"),
    "region": Translatable("Region"),
    "chain_id": Translatable("Chain"),
    "platform": Translatable("Platform"),
    "item": Translatable("Item"),
    "order_id": Translatable("Order id"),
    "url": Translatable("URL"),
    "time_of_day": Translatable("Time of day"),
    "updated_at": Translatable("Date of edit"),
    "retrieved_at": Translatable("Date of retrieval"),
    "is_merchant_reply": Translatable("Merchant reply flag"),
    "deleted": Translatable("Deletion flag"),
}


def get_display_name(code: str) -> Translatable | str:
    """Return "Foreign object" for "foreign_object". An unlisted code has no translation."""
    text = code.replace("_", " ").capitalize()
    return _DISPLAY_NAMES_BY_TEXT.get(text, text)


def get_field_label(field: str) -> Translatable | str:
    return FIELD_LABELS.get(field) or get_display_name(field)
