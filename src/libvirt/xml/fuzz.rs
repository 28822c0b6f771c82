//! libvirt's documents, read and changed under the checks of `fuzz`.

use super::copy::{Copy, as_copy};
use super::domain_edits::{add_device, boot_first, drive_xml, scsi_controller, set_file};
use super::{Capabilities, Definition, HostPath, Medium, Network, Pool, SnapshotRecord, Volume};
use crate::fuzz::{Parser, accepted, text};
use crate::model::{Result, Size};

pub const PARSERS: &[Parser] = &[
    Parser {
        name: "domain",
        samples: &[
            b"<domain type='kvm'><name>a</name><memory unit='KiB'>8</memory><vcpu current='1'>2</vcpu><genid>1</genid>\
              <os><nvram>/n.fd</nvram><boot dev='hd'/></os><cpu><topology/></cpu><devices>\
              <disk type='file'><driver type=\"raw\"/><source file='/a/../b'/><backingStore/><target dev='vda'/></disk>\
              <interface><mac address='1'/><source network='n'/></interface><graphics autoport='no' port='1'/></devices></domain>",
            b"<domain><devices><disk type='volume'><source pool='p' volume='v'/><target dev='vda'/></disk>\
              <disk device='cdrom'><target dev='sda'/><boot order='1'/></disk></devices></domain>",
            b"<q:domain xmlns:q='u'/>",
            b"<domain xmlns:q='u'><devices><disk q:type='a' type='b'><target dev='vda'/></disk></devices></domain>",
        ],
        check: domain,
    },
    Parser {
        name: "host-xml",
        samples: &[
            b"<volume><capacity unit='bytes'>9</capacity><target><path>/a//b</path><format type='raw'/><permissions>\
              <mode>0444</mode></permissions><timestamps><mtime>1.5</mtime></timestamps></target>\
              <backingStore><path>/a/./c</path></backingStore></volume>",
            b"<a><host><cpu><arch>x</arch></cpu></host><guest><arch name='x'><domain type='kvm'/></arch></guest>\
              <forward/><ip address='::1'/><creationTime>1</creationTime><memory snapshot='no'/></a>",
        ],
        check: others,
    },
];

/// An edit is refused, or gives a document that says what was asked and has the drives that it had.
fn domain(bytes: &[u8]) {
    let xml = text(bytes);
    let Some(before) = accepted(Definition::read(xml.as_str().into())) else { return };
    let after = |edited: Result<String>| {
        let after = Definition::read(accepted(edited)?.into()).unwrap();
        assert_eq!(after.drives.len(), before.drives.len());
        Some(after)
    };
    let path = HostPath::new("/pool/<'a'>");
    if let Some(after) = after(set_file(&xml, "vda", Some((&path, "qcow2")))) {
        let drive = after.drive("vda").unwrap();
        assert_eq!((&drive.medium, drive.format.raw()), (&Medium::File(path), "qcow2"));
    }
    if let Some(after) = after(set_file(&xml, "vda", None)) {
        assert_eq!(after.drive("vda").unwrap().medium, Medium::Empty);
    }
    if let Some(after) = after(boot_first(&xml, "vda", &before.boot_order)) {
        assert!(after.boot_order.iter().any(|device| *device == "vda"));
    }
    let copy = Copy { name: "b", uuid: "u", mac: "m", cores: Some(3), memory: Some(Size(9)), ..Copy::default() };
    if let Some(after) = after(as_copy(&xml, copy).map(|copied| copied.xml)) {
        assert_eq!((after.cores, after.memory, after.nics.len()), (Some(3), Some(Size(9)), before.nics.len()));
    }
    after(add_device(&xml, scsi_controller()));
    assert!(accepted(drive_xml(&xml, "vda")).is_none_or(|drive| drive.starts_with('<') && drive.ends_with('>')));
}

fn others(bytes: &[u8]) {
    let xml = text(bytes);
    let volume = accepted(Volume::read(Default::default(), &xml));
    assert!(volume.iter().all(|volume| HostPath::new(volume.path.raw()) == volume.path));
    let read = [
        Pool::read(Default::default(), true, &xml).is_ok(),
        Network::read(Default::default(), true, &xml).is_ok(),
        Capabilities::read(&xml).is_ok(),
        SnapshotRecord::read(&xml).is_ok(),
    ];
    assert_eq!(read, [volume.is_some(); 4], "what a document lacks never makes it unreadable");
}

#[test]
fn mangled_documents() {
    crate::fuzz::try_mangled(PARSERS);
}
