"""English that has lost its spaces."""

import re
from itertools import islice

from bisector.oracle.text.english import GRAMMAR_WORDS, english
from bisector.oracle.text.prose import is_foreign, prose

# Not part of a path, a domain, a handle or an identifier.
_RUN = re.compile(r"(?<![\w/#@-])(?<!www\.)[A-Za-z]{10,}+(?![_(/]|\.(?:com|org|net|io|py)\b)")
# A reply without spaces shows it in its first few long runs.
RUNS_TRIED, LETTERS_TRIED = 12, 120
LONGEST_WORD = 14
# Short words make up any string by chance, so only the common ones may be used.
_WORST_RANK = {1: 20, 2: 150, 3: 4000, 4: 15_000}
# One word in a long run may be a name, or be cut by the token limit.
SHARE_IN_WORDS = 0.8


def most_spaces_lost(text: str) -> tuple[int, tuple[int, int]]:
    """The number of missing spaces in the run of letters that misses most, and that run."""
    rank = english().rank
    runs = (run for run in _RUN.finditer(prose(text)) if run[0].lower() not in rank)
    lost = ((_spaces_lost(run[0][:LETTERS_TRIED]), run.span()) for run in islice(runs, RUNS_TRIED))
    most = max(lost, default=(0, (0, 0)))
    return (0, (0, 0)) if most[0] and is_foreign(text) else most


def _spaces_lost(run: str) -> int:
    """Capitals do not count, since they are how `camelCase` marks its words."""
    words = _cut_into_words(run)
    if sum(len(word) for _, word in words) < SHARE_IN_WORDS * len(run):
        return 0
    joined = {word for start, word in words if start and run[start].islower()}
    has_grammar = not GRAMMAR_WORDS.isdisjoint(joined)
    return len(joined) if has_grammar or len(joined) > 4 else 0


def _cut_into_words(run: str) -> list[tuple[int, str]]:
    """Long words are preferred, and letters that fit no word are passed over."""
    rank, lower = english().rank, run.lower()
    best: list[tuple[float, list[tuple[int, str]]]] = [(0.0, [])]
    for end in range(1, len(run) + 1):
        choice = best[-1]
        for start in range(max(0, end - LONGEST_WORD), end):
            word = lower[start:end]
            if word in rank and rank[word] < _WORST_RANK.get(len(word), len(rank)):
                merit = best[start][0] + len(word) - 0.6
                if merit > choice[0] and run[start + 1 : end] == word[1:]:
                    choice = merit, [*best[start][1], (start, word)]
        best.append(choice)
    return best[-1][1]
