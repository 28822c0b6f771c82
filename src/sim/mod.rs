//! A simulated Proxmox VE cluster, served over HTTPS on loopback.
