#!/bin/sh
set -e
# Once its state is gone, cloud-init would be waited for in vain.
if [ ! -e /run/pvedeck-settled ]; then
    # 2 means that it finished with warnings.
    cloud-init status --wait || [ $? = 2 ]
    touch /run/pvedeck-settled
fi
cloud-init clean --logs --seed
rm -f /etc/cloud/cloud.cfg.d/99-pvedeck.cfg /etc/ssh/ssh_host_* /var/lib/dbus/machine-id /var/lib/systemd/random-seed
rm -f /var/lib/dhcp/*.leases /var/lib/NetworkManager/*.lease
: > /etc/machine-id
sync
