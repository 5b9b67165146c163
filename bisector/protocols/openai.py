"""What OpenAI's two routes have in common."""

from abc import abstractmethod
from contextlib import suppress

from bisector.protocols.dialect import Dialect
from bisector.protocols.documents import parse_json, read_documents
from bisector.protocols.failures import Unreadable
from bisector.protocols.limits import TOKEN_LIMIT
from bisector.protocols.numbers import read_tokens
from bisector.protocols.reply import Reply, excerpt
from bisector.protocols.request import Json, Request
from bisector.records.sample import Token


class OpenAI(Dialect):
    ready = "/v1/models"

    @abstractmethod
    def question(self, request: Request) -> Json: ...

    @abstractmethod
    def logprobs(self) -> Json: ...

    @abstractmethod
    def said(self, choice: Json) -> tuple[str, str] | None:
        """The text and the reasoning in a choice; None if it has no place for them."""

    def learn(self, ready_body: str) -> None:
        with suppress(Unreadable):
            match parse_json(ready_body):
                case {"data": [{"id": str(first)}, *_]}:
                    self.model = self.model or first

    def body(self, request: Request) -> Json:
        body: Json = {"model": self.model} if self.model else {}
        return body | self.question(request) | {"max_tokens": request.max_tokens} | request.sampling

    def wishes(self, request: Request) -> Json:
        return {} if "logprobs" in request.sampling | request.prompt.extra_body else self.logprobs()

    def read(self, body: str, request: Request) -> Reply:
        choices = [
            choice
            for document in read_documents(body)
            if isinstance(document, dict) and isinstance(listed := document.get("choices"), list)
            for choice in listed
            if isinstance(choice, dict) and not choice.get("index")
        ]
        pieces = [piece for choice in choices if (piece := self.said(choice)) is not None]
        if not pieces:
            raise Unreadable(f"needed a reply in choices[0], found {excerpt(body)}")
        tokens: list[Token] = []
        for choice in choices:
            if len(tokens) < TOKEN_LIMIT:
                tokens += read_tokens(choice.get("logprobs"))
        reasons = [
            str(choice["finish_reason"]) for choice in choices if choice.get("finish_reason")
        ]
        return Reply(
            text="".join(text for text, _ in pieces),
            reasoning="".join(reasoning for _, reasoning in pieces),
            finish_reason=reasons[-1] if reasons else None,
            tokens=tuple(tokens),
        )


def reasoning_in(fields: Json) -> str:
    """vLLM renamed the field, and for a while sent both."""
    reasoning = fields.get("reasoning_content") or fields.get("reasoning")
    return reasoning if isinstance(reasoning, str) else ""
