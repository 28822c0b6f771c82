//! Images that a spec names by their name in the catalogue.

use crate::config::Catalogue;
use crate::model::{CatalogueImage, Checksum, Spec, SpecSource, escaped, listed, listed_checksum, nearest};
use crate::net::Download;
use crate::plan::Plan;

pub fn catalogue_entry<'a>(spec: &Spec, catalogue: &'a [CatalogueImage]) -> Option<&'a CatalogueImage> {
    let Some(SpecSource::Image(name)) = &spec.source else { return None };
    catalogue.iter().find(|image| image.name.eq_ignore_ascii_case(name))
}

pub async fn published_sum(image: &CatalogueImage, plan: &mut Plan) -> Option<Checksum> {
    let list = async { Download::start(&image.checksums).await?.first(4 << 20).await };
    let sum = list.await.map_err(|why| why.to_string()).and_then(|list| {
        listed_checksum(&String::from_utf8_lossy(&list), image.file_name()).ok_or("it does not list the image".into())
    });
    let list = crate::model::without_secrets(image.checksums.as_str());
    match &sum {
        Ok(sum) => plan.pass(format!("its publisher lists a {} sum", sum.algorithm)),
        Err(why) => plan.fail(format!("the image cannot be verified against {list}: {why}; or give `checksum`")),
    }
    sum.ok()
}

pub fn unknown_image(name: &str, catalogue: &Catalogue) -> String {
    let catalogue = catalogue.images().unwrap_or_default();
    let names = || catalogue.iter().map(|image| image.name.as_str());
    let others = nearest(name, names()).map_or(listed(names()), |name| format!("perhaps {name}"));
    format!("'{}' is neither a file nor in the catalogue ({})", escaped(name), escaped(others))
}
