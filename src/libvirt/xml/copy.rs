//! The XML of a copy of a domain. Whatever only one domain can have is made distinct, or the copy is refused.

use ring::digest::{SHA256, digest};
use roxmltree::Node;

use super::edit::{Edits, edit};
use super::{Element, HostPath, all, attribute, first, parse};
use crate::model::{Result, Size, escaped};

/// What sets a copy of a domain apart from its source, besides its disks.
#[derive(Default)]
pub struct Copy<'a> {
    pub name: &'a str,
    pub uuid: &'a str,
    /// For its first card. libvirt chooses the others'.
    pub mac: &'a str,
    pub description: Option<&'a str>,
    pub cores: Option<u32>,
    pub memory: Option<Size>,
    pub cpu: Option<Element>,
    /// In place of its first card.
    pub card: Option<Option<Element>>,
}

pub struct Copied {
    pub xml: String,
    /// What the user will find different, each as a sentence.
    pub differences: Vec<String>,
}

/// The devices that lead to a file, a socket or a port of the host.
const PORTS: [&str; 6] = ["serial", "parallel", "console", "channel", "smartcard", "redirdev"];

/// What a copy could only share with its source.
pub fn shared_devices(xml: &str, replaces_first_card: bool) -> Result<Vec<String>> {
    let document = parse(xml)?;
    let root = document.root_element();
    let replaced = first(root, "devices/interface").filter(|_| replaces_first_card);
    let devices = all(root, "devices");
    let kept = devices.iter().flat_map(Node::children).filter(|device| Some(*device) != replaced);
    Ok(kept.filter_map(shared_device).collect())
}

fn shared_device(device: Node<'_, '_>) -> Option<String> {
    let kind = device.attribute("type").unwrap_or_default();
    let is_writable = first(device, "readonly").is_none();
    let of = |path, name| escaped(attribute(device, path, name).unwrap_or_default());
    match device.tag_name().name() {
        "disk" if is_writable && first(device, "shareable").is_some() => {
            Some(format!("the shareable disk {}", of("target", "dev")))
        }
        "disk" if is_writable && device.attribute("device") == Some("floppy") => {
            first(device, "source").map(|_| format!("the writable floppy {}", of("target", "dev")))
        }
        "filesystem" if is_writable && kind != "ram" => Some(format!("the writable folder {}", of("source", "dir"))),
        "hostdev" => Some(format!("a {} device of the host", escaped(kind))),
        "interface" if matches!(kind, "hostdev" | "vhostuser" | "vdpa" | "server" | "udp") => {
            Some(format!("a network card of the type {kind}"))
        }
        "interface" if attribute(device, "source", "mode") == Some("passthrough") => {
            Some(format!("the host's network card {}", of("source", "dev")))
        }
        "tpm" if attribute(device, "backend", "type") != Some("emulator") => Some("a TPM of the host".into()),
        "input" if matches!(kind, "evdev" | "passthrough") => Some("an input device of the host".into()),
        "smartcard" | "redirdev" if matches!(kind, "dev" | "pipe" | "tcp" | "udp") => {
            Some(format!("a <{}> on a fixed port", device.tag_name().name()))
        }
        "memory" if first(device, "source/path").is_some() => Some("memory that is kept in a file".into()),
        name @ ("shmem" | "lease" | "pstore") => Some(format!("a <{name}> device")),
        _ => None,
    }
}

pub fn as_copy(xml: &str, copy: Copy<'_>) -> Result<Copied> {
    let mut differences = Vec::new();
    let xml = edit(xml, |root, edits| {
        let mut editor = Editor { root, edits, uuid: copy.uuid, differences: &mut differences };
        editor.identity(copy.name);
        editor.firmware_and_tpm();
        editor.ports();
        editor.displays();
        editor.cards(&copy);
        apply_settings(root, copy, edits);
        Ok(())
    })?;
    differences.sort();
    differences.dedup();
    Ok(Copied { xml, differences })
}

struct Editor<'a, 'i> {
    root: Node<'a, 'i>,
    edits: &'a mut Edits,
    uuid: &'a str,
    differences: &'a mut Vec<String>,
}

impl Editor<'_, '_> {
    /// Hex digits that only this copy has in place of that value, the same each time that it is planned.
    fn digits(&self, old: Option<&str>, count: usize) -> String {
        let sum = digest(&SHA256, format!("{} {}", self.uuid, old.unwrap_or_default()).as_bytes());
        hex::encode(sum).chars().take(count).collect()
    }

