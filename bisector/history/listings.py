"""The files that indexes and find-links offer for one project (PEP 503, 592, 691 and 700)."""

import ssl
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from html.parser import HTMLParser
from pathlib import Path
from urllib.parse import unquote, urlsplit

import httpx
from packaging.utils import canonicalize_name, parse_sdist_filename, parse_wheel_filename
from packaging.version import Version

from bisector.history.indexes import Indexes
from bisector.history.location import Location
from bisector.records.errors import BisectorError
from bisector.records.text import without_credentials

_JSON = "application/vnd.pypi.simple.v1+json"
# Only the JSON form is sure to have upload times.
_ACCEPT = f"{_JSON}, application/vnd.pypi.simple.v1+html;q=0.2, text/html;q=0.1"
# Seconds of silence, as uv allows.
_TIMEOUT = 30
_ATTEMPTS = 3
# 403 is how indexes kept in a bucket say that they have no such project.
_ABSENT = (403, 404, 410)


class IndexUnreachable(BisectorError):
    pass


@dataclass(frozen=True)
class File:
    name: str
    yanked: bool = False
    uploaded: str | None = None
    path: Path | None = None
    """For a file in a find-links folder."""

    @property
    def time(self) -> int:
        return int(datetime.fromisoformat(self.uploaded).timestamp()) if self.uploaded else 0

    def release_of(self, project: str) -> Version | None:
        parse = parse_wheel_filename if self.name.endswith(".whl") else parse_sdist_filename
        try:
            name, version = parse(self.name)[:2]
        except ValueError:
            return None
        return version if name == canonicalize_name(project) else None


def files_on(indexes: Indexes, project: str) -> Iterator[File]:
    """Some may be of other projects."""
    for url in indexes.urls:
        page = f"{url.rstrip('/')}/{canonicalize_name(project)}/"
        folder = Location(page).path
        yield from _local(folder / "index.html") if folder else _remote(page, indexes)
    for link in indexes.find_links:
        path = Location(link).path
        yield from _local(path) if path else _remote(link, indexes)


def local_files(indexes: Indexes) -> Iterator[File]:
    for link in indexes.find_links:
        if path := Location(link).path:
            yield from _local(path)


def _local(path: Path) -> list[File]:
    if path.is_dir():
        return [File(file.name, path=file) for file in sorted(path.iterdir())]
    if path.suffix in (".html", ".htm") and path.exists():
        return _Anchors(path.read_text(errors="replace")).files
    return [File(path.name, path=path)] if path.exists() else []


def _remote(url: str, indexes: Indexes) -> list[File]:
    try:
        response = _get(url, indexes)
        if response.status_code in _ABSENT:
            return []
        if not response.is_success:
            raise ValueError(f"it answered {response.status_code} {response.reason_phrase}")
        if not response.headers.get("content-type", "").startswith(_JSON):
            return _Anchors(response.text).files
        return [
            File(file["filename"], bool(file.get("yanked")), file.get("upload-time"))
            for file in response.json()["files"]
        ]
    except (httpx.HTTPError, httpx.InvalidURL, OSError, ValueError, KeyError) as error:
        raise IndexUnreachable(without_credentials(f"cannot read {url}: {error}")) from error


def _get(url: str, indexes: Indexes) -> httpx.Response:
    address = urlsplit(url)
    verify: ssl.SSLContext | bool = True
    if {address.hostname, f"{address.hostname}:{address.port}"} & set(indexes.trusted_hosts):
        verify = False
    elif indexes.cert:
        verify = ssl.create_default_context(cafile=indexes.cert)
    netrc = not address.username and (Path.home() / ".netrc").exists()
    auth = httpx.NetRCAuth() if netrc else None
    with httpx.Client(verify=verify, auth=auth, timeout=_TIMEOUT, follow_redirects=True) as client:
        for _ in range(_ATTEMPTS - 1):
            try:
                if not (response := client.get(url, headers={"Accept": _ACCEPT})).is_server_error:
                    return response
            except httpx.NetworkError:
                continue
        return client.get(url, headers={"Accept": _ACCEPT})


class _Anchors(HTMLParser):
    def __init__(self, page: str) -> None:
        super().__init__()
        self.files: list[File] = []
        self.feed(page)

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        named = dict(attrs)
        if tag == "a" and (href := named.get("href")):
            name = unquote(urlsplit(href).path).rpartition("/")[2]
            self.files.append(File(name, "data-yanked" in named, named.get("data-upload-time")))
