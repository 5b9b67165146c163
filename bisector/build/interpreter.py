"""The Python that a job's environments are made from, as the sandbox sees it."""

import os
import shlex
import tempfile
from functools import cached_property
from pathlib import Path

from bisector.build import probe
from bisector.build.digests import digest_of
from bisector.build.distributions import Distribution
from bisector.build.workshop import Workshop
from bisector.job.locations import locate
from bisector.job.models import Python
from bisector.records.record import Record

DEFAULT = "python3"
# Jobs that one process may have in hand at a time.
_REMEMBERED = 256
_asked: dict[tuple[str, str, str, bool], "Interpreter"] = {}


class Interpreter(Record):
    executable: str
    version: str
    sites: tuple[str, ...]
    distributions: tuple[Distribution, ...]
    """Empty, like `sites`, without `system_site_packages`."""

    @cached_property
    def digest(self) -> str:
        return digest_of(self.model_dump())


def interpreter_of(shop: Workshop) -> Interpreter:
    """Asked once a job, since listing a large environment takes longer than a trial may."""
    python = shop.job.python or Python()
    name = python.interpreter or DEFAULT
    if os.sep in name:
        name = str(locate(shop.job, name))
    key = (shop.job_id, shop.sandbox.identity, name, python.system_site_packages)
    if (interpreter := _asked.get(key)) is None:
        if len(_asked) >= _REMEMBERED:
            _asked.clear()
        interpreter = _asked[key] = _ask(shop, name, python.system_site_packages)
    return interpreter


def _ask(shop: Workshop, name: str, with_packages: bool) -> Interpreter:
    with tempfile.TemporaryDirectory(dir=shop.layout.holds) as folder:
        script, report = Path(folder, "probe.py"), Path(folder, "report.json")
        script.write_bytes(Path(probe.__file__).read_bytes())
        words = [name, "-E", str(script), str(report), "packages" if with_packages else ""]
        command = shop.command(shlex.join(words), shop.job.folder, {}, Path(folder))
        shop.run(f"starting [python] interpreter {name}", command)
        return Interpreter.model_validate_json(report.read_bytes())
