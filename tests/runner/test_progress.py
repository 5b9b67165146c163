import io
import time

import pytest
from rich.console import Console

from bisector.cli.progress import showing_progress
from bisector.records.action import Phase
from bisector.records.result import Progress
from bisector.report.wording import estimate
from bisector.store.rows import Activity

PROGRESS = Progress(phase=Phase.NARROW, candidates=12, total=1024, span=(5, 16), seconds_left=600)
FOREIGN = "[bold]x\x1b]0;title\x07\n::error::"
BUILDING = Activity(job_id="j", action_id="a", type="build", subject=FOREIGN, started=time.time())


def shown(terminal):
    file = io.StringIO()
    with showing_progress(Console(file=file, force_terminal=terminal, width=200)) as show:
        show(PROGRESS, [BUILDING])
        show(PROGRESS, [BUILDING])
    return file.getvalue()


@pytest.mark.parametrize(("terminal", "no_color"), [(False, ""), (True, "1")])
def test_a_pipe_or_no_color_gets_each_action_once_on_a_plain_line(monkeypatch, terminal, no_color):
    monkeypatch.setenv("NO_COLOR", no_color)
    assert shown(terminal) == (
        "[narrow, 12 of 1,024 candidates left, about 10 min to go] "
        "building [bold]x\\x1b]0;title\\x07\\n::error::\n"
    )


def test_a_terminal_is_redrawn_and_foreign_text_stays_text(monkeypatch):
    monkeypatch.delenv("NO_COLOR", raising=False)
    monkeypatch.setenv("TERM", "xterm")
    output = shown(terminal=True)
    assert "12 of 1,024 candidates left" in output
    assert "█" in output
    assert "[bold]x\\x1b]0;title" in output
    assert "\x07" not in output


def test_durations_are_rounded_as_people_say_them():
    assert [estimate(one) for one in (-1, 59.6, 150.1, 7190)] == [
        "1 s",
        "60 s",
        "3 min",
        "2 h",
    ]
