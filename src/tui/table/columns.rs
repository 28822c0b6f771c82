//! Which columns fit, and how wide each is.

pub const GAP: usize = 2;
const SHORTEST_GAUGE: usize = 6;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Width {
    Fixed(usize),
    /// As wide as its content, and cut to no less than this. Without content it is left out.
    Fit(usize),
    /// Figures this wide, with a gauge where there is room.
    Gauge(usize),
    /// Like `Fit`, but served last.
    Fill(usize),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ColumnHead {
    pub title: &'static str,
    pub width: Width,
    /// The highest ranks are dropped first; rank 0 never is.
    pub rank: u8,
    pub right: bool,
    /// Whether sorting by it starts with the largest.
    pub descending: bool,
}

impl ColumnHead {
    /// Shown, and offered for sorting, only where there are several sources.
    pub const SOURCE: Self = Self::text("SOURCE", Width::Fit(8), 0);

    pub const fn text(title: &'static str, width: Width, rank: u8) -> Self {
        Self { title, width, rank, right: false, descending: false }
    }

    pub const fn figure(title: &'static str, width: Width, rank: u8) -> Self {
        Self { title, width, rank, right: true, descending: true }
    }
}

/// A column that could be shown, with the width of its widest cell and of its title.
pub struct Candidate {
    pub head: ColumnHead,
    pub content: usize,
    pub title: usize,
}

impl Candidate {
    fn least(&self) -> usize {
        match self.head.width {
            Width::Fixed(width) | Width::Gauge(width) => width.max(self.title),
            Width::Fit(_) | Width::Fill(_) if self.content == 0 => 0,
            Width::Fit(least) | Width::Fill(least) => self.content.min(least).max(self.title),
        }
    }
}

/// The width of each column; 0 for one that is left out.
pub fn share_out(columns: &[Candidate], room: usize, longest_gauge: usize) -> Vec<usize> {
    let mut widths = vec![0; columns.len()];
    let mut by_rank: Vec<_> = columns.iter().enumerate().filter(|(_, column)| column.least() > 0).collect();
    by_rank.sort_by_key(|(_, column)| column.head.rank);
    let mut left = room + GAP;
    for (index, column) in &by_rank {
        if column.head.rank > 0 && column.least() + GAP > left {
            break;
        }
        widths[*index] = column.least();
        left = left.saturating_sub(column.least() + GAP);
    }
    let shown = |test: fn(Width) -> bool| -> Vec<usize> {
        by_rank.iter().filter(|(at, column)| widths[*at] > 0 && test(column.head.width)).map(|(at, _)| *at).collect()
    };
    let fitted = shown(|width| matches!(width, Width::Fit(_)));
    let gauges = shown(|width| matches!(width, Width::Gauge(_)));
    let filling = shown(|width| matches!(width, Width::Fill(_)));
    let grow = |widths: &mut [usize], left: &mut usize, at: usize, to: usize| {
        let more = to.saturating_sub(widths[at]).min(*left);
        widths[at] += more;
        *left -= more;
    };
    fitted.into_iter().for_each(|at| grow(&mut widths, &mut left, at, columns[at].content));
    // Gauges come all together or not at all, and are all as long as each other.
    if let Some(each) = left.checked_div(gauges.len()).filter(|each| *each >= SHORTEST_GAUGE) {
        let wanted: usize = filling.iter().map(|at| columns[*at].content.saturating_sub(widths[*at])).sum();
        let each = (left.saturating_sub(wanted) / gauges.len()).clamp(SHORTEST_GAUGE, longest_gauge).min(each);
        for at in gauges {
            let Width::Gauge(figures) = columns[at].head.width else { continue };
            grow(&mut widths, &mut left, at, figures + each);
        }
    }
    filling.into_iter().for_each(|at| grow(&mut widths, &mut left, at, columns[at].content));
    widths
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_are_cut_then_columns_dropped_and_gauges_come_with_room() {
        let columns = [(Width::Fit(8), 0, 20), (Width::Gauge(4), 1, 0), (Width::Fixed(6), 2, 0), (Width::Fit(8), 1, 0)]
            .map(|(width, rank, content)| Candidate { head: ColumnHead::text("", width, rank), content, title: 0 });
        assert_eq!(share_out(&columns, 15, 13), [9, 4, 0, 0]);
        assert_eq!(share_out(&columns, 22, 13), [8, 4, 6, 0]);
        assert_eq!(share_out(&columns, 36, 13), [20, 4, 6, 0]);
        assert_eq!(share_out(&columns, 200, 13), [20, 17, 6, 0]);
    }
}
