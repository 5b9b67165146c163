"""Ending what a killed bisector left behind."""

import os

import psutil

from bisector.sandbox import tree
from bisector.settings import Settings


def reap_orphans(settings: Settings) -> None:
    """Whatever home they came from, since they hold this host's ports and devices."""
    tree.end(_orphans)


def _orphans() -> set[psutil.Process]:
    roots = [process for process, tag in tree.tagged() if _is_orphan(process, tag)]
    return {process for process in tree.with_descendants(roots) if process.pid != os.getpid()}


def _is_orphan(process: psutil.Process, tag: str) -> bool:
    match tag.split(":"):
        case [space, owner, _] if space == tree.pid_space() and owner.isdecimal():
            try:
                return has_died(int(owner), before=process.create_time())
            except psutil.Error:
                return False
    return False


def has_died(owner: int, *, before: float) -> bool:
    """Whether the process that had this id at the time `before` is gone."""
    if not psutil.pid_exists(owner):
        return True
    process = psutil.Process(owner)
    # A second's slack: start times are derived from the boot time, which moves with the clock.
    return not tree.is_running(process) or process.create_time() > before + 1
