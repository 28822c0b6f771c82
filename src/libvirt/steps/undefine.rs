//! Removes a domain's definition. The daemon deletes the state of its TPM and its UEFI variables with it, unless told
//! to keep them.

use std::sync::OnceLock;

use super::delete::VolumeToDelete;
use super::prelude::*;
use crate::libvirt::inspect::InspectedDomain;
use crate::model::{GuestKey, listed};

/// Saved memory, and the records of snapshots and checkpoints.
const RECORDS: u32 = 1 | 2 | 16;
const DELETE_UEFI: u32 = 4;
const KEEP_UEFI: u32 = 8;
const KEEP_TPM: u32 = 64;

/// For each kind of state that must stay, the sentence that says why.
pub struct KeptState {
    uefi: Option<String>,
    tpm: Option<String>,
}

impl KeptState {
    /// An encrypted disk may be unreadable without its TPM, and any disk unbootable without its variables.
    pub fn of(survey: &Survey, inspected: &InspectedDomain, keeps_a_disk: bool) -> Self {
        let (definition, key) = (&inspected.next, inspected.key());
        let for_disk = keeps_a_disk.then(|| "a disk that stays may need it".to_owned());
        let why_keep = |files: &[HostPath]| {
            files.iter().find_map(|file| survey.why_keep(file, Except::guest(inspected))).or(for_disk.clone())
        };
        let uefi = why_keep(&definition.uefi_state).filter(|_| !definition.uefi_state.is_empty());
        let tpm = why_keep(&definition.tpm_state).or_else(|| user_of_tpm_folder(survey, key));
        let tpm_place = match &definition.tpm_state[..] {
            [] => format!("under the UUID {key}"),
            paths => listed(paths),
        };
        Self {
            uefi: uefi
                .map(|why| format!("Its UEFI state ({}) is kept, because {why}.", listed(&definition.uefi_state))),
            tpm: tpm
                .filter(|_| definition.has_tpm_state)
                .map(|why| format!("Its TPM state ({tpm_place}) is kept, because {why}.")),
        }
    }

    pub fn flags(&self) -> u32 {
        let uefi = if self.uefi.is_some() { KEEP_UEFI } else { DELETE_UEFI };
        RECORDS | uefi | if self.tpm.is_some() { KEEP_TPM } else { 0 }
    }

    fn notes(self) -> Vec<String> {
        self.uefi.into_iter().chain(self.tpm).collect()
    }
}

/// The daemon's own folder for a domain's TPM is named by its UUID.
fn user_of_tpm_folder(survey: &Survey, key: GuestKey) -> Option<String> {
    let uuid = key.to_string();
    let names_it = |other: &&InspectedDomain| other.next.tpm_state.iter().any(|path| path.raw().contains(&uuid));
    let user = survey.all_inspected().filter(|other| other.guest.id.key != key).find(names_it)?;
    Some(format!("it is used by {}", user.guest.label()))
}

pub struct Undefine {
    host: Arc<Host>,
    domain: Domain,
    about: StepAbout,
    /// The volumes that later steps delete.
    doomed: Vec<VolumeToDelete>,
    keeps_a_disk: bool,
    /// What the plan has said is kept, and what a search has added to that.
    said: Vec<String>,
    notes: OnceLock<Vec<String>>,
}

impl Undefine {
    pub fn add(
        host: &Arc<Host>,
        survey: &Survey,
        inspected: &InspectedDomain,
        doomed: &[VolumeToDelete],
        keeps_a_disk: bool,
        plan: &mut Plan,
    ) {
        let kept = KeptState::of(survey, inspected, keeps_a_disk);
        let mut command =
            host.virsh_on("undefine", inspected.domain()).arg("--managed-save").arg("--snapshots-metadata");
        command = command.arg(if kept.uefi.is_some() { "--keep-nvram" } else { "--nvram" });
        if kept.tpm.is_some() {
            command = command.arg("--keep-tpm");
        }
        let said = kept.notes();
        for sentence in &said {
            plan.say(sentence);
        }
        plan.step(Self {
            host: host.clone(),
            domain: inspected.domain().clone(),
            about: StepAbout::new("Remove its definition").command(command).danger(Danger::Destroys),
            doomed: doomed.into(),
            keeps_a_disk,
            said,
            notes: OnceLock::new(),
        });
    }

    async fn flags(&self, permit: &Permit) -> Result<u32> {
        let survey = Survey::search(&self.host, permit).await?;
        let inspected = survey.inspected(GuestKey::Uuid(self.domain.uuid)).map_err(Error::refused)?;
        if inspected.is_up() {
            return Err(Error::refused(format!("{} has been started since this plan was made", self.domain.name)));
        }
        let files: Vec<_> = self.doomed.iter().map(|doomed| doomed.volume.path.clone()).collect();
        let except = Except { files: &files, ..Except::guest(inspected) };
        let spares_a_disk = self.doomed.iter().any(|doomed| doomed.why_spare(&survey, except).is_some());
        let kept = KeptState::of(&survey, inspected, self.keeps_a_disk || spares_a_disk);
        let flags = kept.flags();
        self.notes.get_or_init(|| kept.notes().into_iter().filter(|note| !self.said.contains(note)).collect());
        Ok(flags)
    }
}

impl Step for Undefine {
    fn about(&self) -> StepAbout {
        self.about.clone()
    }

    async fn send(&self, permit: &Permit, _: &Context) -> Sent {
        match self.flags(permit).await {
            Ok(flags) => sent(self.host.client.write(permit, &writes::UNDEFINE, &(self.domain.clone(), flags)).await),
            Err(why) => Sent::Refused(why),
        }
    }

    async fn verify(&self, _: &Context) -> Result<Verification> {
        Ok(match self.host.client.find_domain(self.domain.uuid).await? {
            Some(_) => Verification::NotYet("it to be removed".into()),
            None => Verification::Done { made: Vec::new(), notes: self.notes.get().cloned().unwrap_or_default() },
        })
    }
}
