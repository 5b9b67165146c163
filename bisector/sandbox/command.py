"""What a sandbox is asked to run."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path


@dataclass(frozen=True)
class Command:
    script: str
    """Runs under `bash -c`."""
    cwd: Path
    env: Mapping[str, str] = field(default_factory=dict)
    """Added to the sandbox's own environment."""
    folders: tuple[Path, ...] = ()
    """What the script must be able to see, besides `cwd`, at the same paths."""
    ports: tuple[int, ...] = ()
    """What it may listen on, to be reached at 127.0.0.1."""
    detaches: bool = False
    """Whether the script is a launcher, whose server must outlive it."""
    locks: tuple[int, ...] = ()
    """Descriptors of file locks that stay held while the tree lives, even if bisector dies."""
