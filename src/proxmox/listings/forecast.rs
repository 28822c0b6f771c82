use futures_util::future::join_all;

use super::prelude::*;
use crate::model::Storage;
use crate::proxmox::reads::detail;

pub const FORECAST: Listing = Listing::new("forecast", "Forecast", Group::Storage, &[TargetKind::Source])
    .about("Estimate when each storage will be full, at the rate of the last week")
    .columns(&[
        Column::new("name", "STORAGE"),
        Column::new("node", "NODE"),
        Column::new("free", "FREE"),
        Column::new("growth_per_day", "PER DAY"),
        Column::new("outlook", "FULL"),
        Column::json_only("days_left"),
    ])
    .when_empty("There is no available storage that this login may see.");

pub struct Forecast;

impl Lister for Forecast {
    async fn list(&self, cluster: &Arc<Cluster>, _: Query<'_>) -> Result<Table> {
        let resources = cluster.resources().await?;
        let kinds = resources.storage.chunk_by(|a, b| a.shared && a.name == b.name);
        let stores: Vec<&Storage> =
            kinds.filter_map(|rows| rows.iter().find(|row| row.available).or(rows.first())).collect();
        let growths = join_all(stores.iter().map(|storage| detail::growth(cluster, storage))).await;
        let mut rows: Vec<_> = stores.into_iter().zip(growths).collect();
        rows.sort_by_key(|(_, growth)| growth.as_ref().ok().and_then(|growth| growth.days_left).unwrap_or(u64::MAX));
        let rows = rows.into_iter().map(|(storage, growth)| {
            let (node, known) = ((!storage.shared).then(|| storage.node.clone()), growth.as_ref().ok());
            let outlook = match &growth {
                Ok(growth) if growth.tone() == Tone::Good => growth.outlook().into(),
                Ok(growth) => Cell::State(growth.outlook().into(), growth.tone()),
                Err(why) => format!("not known: {why}").into(),
            };
            let (rate, days) = (known.map(|growth| growth.per_day), known.and_then(|growth| growth.days_left));
            let cells =
                [storage.name.clone().into(), node.into(), storage.free().into(), rate.into(), outlook, days.into()];
            Row::new(format!("{}/{}", storage.node.raw(), storage.name.raw()), cells)
                .about(Target::Storage(storage.id()))
        });
        Ok(rows.collect::<Vec<_>>().into())
    }
}
