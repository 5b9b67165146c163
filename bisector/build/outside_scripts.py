"""The scripts that a command runs from outside the job's folder, such as a team's shared tools.

They are not sent with the job, but editing one changes a build, and one may read a `_VERSION`.
"""

import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from string import Template

from bisector.job.job import Job
from bisector.job.mentions import mentions_in
from bisector.job.named_files import is_script
from bisector.job.variables import job_variables


def outside_scripts(job: Job, command: str, files: Iterable[Path]) -> list[Path]:
    """Those that the command or its own scripts name in full, with their Python neighbours."""
    # A command starts in a folder of its own, and not where bisector did.
    values = {**os.environ, "PWD": ".", "OLDPWD": ".", **job_variables(job)}
    texts = [
        command,
        *(file.read_text(errors="replace") for file in files if _is_readable_script(file)),
    ]
    words = {word for text in texts for word in mentions_in(text).read}
    expanded = (os.path.expanduser(Template(word).safe_substitute(values)) for word in words)  # noqa: PTH111
    unread = [Path(os.path.normpath(path)) for path in expanded if path.startswith("/")]
    found: set[Path] = set()
    while unread:
        script = unread.pop()
        if (
            script not in found
            and not script.is_relative_to(job.folder)
            and _is_readable_script(script)
        ):
            found.add(script)
            modules = mentions_in(script.read_text(errors="replace")).modules
            unread += [script.parent / f"{module}.py" for module in modules]
    return sorted(found)


def _is_readable_script(path: Path) -> bool:
    # Any word may come here. The files of /proc have no size, and reading some of them blocks.
    with suppress(OSError):
        return path.is_file() and path.stat().st_size > 0 and is_script(path)
    return False
