"""Foreign text in Slack's markup, where it must stay text."""

import re
from xml.sax.saxutils import escape

from bisector.records.text import printable

# Slack's markup has no way to escape these, so they give way to characters that look alike.
_LOOKALIKES = {"`": "ˋ", "*": "∗", "_": "ˍ", "~": "∼"}
_OPENS_A_STYLE = re.compile(r"(?<![^\W_])[*_~]")
_CUT_ENTITY = re.compile(r"&[a-z]*$")


def plain(text: str, most: int = 500) -> str:
    styleless = _OPENS_A_STYLE.sub(lambda mark: _LOOKALIKES[mark[0]], _one_line(text))
    return _escaped(styleless, most)


def code(text: str, most: int = 100) -> str:
    return f"`{_escaped(_one_line(text), most) or ' '}`"


def block(text: str, most: int = 400) -> str:
    return f"```\n{_escaped(text.strip(), most) or ' '}\n```"


def link(url: str, label: str) -> str:
    return f"<{escape(url, {'|': '%7C'})}|{plain(label, 100)}>"


def _one_line(text: str) -> str:
    return " ".join(printable(text).split())


def _escaped(text: str, most: int) -> str:
    """`most` counts what is sent, which is what Slack's limits count."""
    text = escape(printable(text).replace("`", _LOOKALIKES["`"]))
    return text if len(text) <= most else _CUT_ENTITY.sub("", text[: most - 1]) + "…"
