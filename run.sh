#!/usr/bin/env bash
# ./run.sh [FLAGS]       sets up .venv if needed, then trains (on projectile, unless FLAGS differ)
# ./run.sh test [ARGS]   the same set-up, then the tests; ARGS go to pytest
# PYTHON names the interpreter for a new .venv.
set -euo pipefail

root=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
venv=$root/.venv
wanted=$(cat "$root/pyproject.toml" "$root/constraints.txt" - <<<"$root" | cksum)

if [[ ! -f $venv/installed || $(<"$venv/installed") != "$wanted" ]]; then
  python=${PYTHON:-python3}
  if [[ ! -x $venv/bin/pip ]]; then
    if ! "$python" -c 'import sys; sys.exit(sys.version_info < (3, 11))'; then
      echo "Python 3.11 or later is needed. Name one, as in: PYTHON=python3.12 ./run.sh" >&2
      exit 2
    fi
    "$python" -m venv "$venv"
  fi
  echo "Installing into $venv. This takes a few minutes, once." >&2
  "$venv/bin/pip" install --quiet --disable-pip-version-check \
    --constraint "$root/constraints.txt" --editable "${root}[dev]"
  echo "$wanted" >"$venv/installed"
fi

if [[ ${1:-} == test ]]; then
  shift
  cd "$root"
  exec "$venv/bin/python" -m pytest --numprocesses=2 --dist=loadfile "$@"
fi
exec "$venv/bin/python" -m ode2vae_tf.train "$@"
