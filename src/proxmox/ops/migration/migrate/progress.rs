use crate::model::Size;
use crate::proxmox::wire::VolumeId;

/// How far the offline copy of a guest's disks is. Its log counts the bytes of each, and never names a total.
pub struct Copying {
    /// In the order in which the server sends them.
    pending: Vec<(VolumeId, Size)>,
    total: Size,
}

impl Copying {
    pub fn new(mut pending: Vec<(VolumeId, Size)>) -> Self {
        pending.sort();
        Self { total: pending.iter().map(|(_, size)| *size).sum(), pending }
    }

    pub fn measure(&mut self, line: &str) -> Option<f64> {
        self.pending.retain(|(volume, _)| !line.contains(&format!("volume '{}' is '", volume.text().raw())));
        let (before, _) = line.split_once(" bytes (").filter(|(_, rest)| rest.contains(") copied"))?;
        let (sent, (_, size)) = (Size(before.rsplit(' ').next()?.parse().ok()?), self.pending.first()?);
        let left: Size = self.pending.iter().map(|(_, size)| *size).sum();
        self.total.saturating_sub(left.saturating_sub(sent.min(*size))).share_of(self.total)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_bytes_of_each_disk_add_up_to_one_bar() {
        let disk = |id, size| (VolumeId::parse(id).unwrap(), Size(size));
        let mut copying = Copying::new(vec![disk("a:vm-1-disk-1", 300), disk("a:vm-1-disk-0", 100)]);
        let lines = [
            "2026-01-31 12:00:00 104 bytes (104 B) copied, 3 s, 5.6 MB/s",
            "2026-01-31 12:00:01 volume 'a:vm-1-disk-0' is 'b:vm-1-disk-0' on the target",
            "2026-01-31 12:00:02 100 bytes (100 B) copied, 3 s, 5.6 MB/s",
        ];
        assert_eq!(lines.map(|line| copying.measure(line)), [Some(0.25), None, Some(0.5)]);
    }
}
