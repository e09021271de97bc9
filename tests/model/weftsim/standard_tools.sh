#!/bin/bash
# OpenSM and infiniband-diags on the model: the evidence that it is more than Weft's mirror.
# Runs under `weftsim run tree2:8`, which has 32 hosts and 12 switches.
set -euo pipefail
weftsim=$1
PATH=$PATH:/usr/sbin
work=$(mktemp -d)
export OSM_CACHE_DIR=$work OSM_TMP_DIR=$work

# expect PATTERN COMMAND...: the command's output must match, whatever its exit status.
expect() {
  local output
  output=$("${@:2}" 2>&1) || true
  grep -Eq -- "$1" <<<"$output" && return
  printf 'expected /%s/ from: %s\n%s\n' "$1" "${*:2}" "$output"
  exit 1
}
count() { "${@:2}" | grep -c -- "$1"; }
remote() { "$weftsim" attach --at host00021 -- "$@"; }

expect 'is in Init' "$weftsim" health
expect 'State: Initializing' ibstat
expect '^44$' count '^\(Switch\|Ca\)' ibnetdiscover

opensm -F /dev/null -f "$work/log" -d 2 -R updn -s 0 >/dev/null &
opensm=$!
trap 'kill -9 $opensm; wait $opensm 2>/dev/null || true; rm -r "$work"' EXIT
"$weftsim" health --hosts-only --wait 60
for _ in {1..600}; do grep -q 'SUBNET UP' "$work/log" && break || sleep 0.1; done
expect 'SUBNET UP' cat "$work/log"
expect '^0$' count ERR cat "$work/log"

expect 'State: Active' remote ibstat
expect 'IsSM' smpquery -D portinfo 0
expect 'host00000 HCA-1' remote smpquery nodedesc 1
expect 'SMINFO_MASTER' remote sminfo
expect '^44$' count 'NodeRecord dump' remote saquery
expect '^128$' count 'LinkRecord dump' remote saquery LR

# With no periodic sweep, only a trap can tell OpenSM of the fault.
"$weftsim" stats --reset >/dev/null
"$weftsim" fault unplug 'sw0003[5]'
"$weftsim" health --hosts-only --allow-credit-loops --wait 60
expect '"traps_repressed": [1-9]' "$weftsim" stats

expect 'no device is called "nobody"' "$weftsim" fault reboot nobody
expect 'has no port 9' "$weftsim" fault unplug 'sw0003[9]'
expect 'has no cable' "$weftsim" fault unplug 'sw0003[5]'
expect 'usage: weftsim fault flap PORT COUNT MS' "$weftsim" fault flap host00001
expect 'loss takes a number from 0 to 100' "$weftsim" fault set loss 5%
expect 'no model answers' "$weftsim" stats --socket "$work/none"
