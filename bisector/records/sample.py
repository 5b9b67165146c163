"""Prompts, and what came back."""

from enum import StrEnum

from pydantic import Field, JsonValue

from bisector.records.record import Record


class PromptKind(StrEnum):
    OWN = "own"
    """From the user's file."""
    RUN = "run"
    """Stands for one run of an `exit-code` script, and has no text."""
    SHORT = "short"
    NON_ASCII = "non-ascii"
    LONG_INPUT = "long-input"
    LONG_OUTPUT = "long-output"
    SHARED_PREFIX = "shared-prefix"
    MARKER = "marker"
    CONCURRENT = "concurrent"
    FIRST_AND_LAST = "first-and-last"


class Prompt(Record):
    id: str
    """Unique in a job. Samples of different stacks are paired by it."""
    text: str = ""
    """With `messages`, their contents joined, for the protocols that take only text."""
    messages: tuple[dict[str, JsonValue], ...] = ()
    expect: tuple[str, ...] = ()
    """A right reply contains one of these."""
    max_tokens: int | None = None
    extra_body: dict[str, JsonValue] = Field(default_factory=dict)
    kind: PromptKind = PromptKind.OWN
    group: str | None = None
    """Neighbours in one group only tell something together: all are asked, in order.

    A group of kind `CONCURRENT` is sent all at once.
    """
    marker: str | None = None
    """A word planted in this prompt that no other request's reply should hold."""


class Token(Record):
    text: str
    logprob: float
    alternatives: dict[str, float] = Field(default_factory=dict)
    """The likeliest tokens at this place, with their log-probabilities."""


class Sample(Record):
    prompt: Prompt
    text: str = ""
    reasoning: str = ""
    finish_reason: str | None = None
    max_tokens: int | None = None
    """The limit that was sent, where known."""
    tokens: tuple[Token, ...] = ()
    values: tuple[float, ...] = ()
    exit_code: int | None = None
    error: str | None = None
    """Why there is no reply although the server lives on: an error status, an unreadable body."""
    refused: bool = False
    """The error blames the request (a 4xx, such as a prompt past the context), not the server."""
    batch: int | None = None
    user: int | None = None
    seconds: float = 0.0


class Replies(Record):
    """All that one start of a server gave, in the order asked."""

    samples: tuple[Sample, ...] = ()
    crash: str | None = None
    """How the server died or hung after it was ready."""
    crashed_on: tuple[str, ...] = ()
    """The ids of the prompts that were in flight then."""
    scores: tuple[float, ...] = ()
    """What each run of the user's scorer printed."""
