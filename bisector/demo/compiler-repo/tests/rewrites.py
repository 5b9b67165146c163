"""Checks each line of rewrites.txt: a graph, and what the optimiser makes of it."""

from functools import partial
from pathlib import Path

from weft.graph import Function, op
from weft.lowering import EXPRESSIONS
from weft.passes import optimised

NAMES = {name: partial(op, name) for name in EXPRESSIONS} | {"x": "x", "y": "y"}

for line in Path(__file__).with_suffix(".txt").read_text().splitlines():
    before, after = (eval(side, NAMES) for side in line.split(" -> "))
    found = optimised(Function("test", (), before)).result
    if repr(found) != repr(after):
        raise SystemExit(f"FAIL: {line}: got {found!r}")
