"""Downloads a model and widens its bfloat16 weights into files that the runtime can map.

Usage: python weights.py MODEL FOLDER
"""

import shutil
import sys
from pathlib import Path

import numpy as np
from huggingface_hub import hf_hub_download
from safetensors import deserialize

model, folder = sys.argv[1], Path(sys.argv[2])
for name in ("config.json", "tokenizer.json"):
    shutil.copyfile(hf_hub_download(model, name), folder / name)

checkpoint = Path(hf_hub_download(model, "model.safetensors"))
for name, tensor in deserialize(checkpoint.read_bytes()):
    if tensor["dtype"] != "BF16":
        sys.exit(f"{model}: {name} must be BF16, and is {tensor['dtype']}")
    # model.layers.7.mlp.up_proj.weight goes to layers/7/mlp.up_proj.npy.
    parts = name.removeprefix("model.").removesuffix(".weight").split(".", 2)
    path = folder / f"{'/'.join(parts)}.npy"
    path.parent.mkdir(parents=True, exist_ok=True)
    bits = np.frombuffer(tensor["data"], np.uint16).astype(np.uint32) << 16
    np.save(path, bits.view(np.float32).reshape(tensor["shape"]))
