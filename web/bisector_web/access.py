"""The guard in front of every route. It decides before any of a request's body is read."""

from urllib.parse import urlencode

from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from bisector.store.database import StoreUnavailable
from bisector.store.tokens import Tokens
from bisector_web.refusals import explain, refusal

COOKIE = "bisector_token"
SIGN_IN = "/sign-in"
OPEN_PATHS = frozenset({"/healthz", SIGN_IN, "/slack/events"})
OPEN_PREFIX = "/static/"
# A sign-in is under 1 KiB, and a Slack command with its longest text under 40 KiB.
MAX_OPEN_BODY_BYTES = 64 * 1024


class Guard:
    """Closed by default, so that a new route cannot forget to ask for a token."""

    def __init__(self, app: ASGIApp, tokens: Tokens, max_body_bytes: int) -> None:
        self._app = app
        self._tokens = tokens
        self._max_body_bytes = max_body_bytes

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            await self._app(scope, receive, send)
        elif scope["type"] != "http":
            await send({"type": "websocket.close"})
        elif scope["path"] in OPEN_PATHS or scope["path"].startswith(OPEN_PREFIX):
            await self._pass(scope, receive, send, MAX_OPEN_BODY_BYTES)
        elif refused := await run_in_threadpool(self._identify, Request(scope)):
            await refused(scope, receive, send)
        else:
            await self._pass(scope, receive, send, self._max_body_bytes)

    def _identify(self, request: Request) -> Response | None:
        """Set `request.state.caller`, or give the answer for a stranger."""
        scheme, _, token = request.headers.get("authorization", "").partition(" ")
        path = request.scope["path"]
        # The API takes no cookie, so another site cannot make a browser call it.
        from_browser = scheme.lower() != "bearer" and not path.startswith("/api/")
        if scheme.lower() != "bearer":
            token = request.cookies.get(COOKIE, "") if from_browser else ""
        try:
            request.state.caller = self._tokens.holder(token) if token else None
        except StoreUnavailable as error:
            return explain(request, error)
        if request.state.caller is not None:
            return None
        if from_browser and "hx-request" in request.headers:
            return Response(status_code=401, headers={"HX-Redirect": SIGN_IN})
        if from_browser and request.method == "GET" and path != request.app.openapi_url:
            page = f"{path}?{request.url.query}".removesuffix("?")
            return RedirectResponse(f"{SIGN_IN}?{urlencode({'next': page})}", 303)
        found = "The token is unknown or revoked." if token else "No token was sent."
        response = refusal(
            401,
            f"{found} Send `Authorization: Bearer TOKEN`; "
            "`bisector token create NAME` on the service's machine makes one.",
        )
        response.headers["WWW-Authenticate"] = "Bearer"
        return response

    async def _pass(self, scope: Scope, receive: Receive, send: Send, limit: int) -> None:
        too_large = f"The request is larger than the limit of {limit:,} bytes."
        received = 0

        async def receive_within_limit() -> Message:
            # A chunked body states no length.
            nonlocal received
            message = await receive()
            received += len(message.get("body", b""))
            if received > limit:
                raise HTTPException(413, too_large)
            return message

        async def send_unsniffed(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = message.get("headers", [])
                if all(name != b"x-content-type-options" for name, _ in headers):
                    message["headers"] = [*headers, (b"x-content-type-options", b"nosniff")]
            await send(message)

        if int(Request(scope).headers.get("content-length", 0)) > limit:
            await refusal(413, too_large)(scope, receive, send)
        else:
            await self._app(scope, receive_within_limit, send_unsniffed)
