"""Confirmations that a redirect passes to the next page."""

from enum import Enum

from foodsignal_schemas.translatable import Translatable


class Notice(Enum):
    """The cookie holds only a member's name, so it cannot put arbitrary text on a page."""

    COLUMNS_MISSING = Translatable("A required column is missing")
    DONE = Translatable("Done")
    LABEL_SAVED = Translatable("Label saved")
    LABEL_REMOVED = Translatable("Label removed")
    MODEL_CHANGED = Translatable("Workers will switch to the model within seconds")
    NOTHING_SELECTED = Translatable("Select an alert first")
    PASSWORD_SAVED = Translatable("Password saved")
    PREVIEW_UPDATED = Translatable("Preview updated")
    REPORT_DISMISSED = Translatable("Report dismissed")
    RULES_SAVED = Translatable("Saved. Workers apply the rules from their next batch")
    ALERTS_SKIPPED = Translatable("Some alerts had changed and were skipped")
    TEST_DELIVERED = Translatable("Test message delivered")
