//! From a disk image, wherever it is, to a volume. The daemon downloads nothing, so all goes through this machine.

use std::collections::HashSet;
use std::fs::File;
use std::path::{Path, PathBuf};

use ring::digest::{SHA256, digest};
use url::Url;

use super::TargetPool;
use super::prelude::*;
use crate::model::{CONTAINER_ARCHIVE, Checksum, Choice, INSTALLER, ImageFormat, ImageHeader, escaped, expand_home};
use crate::net::Download;
use crate::plan::Progress;
use crate::provision::compressed::{self, Packing};
use crate::provision::fetch::{QUERY_LEFT_OUT, download, head_of_file, local_fault, unpack};

pub enum Image<'a> {
    Stored(&'a Volume),
    Outside(ExternalImage),
}

/// An image that is not on the host.
#[derive(Clone)]
pub struct ExternalImage {
    place: ImageLocation,
    checksum: Option<Checksum>,
}

#[derive(Clone)]
enum ImageLocation {
    Url(Url),
    File(PathBuf),
}

/// One whose first bytes have been read.
#[derive(Clone)]
pub struct Examined {
    image: ExternalImage,
    packing: Option<Packing>,
    pub format: ImageFormat,
    /// Of a raw image, it may be known only once that is here.
    pub virtual_size: Option<Size>,
    length: Option<Size>,
}

impl<'a> Image<'a> {
    /// `POOL:NAME`, a URL, a file here, or else the path of a volume.
    pub fn find(survey: &'a Survey, text: &str, checksum: Option<Checksum>) -> Result<Self, String> {
        let path = expand_home(Path::new(text));
        let stored = survey.volume(text).or(survey.volumes.get(&HostPath::new(text)).filter(|_| !path.exists()));
        let place = match (stored, Url::parse(text).ok().filter(|_| text.contains("://"))) {
            (Some(_), _) if checksum.is_some() => {
                return Err("a checksum can be checked only for a URL or a file".into());
            }
            (Some(volume), _) if volume.is("iso") => return Err(INSTALLER.into()),
            (Some(volume), _) if volume.is("dir") => return Err("it is a folder".into()),
            (Some(volume), _) => return Ok(Self::Stored(volume)),
            (_, Some(url)) if !matches!(url.scheme(), "http" | "https") => return Err("it is not http or https".into()),
            (_, Some(url)) if url.query() == Some("...") => return Err(QUERY_LEFT_OUT.into()),
            (_, Some(url)) => ImageLocation::Url(url),
            _ if !path.exists() && text.split_once(':').is_some_and(|(pool, _)| !pool.contains('/')) => {
                return Err("there is no such volume in an active pool".into());
            }
            _ => ImageLocation::File(path),
        };
        match checksum.as_ref().filter(|sum| compressed::algorithm(sum).is_none()) {
            Some(sum) => Err(format!("it is verified here, with SHA-1, -256, -384 or -512, not {}", sum.algorithm)),
            None => Ok(Self::Outside(ExternalImage { place, checksum })),
        }
    }
}

impl ExternalImage {
    pub fn file_name(&self) -> String {
        match &self.place {
            ImageLocation::Url(url) => url.path().rsplit('/').next().unwrap_or_default().into(),
            ImageLocation::File(path) => path.file_name().unwrap_or_default().to_string_lossy().into(),
        }
    }

    /// Twelve digits that identify the image's content. Without a checksum, they are derived from what the web server
    /// reports about the file.
    pub async fn fingerprint(&mut self) -> Result<String, String> {
        let digits = match (&self.checksum, self.place.clone()) {
            (Some(sum), _) => sum.digits.clone(),
            (None, ImageLocation::Url(url)) => {
                let mut download = Download::start(&url).await.map_err(|why| why.to_string())?;
                let mut known = format!("{url} {:?} ", download.length()).into_bytes();
                known.extend(download.version());
                let start = download.first(compressed::HEAD).await.map_err(|why| why.to_string())?;
                known.extend(start.into_iter().take(compressed::HEAD));
                hex::encode(digest(&SHA256, &known))
            }
            (None, ImageLocation::File(path)) => {
                head_of_file(path.clone()).await?;
                let sum = tokio::task::spawn_blocking(move || {
                    compressed::sum(&File::open(path)?, &SHA256, &Default::default())
                });
                let digits =
                    sum.await.map_err(|why| why.to_string())?.map_err(|why| format!("cannot read it: {why}"))?;
                // So that a file which changes before it is uploaded does not get this name.
                self.checksum.insert(Checksum { algorithm: "sha256", digits }).digits.clone()
            }
        };
        Ok(digits.chars().take(12).collect())
    }

