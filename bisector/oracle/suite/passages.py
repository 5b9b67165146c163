"""Prompts with a passage to read: long inputs, and questions that share a prefix."""

from itertools import count

from bisector.oracle.suite.question import Question

_PEOPLE = """the baker, the ferryman, the nurse, the miller, the tailor, the gardener, the teacher,
the carpenter, the shepherd, the potter, the librarian, the painter, the blacksmith"""
_DEEDS = """mended a fence, counted the sacks, swept the steps, wrote a letter, sharpened the tools,
carried water, painted a door, sorted old papers, fed the hens, stacked firewood, washed the cart,
waited for the post, planted onions, cleaned the lamps, folded blankets, checked the roof,
talked about the harvest"""
_PLACES = """near the market, behind the school, beside the river, at the top of the hill,
across from the station, in the old square, next to the orchard, at the edge of the wood,
under the clock tower, along the north road, outside the inn"""
_TIMES = """Early in the day, Before the rain came, After lunch, While the bells rang, Towards
evening, Later that week, As the fog lifted"""
_THINGS = """key, map, ring, coin, ticket, medal, whistle, candle, ribbon, spoon, photograph, flute,
necklace, notebook, watch, button, feather, mirror, stamp"""
_HIDING_PLACES = """basket, drawer, barrel, teapot, boot, suitcase, cupboard, bucket, pillow, piano,
chimney, cellar, attic, oven, wardrobe, kettle, vase"""


def _listed(words: str) -> list[str]:
    return [" ".join(word.split()) for word in words.split(",")]


_PARTS = tuple(map(_listed, (_TIMES, _PEOPLE, _DEEDS, _PLACES)))


def _filler(number: int, characters: int) -> str:
    """The lists' lengths are distinct primes, so no sentence comes twice."""
    sentences: list[str] = []
    length = 0
    for step in count(number * 211):
        if length >= characters:
            break
        time, person, deed, place = (part[step % len(part)] for part in _PARTS)
        sentences.append(f"{time}, {person} {deed} {place}.")
        length += len(sentences[-1]) + 1
    return " ".join(sentences)


def _secret(number: int) -> tuple[str, str]:
    things, places = _listed(_THINGS), _listed(_HIDING_PLACES)
    return things[number % len(things)], places[number % len(places)]


def _question(passage: str, thing: str, place: str) -> Question:
    return Question(
        f"{passage}\n\nAs we were told, the {thing} is hidden in the",
        f"{passage}\n\nWhere is the {thing} hidden? Answer in one sentence.",
        (place,),
    )


def long_input(number: int, characters: int) -> Question:
    """The answer stands first, where a fault in attention over long distances loses it."""
    thing, place = _secret(number)
    passage = f"The {thing} is hidden in the {place}. {_filler(number, characters)}"
    return _question(passage, thing, place)


def shared_prefix(number: int, questions: int) -> list[Question]:
    """The passage fills several blocks of a prefix cache."""
    secrets = [_secret(100 + number * questions + offset) for offset in range(questions)]
    told = " ".join(f"The {thing} is hidden in the {place}." for thing, place in secrets)
    passage = f"{_filler(500 + number, 300)} {told}"
    return [_question(passage, thing, place) for thing, place in secrets]
