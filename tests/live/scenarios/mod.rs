mod access;
mod cluster;
mod failures;
mod imports;
mod locks;
mod power;
mod templates;
