"""The optimiser. Importing a module of rules switches them on."""

from dataclasses import replace

from . import algebra, precision
from .graph import Function
from .rules import rewritten

RULE_SETS = (algebra, precision)


def optimised(function: Function) -> Function:
    return replace(function, result=rewritten(function.result))
