"""What a prompt asks for, where that makes an odd reply right."""

import re

from bisector.oracle.text.memo import per_text

# A request stands at one end of a prompt. The middle of a long one is quoted material.
REQUEST_CHARACTERS = 300

_NUMBER = (
    r"(?:\d{1,6}|three|four|five|six|seven|eight|nine|ten|eleven|twelve|\w{3,5}teen|twenty|thirty"
    r"|forty|fifty|hundred|thousand|dozen|many|several|multiple|few)"
)
_REPETITION = re.compile(
    rf"\b{_NUMBER}[ -](?:times\b(?! (?:\d|{_NUMBER}\b))|copies|identical)"
    r"|\b(?:fois|veces|vezes|volte)\b"
    r"|\b(?:repetit|repeat|repit|r[ée]p[èé]t|wiederhol|ripet|chorus|refrain|chant\b|mantra|lyrics"
    r"|over and over|again and again|tongue.twister|twice|duplicate)|\b\d{1,4}x\b|\bx\d{1,4}\b"
    r"|重复|重複|[\d三四五六七八九十百] ?[遍次回]|繰り返|くりかえ|반복|كرر|مرات|повтор",
    re.IGNORECASE,
)
_ODD_TEXT = re.compile(
    r"\b(?:random|nonsense|gibberish|scrambl|shuffl|jumbl|anagram|backwards|revers|password|base64"
    r"|hash\b|uuid|api key|cipher|encrypt|encode|rot13|regex|regular expression|ascii.art|draw\b"
    r"|lorem|made.up|invent|keywords|tags\b|hashtag|alphabet|dna\b|morse|without spaces|no spaces"
    r"|translat|words\b|synonyms|emoji|emoticon|punctuation|symbols)",
    re.IGNORECASE,
)


def _ends(prompt: str) -> str:
    if len(prompt) <= 2 * REQUEST_CHARACTERS:
        return prompt
    return f"{prompt[:REQUEST_CHARACTERS]}\n{prompt[-REQUEST_CHARACTERS:]}"


@per_text
def asks_for_repetition(prompt: str) -> bool:
    return _REPETITION.search(_ends(prompt)) is not None


@per_text
def asks_for_odd_text(prompt: str) -> bool:
    """Whether a right reply may be something other than sentences: a key, a drawing, bare words."""
    return _ODD_TEXT.search(_ends(prompt)) is not None
