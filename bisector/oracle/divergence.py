"""Where two replies to one prompt part."""

from dataclasses import dataclass
from os.path import commonprefix

from bisector.records.sample import Sample, Token


@dataclass(frozen=True)
class Divergence:
    offset: int
    """The characters that both texts share. With tokens, up to the start of the differing one."""
    token_index: int | None = None
    good: Token | None = None
    bad: Token | None = None
    """The first tokens that differ. None without log-probabilities, or where that reply ended."""
    in_reasoning: bool = False


def first_divergence(good: Sample, bad: Sample) -> Divergence | None:
    """None when the two replies read the same."""
    in_reasoning = good.reasoning != bad.reasoning
    texts = [good.reasoning, bad.reasoning] if in_reasoning else [good.text, bad.text]
    if texts[0] == texts[1]:
        return None
    offset = len(commonprefix(texts))  # noqa: RUF071
    if not any(token.text for token in good.tokens) or not any(token.text for token in bad.tokens):
        return Divergence(offset, in_reasoning=in_reasoning)
    index = 0
    for left, right in zip(good.tokens, bad.tokens, strict=False):
        if left.text != right.text:
            break
        index += 1
    shared = "".join(token.text for token in good.tokens[:index])
    if len(shared) <= offset and texts[0].startswith(shared):
        offset = len(shared)
    good_token, bad_token = (
        sample.tokens[index] if index < len(sample.tokens) else None for sample in (good, bad)
    )
    return Divergence(offset, index, good_token, bad_token, in_reasoning)
