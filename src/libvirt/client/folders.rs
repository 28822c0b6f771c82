//! Reading a folder as it is now. The daemon lists only pools, and stops a pool that it fails to list again. So a
//! folder is listed as a temporary pool of its own, whose failure costs nothing.

use std::hash::{BuildHasher, RandomState};

use jiff::Timestamp;

use super::{Client, READ_DEADLINE, writes};
use crate::libvirt::rpc::fault::{self, OPERATION_FAILED};
use crate::libvirt::rpc::{Encode, Named, procedures as call};
use crate::libvirt::xml::{Element, HostPath, Pool};
use crate::model::{Error, Mark, Result, Text};
use crate::plan::Permit;

/// These two calls are made only here, on pools that are made here. So a plan need not declare them.
const CREATE_TEMPORARY_POOL: u32 = 76;
const STOP_POOL: u32 = 80;
/// A temporary pool's name is this prefix, followed by the second in which it was created.
const PREFIX: &str = "pvedeck-temporary-";
/// One that is older was left by a pvedeck that was killed.
const LONGEST_USE_SECONDS: i64 = 600;

fn made_at(pool: &Named) -> Option<i64> {
    pool.name.raw().strip_prefix(PREFIX)?.split('-').next()?.parse().ok()
}

pub(super) fn is_temporary(pool: &Named) -> bool {
    made_at(pool).is_some()
}

impl Client {
    /// Gives a pool that lists the folder, and that [`Self::close_folder`] removes. Nothing in the folder changes.
    pub async fn open_folder(&self, _: &Permit, folder: &HostPath) -> Result<Named> {
        self.open_folder_by("", folder).await
    }

    /// `detour` is a path that ends at the root.
    async fn open_folder_by(&self, detour: &str, folder: &HostPath) -> Result<Named> {
        if !folder.is_plain_file() {
            return Err(Error::refused(format!("{folder} is not a folder of files")));
        }
        let mut tries_left = 3;
        loop {
            // The daemon refuses a second pool whose path is spelled alike.
            let spelling = "/.".repeat(1 + RandomState::new().hash_one(()) as usize % 100);
            let name = format!("{PREFIX}{}-{}", Timestamp::now().as_second(), Mark::random());
            let path = Element::new("path").text(format!("{detour}{}{spelling}", folder.raw()));
            let xml = Element::new("pool")
                .with("type", "dir")
                .child(Element::new("name").text(name))
                .child(Element::new("target").child(path));
            let body = (Text::from(xml), 0u32).encoded();
            match self.call_on_own_connection(CREATE_TEMPORARY_POOL, body, READ_DEADLINE).await {
                Err(why) if fault::is(&why, OPERATION_FAILED) && tries_left > 0 => tries_left -= 1,
                opened => return opened,
            }
        }
    }

    /// The names in a folder that are proven not to be symbolic links. The daemon follows links without reporting them.
    /// But Linux follows only 40 in one path, so a folder that is reached through 40 lists no file that needs one more.
    pub async fn names_that_are_no_links(&self, permit: &Permit, folder: &HostPath) -> Result<Vec<Text>> {
        const ONE_LINK: &str = "/proc/self/../..";
        const MOST_LINKS: usize = 40;
        // The folder's own path may have some.
        for links in (MOST_LINKS - 4..=MOST_LINKS).rev() {
            let Ok(pool) = self.open_folder_by(&ONE_LINK.repeat(links), folder).await else { continue };
            let listed = self.read(call::VOLUMES, (pool.clone(), true, 0)).await;
            self.close_folder(permit, &pool).await?;
            return match self.open_folder_by(&ONE_LINK.repeat(links + 1), folder).await {
                Err(why) if why.is_transient() => Err(why),
                Err(_) => Ok(listed?.into_iter().map(|volume| volume.name).collect()),
                // That was not the limit, so the list proves nothing.
                Ok(further) => self.close_folder(permit, &further).await.map(|()| Vec::new()),
            };
        }
        Ok(Vec::new())
    }

    pub async fn close_folder(&self, _: &Permit, pool: &Named) -> Result<()> {
        if !is_temporary(pool) {
            return Err(Error::failed(format!("{} is not a temporary pool", pool.name)));
        }
        self.call_on_own_connection(STOP_POOL, pool.encoded(), READ_DEADLINE).await
    }

    pub async fn close_forgotten_folders(&self, permit: &Permit) -> Result<()> {
        let too_old = Timestamp::now().as_second() - LONGEST_USE_SECONDS;
        for (pool, _) in self.list(|| call::POOLS).await? {
            if made_at(&pool).is_some_and(|second| second < too_old) {
                // Another pvedeck may be removing it too.
                drop(self.close_folder(permit, &pool).await);
            }
        }
        Ok(())
    }

    /// Refreshes a pool. A file-based pool is refreshed only after its folder is proven to be readable.
    /// The daemon refuses while a volume of the pool is being made.
    pub async fn refresh(&self, permit: &Permit, pool: &Pool) -> Result<()> {
        if let Some(folder) = pool.folder.as_ref().filter(|it| pool.holds_files() && it.is_plain_file()) {
            match self.open_folder(permit, folder).await {
                Ok(trial) => self.close_folder(permit, &trial).await?,
                Err(why) if fault::is(&why, OPERATION_FAILED) || why.kind == crate::model::ErrorKind::Denied => {}
                Err(why) => return Err(why),
            }
        }
        self.write_within(READ_DEADLINE, permit, &writes::REFRESH_POOL, &(pool.handle.clone(), 0)).await
    }
}
