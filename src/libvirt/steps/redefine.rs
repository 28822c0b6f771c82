use super::prelude::*;
use crate::libvirt::inspect::InspectedDomain;
use crate::libvirt::xml::{Definition, Drive};

type OfDefinition<T> = Box<dyn Fn(&Definition) -> T + Send + Sync>;

/// Changes a domain's definition. libvirt has no digest, so the XML is read again just before it is written.
pub struct Redefine {
    client: Arc<Client>,
    domain: Domain,
    about: StepAbout,
    /// As the plan saw them.
    drives: Vec<Drive>,
    edit: OfDefinition<Result<String>>,
    holds: OfDefinition<bool>,
}

impl Redefine {
    pub fn new(
        host: &Host,
        inspected: &InspectedDomain,
        title: impl Into<String>,
        edit: impl Fn(&Definition) -> Result<String> + Send + Sync + 'static,
        holds: impl Fn(&Definition) -> bool + Send + Sync + 'static,
    ) -> Self {
        Self {
            client: host.client.clone(),
            domain: inspected.domain().clone(),
            about: StepAbout::new(title).command(host.virsh_on("edit", inspected.domain())),
            drives: inspected.next.drives.clone(),
            edit: Box::new(edit),
            holds: Box::new(holds),
        }
    }

    pub fn danger(self, danger: Danger) -> Self {
        Self { about: self.about.danger(danger), ..self }
    }

    async fn edited(&self) -> Result<Text> {
        let definition = self.client.definition_to_edit(&self.domain).await?;
        if definition.drives != self.drives {
            return Err(Error::refused("someone has changed its drives since this plan was made"));
        }
        (self.edit)(&definition).map(Text::from)
    }
}

impl Step for Redefine {
    fn about(&self) -> StepAbout {
        self.about.clone()
    }

    async fn send(&self, permit: &Permit, _: &Context) -> Sent {
        match self.edited().await {
            Ok(xml) => sent(self.client.write(permit, &writes::REDEFINE, &xml).await),
            Err(why) => Sent::Refused(why),
        }
    }

    async fn verify(&self, _: &Context) -> Result<Verification> {
        let holds = (self.holds)(&self.client.next_definition(&self.domain).await?);
        Ok(if holds { Verification::done() } else { Verification::not_done("its definition does not show the change") })
    }

    /// The volumes that the plan has made are the guest's from here on.
    fn commits(&self) -> bool {
        true
    }
}
