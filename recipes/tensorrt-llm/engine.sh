#!/usr/bin/env bash
# Converts the model and builds its engine with the TensorRT-LLM installed in the given folder.
set -euo pipefail

export PATH="$1/bin:$PATH"
# The converters moved from examples/ to examples/models/, and later went altogether.
converter=$(find "$1/examples" -path "*/$BISECT_PARAM_FAMILY/convert_checkpoint.py" -print -quit)
if [[ -z $converter ]]; then
  echo "This version has no convert_checkpoint.py for $BISECT_PARAM_FAMILY." >&2
  exit 1
fi
flags=()
for variable in "${!BISECT_FLAG_@}"; do
  name=${variable#BISECT_FLAG_}
  # An empty value leaves the flag out, for versions that do not have it.
  [[ -z ${!variable} ]] || flags+=("--${name,,}" "${!variable}")
done
python3 "$converter" --model_dir "$BISECT_PARAM_MODEL" --dtype "$BISECT_PARAM_DTYPE" \
  --tp_size "$BISECT_PARAM_TENSOR_PARALLEL" --output_dir "$BISECT_OUT/checkpoint"
trtllm-build --checkpoint_dir "$BISECT_OUT/checkpoint" --output_dir "$BISECT_OUT" "${flags[@]}"
rm -r "$BISECT_OUT/checkpoint"
