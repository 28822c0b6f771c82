name: cache-02
ostemplate: local:vztmpl/debian-13-standard_13.1-2_amd64.tar.zst
disk: 4G
onboot: true
cloud_init:
  ssh_keys: [~/.ssh/id_ed25519.pub]
