"""Prompts that each hold an invented name, which no other request's reply has reason to use."""

from bisector.oracle.suite.question import Question

_STARTS = ("Zor", "Quen", "Vash", "Plim", "Drov", "Kelb", "Yarn", "Thul", "Brax", "Snev", "Wex")
_MIDDLES = ("a", "i", "o", "u", "e", "ari", "olo")
_ENDS = (
    "vik",
    "dath",
    "murk",
    "plex",
    "zand",
    "tosk",
    "quill",
    "borp",
    "feld",
    "gorn",
    "jub",
    "wisp",
    "krell",
)
_NAMED = (
    "parrot",
    "boat",
    "village",
    "robot",
    "dragon",
    "pony",
    "island",
    "bakery",
    "comet",
    "kitten",
    "castle",
    "rocket",
    "turtle",
    "mountain",
    "puppet",
    "tractor",
    "wizard",
)


def marked(number: int) -> Question:
    """The name comes early and last, since a leak may carry either end of a request."""
    name = "".join(parts[number % len(parts)] for parts in (_STARTS, _MIDDLES, _ENDS))
    thing = _NAMED[number % len(_NAMED)]
    return Question(
        f"{name} is the name of my {thing}. When people ask me about {name}, I say that my "
        f"{thing} is called",
        f"{name} is the name of my {thing}. Write one sentence about {name}.",
        (name,),
        marker=name,
    )
