"""The two formats in which tt-metal's demos print their prompts and replies.

    ==REPEAT BATCH 0            batch: 0 user: 3
    ==USER 3 - PROMPT           prompt: ...
    ...                         output:
    ==USER 3 - OUTPUT           ...
    ...

Neither marks a reply's end, so it runs to the next record or the next line of the log.
"""

import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field

from bisector.protocols.limits import TEXT_LIMIT
from bisector.protocols.reply import Reply, well_formed
from bisector.records.sample import Prompt, Sample

_NUMBER = r"([0-9]{1,9})"
_BATCH = re.compile(rf"==\s*REPEAT\s+BATCH\s+{_NUMBER}", re.I)
_USER_PROMPT = re.compile(rf"==\s*USER\s+{_NUMBER}\s*[-–]\s*PROMPT(?:\s*\(.*\))?", re.I)
_USER_OUTPUT = re.compile(rf"==\s*USER\s+{_NUMBER}\s*[-–]\s*OUTPUT", re.I)
_BATCH_AND_USER = re.compile(rf"batch:\s*{_NUMBER},?\s+user:\s*{_NUMBER}", re.I)
_PROMPT = re.compile(r"\s*prompt: ?", re.I)
_OUTPUT = re.compile(r"\s*output: ?", re.I)
_LEVEL = r"(?:TRACE|DEBUG|INFO|SUCCESS|WARN(?:ING)?|ERROR|CRITICAL|FATAL)"
_LOG_LINE = re.compile(
    # loguru, spdlog and logging; tt-metal's C++ logger; logging's default; pytest.
    rf"\[?\d{{4}}-\d\d-\d\d[ T]\d\d:\d\d:\d\d\S*\s.{{0,60}}?\b(?i:{_LEVEL})\b"
    rf"|\s*\w+ \| {_LEVEL} +\| |{_LEVEL}:[\w.]+:"
    r"|(?:PASSED|FAILED|SKIPPED|XFAIL)(?:\s*$|\s+\[| \S+::)|\S+\.py::\w"
    r"|[=-]{3,} (?:\d+ (?:passed|failed)|warnings summary|short test summary|FAILURES|PASSES"
    r"|slowest|live log|Captured|generated xml)"
    # A demo's last words.
    r"|Traceback \(most recent call last\):|Fatal Python error: |terminate called "
)
# Colours, and the stamp that GitHub Actions puts before every line of a saved log.
_DECORATION = re.compile(r"\x1b\[[0-9;]*m|^\ufeff?\d{4}-\d\d-\d\dT[\d:]{8}\.\d{7}Z ?|^\ufeff")
_LINE_END = re.compile(r"\r\n|\r|\n")
# No mark of a record, or prefix of a log line, is longer.
_LONGEST_MARK = 300


@dataclass
class _Record:
    batch: int
    user: int
    numbered: bool
    """Whether it is of the first format, whose marks carry the user's number."""
    prompt: list[str] = field(default_factory=list)
    output: list[str] | None = None
    marked: str | None = None
    """The line that began the output."""
    settled: bool = False
    """Whether that line is exactly as the demo writes it."""
    size: int = 0


class Reader:
    """Takes a transcript line by line, and hands on its samples and its other lines."""

    def __init__(self, found: Callable[[Sample], None], other: Callable[[str], None]) -> None:
        self._found = found
        self._other = other
        self._record: _Record | None = None
        self._batch: int | None = None
        self._heading: re.Match[str] | None = None
        self._times_seen: Counter[str] = Counter()
        self._records_of: Counter[int] = Counter()

    @property
    def begun(self) -> int:
        """How many records have begun. One is handed on only when what follows shows its end."""
        return self._records_of.total()

    def read(self, text: str) -> None:
        for line in _LINE_END.split(text.removesuffix("\n").removesuffix("\r")):
            self._read_line(_DECORATION.sub("", line))

    def close(self) -> None:
        self._drop_heading()
        self._finish()

    def _read_line(self, line: str) -> None:
        mark = line[:_LONGEST_MARK].strip()
        if self._heading and (prompt := _PROMPT.match(line)):
            batch, user = map(int, self._heading.groups())
            self._heading = None
            self._begin(_Record(batch, user, numbered=False, prompt=[line[prompt.end() :]]))
        elif mark or not self._heading:
            self._drop_heading()
            if _LOG_LINE.match(line[:_LONGEST_MARK]):
                self._finish()
                self._other(line)
                self._read_mark(mark.rpartition(" - ")[2])
            elif not self._read_mark(mark) and not self._read_output_mark(line, mark):
                self._keep(line)

    def _read_mark(self, mark: str) -> bool:
        if match := _BATCH.fullmatch(mark):
            self._finish()
            self._batch = int(match[1])
        elif match := _USER_PROMPT.fullmatch(mark):
            # Before demos numbered their batches, a user's next record meant the next batch.
            user = int(match[1])
            batch = self._records_of[user] if self._batch is None else self._batch
            self._begin(_Record(batch, user, numbered=True))
        elif match := _BATCH_AND_USER.fullmatch(mark):
            self._heading = match
        return match is not None

    def _read_output_mark(self, line: str, mark: str) -> bool:
        record = self._record
        if record is None:
            return False
        if record.numbered:
            if record.output is None and _USER_OUTPUT.fullmatch(mark):
                record.output = []
                return True
        elif (match := _OUTPUT.match(line)) and not record.settled:
            # "Output: ..." may be an example within the prompt, until the demo's own mark comes.
            exact = line.rstrip() == "output:"
            if record.output is not None and not exact:
                return False
            if record.marked is not None and record.output is not None:
                record.prompt += [record.marked, *record.output[1:]]
            record.output, record.marked = [line[match.end() :]], line
            record.settled = exact
            return True
        return False

    def _drop_heading(self) -> None:
        """No prompt followed it, so it was only text."""
        if heading := self._heading:
            self._heading = None
            self._keep(heading.string)

    def _keep(self, line: str) -> None:
        record = self._record
        if record is None:
            self._other(line)
        elif record.size <= 2 * TEXT_LIMIT:
            record.size += len(line) + 1
            (record.prompt if record.output is None else record.output).append(line)

    def _begin(self, record: _Record) -> None:
        self._finish()
        self._record = record
        self._records_of[record.user] += 1

    def _finish(self) -> None:
        record, self._record = self._record, None
        if record is None:
            return
        name = f"batch {record.batch} user {record.user}"
        self._times_seen[name] += 1
        if self._times_seen[name] > 1:
            name += f" #{self._times_seen[name]}"
        prompt = Prompt(id=name, text=well_formed("\n".join(record.prompt).strip()[:TEXT_LIMIT]))
        if record.output is None:
            reply = Reply(error="the transcript breaks off before this output", refused=True)
        else:
            reply = Reply(text="\n".join(record.output).strip())
        self._found(
            reply.to(prompt).model_copy(update={"batch": record.batch, "user": record.user})
        )
