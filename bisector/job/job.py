"""A loaded job: its file, with the recipe merged in and the prompts read."""

from pathlib import Path

from pydantic import JsonValue

from bisector.job.models import (
    Artifact,
    Component,
    Oracle,
    Probe,
    Python,
    Sandbox,
    Search,
    Serve,
    Setting,
    Step,
    Table,
    Value,
)
from bisector.records.sample import Prompt
from bisector.records.stack import Stack


class Job(Table):
    """Survives a trip through JSON. A worker replaces `folder` with its own copy of the files."""

    name: str
    folder: Path
    file_name: str = "job.toml"
    recipe: str | None = None
    files: tuple[str, ...] = ()
    params: dict[str, Value] = {}
    components: dict[str, Component] = {}
    settings: dict[str, Setting] = {}
    artifacts: dict[str, Artifact] = {}
    steps: dict[str, Step] = {}
    python: Python | None = None
    serve: Serve
    probe: dict[str, JsonValue] = {}
    """As written, since any value may be `{ setting = "name" }`. Read it through `probe_for`."""
    sandbox: dict[str, JsonValue] = {}
    """Likewise, through `sandbox_for`."""
    oracle: Oracle = Oracle()
    search: Search = Search()
    prompts: tuple[Prompt, ...] = ()
    """The user's own, from `[probe] prompts`."""
    find_fix: bool = False

    def probe_for(self, stack: Stack) -> Probe:
        return Probe.model_validate(self._filled(self.probe, stack))

    def sandbox_for(self, stack: Stack) -> Sandbox:
        return Sandbox.model_validate(self._filled(self.sandbox, stack))

    def _filled(self, value: JsonValue, stack: Stack) -> JsonValue:
        match value:
            case {"setting": str(name)} if len(value) == 1:
                return self.settings[name].values[stack.versions[name].id]
            case dict():
                return {key: self._filled(item, stack) for key, item in value.items()}
            case list():
                return [self._filled(item, stack) for item in value]
        return value
