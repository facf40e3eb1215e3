"""Settings, read from FOODSIGNAL_<NAME> variables."""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any, Literal, Self
from zoneinfo import ZoneInfo

from pydantic import (
    Field,
    PositiveFloat,
    PositiveInt,
    SecretStr,
    ValidationError,
    field_validator,
    model_validator,
)
from pydantic_settings import BaseSettings, SettingsConfigDict

from foodsignal_schemas.decoding import Decoder
from foodsignal_schemas.errors import UserError
from foodsignal_schemas.field_mapping import FieldMapping
from foodsignal_schemas.timestamps import DateOrder

ENV_PREFIX = "FOODSIGNAL_"
_BROKER_PATTERN = r"(kafkas?://)?([\w.-]+|\[[\da-fA-F:]+\])(:\d{1,5})?/?"
_REGISTRY_URL_PATTERN = r"https?://(\S+@)?([\w.-]+|\[[\da-fA-F:]+\])(:\d{1,5})?(/[^\s@?#,]*)?"
_TOKEN_URL_PATTERN = r"https://[^\s@]+|http://(localhost|127\.0\.0\.1)(:\d+)?/[^\s@]*"
_Probability = Annotated[float, Field(gt=0, lt=1)]
_Duration = Annotated[int, Field(gt=0, le=3650)]
_KAFKA_NAME_PATTERN = "[A-Za-z0-9._-]{1,249}"
# Each may instead be read from the file that FOODSIGNAL_<NAME>_FILE names.
SECRET_SETTINGS = (
    "database_url",
    "redis_url",
    "kafka_password",
    "schema_registry_url",
    "schema_registry_token",
    "pseudonym_key",
)


