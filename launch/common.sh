# shellcheck shell=bash
# What the launchers share. Sourcing this takes a leading --dry-run off the caller's arguments.
set -euo pipefail
PYTHON=${PYTHON:-python}
dry_run=
if [[ ${1:-} == --dry-run ]]; then dry_run=1; shift; fi

# Prints the comment at the top of the calling script.
usage() { sed -n '2,/^# shellcheck/{/shellcheck/d;s/^# \{0,1\}//p;}' "$0" >&2; exit 2; }

is_count() { [[ ${1:-} =~ ^[1-9][0-9]*$ ]]; }

# The arguments as one line that a shell reads back unchanged.
quoted() { "$PYTHON" -c 'import shlex, sys; print(shlex.join(sys.argv[1:]))' "$@"; }

# Replaces this shell with the command; on a dry run, prints it.
launch() { if [[ $dry_run ]]; then quoted "$@"; else exec "$@"; fi; }

free_port() {
  "$PYTHON" -c 'import socket; s = socket.socket(); s.bind(("127.0.0.1", 0)); print(s.getsockname()[1])'
}

# supervise SIGNAL PID...: waits for all, passes a request to stop on as SIGNAL, fails if one does.
supervise() {
  local signal=$1 status=0 pid
  shift
  # shellcheck disable=SC2064  # The ids are meant to be expanded now.
  trap "kill -$signal $* 2>/dev/null || true" INT TERM
  for pid; do
    while kill -0 "$pid" 2>/dev/null; do wait "$pid" || true; done  # A trap cuts `wait` short.
    wait "$pid" || status=$?
  done
  return "$status"
}
