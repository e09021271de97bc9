#!/usr/bin/env bash
# Checks the SA with rdma-core's and OpenSM's own clients, on the fabric model.
#
#   check.sh BIN saquery ARGS...  every record type must read the same under OpenSM and weftsm,
#                                 both started with ARGS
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
    "$1" -s 0 -f "$1.log" -P "$here/partitions.conf" "${@:2}" >"$1.out" 2>&1 &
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

# ActCount counts the manager's own SMPs, and this OpenSM predates the capability bit for NDR.
# MulticastFDBTop belongs to the multicast routes.
without_identity() { grep -v -e ActCount -e 'Capability mask 2' -e MulticastFDBTop; }

# OpenSM sends a P_Key table's block number in host order, and saquery prints it as it came.
with_blocks_in_network_order() {
  local one
  one=$(printf '\0\1' | od -An -tu2)
  awk -v one="$one" -F. '/^[A-Za-z0-9]+Record dump/ { pkeys = /^PKey/ }
                         pkeys && /Block\./ { sub(/[0-9]+$/, $NF * one) } 1'
}

# OpenSM cuts its first lane tables to the lanes that ports had before it set them, and corrects
# them in its next sweep.
let_opensm_sweep_again() {
  kill -HUP "$model"
  for _ in {1..200}; do
    if client saquery VLAR 2>/dev/null | grep -c 'VL *: 0| 1|' >/dev/null; then break; fi
    sleep 0.05
  done
}

ask_at() {
  # shellcheck disable=SC2016  # the inner shell expands it, and a query is several words
  weftsim attach --at "$1" -- bash -c 'for query; do echo "== $query"; saquery $query; done; true' \
    - "${@:2}" 2>/dev/null
}

list_records() {
  start_manager "$@"
  if [[ $1 == opensm && " $* " == *" -Q "* ]]; then let_opensm_sweep_again; fi
  {
    ask_at anna NR PIR LR SWIR SMIR LFTR MFTR SL2VL VLAR GIR SR IIR MCMR PR -c -s "--smkey 1 PKTR" \
      "NR 4" "PIR 2/1" "LR 2" "SL2VL 2/1/2" "VLAR 2/1/3" "PR --slid 4 --dlid 2 --mtu 0x83"
    ask_at cleo NR PIR LR PR -g "--smkey 1 PKTR" "PR --pkey 0x8010"
  } | without_identity >"$1.txt"
  grep -q LinkRecord "$1.txt"
  stop_manager
}

case $2 in
  saquery)
    list_records opensm "${@:3}"
    list_records weftsm "${@:3}" # takes OpenSM's LIDs from guid2lid
    with_blocks_in_network_order <opensm.txt | diff -u - weftsm.txt
    ;;
  osmtest)
    start_manager "${MANAGER:-weftsm}"
    client osmtest -f c
    client osmtest "${@:3}"
    ;;
  *) exit 2 ;;
esac
