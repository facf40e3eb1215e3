"""Rate limits on password attempts."""

from collections.abc import Iterator
from contextlib import contextmanager
from http import HTTPStatus

from fastapi import HTTPException, Request
from limits import RateLimitItemPerMinute
from limits.storage import MemoryStorage
from limits.strategies import MovingWindowRateLimiter

from foodsignal_schemas.translatable import Translatable

_WINDOW_MINUTES = 15
_LIMIT_PER_ADDRESS_AND_NAME = RateLimitItemPerMinute(5, _WINDOW_MINUTES)
_LIMIT_PER_ADDRESS = RateLimitItemPerMinute(50, _WINDOW_MINUTES)
# The highest limit, or anyone could lock an account's owner out with a few attempts.
_LIMIT_PER_NAME = RateLimitItemPerMinute(100, _WINDOW_MINUTES)

_limiter = MovingWindowRateLimiter(MemoryStorage())


@contextmanager
def limit_password_attempts(request: Request, name: str) -> Iterator[None]:
    """Raise a 429 error after too many attempts. A block that succeeds resets the lowest limit.

    The attempt is counted before the block checks the password, so concurrent attempts count too.
    """
    address = _get_address(request)
    name = name.strip().casefold()
    is_allowed = (
        _limiter.hit(_LIMIT_PER_ADDRESS_AND_NAME, address, name)
        and _limiter.hit(_LIMIT_PER_ADDRESS, address)
        and _limiter.hit(_LIMIT_PER_NAME, name)
    )
    if not is_allowed:
        detail = Translatable("too many attempts; wait {minutes} minutes", minutes=_WINDOW_MINUTES)
        headers = {"retry-after": str(60 * _WINDOW_MINUTES)}
        raise HTTPException(HTTPStatus.TOO_MANY_REQUESTS, detail, headers)
    yield
    reset_password_attempts(request, name)


def reset_password_attempts(request: Request, name: str) -> None:
    """Reset the lowest limit for the account `name`, whose owner has sent `request`."""
    _limiter.clear(_LIMIT_PER_ADDRESS_AND_NAME, _get_address(request), name)


def _get_address(request: Request) -> str:
    return request.client.host if request.client else ""
