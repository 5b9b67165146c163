"""A build's own Python environment: it sees a cached one, and takes what the build installs."""

import os
import re
import shlex
import shutil
from collections.abc import Iterable
from importlib.util import find_spec
from pathlib import Path

from uv import find_uv_bin

from bisector.build.digests import content_of
from bisector.build.distributions import site_of
from bisector.build.layout import remove, renew

_PATH_FILE = "bisector.pth"
# Launchers are a few hundred bytes. Anything far larger is a program with data in it.
_LARGEST_SCRIPT = 1 << 20


def see_sites(site: Path, others: Iterable[Path]) -> None:
    """After its own packages, and with their `.pth` files, which editable installs rely on."""
    lines = (f"import site; site.addsitedir({str(other)!a})\n" for other in others)
    (site / _PATH_FILE).write_text("".join(lines))


class Overlay:
    """Has a `pip` and a `uv` of its own, or the user's would install into the user's Python."""

    def __init__(self, folder: Path, base: Path) -> None:
        self.folder = folder
        self._bin = renew(folder) / "bin"
        self._site = folder / site_of(base).relative_to(base)
        self._tools = folder / "tools"
        for made in (self._bin, self._site, self._tools):
            made.mkdir(parents=True)
        (folder / "lib64").symlink_to("lib")
        shutil.copyfile(base / "pyvenv.cfg", folder / "pyvenv.cfg")
        for python in filter(Path.is_symlink, (base / "bin").glob("python*")):
            (self._bin / python.name).symlink_to(python.readlink())
        pip = find_spec("pip")
        assert pip is not None and pip.origin is not None
        self.mounts = (folder, Path(pip.origin).parent, Path(find_uv_bin()))
        (self._tools / "pip").symlink_to(self.mounts[1])
        (self._bin / "uv").symlink_to(self.mounts[2])
        for name in ("pip", "pip3"):
            python_word = shlex.quote(str(self._bin / "python"))
            (self._bin / name).write_bytes(
                os.fsencode(f'#!/bin/sh\nexec {python_word} -m pip "$@"\n')
            )
            (self._bin / name).chmod(0o755)
        see_sites(self._site, [site_of(base), self._tools])
        self._own = [*self._bin.iterdir(), self._site / _PATH_FILE, folder / "pyvenv.cfg"]

    def hand_over(self, kept: Path, out: Path) -> None:
        """Moves what was installed, if anything, to `kept`. The overlay is gone afterwards."""
        for file in self._own:
            file.unlink(missing_ok=True)
        remove(self._tools)
        remove(self._site / "__pycache__")
        for folder in (out, self._bin):
            self._unbind_scripts(folder)
        if any(self._site.iterdir()):
            self.folder.rename(kept)
        else:
            remove(self.folder)

    def _unbind_scripts(self, folder: Path) -> None:
        """They will run with the Python that leads `PATH`, which has the whole stack."""
        python = re.escape(os.fsencode(self._bin / "python")) + rb"[\d.]*"
        for file in content_of(folder):
            if file.is_symlink() or not file.is_file() or file.stat().st_size > _LARGEST_SCRIPT:
                continue
            with file.open("rb") as stream:
                script = b"#!" + stream.read() if stream.read(2) == b"#!" else b""
            unbound = re.sub(rb"\A#! ?" + python + rb".*", b"#!/usr/bin/env python", script)
            unbound = re.sub(python, b"python", unbound)
            if unbound != script:
                mode = file.stat().st_mode
                file.unlink()  # It may be a hard link into an installer's cache.
                file.write_bytes(unbound)
                file.chmod(mode)
