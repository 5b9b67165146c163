#!/usr/bin/env bash
# Exports the model to MLIR, with the sharktank of this commit and the packages that it pins.
set -euo pipefail

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cp -R "$BISECT_SHARK_AI" "$work/source"
chmod -R u+w "$work/source"
cd "$work/source"
package=sharktank
[[ -d amdsharktank ]] && package=amdsharktank
python -m venv "$work/env"
# One at a time, since a file may choose an index of its own.
for file in pytorch-cpu-requirements.txt requirements-iree-pinned.txt; do
  [[ ! -f $file ]] || "$work/env/bin/pip" install --requirement "$file"
done
"$work/env/bin/pip" install "./$package"
export_model=("$work/env/bin/python" -m "$package.examples.export_paged_llm_v1")
cd "$work"

read -ra flags <<<"$BISECT_PARAM_EXPORT_FLAGS"
if [[ $("${export_model[@]}" --help) == *--bs-prefill* ]]; then
  flags+=("--bs-prefill=$BISECT_PARAM_BATCH_SIZE" "--bs-decode=$BISECT_PARAM_BATCH_SIZE")
else
  flags+=("--bs=$BISECT_PARAM_BATCH_SIZE")
fi
if ((BISECT_PARAM_TENSOR_PARALLEL > 1)); then
  flags+=("--tensor-parallelism-size=$BISECT_PARAM_TENSOR_PARALLEL")
fi
"${export_model[@]}" "--${BISECT_WEIGHTS##*.}-file=$BISECT_WEIGHTS" "${flags[@]}" \
  --output-mlir="$BISECT_OUT/model.mlir" --output-config="$BISECT_OUT/config.json"