    fn identity(&mut self, name: &str) {
        let root = self.root;
        self.edits.put(root, "name", Element::new("name").text(name));
        self.edits.put(root, "uuid", Element::new("uuid").text(self.uuid));
        self.edits.remove(all(root, "hwuuid"));
        for genid in all(root, "genid") {
            self.edits.replace(genid, Element::new("genid"));
        }
        for entry in ["system", "baseBoard", "chassis"].iter().flat_map(|it| all(root, &format!("sysinfo/{it}/entry")))
        {
            match entry.attribute("name") {
                Some("uuid") => self.edits.remove([entry]),
                Some("serial") => {
                    let serial = self.digits(entry.text(), 20);
                    self.edits.replace(entry, Element::new("entry").with("name", "serial").text(serial));
                    self.differences.push("It gets new serial numbers.".into());
                }
                _ => {}
            }
        }
        for serial in all(root, "devices/disk/serial") {
            self.edits.replace(serial, Element::new("serial").text(self.digits(serial.text(), 20)));
            self.differences.push("It gets new serial numbers.".into());
        }
        for wwn in all(root, "devices/disk/wwn") {
            // The first digit says which kind of name it is.
            self.edits.replace(wwn, Element::new("wwn").text(format!("5{}", self.digits(wwn.text(), 15))));
            self.differences.push("Its disks get new WWNs.".into());
        }
        for id in all(root, "devices/vsock/cid") {
            self.edits.replace(id, Element::new("cid").with("auto", "yes"));
        }
    }

    /// Without a path, libvirt chooses one.
    fn firmware_and_tpm(&mut self) {
        for nvram in all(self.root, "os/nvram") {
            self.edits.set(nvram, "type", None);
            self.edits.remove(nvram.children());
        }
        for store in all(self.root, "os/varstore") {
            self.edits.set(store, "path", None);
        }
        self.edits.remove(all(self.root, "devices/tpm/backend/source"));
    }

    /// Beside the source's, under a name that begins with the digits by which lists show the copy.
    fn own_path(&mut self, node: Option<Node<'_, '_>>, name: &'static str) {
        let Some((node, old)) = node.and_then(|node| Some((node, HostPath::new(node.attribute(name)?)))) else {
            return;
        };
        if old.is_plain_file() {
            let short: String = self.uuid.chars().take(8).collect();
            let new = old.folder().join(&format!("{short}-{}", old.file_name().raw()));
            self.edits.set(node, name, Some(new.raw()));
            self.differences.push(format!("In place of {old}, it has {new}."));
        }
    }

    fn ports(&mut self) {
        for port in PORTS.map(|name| all(self.root, &format!("devices/{name}"))).concat() {
            let source = first(port, "source");
            let listens = attribute(port, "source", "mode") == Some("bind");
            self.own_path(first(port, "log"), "file");
            match (port.tag_name().name(), port.attribute("type").unwrap_or_default()) {
                // libvirt gives a channel a socket of its own.
                ("channel", "unix") => self.edits.remove(source),
                (_, "file") => self.own_path(source, "path"),
                (_, "unix") if listens => self.own_path(source, "path"),
                (_, kind @ ("unix" | "dev" | "pipe" | "tcp" | "udp" | "nmdm")) => {
                    self.edits.set(port, "type", Some("pty"));
                    self.edits.remove([all(port, "source"), all(port, "protocol")].concat());
                    self.differences.push(format!("In place of a port of the type {kind}, it has a pty."));
                }
                _ => {}
            }
        }
        for audio in all(self.root, "devices/audio") {
            self.own_path(Some(audio), "path");
        }
    }

    fn displays(&mut self) {
        for display in all(self.root, "devices/graphics") {
            let is_fixed = |name| display.attribute(name).is_some_and(|port| port != "-1");
            if is_fixed("port") || is_fixed("tlsPort") {
                self.edits.set(display, "autoport", Some("yes"));
                self.edits.set(display, "port", None);
                self.edits.set(display, "tlsPort", None);
            }
            if is_fixed("websocket") {
                self.edits.set(display, "websocket", Some("-1"));
            }
            for node in std::iter::once(display).chain(all(display, "listen")) {
                self.own_path(Some(node), "socket");
            }
        }
    }

    fn cards(&mut self, copy: &Copy<'_>) {
        let mut cards = all(self.root, "devices/interface").into_iter();
        match (cards.next(), copy.card.clone()) {
            (Some(old), Some(Some(card))) => self.edits.replace(old, card),
            (Some(old), Some(None)) => self.edits.remove([old]),
            (Some(old), None) => {
                self.edits.put(old, "mac", Element::new("mac").with("address", copy.mac));
                self.card(old);
            }
            (None, card) => {
                if let Some((devices, card)) = first(self.root, "devices").zip(card.flatten()) {
                    self.edits.append(devices, card);
                }
            }
        }
        for card in cards {
            self.edits.remove(all(card, "mac"));
            self.card(card);
        }
    }

