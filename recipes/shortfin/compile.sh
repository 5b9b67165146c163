#!/usr/bin/env bash
set -euo pipefail

export PATH="$BISECT_COMPILER/bin:$PATH" PYTHONPATH=$BISECT_COMPILER
read -ra flags <<<"$BISECT_PARAM_COMPILE_FLAGS"
if [[ $BISECT_PARAM_TARGET == cpu ]]; then
  flags+=(--iree-hal-target-backends=llvm-cpu --iree-llvmcpu-target-cpu=host)
else
  # --iree-hip-* became --iree-rocm-*: use the spelling that this version knows.
  if [[ $(iree-compile --help) == *--iree-rocm-target=* ]]; then
    flags=("${flags[@]/--iree-hip-/--iree-rocm-}" "--iree-rocm-target=$BISECT_PARAM_TARGET")
  else
    flags=("${flags[@]/--iree-rocm-/--iree-hip-}" "--iree-hip-target=$BISECT_PARAM_TARGET")
  fi
  for ((rank = 0; rank < BISECT_PARAM_TENSOR_PARALLEL; rank++)); do
    flags+=("--iree-hal-target-device=hip[$rank]")
  done
fi
iree-compile "$BISECT_EXPORT/model.mlir" "${flags[@]}" -o "$BISECT_OUT/model.vmfb"
