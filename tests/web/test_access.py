import re
import socket

import httpx

from bisector.settings import Settings
from bisector_web.access import COOKIE, MAX_OPEN_BODY_BYTES
from bisector_web.app import MAX_REQUEST_BYTES


def answer_to_headers(served, *headers):
    """The status line for an upload of which no byte of the body is ever sent."""
    url = httpx.URL(served.url)
    lines = ["POST /api/jobs HTTP/1.1", "Host: localhost", *headers]
    lines.append("Content-Type: multipart/form-data; boundary=x")
    with socket.create_connection((url.host, url.port), timeout=30) as connection:
        connection.sendall("\r\n".join([*lines, "", ""]).encode())
        return connection.makefile().readline()


def test_no_route_but_health_answers_without_a_token(served):
    paths = served.api.get("/openapi.json").json()["paths"]
    assert {"/api/jobs", "/api/jobs/{job_id}", "/api/jobs/{job_id}/cancel"} <= paths.keys()
    assert "multipart/form-data" in paths["/api/jobs"]["post"]["requestBody"]["content"]
    assert served.stranger.get("/healthz").status_code == 200
    routes = [(method, path) for path in paths.keys() - {"/healthz"} for method in paths[path]]
    for method, path in [*routes, ("get", "/openapi.json"), ("post", "/not-written-yet")]:
        for credentials in ("", "Bearer", "Bearer wrong", f"Basic {served.token}"):
            answer = served.stranger.request(method, path, headers={"Authorization": credentials})
            assert answer.status_code == 401, (path, credentials)
    for page in ("/", "/jobs/abc", "/docs", "/docs/files/swagger-ui.css"):
        assert served.stranger.get(page).headers["Location"].startswith("/sign-in?next=")


def test_a_browsers_cookie_opens_pages_but_not_the_api(served):
    cookie = {"Cookie": f"{COOKIE}={served.token}"}
    assert served.stranger.get("/docs", headers=cookie).status_code == 200
    assert served.stranger.get("/api/jobs", headers=cookie).status_code == 401


def test_a_request_is_refused_before_its_body_is_read(served):
    assert " 401 " in answer_to_headers(served, "Content-Length: 1000")
    token = f"Authorization: Bearer {served.token}"
    assert " 413 " in answer_to_headers(served, token, f"Content-Length: {MAX_REQUEST_BYTES + 1}")


def test_a_body_that_states_no_length_is_cut_off_at_the_limit(serve, monkeypatch):
    monkeypatch.setenv("BISECTOR_SLACK_SIGNING_SECRET", "secret")
    chunks = iter([b"x" * MAX_OPEN_BODY_BYTES, b"x"])
    assert serve().stranger.post("/slack/events", content=chunks).status_code == 413


def test_a_token_is_stored_only_as_a_hash_and_stops_working_once_revoked(served, command):
    created = command("token", "create", "nightly")
    [token] = created.out.split()
    header = {"Authorization": f"Bearer {token}"}
    assert served.stranger.get("/api/jobs", headers=header).status_code == 200
    stored = b"".join(file.read_bytes() for file in Settings().home.glob("bisector.db*"))
    assert b"nightly" in stored
    assert token.encode() not in stored
    listed = command("token", "list").out
    assert "nightly" in listed
    assert token not in listed

    assert command("token", "revoke", "nightly").out == "Revoked 1 token.\n"
    assert served.stranger.get("/api/jobs", headers=header).status_code == 401
    assert served.api.get("/api/jobs").status_code == 200
    assert command("token", "revoke", "nightly").code == 2
    assert command("token", "create", "two\nlines").code == 2


def test_the_api_docs_load_nothing_from_another_host(served):
    page = served.api.get("/docs")
    assert "default-src 'self'" in page.headers["Content-Security-Policy"]
    files = re.findall(r'(?:src|href)="(?!data:)([^"]+)"', page.text)
    assert len(files) == 2
    for file in files:
        assert re.match(r"/\w", file)
        assert served.api.get(file).status_code == 200
