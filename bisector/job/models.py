"""The tables and keys of a job file."""

from enum import StrEnum
from typing import Literal

from pydantic import BaseModel, ConfigDict, JsonValue

from bisector.records.symptom import Signature, Symptom

Value = str | bool | int | float


class Table(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")


class PinnedBy(Table):
    component: str
    file: str
    pattern: str | None = None


class Component(Table):
    repo: str | None = None
    pypi: str | None = None
    good: str | None = None
    bad: str | None = None
    pin: str | None = None
    pinned_by: PinnedBy | None = None
    paths: tuple[str, ...] = ()
    build: str | None = None
    needs: tuple[str, ...] = ()
    timeout: float | None = None
    in_place: bool = False
    cherry_pick: tuple[str, ...] = ()
    revert: tuple[str, ...] = ()
    skip: tuple[str, ...] = ()
    moves_with: str | None = None
    index: str | None = None
    find_links: tuple[str, ...] = ()
    prereleases: bool = False
    tag: str = "v{version}"


class Setting(Table):
    good: Value | None = None
    bad: Value | None = None
    pin: Value | None = None
    versions: tuple[Value, ...] = ()

    @property
    def values(self) -> dict[str, Value]:
        """From good to bad, by version id, which is also the text that commands see."""
        listed = self.versions or (self.good, self.bad, self.pin)
        return {as_text(value): value for value in listed if value is not None}


class Artifact(Table):
    good: str | None = None
    bad: str | None = None
    pin: str | None = None
    versions: tuple[str, ...] = ()
    on_worker: bool = False

    @property
    def paths(self) -> tuple[str, ...]:
        """From good to bad, as written."""
        return self.versions or tuple(path for path in (self.good, self.bad, self.pin) if path)


class Step(Table):
    run: str
    needs: tuple[str, ...] = ()
    timeout: float | None = None


class Python(Table):
    requirements: tuple[str, ...] = ()
    system_site_packages: bool = False
    interpreter: str | None = None


class ProtocolName(StrEnum):
    OPENAI_COMPLETIONS = "openai-completions"
    OPENAI_CHAT = "openai-chat"
    SHORTFIN = "shortfin"
    TRITON = "triton"
    HTTP = "http"
    COMMAND = "command"
    TRANSCRIPT = "transcript"
    EXIT_CODE = "exit-code"


class Serve(Table):
    command: str
    protocol: ProtocolName
    start_timeout: float = 600
    model: str | None = None
    reset: str | None = None
    stop: str | None = None
    path: str | None = None
    body: dict[str, JsonValue] | None = None
    text: str | None = None
    ready: str | None = None


class Probe(Table):
    prompts: str | None = None
    max_tokens: int = 64
    concurrency: int = 1
    timeout: float = 120
    sampling: dict[str, JsonValue] = {"temperature": 0}
    template: str | None = None


class Oracle(Table):
    symptoms: tuple[Symptom, ...] = ()
    tolerance: float = 0.05
    command: str | None = None
    direction: Literal["higher", "lower"] = "higher"
    min_effect: float = 0.0
    signatures: tuple[Signature, ...] = ()


class Search(Table):
    confidence: float = 0.99
    max_trials: int = 1000
    max_hours: float | None = None
    min_starts: int = 10


class Sandbox(Table):
    image: str | None = None
    dockerfile: str | None = None
    mounts: tuple[str, ...] = ()
    pass_env: tuple[str, ...] = ()
    gpus: Literal["nvidia", "amd"] | None = None
    memory: str | None = None
    cpus: float | None = None
    devices: tuple[str, ...] = ()
    queue: str | None = None


def as_text(value: Value) -> str:
    """A value as TOML spells it, without quotes."""
    return str(value).lower() if isinstance(value, bool) else str(value)
