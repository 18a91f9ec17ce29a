"""Results and errors as HTTP responses."""

from dataclasses import dataclass
from typing import Any

from fastapi import Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException

from scenedex_storage import errors
from scenedex_storage.format import records
from scenedex_workers.search.results import Rendered

JPEG: dict[str, Any] = {"response_class": Response, "responses": {200: {"content": {"image/jpeg": {}}}}}
_STATUS: dict[type, int] = {
    errors.UsageError: 400,
    errors.NotFoundError: 404,
    errors.ConflictError: 409,
    errors.UnreadableImageError: 422,
    errors.UnavailableError: 503,
}


@dataclass(frozen=True)
class Refusal:
    error: str


def reply(result: Any, status: int = 200, headers: dict[str, str] | None = None) -> Response:
    """The same JSON as the command line's, which keeps file names that are not UTF-8."""
    return Response(records.dump(result), status, headers, "application/json")


def jpeg(rendered: Rendered, headers: dict[str, str]) -> Response:
    size = {"Scenedex-Size": f"{rendered.width}x{rendered.height}"}
    return Response(rendered.jpeg, 200, headers | size, "image/jpeg")


def refusal(status: int, message: str, headers: dict[str, str] | None = None) -> Response:
    return reply(Refusal(message), status, (headers or {}) | ({"Retry-After": "1"} if status in (429, 503) else {}))


async def explain(request: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        return refusal(error.status_code, error.detail, dict(error.headers or {}))
    if isinstance(error, RequestValidationError):
        return refusal(422, "; ".join(f"{each['loc'][-1]}: {each['msg']}" for each in error.errors()))
    return refusal(_STATUS.get(type(error), 500), str(error))
