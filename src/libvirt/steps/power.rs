use super::Call;
use super::prelude::*;
use crate::model::GuestStatus;

pub async fn becomes(client: Arc<Client>, domain: Domain, wanted: GuestStatus) -> Result<Verification> {
    Ok(match client.status(&domain).await? {
        status if status == wanted => Verification::done(),
        GuestStatus::IoError if wanted == GuestStatus::Running => {
            Verification::not_done("it has frozen on an I/O error")
        }
        status => Verification::NotYet(format!("it to be {wanted}; it is {status}")),
    })
}

pub fn start(host: &Host, domain: &Domain) -> Call<Domain> {
    let about = StepAbout::new("Start it").command(host.virsh_on("start", domain));
    Call::new(host, about, (writes::START, domain.clone()), |client, it| becomes(client, it, GuestStatus::Running))
}

pub fn cut(host: &Host, domain: &Domain) -> Call<Domain> {
    let about = StepAbout::new("Cut its power").command(host.virsh_on("destroy", domain)).danger(Danger::CutsPower);
    Call::new(host, about, (writes::CUT_POWER, domain.clone()), |client, it| becomes(client, it, GuestStatus::Stopped))
}
