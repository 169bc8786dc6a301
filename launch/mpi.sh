#!/usr/bin/env bash
# Usage: launch/mpi.sh [--dry-run] PROCESSES --config=... [more flags of jaxdlg.main]
# Open MPI 4 or 5, a process for each GPU. For several machines, set HOSTFILE, and set
# COORDINATOR to HOST:PORT on the first machine of that file.
# shellcheck source=launch/common.sh
source "$(dirname "$0")/common.sh"
is_count "${1:-}" || usage
options=(-np "$1" --bind-to none)
shift
if [[ ${HOSTFILE:-} ]]; then
  options+=(--hostfile "$HOSTFILE" -x JAX_COORDINATOR_ADDRESS="${COORDINATOR:?set it to HOST:PORT}")
else
  address=127.0.0.1:$(free_port)
  options+=(--oversubscribe -x JAX_COORDINATOR_ADDRESS="$address")
  options+=(-x JAX_COORDINATOR_BIND_ADDRESS="$address")
fi
for name in PATH "${!JAX@}" "${!HF_@}"; do
  [[ $name == JAX_COORDINATOR_* ]] || options+=(-x "$name")
done
# On Ctrl-C or SIGTERM, mpirun kills its ranks before they can save. SIGUSR1 it passes on.
launch setsid mpirun "${options[@]}" "$PYTHON" -m jaxdlg.main "$@" &
supervise USR1 $!
