# Two clones of a template, each with its own address.
name: worker-a
template: debian-13
disk: 16G
vlan: 20
cloud_init: {user: ops, ssh_keys: [~/.ssh/id_ed25519.pub], ip: 192.0.2.11/24, gateway: 192.0.2.1, dns: [192.0.2.1]}
---
name: worker-b
template: debian-13
clone: full
memory: 4G
vlan: 20
cloud_init: {user: ops, ssh_keys: [~/.ssh/id_ed25519.pub], ip: 192.0.2.12/24, gateway: 192.0.2.1, dns: [192.0.2.1]}
