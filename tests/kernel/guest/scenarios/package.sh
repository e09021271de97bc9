# shellcheck shell=bash
# The .deb under systemd.
unit=weftsm@0
property() { systemctl show "$unit" --value -p "$1"; }
is_master() { prints Master property StatusText; }
trap 'cp /var/log/weftsm*.log . ; journalctl -u "$unit" >journal.log; clean_up' EXIT

step "installing starts nothing"
expect dpkg -i /rig/weft.deb
expect not pgrep weftsm

step "the unit waits for an adapter, and a site's 'daemon TRUE' does no harm"
mkdir -p /etc/opensm
echo 'daemon TRUE' >/etc/opensm/opensm.conf
systemctl enable --now "$unit" &>/dev/null || true
start_fabric tree2:8 host00000 host00030
within 60 is_master
within 30 healthy
start_ipoib 0 1
within 30 pings 0 10.0.0.2
within 20 weft status

step "reloading and rotating the log leave it running"
process=$(property MainPID)
expect systemctl reload "$unit"
expect logrotate -f /etc/logrotate.d/weftsm
expect systemctl reload "$unit"
within 10 grep -q Reloaded /var/log/weftsm.0.log
expect test "$(property MainPID)" = "$process"

step "an upgrade restarts it"
expect dpkg -i /rig/weft.deb
expect test "$(property MainPID)" != "$process"
within 60 is_master
within 30 grep -q "Serving from the stored state" /var/log/weftsm.0.log
within 30 pings 0 10.0.0.2

step "removal stops it, and leaves no link"
expect dpkg -r weft
expect not pgrep weftsm
expect not prints weftsm find /etc/systemd/system -type l
