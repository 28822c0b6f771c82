//! An ISO, a container template or a disk image, from a URL or from this machine.

use std::io::Read;
use std::path::{Path, PathBuf};

use url::Url;

use crate::model::operations::storage::{CHECKSUM, FILE, NAME, URL};
use crate::model::{ImageHeader, expand_home};
use crate::proxmox::client::Content;
use crate::proxmox::images::{Staged, Transfer, check_url, probe_url};
use crate::proxmox::ops::prelude::*;
use crate::proxmox::wire::Version;

/// Each kind of content, with the endings that the server takes for it.
const FOLDERS: [(&str, &[&str]); 3] = [
    ("iso", &[".iso", ".img"]),
    ("vztmpl", &[".tar.gz", ".tar.xz", ".tar.zst", ".tar.bz2"]),
    ("import", &[".qcow2", ".raw", ".vmdk", ".ova"]),
];

pub struct Upload;

impl Op for Upload {
    fn applies(&self, subject: Subject<'_>, access: &Access) -> Result<(), String> {
        takes_files(subject, access)
    }

    async fn plan(&self, cluster: &Arc<Cluster>, request: &Request) -> Result<Plan> {
        let path = expand_home(Path::new(&request.required(&FILE)?));
        let (start, length) = read_start(path.clone()).await?;
        let volume = volume_for(request, &path.file_name().unwrap_or_default().to_string_lossy())?;
        let (mut plan, survey, node) = node::begin(cluster, request, &format!("Upload {volume} to")).await?;
        let site = TargetNode { cluster, survey: &survey, node: &node };
        check_content(&volume, &start, length, &mut plan);
        put(site, request, &volume, Transfer::Upload(Content::Path(path)), Some(length), &mut plan).await?;
        let about = StepAbout::new(format!("Check that all {length} of it are there"));
        plan.step(WriteAndVerify::new(&cluster.client, about, (node.clone(), volume, length), is_whole));
        Ok(plan)
    }
}

pub struct Download;

impl Op for Download {
    fn applies(&self, subject: Subject<'_>, access: &Access) -> Result<(), String> {
        takes_files(subject, access)
    }

    async fn plan(&self, cluster: &Arc<Cluster>, request: &Request) -> Result<Plan> {
        let url = request.required(&URL)?.parse::<Url>();
        let url =
            url.map_err(|why| Error::usage(format!("it is not a URL such as https://example.org/a.iso: {why}")))?;
        check_url(&url).map_err(Error::usage)?;
        let name = url.path_segments().and_then(Iterator::last).unwrap_or_default();
        let volume = volume_for(request, &percent_encoding::percent_decode_str(name).decode_utf8_lossy())?;
        let (mut plan, survey, node) = node::begin(cluster, request, &format!("Download {volume} to")).await?;
        if plan.is_refused() {
            return Ok(plan);
        }
        let site = TargetNode { cluster, survey: &survey, node: &node };
        let length = probe_url(site, &url, &mut plan).await;
        let length = length.map_err(|why| plan.fail(format!("the URL: {why}"))).ok().flatten();
        if request.text(&CHECKSUM).is_none() {
            plan.not_checked("that the file is what its publisher made, which needs --checksum");
        }
        put(site, request, &volume, Transfer::Download(url), length, &mut plan).await?;
        Ok(plan)
    }
}

fn takes_files(subject: Subject<'_>, access: &Access) -> Result<(), String> {
    let Subject::Storage(storage) = subject else { return Err("not a storage".into()) };
    unless(!storage.available, "not available")?;
    let is_folder = |held: &Text| FOLDERS.iter().any(|(folder, _)| held == folder);
    unless(!storage.content.iter().any(is_folder), "it holds no ISOs, templates or images")?;
    access.needs(&format!("/storage/{}", storage.name.raw()), "Datastore.AllocateTemplate")
}

/// The name is written as the server would write it, so that it is known whether that is taken.
fn volume_for(request: &Request, own_name: &str) -> Result<VolumeId> {
    let Target::Storage(storage) = &request.target else { return Err(Error::usage("name a storage")) };
    let given = request.text(&NAME).unwrap_or(own_name);
    let name = given.replace(|c: char| !c.is_ascii_alphanumeric() && !"-_.".contains(c), "_").replace("..", "_.");
    let endings = || FOLDERS.iter().flat_map(|(folder, endings)| endings.iter().map(move |ending| (*folder, *ending)));
    let found = endings().find(|(_, ending)| name.len() > ending.len() && name.to_lowercase().ends_with(ending));
    let Some((folder, ending)) = found else {
        let known = listed(endings().map(|(_, ending)| ending));
        return Err(Error::usage(format!("the name '{}' does not tell what kind of file it is", escaped(given)))
            .hint(format!("Unpack it, or give a --name that ends in one of: {known}")));
    };
    let id = format!("{}:{folder}/{}{ending}", storage.name.raw(), &name[..name.len() - ending.len()]);
    let fitting = VolumeId::parse(&id).filter(|_| name.len() <= 255);
    fitting.ok_or_else(|| Error::usage("the name is too long; give a shorter --name"))
}

