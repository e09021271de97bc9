#!/bin/bash
# Weft takes a fabric over from OpenSM, with other lanes, MTU limits, QoS and partitions, and gives
# it back. Runs under `weftsim run tree2:6 --watch-traffic`, which fails if any Set does harm.
set -euo pipefail
weftsim=$1 weftsm=$2
PATH=$PATH:/usr/sbin
work=$(mktemp -d)
trap 'rm -r "$work"' EXIT
cd "$work"

# sweep_once PROGRAM HOST: with a cache folder of its own.
sweep_once() {
  local name=${1##*/}
  mkdir -p "$name"
  OSM_CACHE_DIR=$work/$name OSM_TMP_DIR=$work/$name "$weftsim" attach --at "$2" -- \
    "$1" -o -Q -F "$name.conf" -P "$work/$name.partitions" -f "$work/$name.log" >/dev/null
  grep -q 'SUBNET UP' "$name.log"
  "$weftsim" health --hosts-only
}
settings() { smpquery -D sl2vl 0,1 1 && smpquery -D vlarb 0,1 1 && smpquery -D pkeys 0; }

# Hosts are limited members of the default partition, so each path depends on "jobs".
cat >opensm.partitions <<'END'
Default=0x7fff, ipoib, mtu=4 : ALL=limited, SELF=full ;
backup=0x05, ipoib : 0x0002c90300000001=full ;
jobs=0x10, ipoib, mtu=4 : ALL=full ;
END
cat >weftsm.partitions <<'END'
Default=0x7fff, ipoib, mtu=5 : ALL=limited, SELF=full ;
jobs=0x10, ipoib, mtu=5, sl=1 : ALL=full ;
storage=0x20, ipoib, mtu=5 : ALL=full ;
END
cat >opensm.conf <<'END'
routing_engine updn
max_op_vls 2
qos_sl2vl 0,1,0,1,0,1,0,1,0,1,0,1,0,1,0,1
qos_vlarb_low 0:64,1:16
END
cat >weftsm.conf <<'END'
max_op_vls 5
qos_sl2vl 1,0,2,3,4,5,6,7,0,1,2,3,4,5,6,7
qos_vlarb_low 0:8,1:32,2:32,3:32
END

sweep_once opensm host00017
before=$(settings)
sweep_once "$weftsm" host00009
grep -q '36 Active links keep their lanes' weftsm.log
[[ $(settings) != "$before" ]]
sweep_once opensm host00017
