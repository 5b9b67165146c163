"""The command line."""

import argparse
import threading
from pathlib import Path

from tokenizers import Tokenizer

from . import VERSION
from .batching import decode, next_batch
from .model import Model
from .server import Server

parser = argparse.ArgumentParser(prog="shuttle")
parser.add_argument("program", type=Path, help="the compiler's output")
parser.add_argument("--weights", type=Path, required=True)
parser.add_argument("--port", type=int, default=8000)
parser.add_argument("--version", action="version", version=VERSION)
arguments = parser.parse_args()

model = Model(arguments.program, arguments.weights)
tokenizer = Tokenizer.from_file(str(arguments.weights / "tokenizer.json")).compile()
server = Server(arguments.port, tokenizer)
threading.Thread(target=server.serve_forever, daemon=True).start()
print(f"shuttle {VERSION}: listening on port {arguments.port}", flush=True)
while True:
    decode(model, next_batch(server.waiting))
