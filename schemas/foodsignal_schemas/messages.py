"""The messages that packages exchange with each other and publish to users."""

from datetime import datetime
from hashlib import blake2b
from typing import Annotated, Literal, get_args

from msgspec import Meta, Struct

from foodsignal_schemas.constants import SAFETY as SAFETY
from foodsignal_schemas.constants import Hazard as Hazard
from foodsignal_schemas.constants import Severity as Severity

HAZARDS: tuple[Hazard, ...] = get_args(Hazard)

SEVERITIES: tuple[Severity, ...] = get_args(Severity)
Rule = Literal[
    "report", "severe_report", "watch_term", "excess", "chain", "item", "food", "cluster", "person"
]
Resolution = Literal["confirmed", "not_confirmed", "false_alarm", "expired", "withdrawn"]
EventType = Literal[
    "alert.opened", "alert.escalated", "alert.updated", "alert.acknowledged", "alert.resolved"
]
Score = Annotated[float, Meta(ge=0, le=1)]
Span = tuple[int, int]
# A comment's id and platform.
CommentKey = tuple[str, str]

SAFE, UNSAFE = SAFETY_LABELS = ("safe", "unsafe")


def compute_stable_id(*parts: str) -> str:
    """Return a digest of `parts` that is the same in every process and release."""
    joined = "\0".join(parts).encode(errors="surrogatepass")
    return blake2b(joined, digest_size=16).hexdigest()


class Record(Struct, gc=False):
    """One raw message, from a Kafka partition or from a row of a file."""

    value: bytes | None
    source: str
    offset: int
    partition: int | None = None
    timestamp: datetime | None = None
    # Set by the file reader when a row could not be turned into a message.
    problem: str | None = None
    # Set by `OrderedRecords` on a row with no id, time or author: the number of earlier such rows
    # with the same merchant and text.
    occurrence: int = 0
    # Identifies a message that has neither a Kafka position nor an `occurrence`: one in an HTTP
    # request, or a retried reject.
    nonce: str = ""

    @property
    def position(self) -> str:
        if self.partition is None:
            return f"{self.source} row {self.offset}"
        return f"{self.source}[{self.partition}]@{self.offset}"


class Comment(Struct, gc=False, omit_defaults=True):
    """A decoded comment: ids are text, times are UTC, and the database accepts every value."""

    id: str
    merchant_id: str
    text: str
    created_at: datetime
    platform: str = ""
    updated_at: datetime | None = None
    author_id: str | None = None
    merchant_name: str | None = None
    chain_id: str | None = None
    region: str | None = None
    item: str | None = None
    rating: float | None = None
    address: str | None = None
    # As sent. Pass it through `urls.get_http_url` before using it as a link.
    url: str | None = None
    order_id: str | None = None
    deleted: bool = False
    # Whether `created_at` is an estimate, as for "3 weeks ago" or a row without a date.
    time_is_approximate: bool = False
    # Whether that estimate is only a substitute for a missing date, which must not be shown.
    is_undated: bool = False

    @property
    def key(self) -> CommentKey:
        return self.id, self.platform

    @property
    def written_at(self) -> datetime:
        return self.updated_at or self.created_at


Symptom = Literal[
    "diarrhea",
    "vomiting",
    "nausea",
    "stomach_pain",
    "fever",
    "dizziness",
    "rash",
    "swelling",
    "breathing",
    "injury",
]
# In ascending order. `emergency` is an emergency department or an ambulance, without admission.
CareLevel = Literal["none", "outpatient", "emergency", "admitted"]
CARE_LEVELS: tuple[CareLevel, ...] = get_args(CareLevel)
RiskGroup = Literal["pregnant", "child", "elderly", "immunocompromised"]


class Facts(Struct, omit_defaults=True):
    """The details that a report states besides its hazard. Unstated details are omitted."""

    symptoms: list[Symptom] = []
    foods: Annotated[list[str], Meta(description="The foods named, as spelled in the text.")] = []
    people_ill: int | None = None
    onset_hours: Annotated[
        float | None, Meta(description="The hours between eating and falling ill.")
    ] = None
    medical_care: Annotated[
        bool, Meta(description="Whether anyone received medical care of any level.")
    ] = False
    sharp_object: bool = False
    vulnerable_person: Annotated[
        bool, Meta(description="Whether someone in a risk group ate the food or was harmed.")
    ] = False
    care: Annotated[
        CareLevel, Meta(description="The highest level of medical care that anyone received.")
    ] = "none"
    ambulance: bool = False
    anaphylaxis: bool = False
    death: bool = False
    person_at_risk: Annotated[
        RiskGroup | None, Meta(description="The risk group of the vulnerable person.")
    ] = None
    object: Annotated[
        str | None, Meta(description="The foreign object, as spelled in the text.")
    ] = None

    def __post_init__(self) -> None:
        # A flag can be set without its detail, as in facts stored before the detail existed.
        self.medical_care |= self.care != "none"
        self.vulnerable_person |= self.person_at_risk is not None


