"""Signing in and out. The cookie holds the token, so revoking the token ends the session."""

import re
import secrets
from typing import Annotated

from fastapi import APIRouter, Depends, Form, Query, Request, Response

from bisector_web.access import COOKIE, SIGN_IN
from bisector_web.dashboard.csrf import SIGN_IN_COOKIE, check_form_key, form_key
from bisector_web.dashboard.pages import PageRoute, page, see_other

SESSION_SECONDS = 30 * 24 * 3600
# Browsers read "//host" and "/\host" as another site, also with a tab between the two.
_OWN_PAGE = re.compile(r"/(?![/\\])[^\x00-\x1f\\]*")

router = APIRouter(route_class=PageRoute)


@router.get(SIGN_IN)
def sign_in_form(request: Request, wanted: Annotated[str, Query(alias="next")] = "/") -> Response:
    return _form(request, wanted)


@router.post(SIGN_IN, dependencies=[Depends(check_form_key)])
def sign_in(
    request: Request,
    token: Annotated[str, Form()] = "",
    wanted: Annotated[str, Form(alias="next")] = "/",
) -> Response:
    if request.app.state.tokens.holder(token.strip()) is None:
        return _form(request, wanted, 401, "This token is unknown or has been revoked.")
    response = see_other(wanted if _OWN_PAGE.fullmatch(wanted) else "/")
    _set_cookie(request, response, COOKIE, token.strip())
    return response


@router.post("/sign-out", dependencies=[Depends(check_form_key)])
def sign_out() -> Response:
    response = see_other(SIGN_IN)
    response.delete_cookie(COOKIE, httponly=True)
    return response


def _form(request: Request, wanted: str, status: int = 200, problem: str = "") -> Response:
    secret = request.cookies.get(SIGN_IN_COOKIE) or secrets.token_urlsafe()
    csrf = form_key(secret)
    response = page(request, "sign_in.html", status, csrf=csrf, wanted=wanted, problem=problem)
    _set_cookie(request, response, SIGN_IN_COOKIE, secret)
    return response


def _set_cookie(request: Request, response: Response, name: str, value: str) -> None:
    # Lax, because with Strict a link from Slack would lead to the sign-in every time.
    secure = request.url.scheme == "https"
    response.set_cookie(name, value, SESSION_SECONDS, httponly=True, samesite="lax", secure=secure)
