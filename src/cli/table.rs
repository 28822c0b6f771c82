use std::fmt::Display;

use unicode_width::UnicodeWidthStr;

/// A column's title, whether it holds numbers, and how to fill it.
pub struct Column<T> {
    title: &'static str,
    right_aligned: bool,
    cell: Box<dyn Fn(&T) -> String>,
}

impl<T> Column<T> {
    pub fn text(title: &'static str, cell: impl Fn(&T) -> String + 'static) -> Self {
        Self { title, right_aligned: false, cell: Box::new(cell) }
    }

    pub fn number(title: &'static str, cell: impl Fn(&T) -> String + 'static) -> Self {
        Self { right_aligned: true, ..Self::text(title, cell) }
    }
}

/// A value, or the mark for one that is unknown.
pub fn or_dash(value: Option<impl Display>) -> String {
    value.map_or("-".into(), |value| value.to_string())
}

/// The header and the rows, aligned.
pub fn table<'a, T: 'a>(columns: &[Column<T>], rows: impl IntoIterator<Item = &'a T>) -> Vec<String> {
    let header = columns.iter().map(|column| column.title.to_owned()).collect();
    let cells = rows.into_iter().map(|row| columns.iter().map(|column| (column.cell)(row)).collect());
    let lines: Vec<Vec<String>> = std::iter::once(header).chain(cells).collect();
    let width = |index: usize| lines.iter().map(|line| line[index].width()).max().unwrap_or(0);
    let widths: Vec<usize> = (0..columns.len()).map(width).collect();
    let padded = |((cell, column), width): ((&String, &Column<T>), &usize)| {
        let padding = " ".repeat(width - cell.width());
        if column.right_aligned { padding + cell } else { format!("{cell}{padding}") }
    };
    let line = |cells: &Vec<String>| cells.iter().zip(columns).zip(&widths).map(padded).collect::<Vec<_>>().join("  ");
    lines.iter().map(|cells| line(cells).trim_end().into()).collect()
}
