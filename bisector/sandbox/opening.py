"""Choosing a stack's sandbox."""

from bisector.job.job import Job
from bisector.records.errors import BisectorError
from bisector.records.stack import Stack
from bisector.sandbox.local import LocalSandbox
from bisector.sandbox.sandbox import Sandbox
from bisector.settings import Settings


def open_sandbox(job: Job, stack: Stack, settings: Settings) -> Sandbox:
    wanted = job.sandbox_for(stack)
    if wanted.image is None and wanted.dockerfile is None:
        return LocalSandbox(wanted.pass_env)
    raise BisectorError("[sandbox] image is not supported yet")
