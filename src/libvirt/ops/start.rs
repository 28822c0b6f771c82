use super::prelude::*;
use crate::libvirt::doctor::rules::warn_of_obstacles;

pub struct Start;

impl Op for Start {
    fn applies(&self, subject: Subject<'_>) -> Result<(), String> {
        no_template(subject)?;
        stopped(subject).map_err(|_| "already running".into())
    }

    async fn plan(&self, host: &Arc<Host>, request: &Request) -> Result<Plan> {
        let (mut plan, inspected) = host.begin(request, "Start").await?;
        match inspected.status() {
            GuestStatus::Running => plan.say("It is already running."),
            status if status.is_up() => plan.fail(format!("it is {status}, so it must be resumed, not started")),
            _ if inspected.guest.is_template() => plan.fail("it is a template, which can be cloned but cannot run"),
            _ => {
                match Survey::take(host).await {
                    Ok(survey) => {
                        require_no_overlays(host, &survey, &inspected, &mut plan);
                        warn_of_obstacles(host, survey, &inspected, &mut plan);
                    }
                    Err(why) => plan.not_checked(format!("whether all that it needs to start is there: {why}")),
                }
                plan.step(power::start(host, inspected.domain()));
            }
        }
        Ok(plan)
    }
}

/// Another guest may have the same disk attached, since QEMU lets only one of them run.
fn require_no_overlays(host: &Arc<Host>, survey: &Survey, inspected: &InspectedDomain, plan: &mut Plan) {
    let guest = inspected.key();
    Search::add(host, survey, "Check that no overlay depends on its disks", plan, move |survey| {
        let disks = survey.inspected(guest).into_iter().flat_map(|inspected| inspected.next.disks());
        let written = disks.filter(|disk| !disk.is_read_only && !disk.is_transient);
        let files: Vec<_> = written.filter_map(|disk| survey.path_of(disk).ok()).collect();
        let objection = |file| {
            let overlays = listed(survey.overlays_on(file).map(|overlay| survey.name_of(&overlay.path)));
            (!overlays.is_empty())
                .then(|| format!("its disk {file} is the base of {overlays}, which its writes would ruin"))
        };
        files.iter().filter_map(objection).collect()
    });
}
