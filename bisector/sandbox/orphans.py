"""Ending what a killed bisector left behind."""

import os
from contextlib import suppress
from pathlib import Path

import psutil

from bisector.records.errors import BisectorError
from bisector.sandbox import tree
from bisector.settings import Settings


def reap_orphans(settings: Settings) -> None:
    """Whatever home they came from, since they hold this host's ports and devices."""
    tree.end(_orphans)
    with suppress(OSError, psutil.Error, BisectorError):
        _remove_containers(settings)


def note_use_of_docker(settings: Settings) -> None:
    """So that the engine is asked for orphans only where there can be some."""
    with suppress(OSError):
        _docker_users(settings).mkdir(parents=True, exist_ok=True)
        (_docker_users(settings) / str(os.getpid())).touch()


def _docker_users(settings: Settings) -> Path:
    return settings.home / "docker-users"


def _remove_containers(settings: Settings) -> None:
    dead = [
        note
        for note in _docker_users(settings).glob("*")
        if note.name.isdecimal() and tree.has_died(int(note.name), before=note.stat().st_mtime)
    ]
    if not dead:
        return
    from bisector.sandbox.containers import engine, ownership

    # One attempt: whoever next starts a container looks for orphans again.
    for note in dead:
        note.unlink(missing_ok=True)
    with engine.explained("list containers"), engine.connect() as api:
        ownership.remove_orphans(api)


def _orphans() -> set[psutil.Process]:
    roots = [process for process, tag in tree.tagged() if _is_orphan(process, tag)]
    return {process for process in tree.with_descendants(roots) if process.pid != os.getpid()}


def _is_orphan(process: psutil.Process, tag: str) -> bool:
    match tag.split(":"):
        case [space, owner, _] if space == tree.pid_space() and owner.isdecimal():
            try:
                return tree.has_died(int(owner), before=process.create_time())
            except psutil.Error:
                return False
    return False
