"""What one HTTP protocol has to say about itself."""

from abc import ABC, abstractmethod

from bisector.job.models import Serve
from bisector.protocols.reply import Reply
from bisector.protocols.request import Json, Request


class Dialect(ABC):
    ready: str | None
    """Answers 200 to GET once the server is ready. With None, any answer but 503 will do."""

    def __init__(self, serve: Serve) -> None:
        self.serve = serve
        self.model = serve.model

    def learn(self, ready_body: str) -> None:
        """Take what is needed from the readiness route's answer."""
        return

    @abstractmethod
    def route(self, body: Json) -> str: ...

    @abstractmethod
    def body(self, request: Request) -> Json: ...

    def wishes(self, request: Request) -> Json:
        """Fields that are added to the body unless the server refuses them."""
        return {}

    @abstractmethod
    def read(self, body: str, request: Request) -> Reply:
        """Raises `Unreadable`."""
