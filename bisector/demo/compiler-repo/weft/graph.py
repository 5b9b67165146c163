"""A function is a graph of operations on tensors."""

from dataclasses import dataclass


@dataclass(frozen=True, eq=False)
class Op:
    name: str
    operands: tuple["Op | float | str", ...]

    def __repr__(self) -> str:
        return f"{self.name}({', '.join(map(repr, self.operands))})"


Operand = Op | float | str


def op(name: str, *operands: Operand) -> Op:
    return Op(name, operands)


@dataclass(frozen=True)
class Function:
    name: str
    parameters: tuple[str, ...]
    result: Operand