    fn card(&mut self, card: Node<'_, '_>) {
        self.edits.remove(all(card, "target"));
        for parameters in all(card, "virtualport/parameters") {
            self.edits.set(parameters, "interfaceid", None);
            self.edits.set(parameters, "instanceid", None);
        }
        self.own_path(first(card, "backend"), "logFile");
        let mut fixed = [all(card, "portForward"), all(card, "source/ip"), all(card, "source/route")].concat();
        // In user mode, each guest has a network to itself.
        if card.attribute("type") != Some("user") {
            fixed.extend([all(card, "ip"), all(card, "route")].concat());
        }
        let is_address = |it: &Node<'_, '_>| matches!(it.attribute("name"), Some("IP" | "IPV6" | "MAC"));
        fixed.extend(all(card, "filterref/parameter").into_iter().filter(is_address));
        if !fixed.is_empty() {
            self.differences.push("Its cards do not get the source's fixed addresses and forwarded ports.".into());
        }
        self.edits.remove(fixed);
    }
}

fn apply_settings(root: Node<'_, '_>, copy: Copy<'_>, edits: &mut Edits) {
    if let Some(text) = copy.description {
        edits.put(root, "description", Element::new("description").text(text));
    }
    if let Some(memory) = copy.memory {
        edits.put(root, "memory", Element::new("memory").with("unit", "bytes").text(memory.0.to_string()));
        edits.remove(all(root, "currentMemory"));
    }
    if let Some(cores) = copy.cores {
        edits.put(root, "vcpu", Element::new("vcpu").text(cores.to_string()));
        edits.remove(all(root, "cpu/topology").into_iter().filter(|_| copy.cpu.is_none()));
    }
    if let Some(cpu) = copy.cpu {
        edits.put(root, "cpu", cpu);
    }
}

#[cfg(test)]
mod tests {
    use super::super::domain_edits::set_file;
    use super::*;

    /// With the elements of later versions than the one that the end-to-end tests have.
    const DOMAIN: &str = "<domain type='kvm' xmlns:q='urn:q'><name>OWN</name><uuid>OWN</uuid><hwuuid>OWN</hwuuid>
      <metadata><x:app xmlns:x='urn:x'><x:name>kept &amp; whole</x:name></x:app></metadata><!-- a comment -->
      <os><nvram template='/vars.fd' type='file'><source file='/OWN'/></nvram><varstore template='/t' path='/OWN'/></os>
      <devices>
        <disk type='file'><source file='/OWN'><dataStore type='file'><source file='/OWN'/></dataStore></source>
          <target dev='vda'/><serial>OWN</serial><wwn>OWN</wwn></disk>
        <tpm><backend type='emulator'><source type='dir' path='/OWN'/></backend></tpm>
        <interface type='user'><mac address='OWN'/><portForward proto='tcp'><range start='OWN'/></portForward></interface>
        <interface type='bridge'><mac address='OWN'/><ip address='OWN'/><target dev='OWN'/>
          <virtualport><parameters interfaceid='OWN'/></virtualport>
          <filterref filter='f'><parameter name='IP' value='OWN'/></filterref></interface>
        <serial type='tcp'><source mode='bind' service='OWN'/><protocol type='raw'/></serial>
        <graphics type='spice' port='OWN' tlsPort='OWN' autoport='no'/><graphics type='vnc' websocket='OWN'/>
        <vsock><cid auto='no' address='OWN'/></vsock>
      </devices><q:commandline><q:arg value='-x'/></q:commandline></domain>";

    #[test]
    fn a_copy_shares_no_identity_with_its_source_and_keeps_the_rest() {
        let copy = as_copy(DOMAIN, Copy { name: "db", uuid: "new", mac: "m", ..Copy::default() }).unwrap().xml;
        let copy = set_file(&copy, "vda", Some((&HostPath::new("/copy"), "qcow2"))).unwrap();
        assert!(!copy.contains("OWN"), "{copy}");
        let kept = ["kept &amp; whole", "<!-- a comment -->", "<q:arg value='-x'/>", "template='/vars.fd'"];
        assert!(kept.iter().all(|text| copy.contains(text)), "{copy}");
        assert_eq!(shared_devices(DOMAIN, false).unwrap(), [""; 0]);
    }

    #[test]
    fn what_cannot_be_made_distinct_is_named() {
        let shared = |device: &str| shared_devices(&format!("<domain><devices>{device}</devices></domain>"), false);
        for (device, words) in [
            ("<hostdev type='pci'/>", "a pci device of the host"),
            ("<tpm><backend type='passthrough'/></tpm>", "a TPM of the host"),
            ("<filesystem><source dir='/srv'/></filesystem>", "the writable folder /srv"),
            ("<memory model='nvdimm'><source><path>/a</path></source></memory>", "memory that is kept in a file"),
        ] {
            assert_eq!(shared(device).unwrap(), [words]);
        }
        assert_eq!(
            shared("<disk><readonly/><shareable/></disk><filesystem><readonly/></filesystem>").unwrap(),
            [""; 0]
        );
    }
}
