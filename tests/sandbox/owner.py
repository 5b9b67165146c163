"""A bisector in a process of its own, for tests that kill it: `-m ... FOLDER SCRIPT [IMAGE]`."""

import subprocess
import sys
import threading
from contextlib import contextmanager
from pathlib import Path

from bisector.job.job import Job
from bisector.records.stack import Stack
from bisector.sandbox.command import Command
from bisector.sandbox.log import Log
from bisector.sandbox.opening import open_sandbox
from bisector.sandbox.running import run
from bisector.settings import Settings


def sandbox_of(folder, opening=None, **table):
    serve = {"command": "true", "protocol": "exit-code"}
    job = Job.model_validate({"name": "test", "folder": folder, "serve": serve, "sandbox": table})
    return open_sandbox(job, Stack(versions={}), Settings(), **(opening or {}))


def run_in(sandbox, folder, script, *, timeout=60, cancel=None, **command):
    with Log(folder / "log") as log:
        cancel = cancel or threading.Event()
        return run(sandbox, Command(script, folder, **command), log, timeout=timeout, cancel=cancel)


@contextmanager
def another_bisector(folder, script, *image):
    words = [sys.executable, "-m", __name__, str(folder), script, *image]
    with subprocess.Popen(words, cwd=Path(__file__).parents[2], stderr=subprocess.DEVNULL) as owner:
        try:
            yield owner
        finally:
            owner.kill()


if __name__ == "__main__":
    import signal

    signal.signal(signal.SIGINT, signal.default_int_handler)
    here, script, *image = Path(sys.argv[1]), *sys.argv[2:]
    run_in(sandbox_of(here, **dict(zip(["image"], image, strict=False))), here, script)
