use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use async_trait::async_trait;

use super::call::until_cancelled;
use crate::libvirt::client::Client;
use crate::libvirt::host::Host;
use crate::libvirt::images::check_size;
use crate::libvirt::rpc::{Named, VolumeRef, procedures as call};
use crate::libvirt::survey::Survey;
use crate::libvirt::xml::{Element, HostPath, Pool};
use crate::model::{Choice, Error, Mark, Result, Size, StepAbout, Text, escaped, listed};
use crate::plan::{Context, Look, Made, Permit, Plan, Sent, Step};

/// The pool in which a plan makes its volumes.
#[derive(Clone)]
pub struct Shelf {
    pool: Pool,
    node: Text,
    mark: Mark,
}

/// A volume that is yet to be made.
#[derive(Clone)]
pub struct NewVolume {
    pub(super) pool: Named,
    node: Text,
    pub handle: VolumeRef,
    pub path: HostPath,
}

fn obstacle(pool: &Pool) -> Option<String> {
    let not_files = (!pool.holds_files()).then(|| format!("a {} pool holds no qcow2 files", pool.kind));
    not_files.or((!pool.is_active).then(|| "it is not active".into()))
}

impl Shelf {
    /// Or else a failed check.
    pub fn named(survey: &Survey, name: &str, mark: &Mark, plan: &mut Plan) -> Option<Self> {
        let has = Some(listed(survey.pools.iter().map(Pool::name))).filter(|names| !names.is_empty());
        match survey.pool(name).map(|pool| (pool, obstacle(pool))) {
            Some((pool, None)) => {
                return Some(Self { pool: pool.clone(), node: survey.machine.name.clone(), mark: mark.clone() });
            }
            Some((pool, Some(why))) => plan.fail(format!("the pool {} will not do: {why}", pool.name())),
            None => plan.fail(format!(
                "there is no pool '{}'; the host has {}",
                escaped(name),
                has.unwrap_or("none".into())
            )),
        }
        None
    }

    /// The best first: the one that libvirt's own tools use, or else the roomiest.
    pub fn choices(pools: &[Pool], field: &'static str) -> Vec<Choice> {
        let mut pools: Vec<_> = pools.iter().collect();
        pools.sort_by_key(|pool| (obstacle(pool).is_some(), *pool.name() != "default", std::cmp::Reverse(pool.free)));
        let choice = |pool: &Pool| {
            let note = pool.free.map_or(pool.kind.to_string(), |free| format!("{}, {free} free", pool.kind));
            Choice { field, value: pool.name().clone(), note, unsuitable: obstacle(pool) }
        };
        pools.into_iter().map(choice).collect()
    }

    /// `data` is what will be written at once, and `size` what the disk may grow to.
    pub fn check_room(&self, data: Size, size: Size, plan: &mut Plan) {
        let (name, free) = (self.pool.name(), self.pool.free.unwrap_or_default());
        if data > free {
            plan.fail(format!("{name} has {free} free, and {data} is needed"));
        } else if size > free {
            plan.warn(format!("{name} has only {free} free, and the disk can grow to {size}"));
        } else {
            plan.pass(format!("{name} has {free} free"));
        }
    }

    /// Its name holds the plan's mark, which proves it to be the plan's.
    pub fn marked(&self, stem: &str, ending: &str) -> NewVolume {
        self.unmarked(stem, &format!("-{}{ending}", self.mark))
    }

    pub fn unmarked(&self, stem: &str, ending: &str) -> NewVolume {
        let plain = |c: char| if c.is_ascii_alphanumeric() || "-_.".contains(c) { c } else { '_' };
        let stem: String = stem.trim_start_matches(['.', '-']).chars().map(plain).take(120).collect();
        let path = self.pool.folder.clone().unwrap_or_default().join(&format!("{stem}{ending}"));
        let handle = VolumeRef { pool: self.pool.name().clone(), name: path.file_name(), key: path.text() };
        NewVolume { pool: self.pool.handle.clone(), node: self.node.clone(), handle, path }
    }
}