class Settings(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix=ENV_PREFIX, env_ignore_empty=True, frozen=True, use_attribute_docstrings=True
    )

    home: Path = Path("~/.foodsignal")
    """The directory for the embedded database and the model bundles."""
    database_url: SecretStr | None = None
    """The Postgres URL, `postgresql://user:password@host/name`. libpq parameters such as
    `?sslmode=verify-full` are passed through. Without it, data is stored in SQLite in the home
    directory."""
    kafka_url: str | None = None
    """The brokers, as `kafka://host:9092`, or `kafkas://` for TLS. Separate several with commas."""
    redis_url: SecretStr | None = None
    """The Redis URL, `redis://:password@host:6379/0`, or `rediss://` for TLS. Redis Cluster is not
    supported. Without it, events for Redis wait in the outbox."""
    kafka_topic: Annotated[
        str, Field(pattern=f"^{_KAFKA_NAME_PATTERN}(, *{_KAFKA_NAME_PATTERN})*$")
    ] = "comments"
    """The topics to read comments from, separated by commas. `produce` writes to the first."""
    kafka_group: Annotated[str, Field(pattern=f"^{_KAFKA_NAME_PATTERN}$")] = "foodsignal"
    """The workers' consumer group. A new group starts from the earliest offset."""
    kafka_partitions: PositiveInt = 12
    """The number of partitions for a topic that has to be created."""
    kafka_replication_factor: Annotated[int, Field(gt=0, lt=2**15)] | None = None
    """The replication factor for a topic that has to be created. The default is the brokers'
    `default.replication.factor`."""
    fields: str = ""
    """The [paths of the fields](guides/platform.md#name-the-fields) in JSON messages, as in
    `text=review.body,merchant_id=shop.id`. The paths after `[name]` apply to that topic only."""
    kafka_username: str | None = None
    """The SASL username, or the client id for `OAUTHBEARER`."""
    kafka_password: SecretStr | None = None
    """The SASL password, or the client secret for `OAUTHBEARER`."""
    kafka_mechanism: Literal["SCRAM-SHA-512", "SCRAM-SHA-256", "PLAIN", "OAUTHBEARER"] = (
        "SCRAM-SHA-512"
    )
    """The SASL mechanism: `SCRAM-SHA-512`, `SCRAM-SHA-256`, `PLAIN` or `OAUTHBEARER`. The last two
    require TLS."""
    kafka_oauth_token_url: str | None = None
    """The HTTPS token endpoint for `OAUTHBEARER`, which uses the client credentials grant."""
    kafka_oauth_scope: str | None = None
    """The scope to request from the token endpoint."""
    kafka_oauth_extensions: Annotated[
        str, Field(pattern=r"^([A-Za-z]+=[^,\s]+(, *[A-Za-z]+=[^,\s]+)*)?$")
    ] = ""
    """The SASL extensions for `OAUTHBEARER`, as in `logicalCluster=lkc-1,identityPoolId=pool-1`."""
    kafka_ca_file: Path | None = None
    """A PEM file with the certificate authority that signed the brokers' certificates. The default
    is the system's trust store."""
    kafka_client_certificate: Path | None = None
    """A PEM file with a client certificate and its key, for brokers that require one."""
    schema_registry_url: SecretStr | None = None
    """The [schema registry](guides/platform.md#avro-protobuf-and-json-schema), as `https://host`,
    or `https://user:password@host` for basic authentication."""
    schema_registry_token: SecretStr | None = None
    """A bearer token for the schema registry."""
    schema_registry_ca_file: Path | None = None
    """A PEM file with the certificate authority that signed the schema registry's certificate. The
    default is the system's trust store."""
    redis_stream: str = "foodsignal:alerts"
    """The Redis Stream to which alert events are added."""
    console_url: Annotated[str, Field(pattern=r"^https?://[^/\s@?#]+/?$")] = "http://127.0.0.1:8000"
    """The base URL of sign-in links and of links in events, such as `https://foodsignal.example`.
    If it is not set, the address of the most recently started console is used."""
    model: Path | None = None
    """A bundle directory, or `starter`, to use instead of the champion. This process then ignores
    model promotions."""
    threshold: Annotated[float, Field(gt=0, le=1)] | None = None
    """The score at or above which a comment is a report. The default is the model's threshold, and
    its model card shows the effect of other values."""
    device: Annotated[str, Field(pattern=r"^(auto|cpu|cuda(:(0|[1-9][0-9]?))?)$")] = "auto"
    """The [device that runs neural networks](speed.md#on-a-gpu): `cpu`, `cuda` or `cuda:N`. `auto`
    selects the first GPU if it is usable, and otherwise the CPU."""
    model_store: str | None = None
    """Where the registry stores bundles: a directory that all machines share, or an fsspec URL such
    as `s3://bucket/models`, whose driver you must install. The default is `models` in the home
    directory."""
    annotate: Literal["all", "flagged"] = "all"
    """Which comments the promoted models of other tasks annotate: `all`, or only the `flagged`."""
    refresh_labels: PositiveInt = 100
    """The number of new labels that starts a model refresh."""
    refresh_hours: PositiveFloat = 24
    """The number of hours after which any new label starts a model refresh."""
    cluster_hours: _Duration = 72
    """The window, in hours, within which illness reports can form a cluster."""
    cluster_chance: _Probability = 0.001
    """The p-value at or below which a cluster of illness reports is critical. Raise it to detect
    more clusters."""
    excess_days: _Duration = 7
    """The window, in days, of the excess, chain and item rules."""
    excess_chance: _Probability = 0.005
    """The p-value at or below which the excess, chain and item rules raise a warning."""
    food_days: _Duration = 7
    """The longest window, in days, of the food rule, which tests shorter ones too."""
    food_chance: _Probability = 0.005
    """The p-value at or below which the food rule raises a warning. A
    [stricter limit](alerts.md#one-food-at-several-merchants) follows from it for few reports and
    for staples."""
    food_merchants: Annotated[int, Field(ge=2, le=1_000_000)] = 3
    """The minimum number of merchants whose illness reports must name an ingredient for the food
    rule."""
    least_excess: Annotated[float, Field(gt=0, le=1000)] = 3
    """The minimum ratio of observed to expected reports for the cluster, excess, chain, item and
    food rules."""
    history_days: _Duration = 90
    """The number of days from which the baseline report rates of a merchant and its peers, and the
    usual share of an ingredient, are computed."""
    usual_report_rate: _Probability = 0.01
    """The number of reports per comment that is assumed until the platform has enough comments to
    estimate it."""
    quiet_days: _Duration = 14
    """The number of days without a report after which a notice expires. A new report within this
    period reopens a resolved alert."""
    allow_private_webhooks: bool = False
    """Whether subscriptions may use plain HTTP and reach private and loopback addresses."""
    pseudonyms: bool = True
    """Whether author ids are stored as [keyed pseudonyms](data.md#what-is-kept-of-people)."""
    pseudonym_key: Annotated[SecretStr, Field(min_length=16)] | None = None
    """The pseudonym key, of at least 16 characters. Set it before the first comment is stored, to
    the same value in every process. By default a key is generated on first use."""
    mask_phones: bool = True
    """Whether phone numbers are masked in the quotes of alert events."""
    retention_days: Annotated[int, Field(gt=0, le=36_500)] | None = None
    """If set, a daily job [deletes](data.md#retention) data that was stored more than this many
    days ago."""
    timezone: ZoneInfo = ZoneInfo("UTC")
    """The time zone for input times that have no UTC offset, and for displayed times."""
    date_order: DateOrder | None = None
    """`dmy` or `mdy`: how to read a date such as 1/2/2026 when no other date in its file shows the
    order."""
    batch_size: PositiveInt = 2_000
    """The maximum number of comments in one transaction. A worker takes fewer when classifying or
    storing them would take over two seconds."""
    stuck_seconds: PositiveFloat = 300
    """A worker that makes no progress for this many seconds exits with status 70."""
    log_format: Literal["text", "json"] | None = None
    """The log format of long-running commands: `text` or `json`. The default is `text` on a
    terminal, and otherwise `json`."""

    _mapping_topic: str | None = None

    @field_validator("home", "model")
    @classmethod
    def _expand_home_directory(cls, path: Path | None) -> Path | None:
        return path and path.expanduser()

    @field_validator("fields")
    @classmethod
    def _validate_field_mapping(cls, setting: str) -> str:
        FieldMapping.from_string(setting)
        return setting

    @field_validator("kafka_url")
    @classmethod
    def _validate_kafka_url(cls, url: str | None) -> str | None:
        if url and not all(re.fullmatch(_BROKER_PATTERN, part) for part in re.split("[,;] *", url)):
            raise ValueError("write it as kafka://host:9092 or, for TLS, kafkas://host:9093")
        return url

    @field_validator("kafka_oauth_token_url")
    @classmethod
    def _validate_token_url(cls, url: str | None) -> str | None:
        if url and not re.fullmatch(_TOKEN_URL_PATTERN, url):
            raise ValueError("write it as https://host/path, without credentials")
        return url

    @field_validator("schema_registry_url")
    @classmethod
    def _validate_registry_url(cls, url: SecretStr | None) -> SecretStr | None:
        if url and not re.fullmatch(_REGISTRY_URL_PATTERN, url.get_secret_value()):
            raise ValueError("write one URL, as https://host or https://user:password@host")
        return url

    @field_validator("schema_registry_token")
    @classmethod
    def _validate_registry_token(cls, token: SecretStr | None) -> SecretStr | None:
        # The HTTP client's error for an invalid header would quote the token.
        if token and not re.fullmatch("[!-~]+", token.get_secret_value()):
            raise ValueError("write only the token, in ASCII and without spaces")
        return token

    @property
    def brokers(self) -> list[str]:
        if not self.kafka_url:
            raise UserError("this needs Kafka; set FOODSIGNAL_KAFKA_URL to kafka://host:9092")
        parts = re.split("[,;] *", self.kafka_url)
        return [part.rpartition("://")[2].rstrip("/") for part in parts]

    @property
    def kafka_uses_tls(self) -> bool:
        return "kafkas://" in (self.kafka_url or "")

    @property
    def topics(self) -> list[str]:
        return list(dict.fromkeys(re.split(", *", self.kafka_topic)))

    @model_validator(mode="after")
    def _validate_kafka_security(self) -> Self:
        if bool(self.kafka_username) != bool(self.kafka_password):
            raise UserError("FOODSIGNAL_KAFKA_USERNAME and FOODSIGNAL_KAFKA_PASSWORD go together")
        has_plain_password = self.kafka_password and self.kafka_mechanism == "PLAIN"
        requires_tls = has_plain_password or self.kafka_ca_file or self.kafka_client_certificate
        if requires_tls and self.kafka_url and not self.kafka_uses_tls:
            raise UserError(
                "a certificate or a PLAIN password needs TLS; write FOODSIGNAL_KAFKA_URL as kafkas://"
            )
        return self

    @model_validator(mode="after")
    def _validate_kafka_oauth(self) -> Self:
        if self.kafka_mechanism != "OAUTHBEARER" and not self.kafka_oauth_token_url:
            return self
        has_client = self.kafka_oauth_token_url and self.kafka_username
        is_cleartext = self.kafka_url and not self.kafka_uses_tls
        if self.kafka_mechanism != "OAUTHBEARER" or not has_client or is_cleartext:
            raise UserError(
                "OAuth needs FOODSIGNAL_KAFKA_MECHANISM=OAUTHBEARER, a kafkas:// URL, "
                "FOODSIGNAL_KAFKA_OAUTH_TOKEN_URL, and the client's id and secret in "
                "FOODSIGNAL_KAFKA_USERNAME and FOODSIGNAL_KAFKA_PASSWORD"
            )
        return self

    def build_console_link(self, path: str) -> str:
        return self.console_url.rstrip("/") + path

    @property
    def sqlite_path(self) -> Path:
        return self.home / "foodsignal.db"

    @property
    def field_mapping(self) -> FieldMapping:
        mapping = FieldMapping.from_string(self.fields)
        return mapping.get_topic_mapping(self._mapping_topic) if self._mapping_topic else mapping

    def with_topic_mapping(self, topic: str) -> Self:
        """Return a copy in which the field mapping of `topic` applies to every source."""
        copy = self.model_copy()
        copy._mapping_topic = topic
        return copy

    @property
    def decoder(self) -> Decoder:
        return Decoder(self.timezone, self.date_order, self.field_mapping)


