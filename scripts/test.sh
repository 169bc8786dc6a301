#!/bin/sh
# Installs jaxdlg into .venv and runs every check. Arguments go to pytest.
set -eu
cd "$(dirname "$0")/.."
[ -d .venv ] || python3 -m venv .venv
.venv/bin/pip install --quiet -c constraints.txt -e '.[test]'
PATH="$PWD/.venv/bin:$PATH"
ruff check .
ruff format --check .
mypy
lint-imports
pytest -n 2 --dist loadgroup "$@"
