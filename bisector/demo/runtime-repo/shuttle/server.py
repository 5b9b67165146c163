"""The HTTP routes."""

import json
import queue
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

from tokenizers import CompiledTokenizer

from . import VERSION
from .batching import Request

CONTEXT = 4096
DEFAULT_MAX_TOKENS = 64
PAGES = {
    "/v1/models": {"object": "list", "data": [{"id": "default", "object": "model"}]},
    "/health": {},
    "/version": {"version": VERSION},
}


class Server(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self, port: int, tokenizer: CompiledTokenizer) -> None:
        super().__init__(("127.0.0.1", port), Handler)
        self.tokenizer = tokenizer
        self.waiting: queue.Queue[Request] = queue.Queue()

    def complete(self, body: dict[str, Any]) -> dict[str, Any]:
        turns = [f"<|im_start|>{m['role']}\n{m['content']}<|im_end|>\n" for m in body["messages"]]
        prompt = self.tokenizer.encode("".join(turns) + "<|im_start|>assistant\n").ids
        request = Request(prompt, int(body.get("max_tokens", DEFAULT_MAX_TOKENS)))
        if len(prompt) + request.max_tokens > CONTEXT:
            raise ValueError(f"the prompt and max_tokens exceed {CONTEXT} tokens")
        self.waiting.put(request)
        request.finished.wait()
        message = {"role": "assistant", "content": self.tokenizer.decode(request.reply)}
        return {
            "object": "chat.completion",
            "choices": [{"index": 0, "message": message, "finish_reason": request.finish_reason}],
            "usage": {"prompt_tokens": len(prompt), "completion_tokens": len(request.reply)},
        }


class Handler(BaseHTTPRequestHandler):
    server: Server
    disable_nagle_algorithm = True

    def do_GET(self) -> None:
        self.answer(200 if self.path in PAGES else 404, PAGES.get(self.path, {}))

    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if self.path != "/v1/chat/completions":
            return self.answer(404, {"error": {"message": "only chat is served"}})
        try:
            return self.answer(200, self.server.complete(json.loads(body)))
        except (KeyError, TypeError, ValueError) as error:
            return self.answer(400, {"error": {"message": repr(error)}})

    def answer(self, status: int, document: object) -> None:
        body = json.dumps(document).encode()
        with suppress(ConnectionError):
            self.send_response(status)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)
