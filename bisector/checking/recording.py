"""Replies that were saved in a file."""

import unicodedata
from collections import defaultdict
from dataclasses import dataclass, replace
from pathlib import Path

from bisector.job.limits import MAX_SAMPLES_FILE_BYTES
from bisector.job.reading import read_text
from bisector.job.samples import read_samples
from bisector.protocols.transcript import parse_transcript
from bisector.records.errors import InputError
from bisector.records.sample import Prompt, Replies

_SAMPLES_SUFFIXES = (".jsonl", ".ndjson", ".json", ".csv", ".tsv")


@dataclass(frozen=True)
class Recording:
    name: str
    replies: Replies

    @property
    def prompts(self) -> tuple[Prompt, ...]:
        return tuple({s.prompt.id: s.prompt for s in self.replies.samples}.values())


def read_recording(path: Path, *, is_transcript: bool) -> Recording:
    """A file that is not named or shaped like a file of samples is a transcript."""
    if is_transcript or path.suffix.lower() not in _SAMPLES_SUFFIXES:
        text = read_text(path, MAX_SAMPLES_FILE_BYTES)
        try:
            return Recording(str(path), parse_transcript(text))
        except InputError as error:
            if is_transcript:
                raise InputError(f"{path}: {error}") from None
            if not text.lstrip().startswith(("{", "[")):
                hint = 'A file of samples is JSON Lines, with a "prompt" and a "text" on each line.'
                raise InputError(f"{path}: {error} {hint}") from None
    return Recording(str(path), read_samples(path))


def paired(good: Recording, bad: Recording) -> tuple[Recording, Recording]:
    """Give the same id to the same prompt, wherever it stands and whatever else its line holds."""
    good_prompts, bad_prompts = _by_text(good), _by_text(bad)
    expect = {wording_of(p): p.expect for p in (*bad.prompts, *good.prompts) if p.expect}

    def renamed(recording: Recording, names: dict[str, str]) -> Recording:
        prompts = {
            p.id: p.model_copy(update={"id": names[p.id], "expect": expect.get(wording_of(p), ())})
            for p in recording.prompts
        }
        samples = tuple(
            sample.model_copy(update={"prompt": prompts[sample.prompt.id]})
            for sample in recording.replies.samples
        )
        return replace(recording, replies=Replies(samples=samples))

    bad_names = {prompt.id: f"bad {prompt.id}" for prompt in bad.prompts}
    for text, ids in bad_prompts.items():
        bad_names |= zip(ids, good_prompts.get(text, ()), strict=False)
    return renamed(good, {p.id: p.id for p in good.prompts}), renamed(bad, bad_names)


def wording_of(prompt: Prompt) -> str:
    """The same for two copies of a prompt that went through different editors."""
    return " ".join(unicodedata.normalize("NFC", prompt.text).split())


def _by_text(recording: Recording) -> dict[str, list[str]]:
    ids = defaultdict(list)
    for prompt in recording.prompts:
        ids[wording_of(prompt)].append(prompt.id)
    return ids
