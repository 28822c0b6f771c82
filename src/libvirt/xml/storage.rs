use jiff::Timestamp;

use super::{HostPath, attribute, from_root, host_path, size, text, time};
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
        from_root(xml, |root| Self {
            handle,
            is_active,
            kind: root.attribute("type").unwrap_or_default().into(),
            folder: host_path(root, "target/path"),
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
        from_root(xml, |root| Self {
            handle,
            path: host_path(root, "target/path").unwrap_or_default(),
            format: attribute(root, "target/format", "type").map(Text::from),
            capacity: size(root, "capacity").unwrap_or_default(),
            allocation: size(root, "allocation").unwrap_or_default(),
            backing: host_path(root, "backingStore/path")
                .map(|path| (path, attribute(root, "backingStore/format", "type").map(Text::from))),
            is_read_only: text(root, "target/permissions/mode")
                .and_then(|mode| u32::from_str_radix(mode.raw(), 8).ok())
                .is_some_and(|mode| mode & 0o222 == 0),
            changed: time(root, "target/timestamps/mtime"),
        })
    }

    pub fn id(&self) -> Text {
        self.handle.id()
    }

    pub fn is(&self, format: &str) -> bool {
        self.format.as_ref().is_some_and(|own| *own == format)
    }

    /// As a domain or an overlay must name it.
    pub fn driver_format(&self) -> Text {
        self.format.clone().filter(|_| !self.is("iso")).unwrap_or("raw".into())
    }
}
