//! Checks that the state on which a plan depends has not changed.

use futures_util::future::try_join_all;

use super::footprint::{Footprint, Role};
use super::ledger::SharedLedger;
use super::{Backend, Freshness, Owner, VolumeChange};
use crate::model::{Aspect, Danger, Error, GuestId, GuestState, Result, WriteEffect};

const RUN_IT_AGAIN: &str = "Run it again to get a plan for the current state.";

pub(super) struct Guard<'a> {
    pub backend: &'a dyn Backend,
    pub footprint: &'a Footprint,
    pub ledger: SharedLedger,
    /// The danger of the whole plan.
    pub danger: Danger,
}

impl Guard<'_> {
    /// Runs after the confirmation, since any amount of time may have passed.
    pub async fn before_first_step(&self) -> Result<()> {
        let copied = self.footprint.guests.iter().filter(|guest| guest.role == Role::Copied);
        let sources =
            copied.map(|guest| self.changes_of(guest.state.clone(), self.footprint.aspects_of(guest, self.danger)));
        let (sources, assumed, rest) = tokio::join!(
            try_join_all(sources),
            try_join_all(self.footprint.assumed.iter().map(|condition| condition())),
            self.objections(self.footprint.confirmed.map_or(Freshness::Now, Freshness::Since)),
        );
        verdict(sources.and_then(|sources| Ok([rest?, sources.concat(), assumed?.concat()].concat())))
    }

    pub async fn before_dangerous_step(&self) -> Result<()> {
        verdict(self.objections(Freshness::Now).await)
    }

    /// The guests are read last, because asking who uses a volume takes longest.
    async fn objections(&self, freshness: Freshness) -> Result<Vec<String>> {
        let is_done =
            |harm: &VolumeChange| matches!(harm.owner, Owner::Guest(guest) if self.ledger.lock().has_removed(guest));
        let harms = self.footprint.harms.iter().filter(|harm| !harm.volumes.is_empty() && !is_done(harm));
        let users = try_join_all(harms.map(|harm| self.backend.volume_users(harm, freshness)));
        let required = try_join_all(self.footprint.required.iter().map(|condition| condition()));
        let (users, required) = tokio::join!(users, required);
        let expected = self.ledger.lock().expected_guests();
        let guests = try_join_all(expected.into_iter().filter_map(|state| {
            let declared = self.footprint.guests.iter().find(|declared| declared.state.guest == state.guest);
            let aspects = match declared {
                Some(declared) => self.footprint.aspects_of(declared, self.danger),
                // Undo and resume have their own checks for what an earlier run created.
                None if self.ledger.lock().is_from_earlier_run(&state.guest) => return None,
                None => vec![Aspect::Name, Aspect::Protection, Aspect::Disks, Aspect::Snapshots],
            };
            Some(self.changes_of(state, aspects))
        }));
        // A change to the guest is reported first, because it explains the other objections.
        match guests.await?.concat() {
            changes if changes.is_empty() => Ok([users?.concat(), required?.concat()].concat()),
            changes => Ok(changes),
        }
    }

    /// Records the plan's own changes as the expected state from now on. Stops the plan if one of its guests has been
    /// replaced.
    /// A guest that cannot be read stops nothing here, since the next dangerous step reads it again.
    pub async fn between_steps(&self) -> Result<()> {
        let guests = self.ledger.lock().watched_guests();
        let mut objections = Vec::new();
        for guest in guests {
            let expected = self.ledger.lock().expected(&guest);
            if let Ok(now) = self.backend.guest_state(&guest, expected.as_ref()).await {
                objections.extend(self.take_in(&guest, now));
            }
        }
        verdict(Ok(objections))
    }

    fn take_in(&self, guest: &GuestId, now: Option<GuestState>) -> Option<String> {
        let mut ledger = self.ledger.lock();
        let effects = ledger.effects_on(guest.key);
        // Once the plan has removed a guest, a new guest with the same id does not concern it.
        let is_removed = effects.contains(&WriteEffect::Removal) && !ledger.is_from_earlier_run(guest);
        let now = now.filter(|_| !is_removed);
        let is_own_doing = is_removed || effects.contains(&WriteEffect::Identity);
        let expected = ledger.expected(guest).filter(|_| !is_own_doing);
        let objection = expected.and_then(|expected| replacement(&expected, now.as_ref()));
        if objection.is_none() {
            ledger.observe(guest, now);
        }
        // The step that makes a resumed plan's guest decides what to do if that is gone.
        objection.filter(|_| !ledger.is_from_earlier_run(guest))
    }

    async fn changes_of(&self, mut expected: GuestState, aspects: Vec<Aspect>) -> Result<Vec<String>> {
        let now = self.backend.guest_state(&expected.guest, Some(&expected)).await?;
        let effects = self.ledger.lock().effects_on(expected.guest.key);
        match &now {
            _ if effects.contains(&WriteEffect::Removal) => return Ok(Vec::new()),
            Some(now) => expected.adopt(now, &effects),
            None => {}
        }
        let changes = now.iter().flat_map(|now| expected.changes_to(now, aspects.clone())).collect::<Vec<_>>();
        let changed = || format!("{} has changed since this plan was made: {}", expected.label, changes.join("; "));
        Ok(replacement(&expected, now.as_ref()).or((!changes.is_empty()).then(changed)).into_iter().collect())
    }
}

fn replacement(expected: &GuestState, now: Option<&GuestState>) -> Option<String> {
    let label = &expected.label;
    match now {
        None => Some(format!("{label} no longer exists")),
        Some(now) if now.identity.is_same_as(&expected.identity) => None,
        Some(_) => Some(format!(
            "{label} has changed since this plan was made: it has been replaced by another guest, restored or rolled back"
        )),
    }
}

fn verdict(objections: Result<Vec<String>>) -> Result<()> {
    match objections {
        Ok(objections) if objections.is_empty() => Ok(()),
        Ok(objections) => Err(Error::refused(objections.join("; ")).hint(RUN_IT_AGAIN)),
        Err(why) => Err(why.during("cannot check that nothing has changed since this plan was made")),
    }
}
