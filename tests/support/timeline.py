"""Comments at given hours through the real pipeline, with verdicts that keywords determine."""

import itertools
from datetime import timedelta

from foodsignal.alerts.actions import AlertActions
from foodsignal.alerts.queries import get_alert_detail
from foodsignal.settings import Settings
from foodsignal.storage.database import Database
from foodsignal_schemas.messages import HAZARDS, Facts, Record, Verdict
from foodsignal_streamer.pipeline import Pipeline
from tests.support.comments import START, encode_message

DAY = 24
# Two results of `summarize_event` that many tests expect.
NOTICE = "opened notice report"
CLUSTER = "escalated critical cluster"


class KeywordModel:
    """Flags a text that contains a hazard's name.

    The words `hospital`, `admitted`, `sharp`, `several` and `many` add facts.
    """

    name = "dictated"

    def classify(self, texts, ids):
        return list(map(self._classify_text, texts, ids, strict=True))

    def _classify_text(self, text, comment_id):
        words = text.split()
        hazards = [hazard for hazard in HAZARDS if hazard in words]
        if not hazards:
            return Verdict(comment_id, False, 0.0, [], [], self.name)
        facts = Facts(
            medical_care="hospital" in words,
            sharp_object="sharp" in words,
            people_ill=30 if "many" in words else 3 if "several" in words else None,
            care="admitted" if "admitted" in words else "none",
        )
        return Verdict(comment_id, True, 1.0, hazards, [(0, len(text))], self.name, facts)


class Timeline:
    """A pipeline and an inspector on one database. Times are in hours after `START`."""

    def __init__(self, settings, database):
        self.settings = settings
        self.database = database
        self.pipeline = Pipeline(settings, database, KeywordModel)
        self.person = AlertActions("inspector", settings, database)
        self.events = []
        self._numbers = itertools.count(1)

    def make_message(self, hour, words, **fields):
        """Return a message about the merchant `m`, with a unique id, author and text."""
        number = next(self._numbers)
        return {
            "id": f"c{number}",
            "merchant_id": "m",
            "author_id": f"a{number}",
            "text": f"{words} in a text numbered {number}",
            "created_at": to_timestamp(hour).isoformat(),
            **fields,
        }

    def make_messages(self, hours, words, **fields):
        return [self.make_message(hour, words, **fields) for hour in hours]

    def make_safe_messages(self, count, start_hour, end_hour, **fields):
        hours = (start_hour + (end_hour - start_hour) * index / count for index in range(count))
        return self.make_messages(hours, "tasty", **fields)

    def send_messages(self, messages, arrival_hour=0, **options):
        """Process `messages` as one batch, and return a summary of each emitted event."""
        arrived_at = to_timestamp(arrival_hour)
        records = [
            Record(encode_message(message), "test", 0, 0, arrived_at) for message in messages
        ]
        events = self.pipeline.process_records(records, **options).events
        self.events += events
        return list(map(summarize_event, events))

    def send_comment(self, hour, words, **fields):
        return self.send_messages([self.make_message(hour, words, **fields)])

    def send_edit(self, message, words):
        """Send `message` again from the same author with a new text."""
        text = f"{words} in an edit numbered {next(self._numbers)}"
        return self.send_messages([message | {"text": text}])

    def get_alert(self, reference="m"):
        return get_alert_detail(self.database, reference).case

    def get_audit_trail(self, reference="m"):
        """Return the action and the person of each audit entry, except the `reported` ones."""
        entries = get_alert_detail(self.database, reference).audit
        return [(entry.action, entry.person) for entry in entries if entry.action != "reported"]


def create_timeline():
    """Return a timeline on a temporary SQLite database, for tests that do not depend on SQL."""
    return Timeline(Settings(), Database.create_temporary())


def to_timestamp(hour):
    return START + timedelta(hours=hour)


def summarize_event(event):
    """Return a string such as "opened notice report" or "resolved expired"."""
    event_type = event.type.removeprefix("alert.")
    if event.resolution:
        return f"{event_type} {event.resolution}"
    return f"{event_type} {event.severity} {event.rule}"
