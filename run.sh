#!/usr/bin/env bash
# ./run.sh [FLAGS]       sets up .venv if needed, then trains (on projectile, unless FLAGS differ)
# ./run.sh test [ARGS]   the same set-up, then the tests; ARGS go to pytest
# PYTHON names the interpreter for a new .venv. With an NVIDIA GPU, the set-up adds CUDA.
set -euo pipefail

root=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
venv=$root/.venv
extras=dev
if nvidia-smi --list-gpus >/dev/null 2>&1; then
  extras=dev,gpu
fi
wanted=$(cat "$root/pyproject.toml" "$root/constraints.txt" - <<<"$root $extras" | cksum)

if [[ ! -f $venv/installed || $(<"$venv/installed") != "$wanted" ]]; then
  python=${PYTHON:-python3}
  if [[ ! -x $venv/bin/pip ]]; then
    if ! "$python" -c 'import sys; sys.exit(not (3, 11) <= sys.version_info < (3, 14))'; then
      echo "Python 3.11, 3.12 or 3.13 is needed. Name one, as in: PYTHON=python3.12 ./run.sh" >&2
      exit 2
    fi
    "$python" -m venv "$venv"
  fi
  echo "Installing into $venv, with the extras $extras. This takes a few minutes, once." >&2
  "$venv/bin/pip" install --quiet --disable-pip-version-check \
    --constraint "$root/constraints.txt" --editable "${root}[$extras]"
  echo "$wanted" >"$venv/installed"
fi

if [[ ${1:-} == test ]]; then
  shift
  cd "$root"
  if (($# == 0)); then
    # TensorFlow never frees what it compiles, so a fresh process takes each folder.
    for folder in tests tests/*/ tests/*/*/; do
      if compgen -G "${folder%/}/test_*.py" >/dev/null; then
        echo "${folder%/}"/test_*.py
      fi
    done | xargs -L 1 -P 2 "$venv/bin/python" -m pytest -q
    exit
  fi
  exec "$venv/bin/python" -m pytest --numprocesses=2 --dist=loadfile "$@"
fi
exec "$venv/bin/python" -m ode2vae_tf.train "$@"