class Verdict(Struct, gc=False):
    """Whether a comment reports a food-safety problem, with its hazards and evidence."""

    id: str
    unsafe: bool
    score: Score
    hazards: list[Hazard]
    evidence: Annotated[
        list[Span],
        Meta(
            description="Spans of the text as sent, as [start, end) offsets in code points. A "
            "title and each tag follow the text, on separate lines."
        ),
    ]
    model: str
    facts: Facts | None = None


class Annotation(Struct, gc=False):
    """The prediction of a model for a task other than safety."""

    id: str
    label: str
    score: Score
    model: str


class Quote(Struct):
    """The evidence from one comment. `text` is untrusted input: escape it before display."""

    comment_id: str
    platform: str
    text: str
    edited: Annotated[
        bool, Meta(description="Whether the author has since edited the comment that this quotes.")
    ] = False
    order_id: Annotated[str | None, Meta(description="The order that the comment is about.")] = None
    url: Annotated[
        str | None,
        Meta(description="The comment's URL as sent. Check its scheme before linking to it."),
    ] = None
    address: Annotated[str | None, Meta(description="The address that the comment gives.")] = None
    deleted: Annotated[bool, Meta(description="Whether the comment has since been deleted.")] = (
        False
    )


class Reason(Struct, frozen=True, omit_defaults=True):
    """Why a rule fired, as structured values that can be shown in any language."""

    rule: Rule
    about: Annotated[
        str | None,
        Meta(description="The watch term, chain, item, ingredient or severity factor."),
    ] = None
    hazard: Hazard | None = None
    reports: int = 1
    hours: int | None = None
    expected: float | None = None
    people_ill: Annotated[
        int | None, Meta(description="The number of people ill, if it is the severity factor.")
    ] = None
    merchants: Annotated[
        int | None, Meta(description="The number of merchants behind a `food` warning.")
    ] = None


class AlertEvent(Struct):
    """A change to an alert. Delivery is at least once; `id` is the same each time."""

    id: str
    type: EventType
    alert_id: str
    sequence: Annotated[
        int, Meta(description="The event's number within its alert, starting at 1.")
    ]
    merchant_id: str
    merchant_name: str | None
    region: str | None
    chain_id: str | None
    severity: Severity
    rule: Rule
    why: str
    reason: Annotated[
        Reason,
        Meta(description="The alert's reason, or in `alert.updated` that of the quoted report."),
    ]
    at: Annotated[
        datetime, Meta(description="When the comment was written, or when the person acted.")
    ]
    comment_ids: Annotated[
        list[str],
        Meta(description="The ids of up to 20 reports. The one that caused the event is last."),
    ]
    hazards: list[Hazard]
    quotes: list[Quote]
    by: Annotated[str | None, Meta(description="The person who acted, or null if a rule did.")]
    resolution: Resolution | None
    link: str | None
    report_count: Annotated[
        int | None, Meta(description="The total number of reports. `comment_ids` may list fewer.")
    ] = None
    changes: Annotated[
        list[str],
        Meta(
            description="What is new: hazards, severity factors and watch terms, `recurrence` "
            "for a report after a quiet period, `suspected_cluster` or `shared_food` for a rule "
            "that fired without raising the severity, or `report_moved` for a merchant correction."
        ),
    ] = []
    time_is_approximate: Annotated[
        bool, Meta(description="Whether `at` is an estimate, as for a relative or missing date.")
    ] = False


class Summary(Struct, tag="summary"):
    """The outcome of processing messages. The last four counts add up to `received`."""

    received: int = 0
    stored: int = 0
    duplicates: int = 0
    skipped: int = 0
    rejected: int = 0

    def __str__(self) -> str:
        return ", ".join(f"{getattr(self, name):,} {name}" for name in self.__struct_fields__)

    def add_counts(self, other: "Summary") -> None:
        for name in self.__struct_fields__:
            setattr(self, name, getattr(self, name) + getattr(other, name))
