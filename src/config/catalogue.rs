//! The catalogue of cloud images: the built-in entries, which the user's own entries override.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use toml::Spanned;
use url::Url;

use super::TomlFile;
use crate::model::{CatalogueImage, Firmware, Result, check_pasted_url};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Table {
    url: Spanned<String>,
    checksums: Spanned<String>,
    title: Option<String>,
    user: Option<String>,
    #[serde(default)]
    agent: bool,
    #[serde(default)]
    cpu_level: u8,
    #[serde(default)]
    uefi: bool,
}

/// The file is read on each use, so that an edit applies immediately and a mistake in it affects only the creation of
/// guests.
#[derive(Clone, Debug, Default)]
pub struct Catalogue {
    own: Option<PathBuf>,
}

impl Catalogue {
    pub(super) fn in_folder(folder: &Path) -> Self {
        Self { own: Some(folder.join("images.toml")) }
    }

    /// By name.
    pub fn images(&self) -> Result<Vec<CatalogueImage>> {
        let mut images = read(&TomlFile::from_text("the built-in catalogue", include_str!("images.toml")))?;
        if let Some(own) = self.own.as_ref().filter(|file| file.exists()) {
            images.extend(read(&TomlFile::read(own)?)?);
        }
        Ok(images.into_values().collect())
    }
}

fn read(file: &TomlFile) -> Result<BTreeMap<String, CatalogueImage>> {
    let address = |text: &Spanned<String>, base: Option<&Url>| {
        let url = Url::options().base_url(base).parse(text.get_ref()).ok();
        let url = url.filter(|url| matches!(url.scheme(), "http" | "https"));
        let url = url.ok_or_else(|| file.fault(text.span(), "it is not an http or https URL"))?;
        check_pasted_url(text.get_ref()).map(|()| url).map_err(|why| file.fault(text.span(), &why))
    };
    let image = |(name, table): (String, Table)| {
        let (name, url) = (name.to_lowercase(), address(&table.url, None)?);
        let image = CatalogueImage {
            title: table.title.unwrap_or(name.clone()),
            name: name.clone(),
            checksums: address(&table.checksums, Some(&url))?,
            url,
            user: table.user,
            has_agent: table.agent,
            cpu_level: table.cpu_level,
            firmware: table.uefi.then_some(Firmware::Uefi),
        };
        Ok((name, image))
    };
    file.parse::<BTreeMap<String, Table>>()?.into_iter().map(image).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::ImageFormat;

    #[test]
    fn each_built_in_image_is_importable_and_has_its_sums_beside_it() {
        let images = read(&TomlFile::from_text("", include_str!("images.toml"))).unwrap();
        for family in ["debian", "ubuntu", "almalinux", "rocky", "fedora", "alpine"] {
            assert!(images.keys().any(|name| name.starts_with(family)), "{family}");
        }
        for image in images.values() {
            assert_eq!(ImageFormat::from_name(image.file_name()), Ok(ImageFormat::Qcow2));
            assert_eq!((image.url.scheme(), image.checksums.join(".")), ("https", image.url.join(".")));
        }
    }
}
