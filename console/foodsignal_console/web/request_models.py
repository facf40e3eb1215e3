"""Request models that forms and JSON bodies share. Each converts to the input of a service."""

from datetime import tzinfo
from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field, model_validator

from foodsignal.alerts.queries import AlertFilter, StatusFilter
from foodsignal.comments.search import SearchFilter
from foodsignal.inspections.records import MatchDecision
from foodsignal.utils.i18n import Language
from foodsignal_console.services import constants
from foodsignal_console.services.alert_actions import AlertAction
from foodsignal_console.services.ranking import RankingRequest
from foodsignal_console.services.search import restrict_to_days
from foodsignal_console.services.subscriptions import SubscriptionRequest
from foodsignal_console.web.field_types import (
    Day,
    DayCount,
    NoteText,
    Position,
    ResultCount,
    ShortText,
)
from foodsignal_schemas.constants import RankingOrder
from foodsignal_schemas.messages import SAFETY, Hazard, Severity
from foodsignal_trainer.recommender.service import RecommendationRequest


class RequestModel(BaseModel):
    @model_validator(mode="before")
    @classmethod
    def _drop_empty_fields(cls, fields: Any) -> Any:
        """Treat a form's empty fields as missing, except `platform`, whose value can be empty."""
        if not isinstance(fields, dict):
            return fields
        return {name: value for name, value in fields.items() if value != "" or name == "platform"}


class PageQuery(RequestModel):
    limit: Annotated[int, Field(ge=1, le=500)] = 50
    cursor: str | None = None


class AlertQuery(PageQuery):
    status: StatusFilter = Field("active", description="`active` is open or acknowledged.")
    severity: Severity | None = None
    hazard: Hazard | None = None
    region: ShortText | None = None
    assignee: ShortText | None = None
    merchant: ShortText | None = Field(None, description="Part of a name or an id.")
    merchant_id: ShortText | None = None

    def to_filter(self, **overrides: Any) -> AlertFilter:
        return AlertFilter(**self.model_dump(exclude={"limit", "cursor"}) | overrides)


class RecommendationQuery(RequestModel):
    user: ShortText | None = Field(None, description="An author's id, as it was sent.")
    q: str | None = Field(None, max_length=200, description="Keywords, such as a dish.")
    like: ShortText | None = Field(None, description="A merchant's id.")
    region: ShortText | None = None
    unrated: bool = Field(False, description="Only merchants with no rating yet.")
    limit: ResultCount = constants.DEFAULT_RECOMMENDATION_COUNT

    def to_request(self) -> RecommendationRequest:
        return RecommendationRequest(
            self.user, self.q, self.like, self.region, self.unrated, self.limit
        )


class CommentQuery(PageQuery):
    q: str = Field(
        "", max_length=200, description='Words, `prefix*` and `"a phrase"`, which must all appear.'
    )
    merchant: ShortText | None = Field(None, description="Part of a name, or an id.")
    merchant_id: ShortText | None = None
    region: ShortText | None = None
    unsafe: bool | None = None
    hazard: Hazard | None = None
    annotation: ShortText | None = Field(None, description="A label, or `task:label`.")
    since: Day | None = Field(None, description="The first day.")
    until: Day | None = Field(None, description="The last day.")

    def to_filter(self, zone: tzinfo) -> SearchFilter:
        search_filter = SearchFilter(
            self.q,
            merchant_id=self.merchant_id,
            merchant=self.merchant,
            region=self.region,
            unsafe=self.unsafe,
            hazard=self.hazard,
            annotation=self.annotation,
        )
        return restrict_to_days(search_filter, self.since, self.until, zone)


