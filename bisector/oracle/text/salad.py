"""Word salad: English words in no grammatical order, and strings that are no words.

Each word adds evidence for salad or against it, and the stretch with the most is the result.
"""

import re
from collections.abc import Iterator

from bisector.oracle.detector import CLEAN, Sign
from bisector.oracle.text.english import GRAMMAR_WORDS, english
from bisector.oracle.text.memo import per_text
from bisector.oracle.text.prose import is_foreign, prose

SALAD = 0.8
GARBLED = 0.6
SUSPECT = 0.4

# Evidence is in nats. Healthy replies of the benchmark's models seldom reach the first and never
# the last. A shuffled sentence of a dozen words mostly reaches the first, and one of 30 the last.
SUSPECT_EVIDENCE, GARBLED_EVIDENCE, SALAD_EVIDENCE = 4.5, 8.0, 14.0
# A long healthy text has a clumsy stretch somewhere, so it must show more: this much each word.
EVIDENCE_PER_WORD, MOST_EVIDENCE_FOR_LENGTH = 0.02, 20.0

UNKNOWN_WORD, UNPRONOUNCEABLE_WORD = 1.5, 3.0
# Technical prose strings four nouns and adjectives together, and seldom more.
BARE_WORDS_ALLOWED, BARE_WORD = 4, 2.0
# "Paper towels" is too rare for the table's source, which says little of pairs like it.
ODD_CONTENT_PAIR = 1.0
# Quotes, numbers and operators mark technical text, whose odd pairs must not add up.
SYMBOL = -0.5
# As much as a pair like "of is".
MISPLACED_CAPITAL = MISPLACED_STOP = STRANDED_ARTICLE = 2.5

_PIECE = re.compile(r"[^\W_]++(?:['’-][^\W_]++)*+|\n|\S")
_FULL_STOP = re.compile(r"[A-Za-z]{4}\. \Z")
_LEADS_A_NOUN = frozenset({"the", "an", "of", "and", "its", "their", "your", "our", "my"})
_OPENS_A_SENTENCE = frozenset({"The", "It", "This", "There", "They", "We", "In"})
_COUNTING = frozenset(
    """zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen
    sixteen seventeen eighteen nineteen twenty thirty forty fifty sixty seventy eighty ninety
    hundred thousand million""".split()  # noqa: SIM905
)

Evidence = tuple[float, int, int]
"""With the span that gives it."""


def salad(text: str, prompt: str) -> Sign:
    if is_foreign(text):
        return CLEAN
    body, given = prose(text), _words_of(prompt)
    pieces = list(_PIECE.finditer(body))
    extra = min(EVIDENCE_PER_WORD * len(pieces), MOST_EVIDENCE_FOR_LENGTH)
    evidence, start, end = _strongest(_evidence(pieces, given))
    evidence -= extra
    if evidence < SUSPECT_EVIDENCE or text[start:end] in prompt:
        return CLEAN
    if evidence >= SALAD_EVIDENCE and not _may_be_a_language(text[start:end], prompt):
        return Sign(SALAD, (start, end), "word salad")
    return Sign(GARBLED if evidence >= GARBLED_EVIDENCE else SUSPECT, (start, end), "word salad")


@per_text
def _words_of(prompt: str) -> frozenset[str]:
    return frozenset(_PIECE.findall(prompt.lower()))


def _may_be_a_language(stretch: str, prompt: str) -> bool:
    """Mostly unknown words that can be pronounced, as in Swahili."""
    rank = english().rank
    words = [word for word in _PIECE.findall(stretch[:2000].lower()) if word.isalpha()]
    unknown = [word for word in words if word not in rank]
    if 2 * len(unknown) < len(words):
        return is_foreign(prompt)
    vowels = sum(letter in "aeiouy" for word in unknown for letter in word)
    return vowels >= 0.33 * sum(map(len, unknown))


def _evidence(pieces: list[re.Match[str]], given: frozenset[str]) -> Iterator[Evidence]:
    """A word or pair counts once, or a loop would pass for salad."""
    rank = english().rank
    counted: set[tuple[str, str]] = set()
    before, before_start, bare = "", 0, 0
    for piece in pieces:
        written = piece[0]
        word = written.lower()
        is_new = (before, word) not in counted and word != before
        counted.add((before, word))
        is_bare = written == word and word.isalpha() and word not in GRAMMAR_WORDS
        bare = bare + is_new if is_bare and word not in _COUNTING else 0
        if is_new:
            weight = _of_pair(before, written) + BARE_WORD * (bare > BARE_WORDS_ALLOWED)
            if written in GRAMMAR_WORDS and _follows_a_stop(piece):
                weight += MISPLACED_STOP
            if is_bare and word not in rank and word not in given and (word, word) not in counted:
                counted.add((word, word))
                weight += _of_unknown(word)
            start = before_start if before else piece.start()
            yield weight or (0.0 if word.isalpha() else SYMBOL), start, piece.end()
        # Names and headings follow no grammar.
        is_name = written != word and bool(before) and word not in GRAMMAR_WORDS
        before = word if _is_ordinary(word) and not is_name else ""
        before_start = piece.start()


def _follows_a_stop(piece: re.Match[str]) -> bool:
    """Only in text that uses capitals at all."""
    earlier = piece.string[max(0, piece.start() - 80) : piece.start()]
    return earlier.endswith(". ") and not earlier.islower() and bool(_FULL_STOP.search(earlier))


def _is_ordinary(word: str) -> bool:
    """Known, and neither a number nor a variable."""
    return word in english().rank and word not in _COUNTING and (len(word) > 1 or word in "ai")


def _of_pair(before: str, written: str) -> float:
    word = written.lower()
    if not before or before == word:
        return 0.0
    if written in ".,;!?" and before in _LEADS_A_NOUN:
        return STRANDED_ARTICLE
    if not _is_ordinary(word):
        return 0.0
    if written != word and written != "I":
        return MISPLACED_CAPITAL if written in _OPENS_A_SENTENCE else 0.0
    fit = english().fit(before, word)
    return -fit if before in GRAMMAR_WORDS or word in GRAMMAR_WORDS else min(-fit, ODD_CONTENT_PAIR)


def _of_unknown(word: str) -> float:
    if not word.isascii() or len(word) <= 2:
        return 0.0
    return UNKNOWN_WORD if english().is_pronounceable(word) else UNPRONOUNCEABLE_WORD


def _strongest(evidence: Iterator[Evidence]) -> Evidence:
    """The run with the largest sum (Kadane)."""
    best: Evidence = (0.0, 0, 0)
    total, first = 0.0, 0
    for weight, start, end in evidence:
        if total <= 0:
            total, first = 0.0, start
        total += weight
        if total > best[0]:
            best = total, first, end
    return best
