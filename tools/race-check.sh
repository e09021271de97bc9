#!/usr/bin/env bash
# tools/race-check.sh [ROUNDS] runs the real weftsm under ThreadSanitizer on weftsim. Hosts query the
# SA and join groups, and an operator asks, reloads and scrapes, all while the fabric is repaired.
# It needs the release build for the other programs.
set -euo pipefail
cd "$(dirname "$0")/.."
rounds=${1:-8}
bin=$PWD/build/release/bin
if [[ ! ${WEFTSIM_SOCKET:-} ]]; then
  cmake --preset tsan -DWEFT_TESTS=OFF >/dev/null
  cmake --build --preset tsan --target weftsm --parallel "$(nproc)"
  exec "$bin/weftsim" run tree3:6 -- tools/race-check.sh "$rounds"
fi

folder=$(mktemp -d)
export OSM_CACHE_DIR=$folder OSM_TMP_DIR=$folder
port=$((20000 + $$ % 10000))
printf '%s\n' 'perfmgr_sweep_time_s 1' 'drain_error_links TRUE' "metrics_listen $port" >"$folder/conf"
# The sanitizer cannot lay out its memory under the widest address randomisation.
TSAN_OPTIONS="halt_on_error=1 exitcode=66" setarch -R \
  build/tsan/bin/weftsm -F "$folder/conf" -f "$folder/log" -D 0x43 -s 1 >/dev/null &
daemon=$!
trap 'touch "$folder/stop"; kill "$daemon" 2>/dev/null || true; wait; rm -r "$folder"' EXIT
"$bin/weftsim" health --wait 60 >/dev/null

# repeat COMMAND... keeps a client busy. A fault may make any one of its questions fail.
clients=()
repeat() {
  while [[ ! -e $folder/stop ]] && kill -0 "$daemon" 2>/dev/null; do
    "$@" >/dev/null 2>&1 || true
    sleep 0.02
  done &
  clients+=($!)
}
ask_sa() { for record in NR MCMR "-p --slid 1"; do
  # shellcheck disable=SC2086
  "$bin/weftsim" attach --at host00020 -- saquery $record
done; }
ask_daemon() { for command in status links events partitions reload; do "$bin/weft" "$command"; done; }
scrape() {
  exec 3<>"/dev/tcp/127.0.0.1/$port"
  printf 'GET /metrics HTTP/1.0\r\n\r\n' >&3
  cat <&3 >>"$folder/metrics"
}
fault() {
  "$bin/weftsim" fault "$@" >/dev/null
  sleep 0.1
}
repeat ask_sa
repeat ask_daemon
repeat scrape
fault join
for ((round = 0; round < rounds; ++round)); do
  printf -v link 'sw%04d[4]' $((round % 16 + 1))
  fault unplug "$link"
  fault groups $((round + 5)) 6
  fault reboot "sw00$((round % 9 + 36))"
  fault reboot "host000$((round % 9 + 30))"
  fault replug "$link"
done
"$bin/weftsim" health --wait 60
touch "$folder/stop"
wait "${clients[@]}"
grep -qE '^weft_sa_requests_total [1-9]' "$folder/metrics"
kill "$daemon"
wait "$daemon"
echo "No data race in $(grep -c 'Sweep .* done' "$folder/log") sweeps and" \
  "$(awk '/^weft_sa_requests_total/ { n = $2 } END { print n }' "$folder/metrics") SA requests"
