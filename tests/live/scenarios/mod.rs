mod access;
mod cluster;
mod imports;
mod locks;
mod power;
mod templates;
