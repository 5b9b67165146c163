#!/usr/bin/env bash
set -euo pipefail

read -ra flags <<<"$BISECT_PARAM_FLAGS ${BISECT_FLAGS:-}"
if [[ -n ${BISECT_TOKENIZER_CONFIG:-} ]]; then
  flags+=("--tokenizer_config_json=$BISECT_TOKENIZER_CONFIG")
fi
parameters=("$BISECT_WEIGHTS")
devices=()
for ((rank = 0; rank < BISECT_PARAM_TENSOR_PARALLEL; rank++)); do
  devices+=("$rank")
  if ((BISECT_PARAM_TENSOR_PARALLEL > 1)); then
    parameters+=("${BISECT_WEIGHTS%.irpa}.rank$rank.irpa")
  fi
done
if [[ $BISECT_PARAM_TARGET == cpu ]]; then
  flags+=(--device=local-task)
else
  flags+=(--device=hip --device_ids "${devices[@]}")
fi
exec "$BISECT_SERVER/bin/python" -m shortfin_apps.llm.server \
  --tokenizer_json="$BISECT_TOKENIZER" --model_config="$BISECT_EXPORT/config.json" \
  --vmfb="$BISECT_MODULE/model.vmfb" --parameters "${parameters[@]}" \
  --host="$BISECT_HOST" --port="$BISECT_PORT" "${flags[@]}"
