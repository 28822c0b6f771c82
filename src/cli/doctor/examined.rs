use crate::model::{Finding, Inventory, NotChecked, Report};
use crate::service::Source;

/// One source, and what was found there.
pub struct Examined<'a> {
    pub source: &'a Source,
    pub inventory: &'a Inventory,
    pub report: Report,
}

pub fn findings<'a>(examined: &'a [Examined<'_>]) -> impl Iterator<Item = &'a Finding> {
    examined.iter().flat_map(|each| &each.report.findings)
}

pub fn not_checked<'a>(examined: &'a [Examined<'_>]) -> impl Iterator<Item = &'a NotChecked> {
    examined.iter().flat_map(|each| &each.report.not_checked)
}
