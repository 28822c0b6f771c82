# A VM with an empty disk and an installer. For Windows, `os: windows` brings UEFI, a TPM and its drivers.
name: by-hand
iso: local:iso/debian-13.1.0-amd64-netinst.iso
disk: 40G
