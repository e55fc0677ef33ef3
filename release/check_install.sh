#!/usr/bin/env bash
# Installs paddleio outside the checkout, in new environments, and runs the main job there.
# Usage: check_install.sh OLDEST_PYTHON [OTHER_PYTHON...]   Run by `make test-install`.
set -euo pipefail

root=$PWD
wheel=$(echo "$root"/dist/*.whl)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cp -r examples tests pyproject.toml "$scratch"
cd "$scratch"

core_tests=$("$1" -c "
import tomllib
print(tomllib.load(open('pyproject.toml', 'rb'))['tool']['cibuildwheel']['test-command'])")
lowest=$("$1" -c "
import tomllib
project = tomllib.load(open('pyproject.toml', 'rb'))['project']
extras = project['optional-dependencies']
print(*(each.replace('>=', '==') for each in project['dependencies'] + extras['run'] + extras['remote']))")

check() {
    echo "== $*"
    rm -rf env
    "$1" -m venv env
    env/bin/python -m pip install --quiet "${@:2}" pytest hypothesis
    env/bin/python examples/demo.py
    env/bin/paddleio check "file://$scratch/examples/digits"
    env/bin/paddleio run examples/digits
    env/bin/paddleio report examples/digits -o report.html
    PATH="$scratch/env/bin:$PATH" $core_tests "${deselected[@]}"
}

deselected=()
for python in "$@"; do check "$python" "$wheel[run,remote]"; done
check "$1" "paddleio[run,remote] @ git+file://localhost$root"  # older pips refuse a URL with no host

# Before 0.7 ml_dtypes rounds float64 twice, so it is no reference for those casts.
deselected=(-k "not (bit_for_bit and float64)")
# shellcheck disable=SC2086
check "$1" "$wheel" $lowest
# shellcheck disable=SC2086
env/bin/python -m pip install --quiet onnx $lowest
env/bin/pytest -q tests/ir/test_operators.py tests/running/test_branches.py
