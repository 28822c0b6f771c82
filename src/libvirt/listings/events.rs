use super::Lister;
use crate::libvirt::host::Host;
use crate::model::listing::{Cell, Column, Listing, Query, Row, Table, WATCH};
use crate::model::{Group, GuestKey, Result, TargetKind, Tone};

pub const EVENTS: Listing = Listing::new("events", "Events", Group::Node, &[TargetKind::Guest, TargetKind::Source])
    .about("Show the events that a libvirt host sends while pvedeck is connected")
    .fields(&[WATCH.info])
    .columns(&[Column::new("time", "TIME"), Column::for_source("guest", "GUEST"), Column::new("event", "EVENT")])
    .when_empty("Nothing has happened since pvedeck connected, and libvirt keeps no earlier events.");

pub struct Events;

impl Lister for Events {
    async fn list(&self, host: &Host, query: Query<'_>) -> Result<Table> {
        host.client.machine().await?;
        if let Some(span) = query.optional(&WATCH)? {
            tokio::time::sleep(span).await;
        }
        let (only, mut events) = (query.guest().ok().map(|guest| guest.id.key), host.client.events.all());
        events.retain(|event| only.is_none_or(|key| key == GuestKey::Uuid(event.domain.uuid)));
        let rows = events.into_iter().rev().map(|event| {
            let words = event.what.to_string().into();
            let what = if event.what.is_trouble() { Cell::State(words, Tone::Bad) } else { Cell::Text(words) };
            Row::new(event.number.to_string(), [event.at.into(), event.domain.name.into(), what])
        });
        Ok(rows.collect::<Vec<_>>().into())
    }
}
