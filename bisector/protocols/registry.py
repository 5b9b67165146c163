"""Every protocol, by its name in a job file."""

from bisector.job.models import ProtocolName, Serve
from bisector.protocols import command, exit_code, transcript
from bisector.protocols.http import Http
from bisector.protocols.openai_chat import Chat
from bisector.protocols.openai_completions import Completions
from bisector.protocols.served import Served
from bisector.protocols.shortfin import Shortfin
from bisector.protocols.stage import Talk
from bisector.protocols.triton import Triton

PROTOCOLS: dict[ProtocolName, Talk] = {
    ProtocolName.OPENAI_COMPLETIONS: Served(Completions),
    ProtocolName.OPENAI_CHAT: Served(Chat),
    ProtocolName.SHORTFIN: Served(Shortfin),
    ProtocolName.TRITON: Served(Triton),
    ProtocolName.HTTP: Served(Http),
    ProtocolName.COMMAND: command.talk,
    ProtocolName.TRANSCRIPT: transcript.talk,
    ProtocolName.EXIT_CODE: exit_code.talk,
}


def has_server(serve: Serve) -> bool:
    """Whether the command stays up and answers on a port."""
    return isinstance(PROTOCOLS[serve.protocol], Served)
