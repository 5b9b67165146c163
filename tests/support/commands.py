"""Runs `bisector` in this process, which spares a second of imports for each call."""

import json
import sys
from dataclasses import dataclass

import pytest

from bisector.cli.app import main


@dataclass(frozen=True)
class Ran:
    code: int
    out: str
    err: str

    @property
    def document(self):
        return json.loads(self.out)

    @property
    def symptoms(self):
        return [entry["symptom"] for entry in self.document["symptoms"]]


def run_in_process(monkeypatch, capture, *arguments):
    capture.readouterr()
    monkeypatch.setattr(sys, "argv", ["bisector", *map(str, arguments)])
    # Typer replaces it.
    monkeypatch.setattr(sys, "excepthook", sys.excepthook)
    with pytest.raises(SystemExit) as exited:
        main()
    return Ran(exited.value.code, *capture.readouterr())
