use crate::proxmox::ops::prelude::*;
use crate::proxmox::remote::{SERIAL_PORTS, serial_port};

pub struct AddSerial;

impl Op for AddSerial {
    fn applies(&self, subject: Subject<'_>, access: &Access) -> Result<(), String> {
        editable_vm(subject, access, "VM.Config.HWType")
    }

    async fn plan(&self, cluster: &Arc<Cluster>, request: &Request) -> Result<Plan> {
        let (mut plan, inspected) =
            inspect_for_edit(cluster, request, "Add a serial port to", &["VM.Config.HWType"]).await?;
        let Some(inspected) = inspected else { return Ok(plan) };
        let next = &inspected.next;
        if !inspected.place.is_vm() {
            plan.fail("it is a container, which has no serial ports; its console needs none");
            return Ok(plan);
        }
        match (serial_port(next), SERIAL_PORTS.into_iter().find(|port| next.get(port).is_none())) {
            (Some(port), _) => plan.say(format!("It already has {port}.")),
            (None, None) => plan.fail("all four of its serial ports are passed through from the node"),
            (None, Some(port)) => {
                plan.say(
                    "The guest must offer a login there. Cloud images do; others need serial-getty@ttyS0 enabled.",
                );
                plan.step(SetConfig::new(&cluster.client, &inspected, format!("Add {port}"), port, "socket".into()));
            }
        }
        Ok(plan)
    }
}
