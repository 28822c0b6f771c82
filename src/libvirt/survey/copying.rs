//! What keeps a file from being copied, or from getting an overlay. A plan asks first, and its step again.

use super::{End, Survey};
use crate::libvirt::xml::{Drive, HostPath, Listed};
use crate::model::Text;

const ENCRYPTED: &str = "it is encrypted, and the daemon would write the new disk unencrypted";

impl Survey {
    pub fn why_not_copy_drive(&self, drive: &Drive) -> Option<String> {
        match self.path_of(drive) {
            _ if drive.is_encrypted => Some(ENCRYPTED.into()),
            _ if drive.is_slice => Some("it uses only a part of its file".into()),
            Ok(path) => self.why_not_copy(&path, Some(&drive.format)),
            Err(End::Missing(file)) => Some(format!("{file} is missing")),
            Err(_) => Some("it is in no active pool, so it cannot be copied".into()),
        }
    }

    /// `read_as` is the format that it is expected to have.
    pub fn why_not_copy(&self, file: &HostPath, read_as: Option<&Text>) -> Option<String> {
        let chain = self.chain_of(file);
        let format = match (chain.top(), self.why_not_read(file)) {
            (_, Some(why)) => return Some(why),
            (None, _) => return Some("it is in no active pool, so it cannot be copied".into()),
            (Some(top), _) if top.listing == Listed::Unread => None,
            (Some(top), _) => Some(top.driver_format()),
        };
        let writers = chain.layers.iter().flat_map(|layer| self.writers_of(&layer.path));
        let running = writers.into_iter().find(|inspected| inspected.is_up()).map(|inspected| inspected.guest.label());
        let misreader = self.misread_files().find(|(_, path)| self.is_same_file(path, file));
        // The daemon would follow a header that the guest wrote itself, to any file of the host.
        if let Some((expected, own)) = read_as.zip(format.as_ref()).filter(|(expected, own)| expected != own) {
            Some(format!("it is read as {expected}, but its file is {own}"))
        } else if let Some(((user, _), own)) = misreader.zip(format) {
            Some(format!("the pool detects it as {own}, but {} reads it in another format", user.guest.label()))
        } else if chain.undersized().is_some() {
            Some("it is smaller than its base, so a copy would not boot".into())
        } else {
            running.map(|guest| format!("{guest} is running on it"))
        }
    }

    pub fn why_no_overlay_on(&self, base: &HostPath) -> Option<String> {
        let ruined = |writer: String| format!("it is a disk of {writer}, whose writes would ruin an overlay");
        self.why_not_read(base)
            .or_else(|| self.writers_of(base).next().map(|inspected| ruined(inspected.guest.label())))
    }

    fn why_not_read(&self, file: &HostPath) -> Option<String> {
        let chain = self.chain_of(file);
        if let End::Missing(file) = &chain.end {
            return Some(format!("{file} is missing"));
        }
        let mut files = chain.layers.iter().filter_map(|layer| self.file(&layer.path));
        files.any(|file| file.is_encrypted).then(|| ENCRYPTED.into())
    }
}
