"""Prints a module for the shortfin engine."""

import json

MASK = -1e30

print(json.dumps({"mask": MASK}))
