//! Puts a URL or a local file on a storage, from where the node can import it.

use std::path::PathBuf;

use async_trait::async_trait;
use url::Url;

use super::VIA;
use super::origin::{Image, Sizes, root_route};
use crate::model::{
    Checksum, Error, ImageFormat, Request, Result, ShellCommand, StepAbout, Storage, Text, escaped, listed,
    without_secrets,
};
use crate::plan::{Context, Look, Made, Permit, Plan, Sent, Step};
use crate::proxmox::client::{Client, Path, Upload, Write};
use crate::proxmox::cluster::Cluster;
use crate::proxmox::inspect::Inspected;
use crate::proxmox::undo::write_and_wait;
use crate::proxmox::wire::{Version, VolumeId};

/// The first release whose `import` folders take plain disk images.
const TAKES_IMAGES: Version = Version(8, 4, 0);

#[derive(Clone)]
enum Transfer {
    Download(Url),
    Upload(PathBuf),
}

pub struct Fetch {
    transfer: Transfer,
    /// The file's name without its extension, in the characters that the server keeps.
    stem: String,
    format: ImageFormat,
    sizes: Sizes,
}

impl Fetch {
    pub fn download(url: Url, name: &str, format: ImageFormat, sizes: Sizes) -> Self {
        Self { transfer: Transfer::Download(url), stem: stem(name), format, sizes }
    }

    pub fn upload(file: PathBuf, name: &str, format: ImageFormat, sizes: Sizes) -> Self {
        Self { transfer: Transfer::Upload(file), stem: stem(name), format, sizes }
    }

    /// Picks a storage and an unused name, and adds the step that puts the image there.
    pub async fn stage(
        self,
        cluster: &Cluster,
        seen: &Inspected,
        request: &Request,
        checksum: Option<Checksum>,
        plan: &mut Plan,
    ) -> Result<Image, String> {
        let (client, node) = (&cluster.client, &seen.place.node);
        let release = client.release(node).await.ok().flatten().or(seen.survey.access.version());
        let too_old = release.is_some_and(|release| release < TAKES_IMAGES);
        let (storage, folder, extension, root_route) = match holder(seen, request, "import").filter(|_| !too_old) {
            Some(storage) => (storage, "import", self.format.word(), None),
            None => {
                let via_iso = holder(seen, request, "iso")
                    .and_then(|storage| Some((storage, root_route(cluster, seen, request, plan)?)));
                let (storage, route) = via_iso.ok_or_else(|| no_holder(seen, too_old, plan))?;
                (storage, "iso", "img", Some(route))
            }
        };
        let name = &storage.name;
        seen.require(plan, &format!("/storage/{}", name.raw()), "Datastore.AllocateTemplate");
        if let (Some(needed), Some(free)) = (self.sizes.data, storage.free())
            && needed > free
        {
            return Err(format!(
                "it is {needed}, and {name} has only {free} free to hold it; name another storage with --via"
            ));
        }
        let taken = client.volumes(node, name.raw(), Some(folder)).await;
        let taken = taken.map_err(|why| format!("cannot see whether its name is taken on {name}: {why}"))?;
        let suffixes = std::iter::once(String::new()).chain((1..).map(|number| format!("-{number}")));
        let mut names =
            suffixes.map(|suffix| format!("{}:{folder}/{}{suffix}.{extension}", name.raw(), self.stem)).enumerate();
        let (skipped, free_name) =
            names.find(|(_, id)| !taken.iter().any(|volume| volume.id == id.as_str())).unwrap_or_default();
        let volume = VolumeId::parse(&free_name).ok_or_else(|| format!("{name} is no storage id"))?;
        if skipped > 0 {
            plan.warn(format!(
                "{name} already holds a file of that name, which is left alone; this one becomes {volume}"
            ));
        }
        let staged = Staged { node: node.clone(), volume: volume.clone() };
        plan.step(Put { client: client.clone(), staged: staged.clone(), transfer: self.transfer, checksum });
        Ok(Image { volume, sizes: self.sizes, root_route, path: None, staged: Some(staged) })
    }
}

fn stem(name: &str) -> String {
    let stem = name.rsplit_once('.').map_or(name, |(stem, _)| stem);
    let safe = |c: char| if c.is_ascii_alphanumeric() || "-_.".contains(c) { c } else { '_' };
    let stem: String = stem.trim_matches(['.', '-']).chars().take(200).map(safe).collect();
    if stem.is_empty() { "image".into() } else { stem.replace("..", "_") }
}

/// The storage that the user named, or else the roomiest on which this login may put such content.
fn holder<'a>(seen: &'a Inspected, request: &Request, content: &str) -> Option<&'a Storage> {
    let fits = |storage: &&Storage| {
        storage.available
            && storage.content.iter().any(|held| *held == content)
            && request.text(&VIA).is_none_or(|via| storage.name == via)
    };
    let allowed = |storage: &Storage| {
        seen.survey.access.may(&format!("/storage/{}", storage.name.raw()), "Datastore.AllocateTemplate")
    };
    seen.survey
        .resources
        .storage_on(&seen.place.node)
        .filter(fits)
        .max_by_key(|storage| (allowed(storage), storage.free()))
}