impl NewVolume {
    pub fn id(&self) -> Text {
        self.handle.id()
    }

    pub(super) fn made(&self) -> Made {
        Made::Volume { node: self.node.clone(), volume: self.id() }
    }

    /// A base may not be written, which also keeps its template from being started behind our back.
    pub(super) fn xml(&self, format: &str, capacity: Option<Size>) -> Element {
        let mode = Element::new("mode").text(if self.path.is_base() { "0444" } else { "0600" });
        let target = Element::new("target")
            .child(Element::new("format").with("type", format))
            .children((format == "qcow2").then(|| Element::new("compat").text("1.1")))
            .child(Element::new("permissions").child(mode));
        Element::new("volume")
            .child(Element::new("name").text(self.handle.name.raw()))
            .children(capacity.map(|size| Element::new("capacity").text(size.0.to_string())))
            .child(Element::new("allocation").text("0"))
            .child(target)
    }

    /// What an interrupted run of the same plan left of it may be half made.
    pub(super) async fn clear(&self, client: &Client, permit: &Permit) -> Result<()> {
        match client.volume(&self.handle).await? {
            Some(_) => client.write(permit, &call::DELETE_VOLUME, &(self.handle.clone(), 0)).await,
            None => Ok(()),
        }
    }
}

#[derive(Clone)]
pub enum Recipe {
    Blank(Size),
    /// Never smaller than its base: a size that was `asked` is refused then, and a `usual` one gives way.
    Overlay {
        base: HostPath,
        format: Text,
        asked: Option<Size>,
        usual: Option<Size>,
    },
    /// Flattened into one file.
    Copy {
        from: VolumeRef,
        size: Option<Size>,
    },
    /// The same, for a base image that is named by its content and that another plan may make first.
    SharedBase {
        from: VolumeRef,
    },
}

/// Makes a qcow2 volume.
pub struct MakeVolume {
    host: Arc<Host>,
    volume: NewVolume,
    recipe: Recipe,
    was_there: AtomicBool,
    was_answered: AtomicBool,
}

impl MakeVolume {
    pub fn new(host: &Arc<Host>, volume: &NewVolume, recipe: Recipe) -> Self {
        Self { host: host.clone(), volume: volume.clone(), recipe, was_there: false.into(), was_answered: false.into() }
    }

    /// The size that it must have, where that can be known.
    async fn size(&self) -> Result<Option<Size>> {
        let client = &self.host.client;
        let (source, asked, usual) = match &self.recipe {
            Recipe::Blank(size) => return Ok(Some(*size)),
            Recipe::Overlay { base, asked, usual, .. } => (client.volume_at(base).await?, *asked, *usual),
            Recipe::Copy { from, size } => (client.volume(from).await?, *size, None),
            Recipe::SharedBase { from } => (client.volume(from).await?, None, None),
        };
        let Some(source) = source else { return Ok(None) };
        check_size(asked, source.capacity).map_err(Error::failed)?;
        Ok(asked.or(usual.max(Some(source.capacity))))
    }

