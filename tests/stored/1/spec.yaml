name: app-01
vmid: 140
node: pve1
image: local:import/cloud.qcow2
storage: local-lvm
disk: 8 GiB
cores: 2
memory: 2048mb
bridge: vmbr0
vlan: 20
tags: [web]
onboot: true
start: false
agent: false
cloud_init: {user: ops, ssh_keys: [~/.ssh/id_ed25519.pub], ip: dhcp}
---
name: app-02
template: 9000
start: false
