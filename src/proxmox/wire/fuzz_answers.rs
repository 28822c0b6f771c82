//! Whatever a server sends, no decoder panics, and no control character reaches the terminal.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

use super::*;
use crate::model::{SourceId, is_unprintable};

const KEYS: &str = "type node status vmid name template lock tags cpu maxcpu mem maxmem disk maxdisk uptime storage \
    content upid endtime exitstatus qmpstatus pid ha volid size ctime t key value pending delete snaptime message errors \
    ip-addresses inet iface memory startup boot bootdisk agent scsi0 ide2 net0 unused99999999999 mp0 rootfs vmstate";

/// The pieces that the parsers look for, and numbers at the edges of their types.
const PIECES: &str = "qemu|lxc|node|storage|running|online|UPID:pve1:1:1:|:qmstart:100:root@pam:|:|,|=|/|;|-|.|%| |(|)|(/|, \
    |size=|order=|current=|down=|media=cdrom|local:|base-|vm-|pm-|_|iso/|K|T|GiB|transferred | of |INFO: |WARNINGS: |0|100\
    |-1|1e999|NaN|18446744073709551615|7FFFFFFFFFFFFFFF|é|\u{c3}|\u{9b}|\u{1b}|\n|\u{202e}";

fn text() -> impl Strategy<Value = String> {
    let piece = prop::sample::select(PIECES.split('|').collect::<Vec<_>>());
    prop_oneof![piece.clone().prop_map(String::from), prop::collection::vec(piece, 0..8).prop_map(|all| all.concat())]
}

fn row() -> impl Strategy<Value = Value> {
    let scalar = prop_oneof![
        6 => text().prop_map(Value::from),
        1 => any::<i64>().prop_map(Value::from),
        1 => any::<f64>().prop_map(Value::from),
        1 => prop::sample::select(vec![json!(null), json!(true), json!(100), json!(u64::MAX), json!([[]]), json!({"a": {}})]),
    ];
    let keys: Vec<_> = KEYS.split_whitespace().collect();
    prop::collection::vec(prop::option::of(scalar), keys.len())
        .prop_map(move |values| keys.iter().zip(values).filter_map(|(key, value)| Some((*key, value?))).collect())
}

fn rows<T: serde::de::DeserializeOwned, U>(body: &[u8], read: impl Fn(T) -> U) -> Vec<U> {
    decode::<Rows<T>>(body).unwrap().rows.into_iter().map(read).collect()
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn every_object_is_a_row_of_any_list(row in row()) {
        let (body, source) = (json!({"data": [row]}).to_string().into_bytes(), SourceId::new("lab"));
        Resources::decode(&body, &source, &[]).unwrap();
        let decoded = [
            rows(&body, |row: TaskRow| row.into_task(&source)).len(),
            rows(&body, VolumeRow::into_volume).len(),
            rows(&body, SnapshotRow::into_snapshot).len(),
            rows(&body, PendingRow::into_change).len(),
            rows(&body, InterfaceRow::into_interface).len(),
            rows(&body, |row: LiveStatus| row.status()).len(),
            rows(&body, |row: TaskStatus| row.state()).len(),
            rows(&body, |row: AgentInterface| row.addresses().count()).len(),
            rows(&body, |row: ContainerInterface| row.addresses().count()).len(),
            rows(&body, |row: Sample| row).len(),
            LogRow::lines(rows(&body, |row| row), 0).len(),
        ];
        prop_assert_eq!(decoded, [1; 11]);
    }

    #[test]
    fn every_object_is_a_config(row in row()) {
        let config: GuestConfig = decode(json!({"data": row}).to_string().as_bytes()).unwrap();
        let _ = (config.memory(), config.shutdown_allowance(), config.boot_order(), config.nics(), config.disk_bus());
        for volume in config.volumes() {
            let _ = (volume.owner(), volume.base_image(), volume.folder(), volume.is_cloud_init());
            prop_assert_eq!(format!("{}:{}", volume.storage(), volume.name()), volume.text().raw());
        }
    }

    #[test]
    fn progress_is_a_fraction_and_a_task_id_is_kept_whole(text in text(), start in text()) {
        prop_assert!(super::progress::fraction_done(&text).is_none_or(|done| (0.0..=1.0).contains(&done)));
        let upid = format!("UPID:pve1:1:1:{start}:qmstart:{text}:root@pam:");
        prop_assert!(Upid::parse(&upid).is_none_or(|parsed| parsed.text.raw() == upid));
    }

    #[test]
    fn a_failure_is_safe_to_draw(status in 100..1000u16, phrase in text(), row in row(), bytes in any::<Vec<u8>>()) {
        let fields = json!({"message": row["message"], "errors": row});
        for body in [fields.to_string().into_bytes(), bytes] {
            let _ = decode::<GuestConfig>(&body);
            for status in [status, 403] {
                let error = failure(status, Some(&phrase), &body, "ops@pve");
                let shown = format!("{error}{}", error.hint.as_deref().unwrap_or_default());
                prop_assert!(!shown.contains(is_unprintable), "{shown:?}");
            }
        }
    }
}