    pub async fn examine(self) -> Result<Examined, String> {
        let (start, length) = match &self.place {
            ImageLocation::File(path) => {
                head_of_file(path.clone()).await.map(|(start, length)| (start, Some(length)))?
            }
            ImageLocation::Url(url) => {
                let mut download = Download::start(url).await.map_err(|why| why.to_string())?;
                let length = download.length().map(Size);
                let start = download.first(compressed::HEAD).await.map_err(|why| why.to_string())?;
                let whole = (start.len() < compressed::HEAD).then_some(Size(start.len() as u64));
                (start, length.or(whole))
            }
        };
        let name = self.file_name();
        let packing = Packing::of(&start).filter(|_| ImageFormat::from_name(&name) != Err(CONTAINER_ARCHIVE.into()));
        let (format, virtual_size) = match packing {
            Some(packing) => packing.peek(&start)?,
            None => {
                let header = ImageHeader::read(&start, &name, length.unwrap_or(Size(512)))?;
                (header.format, (length.is_some() || header.format != ImageFormat::Raw).then_some(header.virtual_size))
            }
        };
        Ok(Examined { image: self, packing, format, virtual_size, length })
    }
}

impl Examined {
    /// Checks the image against the requested size, and against the pool's free space, since the pool briefly holds two
    /// copies.
    pub fn check(&self, target_pool: &TargetPool, asked: Option<Size>, plan: &mut Plan) -> Result<(), String> {
        check_size(asked, self.virtual_size.unwrap_or_default())?;
        plan.pass(self.describe());
        let data = self.length.filter(|_| self.format != ImageFormat::Raw).unwrap_or_default();
        target_pool.check_room([data, data].into_iter().sum(), asked.or(self.virtual_size).unwrap_or_default(), plan);
        Ok(())
    }

    fn describe(&self) -> String {
        let size = self.virtual_size.map_or("a size that is checked once it is here".into(), |size| size.to_string());
        format!("a {}{} image of {size}", if self.packing.is_some() { "compressed " } else { "" }, self.format.word())
    }

    /// The title of the step that uploads the image.
    pub fn upload_title(&self) -> String {
        let verb = if matches!(self.image.place, ImageLocation::Url(_)) { "Download and upload" } else { "Upload" };
        let verified = self.image.checksum.as_ref().map(|sum| format!(", verifying its {} sum", sum.algorithm));
        format!("{verb} {}{}", escaped(self.image.file_name()), verified.unwrap_or_default())
    }

    /// Verified and unpacked.
    pub async fn fetch(&self, context: &Context) -> Result<File> {
        let (checksum, cancel) = (self.image.checksum.clone(), context.cancel.clone());
        let file = match &self.image.place {
            ImageLocation::Url(url) => download(url, context).await?,
            ImageLocation::File(path) => File::open(path).map_err(local_fault)?,
        };
        if let Some(packing) = self.packing {
            return unpack(packing, file, checksum, context).await;
        }
        checksum.iter().for_each(|_| (context.report)(Progress::Waiting("verifying it".into())));
        let verified =
            tokio::task::spawn_blocking(move || compressed::verify(&file, checksum.as_ref(), &cancel).map(|()| file));
        verified.await.map_err(local_fault)?.map_err(local_fault)
    }
}

impl Survey {
    /// The volumes that are images and no guest's own disk, bases first.
    pub fn image_choices(&self, field: &'static str) -> Vec<Choice> {
        let own_disks: HashSet<_> = self.all_inspected().flat_map(|inspected| self.own_files(inspected)).collect();
        let is_image =
            |it: &&Volume| it.backing.is_none() && ["qcow2", "raw", "vmdk"].iter().any(|format| it.is(format));
        let mut images: Vec<_> =
            self.volumes.values().filter(is_image).filter(|it| !own_disks.contains(&it.path)).collect();
        images.sort_by_key(|image| !image.path.is_base());
        let note = |image: &Volume| format!("{}, {}", image.driver_format(), image.capacity);
        images.into_iter().map(|it| Choice { field, value: it.id(), note: note(it), unsuitable: None }).collect()
    }
}

/// Refuses a size that would cut the image short.
pub fn check_size(asked: Option<Size>, image: Size) -> Result<(), String> {
    let Some(asked) = asked.filter(|asked| *asked < image) else { return Ok(()) };
    let (asked, image) = (asked.exact(), image.exact());
    Err(format!("a disk of {asked} is smaller than the image's virtual size of {image}, and would not boot"))
}
