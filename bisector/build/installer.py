"""Running uv in the sandbox, against the job's indexes and the user's."""

import os
import shlex
from collections.abc import Sequence
from pathlib import Path

from uv import find_uv_bin

from bisector.build.workshop import BuildFailed, Workshop
from bisector.history.indexes import Indexes, configured, named_by
from bisector.history.location import Location
from bisector.job.job import Job


def named_indexes(job: Job) -> Indexes:
    return sum((named_by(c, job) for c in job.components.values() if c.pypi), Indexes())


def create_environment(shop: Workshop, folder: Path, python: str) -> None:
    arguments = ["venv", "--quiet", "--no-project", "--allow-existing", "-p", python, str(folder)]
    _uv(shop, "making the Python environment", arguments, {}, [folder])


def install(
    shop: Workshop, folder: Path, arguments: Sequence[str], what: str, built: Indexes
) -> None:
    """What the job names is tried alone first, so that it will do where there is no network."""
    named = named_indexes(shop.job)
    arguments = ["pip", "install", "-p", str(folder / "bin" / "python"), *arguments]
    if named:
        try:
            return _install(shop, folder, [*arguments, "--no-config"], what, built + named)
        except BuildFailed:
            shop.say(f"{named} is not enough: trying the other indexes too")
    return _install(shop, folder, arguments, what, built + named + configured())


def _install(
    shop: Workshop, folder: Path, arguments: list[str], what: str, indexes: Indexes
) -> None:
    urls, links = _as_urls(indexes.urls), _as_urls(indexes.find_links)
    # In the environment, because a URL may hold credentials and anyone can read a command line.
    env = {
        "UV_DEFAULT_INDEX": urls[-1] if urls else "",
        "UV_INDEX": " ".join(urls[:-1]),
        "UV_INDEX_URL": "",
        "UV_EXTRA_INDEX_URL": "",
        # As pip does it, and as releases are listed: no index hides another's versions.
        "UV_INDEX_STRATEGY": os.environ.get("UV_INDEX_STRATEGY", "unsafe-best-match"),
    }
    if links:
        env["UV_FIND_LINKS"] = ",".join(links)
    if indexes.trusted_hosts:
        env["UV_INSECURE_HOST"] = " ".join(indexes.trusted_hosts)
    # A simple index keeps its files beside it.
    local = [path.parent for url in urls if (path := Location(url).path)]
    local += [path for link in links if (path := Location(link).path)]
    if indexes.cert and Path(indexes.cert).exists():
        env["SSL_CERT_FILE"] = indexes.cert
        local.append(Path(indexes.cert))
    no_index = [] if urls else ["--no-index"]
    _uv(shop, f"installing {what}", [*arguments, *no_index], env, [folder.parent, *local])


def _as_urls(addresses: Sequence[str]) -> list[str]:
    """pip passes over a folder that is not there, and uv would stop at it."""
    paths = {address: Location(address).path for address in addresses}
    return [
        path.as_uri() if path else url for url, path in paths.items() if not path or path.exists()
    ]


def _uv(
    shop: Workshop, what: str, arguments: list[str], env: dict[str, str], folders: list[Path]
) -> None:
    uv = Path(find_uv_bin())
    env = {**env, "UV_NO_PROGRESS": "1", "UV_PYTHON_DOWNLOADS": "never", "NO_COLOR": "1"}
    if shop.job.sandbox.keys() & {"image", "dockerfile"}:
        downloads = shop.hold.keep(shop.layout.downloads / "uv")
        downloads.mkdir(parents=True, exist_ok=True)
        env |= {"UV_CACHE_DIR": str(downloads), "UV_LINK_MODE": "copy"}
        folders = [*folders, downloads]
    script = shlex.join([str(uv), *arguments])
    timeouts = [c.timeout for c in shop.job.components.values() if c.pypi and c.timeout]
    command = shop.command(script, shop.job.folder, env, uv, *folders)
    shop.run(what, command, max(timeouts, default=None))
