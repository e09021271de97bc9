#!/bin/bash
# The guest's first process. Runs the scenarios that the kernel's command line names, and powers
# off. The package's scenario needs systemd, which takes over for it at the end.
export PATH=/usr/local/bin:/usr/sbin:/usr/bin
mount -t proc proc /proc
mount -t sysfs sys /sys
mount -t tmpfs run /run
mkdir /dev/shm
mount -t tmpfs shm /dev/shm
ln -s /proc/self/fd /dev/fd
cp /rig/bin/* /usr/local/bin
modprobe -a ib_umad ib_ipoib rdma_ucm
insmod /rig/driver/model_hca.ko

# shellcheck disable=SC2154
for scenario in ${scenarios//,/ }; do
  [[ $scenario == package ]] || bash /rig/guest/run.sh "$scenario"
done
[[ ,$scenarios, == *,package,* ]] || exec bash -c 'echo o >/proc/sysrq-trigger; sleep 60'

rm /usr/local/bin/weft*
cat >/etc/systemd/system/scenario.service <<'UNIT'
[Unit]
After=multi-user.target
SuccessAction=poweroff-immediate
FailureAction=poweroff-immediate
[Service]
ExecStart=/bin/bash /rig/guest/run.sh package
UNIT
systemctl add-wants multi-user.target scenario.service
# OpenSM's package has enabled it, and would fight over the adapters.
systemctl mask opensm.service getty.target serial-getty@.service
exec /sbin/init
