#!/usr/bin/env bash
# Usage: launch/local.sh [--dry-run] PROCESSES --config=... [more flags of jaxdlg.main]
# Several processes on this machine. Each takes one GPU, or JAX_NUM_CPU_DEVICES CPU devices.
# shellcheck source=launch/common.sh
source "$(dirname "$0")/common.sh"
is_count "${1:-}" || usage
count=$1
shift
address=127.0.0.1:$(free_port)
pids=()
for ((rank = 0; rank < count; rank++)); do
  launch env JAXDLG_PROCESSES="$count" JAXDLG_RANK="$rank" JAX_LOCAL_DEVICE_IDS="$rank" \
    JAX_COORDINATOR_ADDRESS="$address" JAX_COORDINATOR_BIND_ADDRESS="$address" \
    "$PYTHON" -m jaxdlg.main "$@" &
  pids+=($!)
  if [[ $dry_run ]]; then wait; fi
done
[[ $dry_run ]] || supervise TERM "${pids[@]}"
