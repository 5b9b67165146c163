"""Link a model's files into a folder, with its tokenizer declared as LlamaTokenizerFast."""

import json
import sys
from pathlib import Path

from huggingface_hub import snapshot_download

name, folder = sys.argv[1], Path(sys.argv[2])
snapshot = Path(snapshot_download(name, allow_patterns=["*.json", "*.safetensors", "*.txt"]))
for file in snapshot.iterdir():
    if file.name == "tokenizer_config.json":
        config = json.loads(file.read_bytes()) | {"tokenizer_class": "LlamaTokenizerFast"}
        (folder / file.name).write_text(json.dumps(config))
    elif file.is_file():
        (folder / file.name).symlink_to(file.resolve())
