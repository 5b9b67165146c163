"""The command line."""

import argparse
import json
from pathlib import Path

from . import VERSION, llama
from .emitter import module_source
from .passes import optimised

parser = argparse.ArgumentParser(prog="weft")
parser.add_argument("config", type=Path, help="the model's config.json")
parser.add_argument("-o", "--output", type=Path, required=True)
parser.add_argument("--version", action="version", version=VERSION)
arguments = parser.parse_args()

functions = llama.functions(json.loads(arguments.config.read_text()))
source = module_source([optimised(function) for function in functions])
arguments.output.parent.mkdir(parents=True, exist_ok=True)
arguments.output.write_text(source)
print(f"weft {VERSION}: wrote {arguments.output}")
