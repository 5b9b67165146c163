"""The 50,000 commonest English words, and how well one follows another.

`benchmarks/oracle/english.py` derives it from SymSpell's dictionaries: see `english.NOTICE`.
"""

import gzip
import json
from functools import cache, cached_property
from importlib.resources import files

GRAMMAR_WORDS = frozenset(
    """a an the of to in on at by for with from into about over under after before between through
    and or but if as than that which who what when where while because so not no is are was were be
    been am has have had do does did can could will would may might must should i you he she it we
    they me him her us them my your his its our their this these those there here all some any each
    every very more most also up out off down""".split()  # noqa: SIM905
)


class English:
    def __init__(self) -> None:
        table = json.loads(gzip.decompress((files(__package__) / "english.json.gz").read_bytes()))
        self.rank: dict[str, int] = {word: n for n, word in enumerate(table["words"].split())}
        self._classes: list[int] = table["classes"]
        self._fit: list[list[float]] = table["fit"]

    def fit(self, first: str, second: str) -> float:
        """The log of how much more often such words stand in this order than chance has them."""
        return self._fit[self._classes[self.rank[first]]][self._classes[self.rank[second]]]

    def is_pronounceable(self, word: str) -> bool:
        """Whether at least two in three of its runs of three letters occur in English words."""
        runs = _runs(word)
        return 3 * sum(run in self._letter_runs for run in runs) >= 2 * len(runs)

    @cached_property
    def _letter_runs(self) -> frozenset[str]:
        return frozenset(run for word in list(self.rank)[:15_000] for run in _runs(word))


def _runs(word: str) -> list[str]:
    padded = f" {word} "
    return [padded[start : start + 3] for start in range(len(word))]


@cache
def english() -> English:
    return English()
