"""The good end's own words in a senseless order, which shows even in a sentence of six."""

import re
from itertools import pairwise

from bisector.oracle.detector import CLEAN, Sign
from bisector.oracle.text.english import english
from bisector.oracle.text.memo import per_text
from bisector.oracle.text.salad import GARBLED
from bisector.oracle.text.words import TOKEN

FEWEST_WORDS = 5
SAME_WORDS = 0.8
# A sentence that is turned round ("X is the Y" for "The Y is X") keeps more of its pairs of words.
PAIRS_KEPT = 0.45
# In nats a pair. A sentence has about +1, and the same words shuffled about -0.5.
LOSS_OF_FIT = 0.5

_WORD = re.compile(r"\w")


@per_text
def _words(text: str) -> tuple[str, ...]:
    return tuple(token for token in TOKEN.findall(text.lower()) if _WORD.match(token))


def shuffled(text: str, reference: str) -> Sign:
    if text == reference:
        return CLEAN
    words, good = _words(text), _words(reference)
    used, known = set(words), set(good)
    if len(words) < FEWEST_WORDS or len(used & known) < SAME_WORDS * len(used | known):
        return CLEAN
    pairs = set(pairwise(words))
    if len(pairs.intersection(pairwise(good))) > PAIRS_KEPT * len(pairs):
        return CLEAN
    if _fit(good) - _fit(words) < LOSS_OF_FIT:
        return CLEAN
    return Sign(GARBLED, (0, len(text)), "the good end's words in another order")


def _fit(words: tuple[str, ...]) -> float:
    table = english()
    fits = [table.fit(a, b) for a, b in pairwise(words) if a in table.rank and b in table.rank]
    return sum(fits) / max(len(fits), 1)