def _read_secret_files() -> Iterator[tuple[str, str]]:
    """Yield the name and value of each secret setting whose `_FILE` variable is set."""
    for name in SECRET_SETTINGS:
        variable = f"{ENV_PREFIX}{name.upper()}"
        if path := os.environ.get(f"{variable}_FILE"):
            yield name, _read_secret_file(Path(path), variable)


def _read_secret_file(path: Path, variable: str) -> str:
    # The errors omit `path`, which may be the secret itself, set by mistake.
    if os.environ.get(variable):
        raise UserError("both {variable} and {variable}_FILE are set; unset one", variable=variable)
    try:
        secret = path.read_text(encoding="utf-8-sig").strip()
    except (OSError, UnicodeError) as error:
        raise UserError(
            "cannot read the file that {variable}_FILE names: {cause}",
            variable=variable,
            cause=getattr(error, "strerror", "it is not text"),
        ) from None
    # A failed mount would otherwise silently select the embedded database.
    if not secret:
        raise UserError("the file that {variable}_FILE names is empty", variable=variable)
    return secret


def load_settings(**overrides: Any) -> Settings:
    """Read the settings from the environment and `overrides`. Raises `UserError` if invalid."""
    values: dict[str, Any] = dict(_read_secret_files()) | overrides
    try:
        return Settings(**values)
    except ValidationError as validation_error:
        # Not the whole error: it quotes the value, which may hold a password.
        error = validation_error.errors()[0]
        variable = ENV_PREFIX + str(error["loc"][0]).upper()
        cause = error["msg"].removeprefix("Value error, ")
        raise UserError("{name}: {cause}", name=variable, cause=cause) from None
