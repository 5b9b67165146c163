"""The graph of a Llama-style decoder."""

from typing import Any

from .graph import Function, Op, op

Config = dict[str, Any]

REQUIRED = {
    "model_type": "llama",
    "hidden_act": "silu",
    "attention_bias": False,
    "mlp_bias": False,
    "rope_scaling": None,
    "rope_interleaved": False,
    "tie_word_embeddings": True,
}


def functions(config: Config) -> list[Function]:
    for key, wanted in REQUIRED.items():
        if config.get(key, wanted) != wanted:
            raise SystemExit(f"weft: {key} must be {wanted!r}, and is {config[key]!r}")
    x = op("input", "x")
    attended = op("add", x, attention(config, norm(config, x, "input_layernorm")))
    layer = op("add", attended, mlp(norm(config, attended, "post_attention_layernorm")))
    return [
        Function("embed", ("w", "x"), op("gather", weight("embed_tokens"), x)),
        Function("layer", ("w", "x", "positions", "mask", "cache"), layer),
        Function("logits", ("w", "x"), linear(norm(config, x, "norm"), "embed_tokens")),
    ]


def weight(name: str) -> Op:
    return op("weight", name)


def linear(x: Op, name: str) -> Op:
    return op("linear", x, weight(name))


def norm(config: Config, x: Op, name: str) -> Op:
    mean_square = op("mean", op("pow", x, 2.0))
    root = op("sqrt", op("add", mean_square, config["rms_norm_eps"]))
    return op("mul", op("div", x, root), weight(name))


def mlp(x: Op) -> Op:
    gate = op("silu", linear(x, "mlp.gate_proj"))
    return linear(op("mul", gate, linear(x, "mlp.up_proj")), "mlp.down_proj")


def attention(config: Config, x: Op) -> Op:
    size = config["hidden_size"] // config["num_attention_heads"]
    q, k, v = (
        op("split_heads", linear(x, f"self_attn.{part}_proj"), config["num_key_value_heads"], size)
        for part in "qkv"
    )
    angles = op("angles", op("input", "positions"), config["rope_theta"], size)
    keys, values = op("cache", rope(k, angles), "keys"), op("cache", v, "values")
    scores = op("div", op("matmul", rope(q, angles), op("transpose", keys)), size**0.5)
    shares = softmax(op("add", scores, op("input", "mask")))
    return linear(op("merge_heads", op("matmul", shares, values)), "self_attn.o_proj")


def rope(x: Op, angles: Op) -> Op:
    turned = op("mul", op("rotate_half", x), op("sin", angles))
    return op("add", op("mul", x, op("cos", angles)), turned)


def softmax(x: Op) -> Op:
    powers = op("exp", op("sub", x, op("max", x)))
    return op("div", powers, op("sum", powers))
