"""Writes functions out as a Python module."""

from functools import cache
from pathlib import Path

from .graph import Function, Op, Operand
from .lowering import EXPRESSIONS


def module_source(functions: list[Function]) -> str:
    kernels = Path(__file__).with_name("kernels.py").read_text()
    return "\n\n".join([kernels, *map(function_source, functions)])


def function_source(function: Function) -> str:
    variables: dict[str, str] = {}

    @cache
    def variable(node: Op) -> str:
        if node.name == "input":
            return str(node.operands[0])
        expression = EXPRESSIONS[node.name].format(*map(text, node.operands))
        # Equal expressions share a variable, so each is computed once.
        return variables.setdefault(expression, f"v{len(variables)}")

    def text(operand: Operand) -> str:
        return variable(operand) if isinstance(operand, Op) else repr(operand)

    result = text(function.result)
    lines = [f"def {function.name}({', '.join(function.parameters)}):"]
    lines += [f"    {name} = {expression}" for expression, name in variables.items()]
    return "\n".join([*lines, f"    return {result}\n"])
