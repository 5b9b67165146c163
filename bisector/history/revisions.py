"""From the revisions that a job names to commits and releases."""

import difflib
from collections.abc import Iterable, Sequence
from typing import Protocol

from bisector.history.clone import Clone
from bisector.history.commits import SHALLOW_ADVICE
from bisector.records.errors import BisectorError
from bisector.records.stack import Kind


class UnknownRevision(BisectorError):
    """Says where it was looked for, and what may have been meant."""


class Revisions(Protocol):
    kind: Kind

    def one(self, revision: str) -> str: ...

    def between(self, old: str, new: str) -> Sequence[str]:
        """Oldest first, with `new` and without `old`."""

    def precedes(self, old: str, new: str) -> bool: ...


class CommitRevisions:
    kind = Kind.COMMIT

    def __init__(self, clone: Clone) -> None:
        self._clone = clone
        self._resolved: dict[str, str] = {}

    def one(self, revision: str) -> str:
        if commit := self._resolved.get(revision) or self._clone.resolve(revision):
            return self._resolved.setdefault(revision, commit)
        refs = self._clone.refs
        places = ("refs/heads", "refs/tags", "refs/remotes")
        advice = did_you_mean(
            revision, refs("for-each-ref", "--format=%(refname:short)", *places).splitlines()
        )
        if refs("rev-parse", "--is-shallow-repository") == "true":
            advice += f" {SHALLOW_ADVICE}"
        elif not advice:
            advice = " Give a branch, a tag or a commit's hash."
        raise UnknownRevision(f'no revision "{revision}" in {self._clone.location}.{advice}')

    def between(self, old: str, new: str) -> Sequence[str]:
        return self._clone.git("rev-list", "--topo-order", "--reverse", new, f"^{old}").split()

    def precedes(self, old: str, new: str) -> bool:
        return self._clone.git.is_ancestor(old, new)


def spelt_out(revisions: Revisions, entry: str) -> Sequence[str]:
    """One revision, or a range `OLD..NEW`, which as in git leaves OLD out."""
    first, dots, last = (part.strip() for part in entry.partition(".."))
    if not dots:
        return [revisions.one(first)]
    if not first or not last or last.startswith("."):
        raise UnknownRevision(f'cannot read the range "{entry}". Write it as OLD..NEW.')
    if versions := revisions.between(revisions.one(first), revisions.one(last)):
        return versions
    raise UnknownRevision(f'the range "{entry}" is empty. Write the older end first.')


def did_you_mean(wanted: str, known: Iterable[str]) -> str:
    by_lower_case = {name.lower(): name for name in known}
    close = difflib.get_close_matches(wanted.lower(), by_lower_case, n=5)
    # What was typed is more often the start of a name than a slip within one.
    close.sort(key=lambda name: not name.startswith(wanted.lower()))
    return f' Did you mean "{by_lower_case[close[0]]}"?' if close else ""
