//! The one table widget. A `List` sorts, filters, marks and draws any `Rows`: an inventory's, or a listing's.

mod columns;
mod draw;
mod filter_box;
mod list;
mod order;
mod word_filter;

pub use columns::{ColumnHead, Width};
pub use filter_box::FilterBox;
pub use list::{List, can_be_marked};
pub use order::SortKey;
pub use word_filter::WordFilter;

use super::prelude::*;
use crate::model::Severity;

pub trait Rows {
    /// Where a row is, until the rows change.
    type Index: Copy + PartialEq;
    /// What names a row from one refresh to the next.
    type Id;

    fn heads(&self) -> Vec<ColumnHead>;
    /// Every row, in the order of its source.
    fn all(&self, world: &World) -> Vec<Self::Index>;
    fn id(&self, row: Self::Index, world: &World) -> Option<Self::Id>;
    fn has_id(&self, row: Self::Index, id: &Self::Id, world: &World) -> bool;
    /// What an action on the row is done to.
    fn target(&self, row: Self::Index, world: &World) -> Option<Target>;
    fn key<'a>(&'a self, column: usize, row: Self::Index, world: &'a World) -> SortKey<'a>;
    /// The width of a cell whose column fits its content.
    fn measure(&self, column: usize, row: Self::Index, world: &World) -> usize;
    fn cell(&self, column: usize, row: Self::Index, width: usize, world: &World) -> Line<'static>;
    /// Those of `rows` that match, or why the filter is not valid.
    fn filter(&self, filter: &str, rows: &[Self::Index], world: &World) -> Result<Vec<Self::Index>, String>;
    /// Whether it stays when only problems are shown.
    fn is_problem(&self, row: Self::Index, world: &World) -> bool;

    /// Whether the order in which the rows came means something, so that the sort menu offers it.
    fn has_own_order(&self) -> bool {
        false
    }

    /// The doctor's gravest error or warning, for the sign beside the row.
    fn severity(&self, _row: Self::Index, _world: &World) -> Option<Severity> {
        None
    }

    /// Whether its data is late, so that it is dimmed.
    fn is_late(&self, _row: Self::Index, _world: &World) -> bool {
        false
    }
}