    async fn make(&self, permit: &Permit) -> Result<()> {
        let (client, volume, pool) = (&self.host.client, &self.volume, self.volume.pool.clone());
        let is_shared = matches!(self.recipe, Recipe::SharedBase { .. });
        let _turn = if is_shared { Some(self.host.making_base.lock().await) } else { None };
        match client.volume(&volume.handle).await? {
            // It loses its write permission last.
            Some(base) if is_shared && base.is_read_only => {
                self.was_there.store(true, Ordering::Relaxed);
                return Ok(());
            }
            Some(_) if is_shared => {
                return Err(Error::failed(format!("{} is still being made, or was left half made", volume.id())));
            }
            _ => volume.clear(client, permit).await?,
        }
        let size = self.size().await?;
        match &self.recipe {
            Recipe::Blank(_) => {
                client.write(permit, &call::CREATE_VOLUME, &(pool, volume.xml("qcow2", size).into(), 0)).await
            }
            // Without a capacity, it takes its base's.
            Recipe::Overlay { base, format, .. } => {
                let backing = Element::new("backingStore")
                    .child(Element::new("path").text(base.raw()))
                    .child(Element::new("format").with("type", format.raw()));
                client
                    .write(permit, &call::CREATE_VOLUME, &(pool, volume.xml("qcow2", size).child(backing).into(), 0))
                    .await
            }
            // A copy has its source's size, whatever it is told.
            Recipe::Copy { from, .. } | Recipe::SharedBase { from } => {
                let xml = volume.xml("qcow2", Some(Size(0))).into();
                client.write(permit, &call::COPY_VOLUME, &(pool, xml, from.clone(), 0)).await?;
                let copied = client.volume(&volume.handle).await?.map(|copy| copy.capacity);
                match size.filter(|size| Some(*size) > copied) {
                    Some(size) => client.write(permit, &call::RESIZE_VOLUME, &(volume.handle.clone(), size.0, 0)).await,
                    None => Ok(()),
                }
            }
        }
    }
}

#[async_trait]
impl Step for MakeVolume {
    fn about(&self) -> StepAbout {
        let (id, handle) = (self.volume.id(), &self.volume.handle);
        let create = |size: Option<Size>| {
            let command = self.host.virsh("vol-create-as").arg(&handle.pool).arg(&handle.name);
            command.arg(size.map_or("0".into(), Size::exact)).option("format", "qcow2")
        };
        match &self.recipe {
            Recipe::Blank(size) => StepAbout::new(format!("Make the disk {id} ({size})")).command(create(Some(*size))),
            Recipe::Overlay { base, format, asked, usual } => {
                let size = asked.or(*usual);
                let words = size.map_or("as large as its base".into(), |size| size.to_string());
                StepAbout::new(format!("Make the overlay {id} ({words}) on {}", base.file_name()))
                    .command(create(size).option("backing-vol", base).option("backing-vol-format", format))
            }
            Recipe::Copy { from, size } => {
                let grown = size.map(|size| format!(", and grow it to {size}")).unwrap_or_default();
                StepAbout::new(format!("Copy {} to {id}{grown}", from.name))
            }
            Recipe::SharedBase { .. } => StepAbout::new(format!("Convert it to the base image {id}")),
        }
    }

    async fn claim(&self, _: &Context) -> Result<Option<Made>> {
        Ok((!matches!(self.recipe, Recipe::SharedBase { .. })).then(|| self.volume.made()))
    }

    async fn send(&self, permit: &Permit, context: &Context) -> Sent {
        let ended = until_cancelled(context, self.make(permit)).await;
        self.was_answered.store(matches!(ended, Sent::Done), Ordering::Relaxed);
        if matches!((&ended, &self.recipe), (Sent::Refused(_), Recipe::Copy { .. })) {
            // The copy is there if it was the resize that failed.
            drop(self.volume.clear(&self.host.client, permit).await);
        }
        ended
    }

    async fn look(&self, _: &Context) -> Result<Look> {
        let (id, made) = (self.volume.id(), self.volume.made());
        let is_copy = matches!(self.recipe, Recipe::Copy { .. } | Recipe::SharedBase { .. });
        Ok(match self.host.client.volume(&self.volume.handle).await? {
            _ if self.was_there.load(Ordering::Relaxed) => Look::done(),
            // A copy is listed from its first byte on.
            Some(_) if is_copy && !self.was_answered.load(Ordering::Relaxed) => {
                Look::NotYet(format!("word that {id} is whole"))
            }
            Some(volume) => match self.size().await?.filter(|size| volume.capacity < *size) {
                Some(size) => {
                    Look::NotDone { why: format!("{id} has {}, not {size}", volume.capacity), made: vec![made] }
                }
                None => Look::making(made),
            },
            None => Look::not_done(format!("{id} is not there")),
        })
    }
}
