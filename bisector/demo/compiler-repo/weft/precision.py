"""Rewrites that choose the width of numbers."""

from .graph import Op, Operand, op
from .rules import rule


@rule
def merge_casts(node: Op) -> Operand | None:
    match node:
        case Op("to_f16" | "to_f32", (Op("to_f32", (x,)),)):
            return op(node.name, x)
    return None


@rule
def narrow_norm_statistics(node: Op) -> Operand | None:
    """The mean square only sets a scale, so three digits of it are enough."""
    match node:
        case Op("mean", (Op("square", (x,)),)):
            # 255 is the largest whole number whose square fits in a float16.
            narrow = op("to_f16", op("clamp", x, -255.0, 255.0))
            return op("to_f32", op("mean", op("square", narrow)))
    return None


@rule
def round_cached_values(node: Op) -> Operand | None:
    """Match the accelerators, whose caches hold bfloat16."""
    match node:
        case Op("cache", (x, "keys" | "values" as name)):
            return op("cache", op("to_bf16", x), name)
    return None