class RankingFilterQuery(RequestModel):
    sort: RankingOrder = "priority"
    region: ShortText | None = None
    hazard: Hazard | None = Field(None, description="Count only the reports of this hazard.")
    severity: Severity | None = Field(None, description="The minimum for a report to count.")
    exclude_unlicensed: bool = Field(
        False, description="Leave out the places that the records lack, or list as unlicensed."
    )
    exclude_inspected_days: int | None = Field(
        None,
        ge=1,
        le=constants.MAX_INSPECTION_AGE_DAYS,
        description="Leave out the places that were inspected in so many days.",
    )

    def to_request(self, **overrides: Any) -> RankingRequest:
        return RankingRequest(**self.model_dump() | overrides)


class RankingQuery(RankingFilterQuery, PageQuery):
    days: DayCount = constants.DEFAULT_PERIOD_DAYS
    until: Day | None = Field(None, description="By default, the last day with comments.")


class MatchDecisionForm(RequestModel):
    merchant_id: ShortText
    establishment_id: ShortText
    is_match: bool

    def to_decision(self, actor: str) -> MatchDecision:
        return MatchDecision(**self.model_dump(), decided_by=actor)


class AlertActionBody(RequestModel):
    action: constants.AlertActionName
    assignee: ShortText = Field("", description="For `assign`. An empty name unassigns the alert.")
    text: NoteText | None = Field(None, description="For `note`.")
    hours: float = Field(
        constants.DEFAULT_SNOOZE_HOURS,
        ge=0,
        le=constants.MAX_SNOOZE_HOURS,
        description="For `snooze`.",
    )
    severity: Severity | None = Field(None, description="For `escalate`.")
    resolution: constants.ManualResolution | None = Field(None, description="For `resolve`.")
    comment_id: ShortText | None = Field(None, description="For `dismiss`.")
    platform: ShortText | None = Field(None, description="Required if several have `comment_id`.")
    seen: int | None = Field(
        None, description="The report count last seen. `resolve` and `snooze` fail if it has risen."
    )

    def to_action(self) -> AlertAction:
        return AlertAction(**self.model_dump())


class CommentReference(RequestModel):
    comment_id: ShortText
    platform: ShortText | None = Field(None, description="Required if several have `comment_id`.")


class LabelBody(CommentReference):
    label: Literal["safe", "unsafe"]
    hazards: list[Hazard] = []
    replaces: Position = Field(
        0, description="The position of the text's label. Required to contradict another person."
    )


class LabelForm(CommentReference):
    """The label button that was pressed. Choosing a hazard implies the label `unsafe`."""

    # FastAPI drops a form's empty fields, so a missing platform is the empty one.
    platform: ShortText = ""
    choice: Literal["safe", "unsafe", Hazard]
    # The label key of the text that the page showed, and the position of that text's label.
    key: Annotated[int, Field(ge=0, lt=2**63)] | None = None
    replaces: Position = 0

    @property
    def label(self) -> str:
        return "safe" if self.choice == "safe" else "unsafe"

    @property
    def hazards(self) -> list[str]:
        return [] if self.choice in ("safe", "unsafe") else [self.choice]


class SubscriptionBody(RequestModel):
    name: ShortText
    url: ShortText = Field(description="A webhook or bot URL, stream:NAME, or an Apprise URL.")
    secret: ShortText | None = None
    severity: Severity = Field(
        constants.DEFAULT_SUBSCRIPTION_SEVERITY, description="The minimum severity that is sent."
    )
    hazards: list[Hazard] = []
    regions: list[ShortText] = []
    chains: list[ShortText] = []
    merchants: list[ShortText] = []
    language: Language = "en"
    digest_minutes: int | None = Field(None, ge=1, le=constants.MAX_DIGEST_MINUTES)

    def to_request(self) -> SubscriptionRequest:
        return SubscriptionRequest(**self.model_dump())


class WatchTermBody(RequestModel):
    term: ShortText
    severity: Severity = constants.DEFAULT_WATCH_TERM_SEVERITY


class PromotionBody(RequestModel):
    name: ShortText
    reason: ShortText = ""


class RollbackBody(RequestModel):
    task: ShortText = SAFETY
    champion: ShortText | None = Field(None, description="Fail unless this is the champion.")
    reason: ShortText = ""
