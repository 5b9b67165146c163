"""Rewrites that hold for real numbers. Some move the last bit of a float."""

from .graph import Op, Operand, op
from .rules import rule


@rule
def drop_multiplication_by_one(node: Op) -> Operand | None:
    match node:
        case Op("mul", (x, 1.0)):
            return x
    return None


@rule
def drop_addition_of_zero(node: Op) -> Operand | None:
    match node:
        case Op("add" | "sub", (x, 0.0)):
            return x
    return None


@rule
def cancel_inverses(node: Op) -> Operand | None:
    match node:
        case Op("neg" | "transpose" as name, (Op(inner, (x,)),)) if inner == name:
            return x
    return None


@rule
def square_by_multiplying(node: Op) -> Operand | None:
    match node:
        case Op("pow", (x, 2.0)):
            return op("square", x)
    return None


@rule
def multiply_by_reciprocal(node: Op) -> Operand | None:
    match node:
        case Op("div", (x, float(divisor))) if divisor:
            return op("mul", x, 1 / divisor)
        case Op("div", (x, Op("sum" | "sqrt") as divisor)):
            return op("mul", x, op("reciprocal", divisor))
    return None


@rule
def use_log1p(node: Op) -> Operand | None:
    match node:
        case Op("log", (Op("add", (x, 1.0)),)):
            return op("log1p", x)
    return None


@rule
def use_relu(node: Op) -> Operand | None:
    match node:
        case Op("maximum", (x, 0.0)):
            return op("relu", x)
    return None
