#!/usr/bin/env bash
# Usage: launch/slurm.sh [--dry-run] NODES TASKS_A_NODE --config=... [more flags of jaxdlg.main]
# A Slurm job with a task for each GPU. GPUS=0 asks for none; CPUS is the cores of a task (4).
# sbatch's own variables apply, such as SBATCH_PARTITION and SBATCH_TIMELIMIT.
# shellcheck source=launch/common.sh
source "$(dirname "$0")/common.sh"
{ is_count "${1:-}" && is_count "${2:-}"; } || usage
options=(--job-name=jaxdlg --nodes="$1" --ntasks-per-node="$2" --cpus-per-task="${CPUS:-4}")
# By node, not by task: JAX numbers the GPUs by local rank, so each task must see them all.
[[ ${GPUS:-} == 0 ]] || options+=(--gpus-per-node="${GPUS:-$2}")
shift 2
step=$(quoted srun --cpus-per-task="${CPUS:-4}" --kill-on-bad-exit "$PYTHON" -m jaxdlg.main "$@")
# The tasks are told to save two minutes before the time limit; a preempted job is queued again.
launch sbatch "${options[@]}" --signal=TERM@120 --requeue --open-mode=append --wrap="$step"
