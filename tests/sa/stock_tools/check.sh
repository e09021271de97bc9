#!/usr/bin/env bash
# Checks the SA with rdma-core's and OpenSM's own clients, on the fabric model.
#
#   check.sh BIN saquery          every record type must read the same under OpenSM and weftsm
#   check.sh BIN osmtest ARGS...  makes an inventory, then runs osmtest with ARGS
#
# BIN holds weftsm and weftsim. With MANAGER=opensm, osmtest checks OpenSM instead.
set -euo pipefail
here=$(realpath "$(dirname "$0")")
PATH=$(realpath "$1"):$PATH:/usr/sbin
scratch=$(mktemp -d)
model=
trap 'stop_manager; rm -rf "$scratch"' EXIT
cd "$scratch"
export OSM_CACHE_DIR=$scratch OSM_TMP_DIR=$scratch WEFTSIM_SOCKET=$scratch/model

client() { weftsim attach --at cleo -- "$@"; }

start_manager() {
  weftsim run "$here/fabric.topo" --at anna --socket "$WEFTSIM_SOCKET" -- \
    "$@" -s 0 -f "$1.log" -P "$here/partitions.conf" >"$1.out" 2>&1 &
  model=$!
  for _ in {1..600}; do
    if client saquery -t 100 -c >/dev/null 2>&1; then return; fi
    sleep 0.05
  done
  cat "$1.out" "$1.log"
  return 1
}

stop_manager() {
  if [[ -n $model ]]; then kill "$model" && wait "$model"; fi || true
  model=
}

# ActCount counts the manager's own SMPs. Weft sets no error thresholds on a switch's port 0, which
# has no link. OpenSM sends a P_Key table's block number in host order, and saquery expects that.
without_known_differences() {
  awk '/^[A-Za-z0-9]+Record dump/ { pkeys = /^PKey/ }
       /PortNum\./ { port0 = /\.(0x)?0$/ }
       !/ActCount/ && !(port0 && /LocalPhysErr|OverrunErr/) && !(pkeys && /Block\./)'
}

# Weft does not read the P_Key tables of switch ports that face no host, so those are not asked for.
list_records() {
  start_manager "$1"
  for query in NR PIR LR SWIR SMIR LFTR MFTR SL2VL VLAR GIR SR IIR MCMR PR -s -g \
    "--smkey 1 PKTR "{1,2/0,2/1,3/0,4,6,7} \
    "NR 3" "PIR 2/1" "LR 2" "SL2VL 2/1/2" "VLAR 2/1/3" "PR --slid 1 --dlid 3 --mtu 0x83"; do
    echo "== $query"
    # shellcheck disable=SC2086  # a query is several words
    client saquery $query 2>/dev/null | without_known_differences
  done >"$1.txt"
  stop_manager
}

case $2 in
  saquery)
    list_records opensm
    list_records weftsm # takes OpenSM's LIDs from guid2lid
    diff -u opensm.txt weftsm.txt
    ;;
  osmtest)
    start_manager "${MANAGER:-weftsm}"
    client osmtest -f c
    client osmtest "${@:3}"
    ;;
  *) exit 2 ;;
esac
