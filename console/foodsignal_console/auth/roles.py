"""Permission levels. A producer only sends comments; viewer < reviewer < admin."""

from typing import Literal, NamedTuple, get_args

Role = Literal["producer", "viewer", "reviewer", "admin"]
ROLES: tuple[Role, ...] = get_args(Role)
# A producer is a program, which has a token and can open no page.
ACCOUNT_ROLES: tuple[Role, ...] = ("viewer", "reviewer", "admin")

_INCLUDED_ROLES: dict[Role, set[Role]] = {
    "producer": {"producer"},
    "viewer": {"viewer"},
    "reviewer": {"viewer", "reviewer"},
    "admin": set(ROLES),
}


class Caller(NamedTuple):
    """An authenticated account or token. `name` is what the audit trail records."""

    name: str
    role: Role
    lacks_password: bool = False

    def has_role(self, role: Role) -> bool:
        return role in _INCLUDED_ROLES[self.role]
