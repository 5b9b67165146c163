"""What the incidents' engines share: a model that talks about the words in its cache, and HTTP."""

import json
import os
import random
import re
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

FRAMES = [
    "Many people first hear about {} when they are at school.",
    "The short answer has to do with {}, as you might expect.",
    "It helps to read a little about {} before you decide.",
    "There is more to say about {} than fits in one reply.",
    "A good teacher would explain {} with a simple example.",
    "Most books on the subject start with {} and go on from there.",
    "If you ask a friend about {}, you will get a similar answer.",
    "Nobody doubts that {} is an important part of the story.",
]


def keywords(prompt):
    """The two longest words, which is all that the model keeps of a prompt."""
    words = dict.fromkeys(re.findall(r"[A-Za-z]{3,}", prompt))
    return [*sorted(words, key=len, reverse=True), "this", "that"][:2]


def sentences(cache, seed):
    frames = random.Random(seed).sample(FRAMES, len(cache))
    return [frame.format(word) for frame, word in zip(frames, cache, strict=True)]


def answer(prompt, seed=""):
    return " ".join(sentences(keywords(prompt), f"{seed}{prompt}"))


def chance(*causes):
    """A number from 0 to 1 that is always the same for the same causes, as greedy decoding is."""
    return random.Random(repr(causes)).random()


def until_limit(text, max_tokens):
    return " ".join((text.split() * max_tokens)[:max_tokens])


def serve(ready, generate):
    """`generate` maps each route to a function from the request to the reply."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send(200 if self.path == ready else 404, {"data": [{"id": "model"}]})

        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            if self.path in generate:
                self.send(200, generate[self.path](body))
            else:
                self.send(404, {"error": "no such route"})

        def send(self, status, document):
            body = (document if isinstance(document, str) else json.dumps(document)).encode()
            self.send_response(status)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_):
            pass

    class Server(ThreadingHTTPServer):
        request_queue_size = 128

    server = Server(("127.0.0.1", int(os.environ.get("BISECT_PORT", 0))), Handler)
    print(f"listening on {server.server_port}", flush=True)
    server.serve_forever()
