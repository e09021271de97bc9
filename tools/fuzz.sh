#!/usr/bin/env bash
# tools/fuzz.sh [SECONDS [TARGET...]] fuzzes each target, or all, for so long (default 60).
# Corpora, logs and failing inputs stay in build/fuzz/runs. It exits non-zero if any target fails.
set -euo pipefail
cd "$(dirname "$0")/.."
source tools/packages.sh
install_missing "${build_packages[@]}" "${test_packages[@]}" clang libclang-rt-dev

cmake --preset fuzz >/dev/null
cmake --build --preset fuzz
fuzzer=build/fuzz/bin/weft_fuzz
seconds=${1:-60}
targets=("${@:2}")
((${#targets[@]})) || mapfile -t targets < <("$fuzzer")

status=0
for target in "${targets[@]}"; do
  run=$PWD/build/fuzz/runs/$target
  mkdir -p "$run/corpus"
  if "$fuzzer" --target="$target" --seed="$run/corpus" -artifact_prefix="$run/" \
    -print_funcs=0 -max_total_time="$seconds" -max_len=8192 -timeout=20 "$run/corpus" 2>"$run/log"; then
    echo "$target: $(tail -n 1 "$run/log")"
  else
    echo "$target: FAILED; see $run/log"
    status=1
  fi
done
exit "$status"
