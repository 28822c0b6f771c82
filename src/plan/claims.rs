//! Prevents conflicting plans from running at once. A claim is a locked file, so it also applies to other terminals,
//! and is released when its process ends.

use std::fs::{File, TryLockError};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use ring::digest::{SHA256, digest};

use super::footprint::{Claim, Hold};
use super::journal::create_folder;
use crate::model::{Error, Result};

/// A plan that lets go of a claim locks its file for a moment, in order to remove it.
const TRIES: usize = 4;
const PAUSE: Duration = Duration::from_millis(20);

/// The claims on one cluster.
#[derive(Clone, Default)]
pub struct Claims {
    folder: Option<PathBuf>,
    /// The claims of this process. They apply even if no lock file can be created.
    own: Arc<Mutex<Vec<(Claim, Hold)>>>,
}

/// One plan's claims, until it is dropped.
pub(super) struct Held {
    claims: Claims,
    cluster: String,
    taken: Vec<((Claim, Hold), Option<LockFile>)>,
    /// Why the claims could not be made to apply to other processes.
    pub fault: Option<io::Error>,
}

impl Claims {
    pub fn new(folder: Option<PathBuf>) -> Self {
        Self { folder, own: Arc::default() }
    }

    /// `cluster` is the same for every address and profile of one cluster.
    pub(super) fn begin(&self, cluster: String) -> Held {
        Held { claims: self.clone(), cluster, taken: Vec::new(), fault: None }
    }
}

impl Held {
    pub async fn take(&mut self, claim: Claim, hold: Hold) -> Result<()> {
        if self.taken.iter().any(|((taken, _), _)| *taken == claim) {
            return Ok(());
        }
        let file = match self.lock_file(&claim, hold).await {
            Ok(file) => file,
            Err(TryLockError::WouldBlock) => return Err(Error::refused(claim.refusal())),
            Err(TryLockError::Error(why)) => {
                self.fault = Some(why);
                None
            }
        };
        let mut own = self.claims.own.lock();
        if own.iter().any(|(other, its)| *other == claim && (hold == Hold::Alone || *its == Hold::Alone)) {
            return Err(Error::refused(claim.refusal()));
        }
        own.push((claim.clone(), hold));
        self.taken.push(((claim, hold), file));
        Ok(())
    }

    async fn lock_file(&self, claim: &Claim, hold: Hold) -> Result<Option<LockFile>, TryLockError> {
        let Some(folder) = &self.claims.folder else { return Ok(None) };
        create_folder(folder).map_err(TryLockError::Error)?;
        let name = digest(&SHA256, format!("{} {claim:?}", self.cluster).as_bytes());
        let path = folder.join(hex::encode(&name.as_ref()[..16]));
        for _ in 1..TRIES {
            match LockFile::take(&path, hold) {
                Err(TryLockError::WouldBlock) => tokio::time::sleep(PAUSE).await,
                taken => return taken.map(Some),
            }
        }
        LockFile::take(&path, hold).map(Some)
    }
}

impl Drop for Held {
    fn drop(&mut self) {
        let mut own = self.claims.own.lock();
        for (taken, _) in &self.taken {
            if let Some(index) = own.iter().position(|other| other == taken) {
                own.swap_remove(index);
            }
        }
    }
}

struct LockFile {
    file: File,
    path: PathBuf,
}

impl LockFile {
    fn take(path: &Path, hold: Hold) -> Result<Self, TryLockError> {
        let file = File::options().append(true).create(true).open(path).map_err(TryLockError::Error)?;
        if hold == Hold::Alone { file.try_lock() } else { file.try_lock_shared() }?;
        // The previous holder may have removed the file since we opened it.
        if file.metadata().map_err(TryLockError::Error)?.nlink() == 0 {
            return Err(TryLockError::WouldBlock);
        }
        Ok(Self { file, path: path.into() })
    }
}

impl Drop for LockFile {
    fn drop(&mut self) {
        if self.file.try_lock().is_ok() && self.file.metadata().is_ok_and(|file| file.nlink() > 0) {
            drop(std::fs::remove_file(&self.path));
        }
    }
}
