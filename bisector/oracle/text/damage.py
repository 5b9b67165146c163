"""The traces that a wrong tokenizer or a wrong decoding leaves in text."""

import re

from bisector.oracle.detector import CLEAN, Sign
from bisector.oracle.text.memo import per_reply

DAMAGED = 1.0
DOUBTFUL = 0.5

# What a UTF-8 continuation byte becomes in Latin-1 or Windows-1252.
_TAIL = "[\x80-\xbf€‚ƒ„…†‡ˆ‰Š‹ŒŽ‘’“”•–—˜™š›œžŸ]"
_TRACES = (
    ("byte-level BPE markers", DAMAGED, r"(?<=[!-~])[ĠĊ]|[ĠĊ]{2}|Ġ[A-Z]|▁[^\W\d]|<0x[0-9A-F]{2}>"),
    (
        "UTF-8 read as Latin-1",
        DAMAGED,
        rf"[ÂÃ]{_TAIL}|[à-ï]{_TAIL}{{2}}|(?:[Ä-Û]{_TAIL}){{2}}|ðŸ|â€",
    ),
    ("replacement characters", DAMAGED, r"[\ufffd\ud800-\udfff]++(?!\s*+\Z)"),
    ("control characters", DAMAGED, r"[\x00-\x08\x0e-\x1a\x1c-\x1f\x7f-\x84\x86-\x9f]"),
    ("lost spaces", DAMAGED, r"(?<![\w/])[A-Za-z][a-z]{29,}+"),
)
_PATTERNS = tuple((note, score, re.compile(pattern)) for note, score, pattern in _TRACES)


@per_reply
def damage(text: str, prompt: str) -> Sign:
    for note, score, pattern in _PATTERNS:
        if (found := pattern.search(text)) and not pattern.search(prompt):
            return Sign(score, found.span(), note)
    return CLEAN
