"""Characters drawn as if at random: mixed scripts, stray symbols, debris with hardly a word."""

import re
import unicodedata
from functools import lru_cache
from itertools import pairwise

from bisector.oracle.detector import CLEAN, Sign
from bisector.oracle.text.english import english
from bisector.oracle.text.prose import is_foreign, prose
from bisector.oracle.text.salad import GARBLED, SALAD, SUSPECT
from bisector.oracle.text.words import token_count

# A unit ("5 μm") or a stray token joins two scripts once or twice in a reply.
SCRIPT_CHANGES, SCRIPT_CHANGES_PER_CHARACTER = 3, 0.01
# Han characters drawn at random miss the three national character sets one time in four.
RARE_HAN, RARE_HAN_SHARE = 3, 0.12
# Code is a third symbols too, but is made of words and closes only the brackets that it opened.
SYMBOL_SHARE, DISTINCT_SYMBOLS, SHARE_IN_WORDS = 0.25, 7, 0.2
# A reply may hold a key or two.
JUMBLED_WORDS = 3
# English prose has three quarters of its characters in known words.
DEBRIS_SHARE_IN_WORDS, DEBRIS_TOKENS = 0.35, 12
# A style breaks one or two of the rules of typing, and breaks them throughout. Noise breaks many.
SLIPS, KINDS_OF_SLIP, SLIPS_PER_TOKEN = 5, 3, 0.15

_SLIPS = tuple(
    re.compile(pattern, re.MULTILINE)
    for pattern in (
        r"(?<!\S)[.,;:!?)](?![\d.])",
        r"[(“](?!\S)",
        r"[a-z]{2}[.,;:!][A-Za-z]{2}",
        r"[A-Za-z]{2}\d|\d[A-Za-z]{3}",
        r"\S[ \xa0]{2,}+\S",
        r"(?<!\.)\.\.(?!\.)|[.,][,!]|\.{5,}+",
        r"\d\. \d",
        r"[a-z][A-Z]",
        r"\b([A-Za-z]{1,20}) \1\b",
    )
)
_LOWER_WORD = re.compile(r"\b[a-z]{3,}+")
_LETTERS = re.compile(r"[^\W\d_]{2,}+")
_HAN = re.compile("[\u3400-\u9fff]")
_SYMBOL = re.compile(r"[!-/:-@\[-`{-~]")
_SYLLABLES = re.compile(r"[A-Z]?[a-z]{2,}+|[A-Z]{3,}+")
_JUMBLE = re.compile(r"[a-z][A-Z]|[A-Za-z]\d[A-Za-z]")
_HEX = re.compile(r"[\da-fx-]{7}")
_ONE_SCRIPT = dict.fromkeys(("HIRAGANA", "KATAKANA", "HANGUL", "IDEOGRAPHIC", "HALFWIDTH"), "CJK")
_NO_SCRIPT = frozenset({"MODIFIER", "MICRO", "MATHEMATICAL", "FULLWIDTH", "SUPERSCRIPT", "GREEK"})


def soup(text: str, prompt: str) -> Sign:
    body = text.strip()
    if not body or body in prompt:
        return CLEAN
    span = (0, len(text))
    if not text.isascii():
        if _mixes_scripts(text):
            return Sign(SALAD, span, "words of mixed scripts")
        if _has_rare_han(text):
            return Sign(SALAD, span, "rare Han characters")
    if "```" not in text and _is_symbols(body):
        return Sign(SALAD, span, "a jumble of characters")
    if _is_debris(prose(text)):
        return Sign(GARBLED, span, "hardly any words")
    if _is_cluttered(text):
        return Sign(SUSPECT, span, "scraps of words and stray punctuation")
    return CLEAN


@lru_cache(8192)
def _script(letter: str) -> str:
    name = re.split("[ -]", unicodedata.name(letter, "UNNAMED"))[0]
    return "LATIN" if name in _NO_SCRIPT else _ONE_SCRIPT.get(name, name)


def _mixes_scripts(text: str) -> bool:
    changes = [
        {first, second}
        for run in _LETTERS.findall(text)
        if not run.isascii()
        for first, second in pairwise(map(_script, run))
        if first != second
    ]
    # Chinese, Japanese, Korean and Thai put Latin terms among their own characters with no space,
    # and Arabic and Hebrew attach prefixes to them.
    for host in ("CJK", "THAI", "ARABIC", "HEBREW"):
        if all(change == {"LATIN", host} for change in changes):
            return False
    return len(changes) >= max(SCRIPT_CHANGES, SCRIPT_CHANGES_PER_CHARACTER * len(text))


def _has_rare_han(text: str) -> bool:
    han = set(_HAN.findall(text))
    sets = ("gb2312", "big5", "shift_jis")
    rare = sum(not any(character.encode(name, "ignore") for name in sets) for character in han)
    return rare >= max(RARE_HAN, RARE_HAN_SHARE * len(han))


def _share_in_words(text: str, shortest: int) -> float:
    rank = english().rank
    words = (word for word in _SYLLABLES.findall(text) if len(word) >= shortest)
    return sum(len(word) for word in words if word.lower() in rank) / len("".join(text.split()))


def _is_symbols(body: str) -> bool:
    symbols = _SYMBOL.findall(body)
    jumbled = [chunk for chunk in body.split() if _JUMBLE.search(chunk) and not _HEX.match(chunk)]
    if len(jumbled) >= JUMBLED_WORDS and 2 * sum(map(len, jumbled)) >= len(body):
        return _share_in_words(body, 4) < SHARE_IN_WORDS
    if len(symbols) < SYMBOL_SHARE * len(body) or len(set(symbols)) < DISTINCT_SYMBOLS:
        return False
    if not body.isascii() or _share_in_words(body, 4) >= SHARE_IN_WORDS:
        return False
    return _closes_unopened(symbols) or len(symbols) == len("".join(body.split()))


def _closes_unopened(symbols: list[str]) -> bool:
    """A round one does not count alone, because of "1)" and ":)"."""
    depth = dict.fromkeys(")]}", 0)
    unopened = set()
    for symbol in symbols:
        if symbol in "([{":
            depth[")]}"["([{".index(symbol)]] += 1
        elif depth.get(symbol):
            depth[symbol] -= 1
        elif symbol in depth:
            unopened.add(symbol)
    return (bool(unopened - {")"}) and len(set(symbols)) >= 2 * DISTINCT_SYMBOLS) or len(
        unopened
    ) > 1


def _is_debris(body: str) -> bool:
    if token_count(body) < DEBRIS_TOKENS or is_foreign(body) or body.lstrip().startswith("["):
        return False
    latin = body.encode("ascii", "ignore").decode()
    if 2 * len(latin.strip()) < len(body.strip()) or len(set(_SYLLABLES.findall(latin))) < 2:
        return False
    return _share_in_words(latin, 2) < DEBRIS_SHARE_IN_WORDS


def _is_cluttered(text: str) -> bool:
    if 2 * len(prose(text).replace("\n", "")) < len(text) or is_foreign(text):
        return False
    rank = english().rank
    counts = [len(pattern.findall(text)) for pattern in _SLIPS]
    counts.append(sum(word not in rank for word in _LOWER_WORD.findall(text)))
    enough = max(SLIPS, SLIPS_PER_TOKEN * token_count(text))
    return sum(counts) >= enough and sum(map(bool, counts)) >= KINDS_OF_SLIP
