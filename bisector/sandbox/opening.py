"""Choosing a stack's sandbox."""

import threading

from bisector.job.job import Job
from bisector.job.rules.names import variables_by_key
from bisector.records.stack import Stack
from bisector.sandbox.local import LocalSandbox
from bisector.sandbox.log import Log
from bisector.sandbox.sandbox import Sandbox
from bisector.settings import Settings


def open_sandbox(
    job: Job,
    stack: Stack,
    settings: Settings,
    *,
    log: Log | None = None,
    cancel: threading.Event | None = None,
) -> Sandbox:
    """May pull or build an image, which is what `log` and `cancel` are for."""
    wanted = job.sandbox_for(stack)
    if wanted.image is None and wanted.dockerfile is None:
        return LocalSandbox(wanted.pass_env, [name for _, name in variables_by_key(job)])
    from bisector.sandbox.containers.sandbox import DockerSandbox

    return DockerSandbox(job, wanted, settings, log, cancel or threading.Event())
