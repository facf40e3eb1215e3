"""The values of messages that command-line options also use.

`--help` imports this module, so it must import nothing slow. `messages` re-exports its names.
"""

from typing import Literal

Hazard = Literal[
    "illness",
    "foreign_object",
    "spoilage",
    "undercooked",
    "hygiene",
    "allergen",
    "chemical",
    "other",
]
Severity = Literal["notice", "warning", "critical"]
RankingOrder = Literal["priority", "risk"]

SAFETY = "safety"
