"""What is asked, before a protocol spells it."""

from dataclasses import dataclass

from pydantic import JsonValue

from bisector.job.models import Probe
from bisector.records.sample import Prompt

Json = dict[str, JsonValue]


@dataclass(frozen=True)
class Request:
    prompt: Prompt
    probe: Probe

    @property
    def text(self) -> str:
        return (self.probe.template or "{prompt}").replace("{prompt}", self.prompt.text)

    @property
    def messages(self) -> list[JsonValue]:
        return [*self.prompt.messages] or [{"role": "user", "content": self.text}]

    @property
    def max_tokens(self) -> int:
        return self.prompt.max_tokens or self.probe.max_tokens

    @property
    def sampling(self) -> Json:
        return sampling_of(self.probe)


def sampling_of(probe: Probe) -> Json:
    """Greedy unless the job says otherwise, since engines' default temperatures differ."""
    return {"temperature": 0, **probe.sampling}


def merged(base: Json, over: Json) -> Json:
    """Objects are merged at every depth; other values are replaced."""
    result = dict(base)
    for key, value in over.items():
        old = result.get(key)
        both = isinstance(old, dict) and isinstance(value, dict)
        result[key] = merged(old, value) if both else value  # type: ignore[arg-type]
    return result
