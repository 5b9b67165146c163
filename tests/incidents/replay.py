"""Putting an engine's source into a history, and running bisector on it as a user would."""

import json
import shlex
import subprocess
import sys
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

ENGINES = Path(__file__).with_name("engines")
PYTHON = f"{shlex.quote(sys.executable)} -BS"
COPY = 'cp -R ./* "$BISECT_OUT"'


@dataclass(frozen=True)
class Answer:
    code: int
    document: dict


def source(name, *edits):
    """An engine's file, with each (before, after) applied."""
    text = (ENGINES / name).read_text()
    for before, after in edits:
        assert before in text
        text = text.replace(before, after)
    return text


def bisector(*arguments):
    command = [sys.executable, "-m", "bisector", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True)


def asked(*arguments):
    done = bisector(*arguments, "--json")
    assert done.stdout, done.stderr[-2000:]
    return Answer(done.returncode, json.loads(done.stdout))


@contextmanager
def running(script, *arguments):
    """The URL of an engine that is up."""
    command = [sys.executable, "-BS", script, *arguments]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            yield f"http://127.0.0.1:{server.stdout.readline().split()[-1]}"
        finally:
            server.kill()
