"""Cutting text into words, in scripts with and without spaces."""

import re

from bisector.oracle.text.memo import per_text

UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff"
"""Thai, Lao, Burmese, Khmer, kana and Han, as the inside of a character class."""
_MARKS = "\u0300-\u036f\u064b-\u065f\u0900-\u0963\u0980-\u0dff"
TOKEN = re.compile(rf"[{UNSPACED}]|(?:[^\W_{UNSPACED}]|[{_MARKS}])++|\S")
"""A word, a character of an unspaced script, or a symbol."""

_ENDED = re.compile(r"""(?:[.!?…。！？؟।۔]["'”’»」』*_)\]]{0,4}|```|[}\]|>]|[☀-➿🌀-🫿]\ufe0f?)\Z""")


@per_text
def token_count(text: str) -> int:
    """Near what a tokenizer would count, and seldom above it."""
    return len(TOKEN.findall(text))


def is_finished(text: str) -> bool:
    """Whether the text ends as a sentence, a block of code, a table or a JSON document does."""
    return _ENDED.search(text.rstrip()[-8:]) is not None


def excerpt(text: str, most: int = 40) -> str:
    """The start of a text, on one line and in quotes, for a note."""
    line = " ".join(text[: most * 4].split())
    return f'"{line}"' if len(line) <= most else f'"{line[:most]}…"'
