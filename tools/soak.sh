#!/usr/bin/env bash
# tools/soak.sh [EVENTS [BIN]] runs the real weftsm on weftsim through host reboots, link flaps,
# joins, queries and reloads (default 10,000). It fails if the daemon is still growing at the end.
set -euo pipefail
events=${1:-10000}
bin=$(realpath "${2:-$(dirname "$0")/../build/release/bin}")
[[ ${WEFTSIM_SOCKET:-} ]] || exec "$bin/weftsim" run tree3:8 -- "$0" "$events" "$bin"

folder=$(mktemp -d)
export OSM_CACHE_DIR=$folder OSM_TMP_DIR=$folder
"$bin/weftsm" -f "$folder/log" --control_socket "$folder/socket" >/dev/null &
daemon=$!
trap 'kill "$daemon"; wait "$daemon"; rm -r "$folder"' EXIT
"$bin/weftsim" health --wait 30 >/dev/null
"$bin/weftsim" fault join >/dev/null

fault() {
  "$bin/weftsim" fault "$@" >/dev/null
  sleep 0.01
}

# Two events. Links take turns, so that few are held out as flapping.
strike() {
  local host link
  printf -v host 'host%05d' $((RANDOM % 127 + 1))
  printf -v link 'sw%04d[%d]' $(($1 / 16 % 64)) $(($1 / 1024 % 4 + 5))
  if (($1 % 16 == 0)); then
    fault unplug "$link" && fault replug "$link"
  else
    fault power-off "$host" && fault power-on "$host"
  fi
  case $(($1 % 100)) in
    1) "$bin/weftsim" attach -- saquery NR >/dev/null ;;
    2) "$bin/weft" sweeps --socket "$folder/socket" >/dev/null ;;
    3) kill -HUP "$daemon" ;;
  esac
}

median_repair_us() {
  sed -nE 's/.*Sweep [0-9]+ \(trap\) done in ([0-9.]+) ms.* [1-9][0-9]* LFT blocks.*/\1/p' "$folder/log" |
    sort -n | awk '{ ms[NR] = $1 } END { print int(1000 * ms[int((NR + 1) / 2)]) }'
}

# A dump that is being written holds one for a moment; a leaked one never goes.
fewest_descriptors() {
  for _ in {1..10}; do
    sleep 0.2
    local open=("/proc/$daemon/fd"/*)
    echo "${#open[@]}"
  done | sort -n | sed -n 1p
}

RANDOM=1
printf '%8s %12s %12s %8s %10s\n' events 'memory KiB' descriptors threads 'repair us'
for lap in {1..10}; do
  : >"$folder/log"
  for ((pair = events * (lap - 1) / 20; pair < events * lap / 20; ++pair)); do strike "$pair"; done
  "$bin/weftsim" health --wait 30 >/dev/null
  descriptors=$(fewest_descriptors)
  threads=("/proc/$daemon/task"/*)
  printf '%8d %12d %12d %8d %10d\n' $((events * lap / 10)) \
    "$(awk '/RssAnon/ { print $2 }' "/proc/$daemon/status")" "$descriptors" "${#threads[@]}" \
    "$(median_repair_us)" | tee -a "$folder/laps"
done

# The first half is the time that it has to level off. Wall times are shown, but not judged.
awk 'NR <= 5 { if ($2 > memory) memory = $2; if ($3 > descriptors) descriptors = $3 }
  END { if ($2 > 1.1 * memory || $3 > descriptors) { print "weftsm is still growing"; exit 1 } }' \
  "$folder/laps"
