"""Defaults, limits and choices that every interface shares.

`--help` imports this module, so it must import nothing slow. Limits on the size of input are in
`foodsignal_schemas.limits`.
"""

from typing import Final, Literal

# Plain aliases, because Typer and the OpenAPI document need the values inline.
AlertActionName = Literal[
    "acknowledge", "assign", "note", "snooze", "escalate", "resolve", "reopen", "dismiss"
]
# The other resolutions, `expired` and `withdrawn`, are set by the system.
ManualResolution = Literal["confirmed", "not_confirmed", "false_alarm"]
ErasureKind = Literal["author", "comment"]

DEFAULT_SNOOZE_HOURS = 24
MAX_SNOOZE_HOURS = 365 * 24
DEFAULT_PERIOD_DAYS = 30
MAX_INSPECTION_AGE_DAYS = 3_660
DEFAULT_SUBSCRIPTION_SEVERITY: Final = "notice"
MAX_DIGEST_MINUTES = 7 * 24 * 60
DEFAULT_WATCH_TERM_SEVERITY: Final = "warning"
DEFAULT_RECOMMENDATION_COUNT = 10

# The rest of `limits.MAX_REQUEST_BYTES` is for the form's other parts.
MAX_UPLOAD_BYTES = 19_000_000
MAX_UPLOAD_ROWS = 200_000
MAX_UPLOADS_PER_ACCOUNT = 20
UPLOAD_LIFETIME_HOURS = 4
# After decompression.
MAX_INSPECTION_UPLOAD_BYTES = 200_000_000
