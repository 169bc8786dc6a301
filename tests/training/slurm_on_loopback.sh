#!/usr/bin/env bash
# Starts a one-node Slurm in the current folder, runs a command that submits a job, and waits for
# that job. Meant for a private network namespace, since the daemons listen on every interface.
set -euo pipefail
here=$PWD
host=$(hostname -s)
export SLURM_CONF=$here/slurm.conf
mkdir state spool
# Slurm resolves names with AI_ADDRCONFIG, which fails while 127.0.0.1 is the only address.
ip address add 127.0.0.2/8 dev lo
head -c 128 /dev/urandom >munge.key
chmod 600 munge.key
cat >"$SLURM_CONF" <<EOF
ClusterName=test
SlurmctldHost=$host(127.0.0.1)
SlurmUser=root
AuthInfo=socket=$here/m
StateSaveLocation=$here/state
SlurmdSpoolDir=$here/spool
SlurmctldPidFile=$here/slurmctld.pid
SlurmdPidFile=$here/slurmd.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
SchedulerParameters=batch_sched_delay=0
SlurmdParameters=config_overrides
CommunicationParameters=DisableIPv6
NodeName=localhost NodeHostname=$host NodeAddr=127.0.0.1 CPUs=2
PartitionName=all Nodes=ALL Default=YES State=UP
EOF
trap 'kill $(jobs -p); wait' EXIT
munged --foreground --force --key-file="$here/munge.key" --socket="$here/m" \
  --pid-file="$here/munge.pid" --seed-file="$here/munge.seed" 2>munged.log &
until [[ -S m ]]; do sleep 0.1; done
slurmctld -D 2>slurmctld.log &
slurmd -D -N localhost 2>slurmd.log &
until [[ $(sinfo --noheader --format=%t) == idle ]]; do sleep 0.2; done
"$@"
while [[ $(squeue --noheader) ]]; do sleep 0.2; done
cat slurm-*.out >&2
scontrol show job | grep -q JobState=COMPLETED
