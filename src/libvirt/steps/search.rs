use super::prelude::*;

type Check = Box<dyn Fn(&Survey) -> Vec<String> + Send + Sync>;

/// Repeats one of the plan's checks, including the files that only a search of the host's folders finds.
pub struct Search {
    host: Arc<Host>,
    title: &'static str,
    check: Check,
}

impl Search {
    /// Fails the plan with each objection that the survey already shows, and adds the step.
    pub fn add(
        host: &Arc<Host>,
        survey: &Survey,
        title: &'static str,
        plan: &mut Plan,
        check: impl Fn(&Survey) -> Vec<String> + Send + Sync + 'static,
    ) {
        for objection in check(survey) {
            plan.fail(objection);
        }
        plan.step(Self { host: host.clone(), title, check: Box::new(check) });
    }
}

impl Step for Search {
    fn about(&self) -> StepAbout {
        StepAbout::new(self.title)
    }

    async fn send(&self, permit: &Permit, _: &Context) -> Sent {
        match Survey::search(&self.host, permit).await.map(|survey| (self.check)(&survey)) {
            Ok(objections) if objections.is_empty() => Sent::Done,
            Ok(objections) => Sent::Refused(Error::refused(objections.join("; "))),
            Err(why) => Sent::Refused(why),
        }
    }

    async fn verify(&self, _: &Context) -> Result<Verification> {
        Ok(Verification::done())
    }
}
