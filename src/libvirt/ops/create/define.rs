use std::sync::Arc;

use async_trait::async_trait;

use crate::libvirt::client::sent;
use crate::libvirt::host::Host;
use crate::libvirt::rpc::{Domain, procedures as call};
use crate::model::{Mark, Result, StepAbout, Text};
use crate::plan::{Context, Look, Made, Permit, Proof, Sent, Step};

pub struct Define {
    pub host: Arc<Host>,
    pub domain: Domain,
    pub mark: Mark,
    pub xml: Text,
}

#[async_trait]
impl Step for Define {
    fn about(&self) -> StepAbout {
        StepAbout::new(format!("Define the domain {}", self.domain.name))
    }

    async fn claim(&self, _: &Context) -> Result<Option<Made>> {
        Ok(Some(Made::Guest { guest: self.host.guest_id(self.domain.uuid), proof: Proof::of_mark(self.mark.clone()) }))
    }

    async fn send(&self, permit: &Permit, _: &Context) -> Sent {
        sent(self.host.client.write(permit, &call::DEFINE, &self.xml).await)
    }

    async fn look(&self, _: &Context) -> Result<Look> {
        let found = self.host.client.find_domain(self.domain.uuid).await?;
        Ok(found.map_or(Look::NotYet("the domain".into()), |_| Look::done()))
    }
}
