#!/usr/bin/env bash
# Checks the formatting of every file, and runs clang-tidy on the named targets, or on all.
set -euo pipefail
cd "$(dirname "$0")/.."
source tools/packages.sh

install_missing "${build_packages[@]}" "${test_packages[@]}" "${lint_packages[@]}"
git ls-files -z '*.cpp' '*.hpp' | xargs -0 clang-format --dry-run --Werror
shellcheck --external-sources tools/*.sh .ci/run packaging/deb/p* tests/kernel/{,guest/,guest/scenarios/}*.sh

# Checking each target as one unity file parses the libraries' headers once, not once a source.
# Versions before 21 also run every check on those headers, which takes nearly twice as long.
cmake --preset release -B build/lint -DWEFT_TESTS=ON -DWEFT_BENCHMARKS=ON >/dev/null
targets=$(IFS='|' && echo "${*:-[^/]*}")
grep -E "\"command\": .*CMakeFiles/($targets)\.dir/" build/lint/compile_commands.json |
  sed -E 's/.* -c (.*)",?$/\1/' |
  xargs -d '\n' -n 1 -P "$(nproc)" clang-tidy-22 -p build/lint --quiet \
    --extra-arg=-Wno-everything --extra-arg=-fno-caret-diagnostics
