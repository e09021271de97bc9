#!/usr/bin/env bash
# Builds Weft and runs all its tests. Arguments go to ctest, as in: tools/test.sh -L actors
set -euo pipefail
cd "$(dirname "$0")/.."
source tools/packages.sh

install_missing "${build_packages[@]}" "${simulator_packages[@]}" "${test_packages[@]}"
cmake --preset release -DWEFT_TESTS=ON -DWEFT_BENCHMARKS=ON >/dev/null
cmake --build --preset release --parallel "$(nproc)"
ctest --preset release --parallel "$(nproc)" "$@"
