"""Which of bisector's own environment variables a job's commands see."""

import os
import re
from collections.abc import Collection

from bisector.job.variables import RESERVED

# bisector's settings hold the service's secrets, and a parameter from outside is in no cache key.
_NEVER = ("BISECTOR_", "BISECT_PARAM_")
_SECRET = re.compile(
    r"^(CELERY|SLACK|POSTGRES|REDIS|REDISCLI)_|^(PGPASSWORD|PGPASSFILE|DATABASE_URL)$"
    # Installers keep theirs, or no private index could be searched.
    r"|^(?!UV_|PIP_)(.*_)?(TOKEN|SECRET|PASSWORD|PASSWD|(API|ACCESS|SECRET|PRIVATE)_KEY)$"
)
_LOOPBACK = "127.0.0.1,localhost"
# Output that waits in a buffer is lost in a crash, and nobody is there to answer git.
UNATTENDED = {"PYTHONUNBUFFERED": "1", "GIT_TERMINAL_PROMPT": "0"}


def passed(names: Collection[str]) -> dict[str, str]:
    """The variables of `pass_env` that are set, and may pass."""
    return {
        name: os.environ[name]
        for name in names
        if name in os.environ and not name.upper().startswith(_NEVER)
    }


def withheld(pass_env: Collection[str]) -> list[str]:
    """The secrets that `pass_env` could let through, and does not."""
    return sorted(
        name for name in passed(os.environ) if _SECRET.match(name) and name not in pass_env
    )


def inherited(pass_env: Collection[str], own: Collection[str]) -> dict[str, str]:
    """Without the job's `own` variables: one would pass for a need that it forgot to declare."""
    env = UNATTENDED | passed(os.environ.keys() - {*withheld(pass_env), *own, *RESERVED})
    if any(name.lower() in ("http_proxy", "all_proxy") for name in env):
        direct = env.get("no_proxy") or env.get("NO_PROXY")
        if direct != "*":
            env["no_proxy"] = env["NO_PROXY"] = f"{direct},{_LOOPBACK}" if direct else _LOOPBACK
    return env
