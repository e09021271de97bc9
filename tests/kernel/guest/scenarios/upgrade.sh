# shellcheck shell=bash
# Hosts 1 and 3 notice nothing while the managers on hosts 0 and 2 restart and hand over.
start_fabric tree2:8 host00000 host00001 host00009 host00030
start_ipoib 0 1 2 3
start_manager weftsm 0 -p 5 --control_socket "$PWD/control0"
within 30 pings 1 10.0.0.4
for host in 0 2; do within 10 has_carrier "$host"; done

group=239.1.2.3
ip -n host3 address add "$group/32" dev ib autojoin
on 3 sysctl -qw net.ipv4.icmp_echo_ignore_broadcasts=0
within 20 pings 1 -I ib "$group"

carrier_changes() { for host in 0 1 2 3; do on "$host" cat /sys/class/net/ib/carrier_changes; done; }
replies() { grep -c 'from 10.0.0.4' ping.log || true; }
has_replies() { (($(replies) >= $1)); }
has_mirror() { prints "mirror current" weft status --socket "$PWD/control$1"; }

# serves HOST SOURCE: its manager has taken over from that state, and the pings go on.
serves() {
  within 60 grep -q "whole fabric has been read back" "weftsm$1.log"
  expect grep -q "Serving from the $2 state\$" "weftsm$1.log"
  within 20 has_replies $(($(replies) + 10))
}

changes=$(carrier_changes)
ip netns exec host1 ping -I ib -i 0.1 "$group" >ping.log &
pinger=$!
within 20 has_replies 10

step "the master restarts"
stop_manager 0
mv weftsm0.log first.log
start_manager weftsm 0 -p 5 --control_socket "$PWD/control0"
serves 0 stored

step "it stops, and hands over to a standby"
start_manager weftsm 2 -p 1 --control_socket "$PWD/control2"
within 60 has_mirror 0
stop_manager 0
serves 2 mirrored

step "it returns, and the standby hands back"
mv weftsm0.log second.log
start_manager weftsm 0 -p 5 --control_socket "$PWD/control0"
serves 0 mirrored

kill "$pinger"
step "each of $(replies) multicast pings was answered, and no interface lost carrier"
expect diff <(sed -n 's/.*from 10.0.0.4: icmp_seq=\([0-9]*\).*/\1/p' ping.log) <(seq "$(replies)")
expect test "$(carrier_changes)" = "$changes"
expect pings 1 10.0.0.4
