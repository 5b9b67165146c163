"""Applies rewrite rules to a graph, operands first."""

from collections.abc import Callable
from functools import lru_cache

from .graph import Op, Operand

Rule = Callable[[Op], Operand | None]
RULES: list[Rule] = []


def rule(function: Rule) -> Rule:
    """A rule returns a replacement for an operation, or None."""
    RULES.append(function)
    return function


@lru_cache(maxsize=None, typed=True)
def rewritten(node: Operand) -> Operand:
    if not isinstance(node, Op):
        return node
    node = Op(node.name, tuple(map(rewritten, node.operands)))
    replacements = (apply(node) for apply in RULES)
    return next((new for new in replacements if new is not None), node)