fn no_holder(seen: &Inspected, too_old: bool, plan: &mut Plan) -> String {
    const AS_ROOT: &str =
        "go through an ISO storage as root, with --as-root, PVEDECK_ROOT_PASSWORD or ssh_user in the profile";
    let node = &seen.place.node;
    if too_old {
        return format!("{node} is older than 8.4, and takes no disk image for import. Update it, or {AS_ROOT}");
    }
    let is_folder = |storage: &&Storage| {
        storage.content.iter().any(|held| *held == "iso") && !storage.content.iter().any(|held| *held == "import")
    };
    if let Some(storage) = seen.survey.resources.storage_on(node).find(is_folder) {
        let content = format!("{},import", listed(&storage.content).replace(' ', ""));
        plan.by_hand(ShellCommand::new("pvesm set").arg(&storage.name).option("content", content));
    }
    format!(
        "no chosen and available storage on {node} accepts `import` content to hold it. Enable that on one, or {AS_ROOT}"
    )
}

#[derive(Clone)]
pub struct Staged {
    node: Text,
    volume: VolumeId,
}

impl Staged {
    /// The step that removes the copy once it has been imported, if this login may.
    pub fn clean_up(&self, client: &Client, seen: &Inspected, plan: &mut Plan) -> Option<Remove> {
        let path = format!("/storage/{}", self.volume.storage());
        let allowed = seen.survey.access.may(&path, "Datastore.Allocate");
        if !allowed {
            plan.warn(format!(
                "{} stays afterwards, because removing it needs Datastore.Allocate on {path}",
                self.volume
            ));
        }
        allowed.then(|| Remove { client: client.clone(), staged: self.clone() })
    }

    async fn exists(&self, client: &Client) -> Result<bool> {
        Ok(client.find_file(&self.node, &self.volume).await?.is_some())
    }
}

struct Put {
    client: Client,
    staged: Staged,
    transfer: Transfer,
    checksum: Option<Checksum>,
}

#[async_trait]
impl Step for Put {
    fn about(&self) -> StepAbout {
        let Staged { node, volume } = &self.staged;
        let verified =
            self.checksum.as_ref().map(|sum| format!(", and verify its {} sum", sum.algorithm)).unwrap_or_default();
        match &self.transfer {
            Transfer::Upload(file) => {
                StepAbout::new(format!("Upload {} to {volume}{verified}", escaped(file.to_string_lossy())))
            }
            Transfer::Download(url) => {
                let url = without_secrets(url.as_str());
                let command = ShellCommand::new("pvesh create")
                    .arg(format_args!("/nodes/{node}/storage/{}/download-url", volume.storage()));
                let command = command
                    .option("content", volume.folder().unwrap_or_default())
                    .option("filename", volume.file_name())
                    .option("url", url);
                let command = self.checksum.iter().fold(command, |command, sum| {
                    command.option("checksum-algorithm", sum.algorithm).option("checksum", &sum.digits)
                });
                StepAbout::new(format!("Download it to {volume}{verified}")).command(command)
            }
        }
    }

    async fn send(&self, permit: &Permit, context: &Context) -> Sent {
        let Staged { node, volume } = self.staged.clone();
        match self.staged.exists(&self.client).await {
            Ok(false) => {}
            Ok(true) => {
                return Sent::Refused(Error::refused(format!("{volume} has appeared since this plan was made")));
            }
            Err(why) => return Sent::Refused(why),
        }
        match self.transfer.clone() {
            Transfer::Upload(file) => {
                let upload = Upload { file, node, volume, checksum: self.checksum.clone() };
                self.client.upload(permit, &upload, &context.report, &context.cancel).await
            }
            Transfer::Download(url) => {
                let write = Write::post(Path::storage(&node, volume.storage()).then("download-url"))
                    .param("url", url)
                    .param("content", volume.folder().unwrap_or_default())
                    .param("filename", volume.file_name())
                    .optional("checksum-algorithm", self.checksum.as_ref().map(|sum| sum.algorithm))
                    .optional("checksum", self.checksum.as_ref().map(|sum| &sum.digits));
                self.client.write(permit, &write).await
            }
        }
    }

    async fn look(&self, context: &Context) -> Result<Look> {
        let Staged { node, volume } = &self.staged;
        // An upload's file appears while it is still being copied, so only its task can vouch for it.
        let vouched = context.task.is_some() || matches!(self.transfer, Transfer::Download(_));
        Ok(match self.staged.exists(&self.client).await? && vouched {
            true => Look::making(Made::Volume { node: node.clone(), volume: volume.text().clone() }),
            false => Look::NotYet(format!("{volume} to appear")),
        })
    }

    fn is_abortable(&self) -> bool {
        true
    }
}

pub struct Remove {
    client: Client,
    staged: Staged,
}

#[async_trait]
impl Step for Remove {
    fn about(&self) -> StepAbout {
        let volume = &self.staged.volume;
        StepAbout::new(format!("Remove {volume} again")).command(ShellCommand::new("pvesm free").arg(volume))
    }

    /// A copy that will not go is no reason to undo the import, so this never fails; `look` tells.
    async fn send(&self, permit: &Permit, _: &Context) -> Sent {
        let write = Write::delete(Path::volume(&self.staged.node, &self.staged.volume));
        if let Err(why) = write_and_wait(&self.client, permit, &write).await {
            tracing::warn!("cannot remove {}: {why}", self.staged.volume);
        }
        Sent::Done
    }

    async fn look(&self, _: &Context) -> Result<Look> {
        Ok(match self.staged.exists(&self.client).await {
            Ok(false) => Look::done(),
            _ => Look::noting(format!("{} could not be removed, and is no longer needed.", self.staged.volume)),
        })
    }
}
