#!/usr/bin/env bash
# Usage: launch/jobset.sh [--dry-run] NAME IMAGE PODS GPUS_A_POD --config=... --workdir=gs://...
# A Kubernetes JobSet with a process in each pod. Build IMAGE from launch/Dockerfile.
# shellcheck source=launch/common.sh
source "$(dirname "$0")/common.sh"
{ [[ ${1:-} =~ ^[a-z][a-z0-9-]*$ ]] && is_count "${3:-}" && is_count "${4:-}"; } || usage
json() { "$PYTHON" -c 'import json, sys; print(json.dumps(sys.argv[1:]))' "$@"; }
image=$(json "$2")
# A pod that saved and stopped must count as failed, or the JobSet would not start it again.
manifest=$(cat <<EOF
apiVersion: jobset.x-k8s.io/v1alpha2
kind: JobSet
metadata:
  name: $1
spec:
  failurePolicy:
    maxRestarts: 20
  network:
    enableDNSHostnames: true
    publishNotReadyAddresses: true
  replicatedJobs:
    - name: workers
      replicas: 1
      template:
        spec:
          completionMode: Indexed
          parallelism: $3
          completions: $3
          backoffLimit: 0
          template:
            spec:
              restartPolicy: Never
              terminationGracePeriodSeconds: 120
              serviceAccountName: ${SERVICE_ACCOUNT:-default}
              containers:
                - name: jaxdlg
                  image: ${image:1:-1}
                  args: $(json --stop_status=75 "${@:5}")
                  env:
                    - {name: JAXDLG_PROCESSES, value: "$3"}
                    - {name: JAX_COORDINATOR_ADDRESS, value: "$1-workers-0-0.$1:8476"}
                    - name: JAXDLG_RANK
                      valueFrom:
                        fieldRef:
                          fieldPath: metadata.annotations['batch.kubernetes.io/job-completion-index']
                  resources:
                    limits:
                      nvidia.com/gpu: "$4"
EOF
)
if [[ $dry_run ]]; then echo "$manifest"; else kubectl apply --filename - <<<"$manifest"; fi
