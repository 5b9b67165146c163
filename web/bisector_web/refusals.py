"""Errors as HTTP answers: a status, and `{"detail": "the cause"}`."""

import logging

from fastapi import FastAPI
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response

from bisector.records.errors import BisectorError, InputError
from bisector.records.text import printable
from bisector.report.stored import NotEnded
from bisector.store.database import StoreUnavailable
from bisector.store.jobs import UnknownJob

log = logging.getLogger(__name__)

_STATUSES = ((UnknownJob, 404), (NotEnded, 409), (InputError, 422))


class Refusal(BaseModel):
    detail: str


def refusal(status: int, cause: str) -> Response:
    return JSONResponse({"detail": printable(cause)}, status)


def explain(_: Request, error: Exception) -> Response:
    if isinstance(error, StoreUnavailable):
        # The cause names the database's host and user, and the caller may have no token.
        log.warning("%s", error)
        return refusal(503, "The service cannot use its database just now; its log says why.")
    if isinstance(error, RequestValidationError):
        causes = (f"{problem['loc'][-1]}: {problem['msg']}" for problem in error.errors())
        return refusal(422, "\n".join(causes))
    if isinstance(error, ClientDisconnect):
        return refusal(400, "The request was cut short.")
    status = next((status for kind, status in _STATUSES if isinstance(error, kind)), 500)
    return refusal(status, str(error))


def install(app: FastAPI) -> None:
    for kind in (BisectorError, RequestValidationError, ClientDisconnect):
        app.add_exception_handler(kind, explain)
