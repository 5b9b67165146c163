"""The planted faults and the harmless changes, as settings of `engine.py`."""

from dataclasses import dataclass

MODELS = {"instruct": "HuggingFaceTB/SmolLM2-135M-Instruct", "base": "HuggingFaceTB/SmolLM2-135M"}


@dataclass(frozen=True)
class Variant:
    name: str
    harmless: bool = False
    tuned_on: bool = False
    """Whether its replies were looked at while the oracle's thresholds were chosen."""
    against: str = "healthy"
    instruct_only: bool = False
    long_inputs: bool = False
    """Long inputs cost as much as the rest together, so most faults go without them."""
    large: bool = False
    """Also answers the further prompts that a draw of 200 needs."""

    batch: int = 48
    threads: int = 1
    temperature: float = 0.0
    seed: int = 0
    bf16: bool = False
    reordered_sums: bool = False
    weight_noise: float = 0.0
    weight_bits: int | None = None
    nan_logits: bool = False
    rope_base: float | None = None
    attention_scale: float = 1.0
    stale_cache: bool = False
    position_error: int = 0
    positions_wrap_at: int | None = None
    stop_token: bool = True
    template: str = "<|im_start|>user\n{}<|im_end|>\n<|im_start|>assistant\n"
    tokenizer: str | None = None
    decodes_token_by_token: bool = False


# In the order generated: what tuning needs comes first.
GENERATED = (
    Variant("healthy", harmless=True, long_inputs=True, tuned_on=True, large=True),
    Variant("wrong RoPE base", tuned_on=True, rope_base=100.0),
    Variant("crushed weights", tuned_on=True, weight_bits=3, large=True),
    Variant("bf16", harmless=True, long_inputs=True, tuned_on=True, bf16=True, large=True),
    Variant("sampled", harmless=True, tuned_on=True, temperature=0.7, seed=1),
    Variant("lost stop token", tuned_on=True, instruct_only=True, stop_token=False),
    Variant("NaN logits", tuned_on=True, nan_logits=True),
    Variant("wrong attention scale", attention_scale=8.0),
    Variant("stale KV cache", stale_cache=True),
    Variant("off-by-one positions", position_error=-1),
    Variant("wrong chat template", instruct_only=True, template="[INST] {} [/INST]"),
    Variant("wrong tokenizer", tokenizer="distilbert/distilgpt2"),
    Variant("broken UTF-8 decoding", decodes_token_by_token=True),
    Variant("fault past 256 tokens", long_inputs=True, positions_wrap_at=256),
    Variant("another seed at 0.7", harmless=True, against="sampled", temperature=0.7, seed=2),
    Variant("mild weight noise", harmless=True, weight_noise=0.01),
    Variant("another summation order", harmless=True, reordered_sums=True),
    Variant("another batch size", harmless=True, batch=13),
    Variant("another thread count", harmless=True, threads=2),
)
