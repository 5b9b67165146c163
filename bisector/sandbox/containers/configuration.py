"""What a container may see and use."""

import os
import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from docker import APIClient
from docker.types import DeviceRequest, HostConfig, LogConfig, Mount

from bisector.job.job import Job
from bisector.job.locations import locate
from bisector.job.models import Sandbox
from bisector.records.errors import BisectorError
from bisector.sandbox.command import Command

_MOUNT = re.compile(r"(?P<source>.+?)(?::(?P<target>/.*?))?(?::(?P<mode>ro|rw))?")
_AMD_DEVICES = (Path("/dev/kfd"), Path("/dev/dri"))
# Docker's 64 MB end tensor parallelism with "Bus error". Only what is written takes memory.
_SHARED_MEMORY = "32g"


@dataclass(frozen=True)
class Bind:
    source: Path
    target: Path
    read_only: bool = False


def binds(job: Job, mounts: Iterable[str]) -> list[Bind]:
    found = []
    for written in mounts:
        parts = _MOUNT.fullmatch(written)
        source = locate(job, parts["source"] if parts else written)
        if parts is None or not source.exists():
            raise BisectorError(
                f'[sandbox] mounts needs "HOST", "HOST:/CONTAINER" or either with ":ro", found'
                f' "{written}", and there is no {source} on this machine.'
            )
        found.append(Bind(source, Path(parts["target"] or source), parts["mode"] == "ro"))
    return found


def host_config(api: APIClient, wanted: Sandbox, own: list[Bind], command: Command) -> HostConfig:
    devices = [bind for bind in own if _device_files(bind.source)]
    devices += [Bind(path, path) for path in _AMD_DEVICES if wanted.gpus == "amd"]
    folders = {path: Bind(path, path) for path in _outermost([command.cwd, *command.folders])}
    folders |= {bind.target: bind for bind in own if bind not in devices}
    every_gpu = DeviceRequest(count=-1, capabilities=[["gpu"]])
    return api.create_host_config(
        # Not `binds`, for which the engine would create a missing source, empty.
        mounts=[
            Mount(str(bind.target), str(bind.source), "bind", bind.read_only)
            for bind in folders.values()
        ],
        port_bindings={port: ("127.0.0.1", port) for port in command.ports},
        devices=[f"{bind.source}:{bind.target}:rwm" for bind in devices],
        group_add=sorted({str(f.stat().st_gid) for d in devices for f in _device_files(d.source)}),
        device_requests=[every_gpu] if wanted.gpus == "nvidia" else None,
        mem_limit=wanted.memory,
        nano_cpus=round(wanted.cpus * 1e9) if wanted.cpus else None,
        shm_size=_SHARED_MEMORY,
        init=True,
        # The output goes to bisector's log, which has a limit. The engine's has none.
        log_config=LogConfig(type=LogConfig.types.NONE),
    )


def user(api: APIClient) -> str:
    """Whoever runs bisector, who must be able to remove what a build leaves."""
    if os.getuid() == 0 or "name=rootless" in (api.info().get("SecurityOptions") or ()):
        return "0:0"
    return f"{os.getuid()}:{os.getgid()}"


def _outermost(paths: Iterable[Path]) -> list[Path]:
    """What lies within another is seen already, unless it is a link that leads out."""
    there = {path: path.resolve() for path in paths if path.exists()}
    return [
        path
        for path, real in there.items()
        if not any(
            parent in there and real.is_relative_to(there[parent]) for parent in path.parents
        )
    ]


def _device_files(path: Path) -> list[Path]:
    if not path.is_relative_to("/dev"):
        return []
    return [file for file in (path, *path.glob("*")) if file.is_char_device()]
