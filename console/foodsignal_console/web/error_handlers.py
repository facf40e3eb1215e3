"""Error responses: RFC 9457 problems in English for programs, and translated pages for people."""

import logging
from collections.abc import Mapping
from http import HTTPStatus

import msgspec
from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException

from foodsignal_console.web.validation_messages import describe_validation_error
from foodsignal_schemas.decoding import dump_json
from foodsignal_schemas.errors import (
    ConflictError,
    NotFoundError,
    ServiceUnavailableError,
    TranslatableError,
)
from foodsignal_schemas.translatable import Translatable

log = logging.getLogger(__name__)

PROBLEM_MEDIA_TYPE = "application/problem+json"
_RETRY_SECONDS = 5
_MACHINE_PATH_PREFIXES = ("/api/", "/metrics", "/healthz")
_STATUS_BY_ERROR_TYPE: dict[type, HTTPStatus] = {
    NotFoundError: HTTPStatus.NOT_FOUND,
    ConflictError: HTTPStatus.CONFLICT,
}
_PAGE_TITLES: dict[int, Translatable] = {
    HTTPStatus.BAD_REQUEST: Translatable("The request is not valid"),
    HTTPStatus.FORBIDDEN: Translatable("You do not have access"),
    HTTPStatus.NOT_FOUND: Translatable("Not found"),
    HTTPStatus.METHOD_NOT_ALLOWED: Translatable("This page cannot be opened directly"),
    HTTPStatus.CONFLICT: Translatable("That could not be done"),
    HTTPStatus.CONTENT_TOO_LARGE: Translatable("That is too large"),
    HTTPStatus.UNPROCESSABLE_CONTENT: Translatable("Check what you entered"),
    HTTPStatus.TOO_MANY_REQUESTS: Translatable("Try again later"),
    HTTPStatus.INTERNAL_SERVER_ERROR: Translatable("Something went wrong"),
    HTTPStatus.SERVICE_UNAVAILABLE: Translatable("Temporarily unavailable"),
}


class Problem(msgspec.Struct):
    type: str
    title: str
    status: int
    detail: str


def is_page_request(request: Request) -> bool:
    is_machine_path = request.scope["path"].startswith(_MACHINE_PATH_PREFIXES)
    return request.app.state.has_pages and not is_machine_path


def build_error_response(
    request: Request,
    status: int,
    detail: Translatable | str,
    headers: Mapping[str, str] | None = None,
) -> Response:
    phrase = HTTPStatus(status).phrase
    if not is_page_request(request):
        problem = Problem("about:blank", phrase, int(status), str(detail))
        return Response(dump_json(problem), status, headers, PROBLEM_MEDIA_TYPE)
    # Imported here, so that a worker, which serves no pages, does not load Jinja.
    from foodsignal_console.web.rendering import Renderer

    title = _PAGE_TITLES.get(status, phrase)
    response = Renderer(request).render_page(
        "error.html",
        status,
        title=title,
        # Starlette's own errors repeat the title.
        detail=title if detail == phrase else detail,
        is_not_found=status == HTTPStatus.NOT_FOUND,
    )
    response.headers.update(headers or {})
    return response


def handle_outage(request: Request, error: ServiceUnavailableError) -> Response:
    # The error names internal servers, so it goes only to the log.
    log.warning("%s", error)
    detail = Translatable(
        "the database is unavailable; retry in {seconds} seconds", seconds=_RETRY_SECONDS
    )
    headers = {"retry-after": str(_RETRY_SECONDS)}
    return build_error_response(request, HTTPStatus.SERVICE_UNAVAILABLE, detail, headers)


def register_error_handlers(app: FastAPI) -> None:
    app.exception_handler(ServiceUnavailableError)(handle_outage)
    app.exception_handler(TranslatableError)(_handle_user_error)
    app.exception_handler(RequestValidationError)(_handle_validation_error)
    app.exception_handler(HTTPException)(_handle_http_error)
    app.exception_handler(Exception)(_handle_unexpected_error)


def _handle_user_error(request: Request, error: TranslatableError) -> Response:
    statuses = filter(None, map(_STATUS_BY_ERROR_TYPE.get, type(error).__mro__))
    status = next(statuses, HTTPStatus.UNPROCESSABLE_CONTENT)
    return build_error_response(request, status, error.message)


def _handle_validation_error(request: Request, error: RequestValidationError) -> Response:
    detail = describe_validation_error(error, for_page=is_page_request(request))
    return build_error_response(request, HTTPStatus.UNPROCESSABLE_CONTENT, detail)


def _handle_http_error(request: Request, error: HTTPException) -> Response:
    return build_error_response(request, error.status_code, error.detail, error.headers)


def _handle_unexpected_error(request: Request, _: Exception) -> Response:
    detail = Translatable("an unexpected error occurred; the server's log has the cause")
    return build_error_response(request, HTTPStatus.INTERNAL_SERVER_ERROR, detail)