async fn read_start(path: PathBuf) -> Result<(Vec<u8>, Size)> {
    let shown = escaped(path.to_string_lossy());
    let read = tokio::task::spawn_blocking(move || {
        let (metadata, mut start) = (std::fs::metadata(&path)?, Vec::new());
        if !metadata.is_file() {
            return Err(std::io::Error::other("it is not a regular file"));
        }
        std::fs::File::open(&path)?.take(ImageHeader::LENGTH).read_to_end(&mut start)?;
        Ok((start, Size(metadata.len())))
    });
    let read = read.await.unwrap_or_else(|why| Err(why.into()));
    read.map_err(|why| Error::usage(format!("cannot read {shown}: {why}")))
}

/// The server goes by the name alone, and a qcow2 that is called raw imports as a disk that does not boot.
fn check_content(volume: &VolumeId, start: &[u8], length: Size, plan: &mut Plan) {
    let (name, is_image) = (volume.file_name(), volume.folder() == Some("import"));
    match ImageHeader::read(start, name, length) {
        _ if length == Size(0) => plan.fail("the file is empty"),
        _ if name.ends_with(".ova") => {}
        Err(why) if is_image => plan.fail(why),
        Ok(header) if is_image && !name.ends_with(header.format.word()) => {
            plan.fail(format!("it is a {0} image, so its --name must end in .{0}", header.format.word()));
        }
        _ => {}
    }
}

async fn put(
    site: TargetNode<'_>,
    request: &Request,
    volume: &VolumeId,
    transfer: Transfer,
    length: Option<Size>,
    plan: &mut Plan,
) -> Result<()> {
    let checksum = request.optional(&CHECKSUM)?;
    let (client, node, folder) = (&site.cluster.client, site.node, volume.folder().unwrap_or_default());
    let found = site.survey.resources.storage(node, volume.storage()).filter(|storage| storage.available);
    let (name, Some(storage)) = (escaped(volume.storage()), found) else {
        plan.fail(format!("{} is not available on {node}", escaped(volume.storage())));
        return Ok(());
    };
    site.survey.require(plan, &format!("/storage/{}", volume.storage()), "Datastore.AllocateTemplate");
    if !accepts(storage, folder) {
        let takers = site.survey.resources.storage_on(node).filter(|row| accepts(row, folder));
        let takers = Some(listed(takers.map(|row| &row.name))).filter(|names| !names.is_empty());
        plan.fail(format!("{name} does not accept `{folder}` content; these do: {}", takers.unwrap_or("none".into())));
        return Ok(());
    }
    if folder == "import" && client.release(node).await.is_ok_and(|it| it.is_some_and(|it| it < Version(8, 4, 0))) {
        plan.require(
            volume.name().ends_with(".ova"),
            "an appliance",
            format!("{node} takes disk images only from 8.4"),
        );
    }
    plan.check_space(&name, storage.free(), SpaceNeeded::exactly(length));
    if length.is_none() {
        plan.not_checked(format!("whether it fits on {name}"));
    }
    match client.find_file(node, volume).await {
        Ok(None) => plan.pass("its name is free"),
        Ok(Some(_)) => plan.fail(format!("{volume} exists; delete that first, or give another --name")),
        Err(why) => plan.fail(format!("cannot see whether its name is taken: {why}")),
    }
    if volume.name().ends_with(".img") {
        plan.warn("it is stored with the ISOs; a cloud image is easier to import under a --name that ends in .qcow2");
    }
    plan.touches(Touch::NewVolume(volume.text().clone()));
    plan.holds(Claim::Volume(format!("{} on {}", volume.text().raw(), node.raw()).into()));
    plan.step(
        Staged { node: node.clone(), volume: volume.clone(), transfer, checksum, marked: false, resends: false }
            .put(client),
    );
    Ok(())
}

async fn is_whole(client: Client, (node, volume, length): (Text, VolumeId, Size)) -> Result<Verification> {
    Ok(match client.find_file(&node, &volume).await?.and_then(|file| file.size) {
        Some(size) if size == length => Verification::done(),
        size => Verification::not_done(format!("{volume} has {} bytes, not {}", size.unwrap_or_default().0, length.0)),
    })
}
