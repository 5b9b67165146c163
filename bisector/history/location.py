"""Where a repository is."""

import posixpath
import re
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote, urlsplit

from bisector.records.text import without_credentials

# The two forms of address that git knows: scheme://host/path and host:path.
_HOST_AND_PATH = re.compile(r"([a-z][a-z0-9+.-]*://[^/]*|[^/]*:)(.*)", re.IGNORECASE | re.DOTALL)
_SSH_USER = re.compile(r"(?:git\+)?ssh://([^/:@]+)[^/]*@")


@dataclass(frozen=True, repr=False)
class Location:
    address: str
    """A URL, which may hold credentials, or an absolute path."""

    def __str__(self) -> str:
        return without_credentials(self.address)

    @property
    def public(self) -> str:
        """Safe to store, and still enough to connect: the user in an ssh address is no secret."""
        user = _SSH_USER.match(self.address)
        return str(self).replace("://", f"://{user[1]}@", 1) if user else str(self)

    @property
    def path(self) -> Path | None:
        """None unless the repository is on this machine."""
        if self.address.startswith("file://"):
            return Path(unquote(urlsplit(self.address).path))
        return None if _HOST_AND_PATH.fullmatch(self.address) else Path(self.address)

    def of_submodule(self, url: str) -> "Location":
        """As git reads `.gitmodules`. On the same host, this repository's credentials hold."""
        host, path = _split(self.address)
        if url.startswith(("./", "../")):
            return Location(host + posixpath.normpath(posixpath.join(path, url)))
        other_host, other_path = _split(url)
        if other_host and other_host == without_credentials(host):
            return Location(host + other_path)
        return Location(url)


def _split(address: str) -> tuple[str, str]:
    match = _HOST_AND_PATH.fullmatch(address)
    return (match[1], match[2]) if match else ("", address)
