# A VM from a cloud image. `image` may also be a catalogue name such as debian-13, a URL or a path.
name: app-01
image: local:import/cloud.qcow2
storage: local-lvm
disk: 8G
cores: 2
memory: 2G
bridge: vmbr0
tags: [web]
cloud_init:
  user: ops
  ssh_keys: [~/.ssh/id_ed25519.pub]
  ip: dhcp
