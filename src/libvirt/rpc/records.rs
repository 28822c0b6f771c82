//! The structures that calls take and return.

use std::collections::HashMap;

use super::{Decode, Encode};
use crate::model::Text;

pub type Uuid = [u8; 16];

macro_rules! records {
    ($($(#[$doc:meta])* $name:ident { $($field:ident: $type:ty),* })*) => {$(
        $(#[$doc])*
        #[derive(Clone, Debug, Default, PartialEq, Eq)]
        pub struct $name { $(pub $field: $type),* }

        impl Encode for $name {
            fn encode(&self, out: &mut Vec<u8>) {
                $(self.$field.encode(out);)*
            }
        }

        impl Decode for $name {
            fn decode(input: &mut &[u8]) -> Option<Self> {
                Some(Self { $($field: Decode::decode(input)?),* })
            }
        }
    )*};
}

records! {
    /// Its `id` is new at each start.
    Domain { name: Text, uuid: Uuid, id: i32 }
    /// A pool or a network.
    Named { name: Text, uuid: Uuid }
    VolumeRef { pool: Text, name: Text, key: Text }
    SnapshotRef { name: Text, domain: Domain }
    State { code: i32, reason: i32 }
    Interface { name: Text, mac: Option<Text>, addresses: Vec<IpAddress> }
    IpAddress { family: i32, address: Text, prefix: u32 }
}

impl VolumeRef {
    /// `POOL:NAME`
    pub fn id(&self) -> Text {
        format!("{}:{}", self.pool.raw(), self.name.raw()).into()
    }
}

pub struct NodeInfo {
    pub memory_kib: u64,
    pub cpus: u32,
}

impl Decode for NodeInfo {
    fn decode(input: &mut &[u8]) -> Option<Self> {
        // Each of the model's 32 characters takes a word.
        let (_model, memory_kib, cpus): ([u8; 128], _, _) = Decode::decode(input)?;
        Some(Self { memory_kib, cpus })
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Value {
    Number(u64),
    Text(Text),
    /// A fraction or a negative number, which no figure of ours is.
    Other,
}

impl Decode for Value {
    fn decode(input: &mut &[u8]) -> Option<Self> {
        let signed = |number: i64| number.try_into().map_or(Self::Other, Self::Number);
        Some(match u32::decode(input)? {
            1 => signed(i32::decode(input)?.into()),
            2 | 6 => Self::Number(u32::decode(input)?.into()),
            3 => signed(i64::decode(input)?),
            4 => Self::Number(u64::decode(input)?),
            5 => u64::decode(input).map(|_| Self::Other)?,
            7 => Self::Text(Text::decode(input)?),
            _ => return None,
        })
    }
}

/// One domain's part of the bulk statistics.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Stats {
    pub domain: Domain,
    pub values: HashMap<String, Value>,
}

impl Decode for Stats {
    fn decode(input: &mut &[u8]) -> Option<Self> {
        let (domain, values): (_, Vec<(Text, Value)>) = Decode::decode(input)?;
        Some(Self { domain, values: values.into_iter().map(|(name, value)| (name.raw().into(), value)).collect() })
    }
}
