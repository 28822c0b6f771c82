# A template with the agent: booted once, cleaned, converted, and proven by a clone.
name: base
vmid: 9100
image: local:import/cloud.qcow2
storage: nas
as_template: true
cloud_init:
  user: ops
  ssh_keys: [~/.ssh/id_ed25519.pub]
