"""Where a commit, its pull request and a range of commits are on the web."""

import re
from dataclasses import dataclass
from urllib.parse import quote


@dataclass(frozen=True)
class Forge:
    host: str
    commit: str
    compare: str | None = None
    request: str | None = None
    request_in_message: str = ""
    """Finds the request's number in the message that the forge writes when it merges one."""
    request_label: str = "pull request #{}"


_SQUASHED = r"\A[^\n]*\(#(\d+)\) *$"
FORGES = (
    Forge(
        r"github\.com|github\..+\..+",
        "commit/{}",
        "compare/{}...{}",
        "pull/{}",
        rf"\AMerge pull request #(\d+)|{_SQUASHED}",
    ),
    Forge(
        r"gitlab\..+",
        "-/commit/{}",
        "-/compare/{}...{}",
        "-/merge_requests/{}",
        r"^See merge request \S*!(\d+)",
        "merge request !{}",
    ),
    Forge(r"codeberg\.org|gitea\.com", "commit/{}", "compare/{}...{}", "pulls/{}", _SQUASHED),
    Forge(r"bitbucket\.org", "commits/{}", None, "pull-requests/{}", r"\(pull request #(\d+)\)"),
    Forge(r"huggingface\.co", "commit/{}", None, "discussions/{}", _SQUASHED),
    Forge(r".+\.googlesource\.com", "+/{}", "+log/{}..{}"),
)
_PATH = r"(?P<path>[\w.~+/-]+?)(?:\.git)?/*"
_URL = re.compile(
    rf"(?P<scheme>https?|ssh|git)://(?:[^/]*@)?(?P<host>[\w.-]+)(?P<port>:\d+)?/{_PATH}", re.ASCII
)
_SCP_LIKE = re.compile(rf"(?:[^/]*@)?(?P<host>[\w.-]+):/?{_PATH}", re.ASCII)


@dataclass(frozen=True)
class Link:
    label: str
    url: str


@dataclass(frozen=True)
class Site:
    """One repository's pages."""

    forge: Forge
    url: str

    def commit(self, commit: str) -> str:
        return self._page(self.forge.commit, commit)

    def compare(self, old: str, new: str) -> Link | None:
        if self.forge.compare is None:
            return None
        return Link("what changed after it", self._page(self.forge.compare, old, new))

    def request(self, message: str) -> Link | None:
        found = re.search(self.forge.request_in_message, message, re.MULTILINE | re.ASCII)
        if self.forge.request is None or found is None:
            return None
        number = next(filter(None, found.groups()))
        return Link(self.forge.request_label.format(number), self._page(self.forge.request, number))

    def _page(self, route: str, *parts: str) -> str:
        return f"{self.url}/{route.format(*map(quote, parts))}"


def site_of(origin: str | None) -> Site | None:
    """The address is put together from its checked parts, so it can hold no credentials."""
    found = _URL.fullmatch(origin or "") or _SCP_LIKE.fullmatch(origin or "")
    if found is None:
        return None
    host, parts = found["host"].lower(), found.groupdict()
    on_web = parts.get("scheme") in ("http", "https")
    root = f"{parts['scheme']}://{host}{parts['port'] or ''}" if on_web else f"https://{host}"
    for forge in FORGES:
        if re.fullmatch(forge.host, host):
            return Site(forge, f"{root}/{found['path']}")
    return None
