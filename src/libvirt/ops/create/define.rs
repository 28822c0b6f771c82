use std::sync::OnceLock;

use crate::libvirt::client::sent;
use crate::libvirt::ops::prelude::*;
use crate::libvirt::xml::domain_edits::set_uefi_state;
use crate::plan::{Made, Permit, Proof, Sent};

pub struct Define {
    host: Arc<Host>,
    domain: Domain,
    mark: Mark,
    xml: Text,
    fault: OnceLock<Error>,
}

impl Define {
    pub fn new(host: &Arc<Host>, domain: &Domain, mark: &Mark, xml: Text) -> Self {
        Self { host: host.clone(), domain: domain.clone(), mark: mark.clone(), xml, fault: OnceLock::new() }
    }

    /// The daemon names the file of UEFI variables after the domain. One that once had this name may still have it.
    async fn give_own_uefi_state(&self, permit: &Permit) -> Result<()> {
        let client = &self.host.client;
        let Some(given) = client.next_definition(&self.domain).await?.uefi_state.pop() else { return Ok(()) };
        let survey = Survey::take(&self.host).await?;
        let others = survey.all_inspected().filter(|inspected| inspected.domain().uuid != self.domain.uuid);
        let mut theirs = others.flat_map(|inspected| &inspected.next.uefi_state).filter(|path| path.is_local());
        let taken = match theirs.find(|path| path.file_name() == given.file_name()) {
            Some(path) if !given.is_local() || *path == given => path,
            _ if given.is_local() && !client.is_absent(&given).await => &given,
            _ => return Ok(()),
        };
        let own = taken.folder().join(&format!("{}-{}", self.mark, taken.file_name().raw()));
        client.write(permit, &writes::DEFINE, &set_uefi_state(self.xml.raw(), &own)?.into()).await
    }
}

impl Step for Define {
    fn about(&self) -> StepAbout {
        StepAbout::new(format!("Define the domain {}", self.domain.name))
    }

    async fn claim(&self, _: &Context) -> Result<Option<Made>> {
        Ok(Some(Made::Guest { guest: self.host.guest_id(self.domain.uuid), proof: Proof::of_mark(self.mark.clone()) }))
    }

    async fn send(&self, permit: &Permit, _: &Context) -> Sent {
        if let Err(why) = self.host.client.write(permit, &writes::DEFINE, &self.xml).await {
            return sent(Err(why));
        }
        if let Err(why) = self.give_own_uefi_state(permit).await {
            self.fault.get_or_init(|| why);
        }
        Sent::Done
    }

    async fn verify(&self, _: &Context) -> Result<Verification> {
        if let Some(why) = self.fault.get() {
            return Ok(Verification::not_done(format!("it cannot be given UEFI variables of its own: {why}")));
        }
        let found = self.host.client.find_domain(self.domain.uuid).await?;
        Ok(found.map_or(Verification::NotYet("the domain".into()), |_| Verification::done()))
    }
}
