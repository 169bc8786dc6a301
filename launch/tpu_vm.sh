#!/usr/bin/env bash
# Usage: launch/tpu_vm.sh [--dry-run] TPU ZONE --config=... --workdir=gs://... [more flags]
# Runs on every worker of a Cloud TPU slice. REMOTE_PYTHON (python3) must have jaxdlg[tpu].
# shellcheck source=launch/common.sh
source "$(dirname "$0")/common.sh"
[[ $# -ge 3 && $1 != -* && $2 != -* ]] || usage
command=$(quoted env JAXDLG_CLUSTER=auto "${REMOTE_PYTHON:-python3}" -m jaxdlg.main "${@:3}")
launch gcloud compute tpus tpu-vm ssh "$1" --zone="$2" --worker=all --command="$command"
