//! The calls that pvedeck makes, by number. A last `u32` is the call's flags. What an answer holds beyond the type
//! that is named here is left unread.

use std::marker::PhantomData;

use super::{Domain, Interface, Named, NodeInfo, SnapshotRef, State, Stats, Uuid, VolumeRef};
use crate::model::Text;

/// A call that changes no guest and no data.
pub struct Read<Arguments, Answer>(pub u32, PhantomData<fn(Arguments) -> Answer>);

/// A call that the client makes only with a permit.
pub struct Write<Arguments>(pub u32, PhantomData<fn(Arguments)>);

const fn read<A, R>(number: u32) -> Read<A, R> {
    Read(number, PhantomData)
}

const fn write<A>(number: u32) -> Write<A> {
    Write(number, PhantomData)
}

pub const OPEN: Read<(Option<Text>, u32), ()> = read(1);
pub const AUTH_LIST: Read<(), Vec<u32>> = read(66);
pub const AUTH_POLKIT: Read<(), ()> = read(70);
pub const HOST_NAME: Read<(), Text> = read(59);
pub const LIBRARY_VERSION: Read<(), u64> = read(157);
pub const CAPABILITIES: Read<(), Text> = read(7);
pub const NODE_INFO: Read<(), NodeInfo> = read(6);
/// Takes the CPU (-1 for all), and how many figures are wanted (0 to learn how many there are).
pub const NODE_CPU: Read<(i32, u32, u32), (Figures, u32)> = read(227);
/// Takes the same the other way round.
pub const NODE_MEMORY: Read<(u32, i32, u32), (Figures, u32)> = read(228);
pub type Figures = Vec<(Text, u64)>;
pub const REGISTER_EVENT: Read<(u32, Option<Domain>), ()> = read(316);

/// Takes the domains (none for all) and the groups of figures.
pub const STATS: Read<(Vec<Domain>, u32, u32), Vec<Stats>> = read(344);
pub const DOMAIN_BY_UUID: Read<Uuid, Domain> = read(24);
pub const DOMAIN_STATE: Read<(Domain, u32), State> = read(212);
pub const DOMAIN_XML: Read<(Domain, u32), Text> = read(14);
pub const IS_PERSISTENT: Read<Domain, bool> = read(151);
pub const HAS_SAVED_STATE: Read<(Domain, u32), bool> = read(183);
pub const SAVED_STATE_XML: Read<(Domain, u32), Text> = read(388);
/// Takes the path of a file of saved memory.
pub const SAVE_IMAGE_XML: Read<(Text, u32), Text> = read(235);
pub const AUTOSTART: Read<Domain, bool> = read(15);
/// Takes where the addresses are to come from.
pub const ADDRESSES: Read<(Domain, u32, u32), Vec<Interface>> = read(353);
pub const DEFINE: Write<Text> = write(11);
pub const UNDEFINE: Write<(Domain, u32)> = write(231);
pub const START: Write<Domain> = write(9);
pub const CUT_POWER: Write<Domain> = write(12);
pub const SHUT_DOWN: Write<(Domain, u32)> = write(258);
pub const REBOOT: Write<(Domain, u32)> = write(27);
pub const RESET: Write<(Domain, u32)> = write(245);
pub const PAUSE: Write<Domain> = write(34);
pub const RESUME: Write<Domain> = write(28);
pub const WAKE: Write<(Domain, u32)> = write(267);
pub const SET_AUTOSTART: Write<(Domain, bool)> = write(29);
pub const ATTACH_DEVICE: Write<(Domain, Text, u32)> = write(160);
pub const UPDATE_DEVICE: Write<(Domain, Text, u32)> = write(174);
pub const RESIZE_DRIVE: Write<(Domain, Text, u64, u32)> = write(251);
pub const OPEN_CONSOLE: Write<(Domain, Option<Text>, u32)> = write(201);

/// The `bool` of a list asks for its rows, and not only their number.
pub const SNAPSHOTS: Read<(Domain, bool, u32), Vec<SnapshotRef>> = read(274);
pub const SNAPSHOT_XML: Read<(SnapshotRef, u32), Text> = read(186);
pub const CURRENT_SNAPSHOT: Read<(Domain, u32), SnapshotRef> = read(191);
pub const CREATE_SNAPSHOT: Write<(Domain, Text, u32)> = write(185);
pub const REVERT_TO_SNAPSHOT: Write<(SnapshotRef, u32)> = write(192);
pub const DELETE_SNAPSHOT: Write<(SnapshotRef, u32)> = write(193);

pub const POOLS: Read<(bool, u32), Vec<Named>> = read(281);
pub const POOL_XML: Read<(Named, u32), Text> = read(88);
pub const POOL_BY_NAME: Read<Text, Named> = read(84);
/// Has the daemon list the pool's folder again. If that fails, the daemon stops the pool.
pub const REFRESH_POOL: Write<(Named, u32)> = write(83);
pub const CREATE_TEMPORARY_POOL: Write<(Text, u32)> = write(76);
pub const STOP_POOL: Write<Named> = write(80);
pub const START_POOL: Write<(Named, u32)> = write(78);
pub const VOLUMES: Read<(Named, bool, u32), Vec<VolumeRef>> = read(282);
pub const VOLUME_XML: Read<(VolumeRef, u32), Text> = read(99);
pub const VOLUME_BY_PATH: Read<Text, VolumeRef> = read(97);
/// Takes an offset and a length, as the upload does.
pub const DOWNLOAD: Read<(VolumeRef, u64, u64, u32), ()> = read(209);
pub const UPLOAD: Write<(VolumeRef, u64, u64, u32)> = write(208);
pub const CREATE_VOLUME: Write<(Named, Text, u32)> = write(93);
pub const COPY_VOLUME: Write<(Named, Text, VolumeRef, u32)> = write(125);
pub const RESIZE_VOLUME: Write<(VolumeRef, u64, u32)> = write(260);
pub const DELETE_VOLUME: Write<(VolumeRef, u32)> = write(94);

pub const NETWORKS: Read<(bool, u32), Vec<Named>> = read(283);
pub const NETWORK_XML: Read<(Named, u32), Text> = read(43);
pub const START_NETWORK: Write<Named> = write(39);
