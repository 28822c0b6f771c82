use jiff::Timestamp;

use super::{HostPath, attribute, parse, size, text};
use crate::libvirt::rpc::{Named, VolumeRef};
use crate::model::{Result, Size, Text};

#[derive(Clone, Debug, Default)]
pub struct Pool {
    pub handle: Named,
    pub is_active: bool,
    pub kind: Text,
    pub folder: Option<HostPath>,
    pub capacity: Option<Size>,
    pub free: Option<Size>,
}

impl Pool {
    pub fn read(handle: Named, is_active: bool, xml: &str) -> Result<Self> {
        let document = parse(xml)?;
        let root = document.root_element();
        Ok(Self {
            handle,
            is_active,
            kind: root.attribute("type").unwrap_or_default().into(),
            folder: text(root, "target/path").map(|path| HostPath::new(path.raw())),
            capacity: size(root, "capacity").filter(|_| is_active),
            free: size(root, "available").filter(|_| is_active),
        })
    }

    pub fn name(&self) -> &Text {
        &self.handle.name
    }

    /// Only there does libvirt make qcow2 volumes, and tell a volume's format from its content.
    pub fn holds_files(&self) -> bool {
        matches!(self.kind.raw(), "dir" | "fs" | "netfs")
    }
}

#[derive(Clone, Debug, Default)]
pub struct Volume {
    pub handle: VolumeRef,
    pub path: HostPath,
    /// As its content shows it.
    pub format: Option<Text>,
    /// What a guest sees.
    pub capacity: Size,
    pub allocation: Size,
    /// The file that it is an overlay of, and the format in which that is read.
    pub backing: Option<(HostPath, Option<Text>)>,
    pub is_read_only: bool,
    pub changed: Option<Timestamp>,
}

impl Volume {
    pub fn read(handle: VolumeRef, xml: &str) -> Result<Self> {
        let document = parse(xml)?;
        let root = document.root_element();
        let path = |at| text(root, at).map(|path| HostPath::new(path.raw()));
        let mode = text(root, "target/permissions/mode").and_then(|mode| u32::from_str_radix(mode.raw(), 8).ok());
        let changed = text(root, "target/timestamps/mtime").and_then(|time| time.raw().split('.').next()?.parse().ok());
        Ok(Self {
            handle,
            path: path("target/path").unwrap_or_default(),
            format: attribute(root, "target/format", "type").map(Text::from),
            capacity: size(root, "capacity").unwrap_or_default(),
            allocation: size(root, "allocation").unwrap_or_default(),
            backing: path("backingStore/path")
                .map(|path| (path, attribute(root, "backingStore/format", "type").map(Text::from))),
            is_read_only: mode.is_some_and(|mode| mode & 0o222 == 0),
            changed: changed.and_then(|seconds| Timestamp::from_second(seconds).ok()),
        })
    }

    /// `POOL:NAME`
    pub fn id(&self) -> Text {
        format!("{}:{}", self.handle.pool.raw(), self.handle.name.raw()).into()
    }

    pub fn is(&self, format: &str) -> bool {
        self.format.as_ref().is_some_and(|own| *own == format)
    }

    /// As a domain or an overlay must name it.
    pub fn driver_format(&self) -> Text {
        self.format.clone().filter(|_| !self.is("iso")).unwrap_or("raw".into())
    }
}
