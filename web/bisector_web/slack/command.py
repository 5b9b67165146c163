"""Reading the text of a `/bisect` command, as Slack's clients send it."""

import re
import shlex
from dataclasses import dataclass
from xml.sax.saxutils import unescape

from bisector.records.errors import InputError
from bisector_web.revisions import Revisions

# Ten suspects with two full hashes each take 1,000 characters.
MAX_COMMAND_CHARACTERS = 2000
USAGE = "/bisect TEMPLATE SUSPECT=GOOD..BAD [SUSPECT=PIN]"

# Slack wraps whatever looks like an address, such as v1.2.dev, as <target|what was typed>.
_LINK = re.compile(r"<(?:[^<>|]*\|)?([^<>]*)>")
_AS_TYPED = str.maketrans(
    {
        **dict.fromkeys("“”„«»", '"'),
        **dict.fromkeys("‘’‚", "'"),
        **dict.fromkeys("‐‑‒–−", "-"),
        "—": "--",
        "…": "...",
        # Code formatting, and what copying from a web page leaves unseen.
        **dict.fromkeys("`\u00ad\u200b\u200e\u200f\u2060\ufeff"),
    }
)
# Three dots are how GitHub writes a comparison.
_RANGE = re.compile(r"\.{2,3}")
_SPACED_SIGN = re.compile(r" ?(=|\.{2,3}) ?")


@dataclass(frozen=True)
class Help:
    pass


@dataclass(frozen=True)
class ListTemplates:
    pass


@dataclass(frozen=True)
class Status:
    job_id: str | None


@dataclass(frozen=True)
class Cancel:
    job_id: str


@dataclass(frozen=True)
class Start:
    template: str
    revisions: tuple[Revisions, ...]

    def __str__(self) -> str:
        return " ".join([self.template, *map(str, self.revisions)])


Command = Help | ListTemplates | Status | Cancel | Start


def parse_command(text: str) -> Command:
    first, *rest = _words(text) or ["help"]
    match first.lower().lstrip("-"), rest:
        case "help", _:
            return Help()
        case "list", []:
            return ListTemplates()
        case "status", [] | [_]:
            return Status(rest[0] if rest else None)
        case "cancel", [job_id]:
            return Cancel(job_id)
        case "list" | "status" | "cancel", _:
            raise InputError("Expected /bisect list, /bisect status [ID] or /bisect cancel ID.")
    if "=" in first:
        raise InputError(f'Expected a template first, found "{first}". Write {USAGE}')
    revisions = tuple(_revisions(word) for word in rest)
    suspects = [chosen.suspect for chosen in revisions]
    for suspect in suspects:
        if suspects.count(suspect) > 1:
            raise InputError(f'"{suspect}" is given twice. Give each suspect once.')
    return Start(first, revisions)


def _words(text: str) -> list[str]:
    if len(text) > MAX_COMMAND_CHARACTERS:
        raise InputError(
            f"The command has {len(text):,} characters; the limit is {MAX_COMMAND_CHARACTERS:,}."
        )
    typed = unescape(_LINK.sub(r"\1", text)).translate(_AS_TYPED)
    try:
        return shlex.split(_SPACED_SIGN.sub(r"\1", " ".join(typed.split())))
    except ValueError as error:
        raise InputError(f"The command cannot be read: {str(error).lower()}.") from error


def _revisions(word: str) -> Revisions:
    suspect, _, versions = word.partition("=")
    parts = _RANGE.split(versions)
    if not suspect or not all(parts) or len(parts) > 2:
        raise InputError(f'Expected SUSPECT=GOOD..BAD or SUSPECT=PIN, found "{word}".')
    if len(parts) == 1:
        return Revisions(suspect=suspect, pin=versions)
    return Revisions(suspect=suspect, good=parts[0], bad=parts[1])
