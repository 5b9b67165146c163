"""Where the paths written in a job file lead."""

import os
import re
from pathlib import Path

from bisector.job.job import Job

# As git reads it: a colon before the first slash makes a URL or an scp-like address.
_REMOTE = re.compile(r"[^/]+:")


def is_remote(location: str) -> bool:
    return bool(_REMOTE.match(location))


def is_inside(written: str) -> bool:
    """Whether a path, as written, stays under the job's folder."""
    return not written.startswith(("/", "~")) and ".." not in Path(written).parts


def locate(job: Job, written: str) -> Path:
    """The absolute path. What was not sent with the job is looked for where it was written."""
    return locate_from(job.folder, job.origin, written)


def locate_from(folder: Path, origin: Path | None, written: str) -> Path:
    path = os.path.expanduser(written)  # noqa: PTH111 (Path's raises for an unknown user)
    here = Path(os.path.normpath(folder / path))
    if origin is None or (here != folder and here.is_relative_to(folder) and os.path.lexists(here)):
        return here
    return Path(os.path.normpath(origin / path))


def repo_location(job: Job, name: str) -> str:
    """A URL, or an absolute path."""
    repo = job.components[name].repo
    if repo is None:
        raise ValueError(f"component {name} has no repository")
    # A copy of the job's files may hold a script from inside the repository, but not its history.
    return repo if is_remote(repo) else str(locate_from(job.origin or job.folder, None, repo))
