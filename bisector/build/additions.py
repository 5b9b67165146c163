"""Finding the Python packages in what a build left, and what would tie it to its worktree."""

import os
import shutil
from pathlib import Path

from bisector.build.digests import content_of
from bisector.build.products import Addition
from bisector.build.workshop import BuildFailed

INSTALLED = "env"
"""Beside `out`: what the command installed into its Python environment."""


def addition_in(folder: Path, *, from_out: bool) -> Addition:
    """`from_out`: `BISECT_OUT` holds wheels, or a tree as `--target` or `--prefix` makes it."""
    out = folder / "out"
    prefixes = [folder / INSTALLED]
    sites, wheels = [], []
    if from_out:
        wheels = sorted([*out.glob("*.whl"), *out.glob("dist/*.whl")])
        if not wheels and any(out.iterdir()):
            prefixes.insert(0, out)
            sites = [] if any(out.glob("lib/*/site-packages")) else [out]
    sites += [site for prefix in prefixes for site in prefix.glob("lib/*/site-packages")]
    scripts = [
        script
        for prefix in reversed(prefixes)
        for script in sorted(prefix.glob("bin/*"))
        if script.is_file() and not script.name.startswith(("python", "activate"))
    ]
    return Addition(tuple(sites), tuple(scripts), tuple(wheels))


def detach(folder: Path, worktree: Path) -> None:
    """The worktree will move on to other commits, so links into it become copies."""
    for link in [path for path in content_of(folder) if path.is_symlink()]:
        if not Path(os.path.normpath(link.parent / link.readlink())).is_relative_to(worktree):
            continue
        target = Path(os.path.realpath(link))
        link.unlink()
        if not target.is_relative_to(worktree):
            link.symlink_to(target)
        elif target.is_dir():
            ignore = shutil.ignore_patterns(".git")
            shutil.copytree(target, link, ignore=ignore, ignore_dangling_symlinks=True)
        elif target.exists():
            shutil.copy2(target, link)


def refuse_editable(name: str, folder: Path, src: Path) -> None:
    """It would import whatever commit the worktree holds by the time of the trial."""
    for path in content_of(folder):
        is_pointer = path.suffix in (".pth", ".egg-link") or path.name.startswith("__editable__")
        if is_pointer and path.is_file() and os.fsencode(src) in _head(path):
            raise BuildFailed(
                f"the build of {name} made an editable install ({path.name}), which only works "
                f"inside its checkout. Set `in_place = true` in [components.{name}]."
            )


def _head(path: Path) -> bytes:
    # PyTorch's weights end in .pth too.
    with path.open("rb") as stream:
        return stream.read(1 << 16)
