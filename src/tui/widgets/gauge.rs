use ratatui::style::Style;
use ratatui::text::Span;

use crate::model::percent;
use crate::tui::appearance::Theme;

/// Full blocks would run together from row to row.
fn bar(share: f64, cells: usize, style: Style, theme: &Theme) -> Vec<Span<'static>> {
    let full = (share.clamp(0.0, 1.0) * cells as f64).round() as usize;
    vec![Span::styled("■".repeat(full), style), Span::styled("·".repeat(cells - full), theme.border)]
}

/// How full something is. What is unknown is blank, not empty.
pub fn gauge(share: Option<f64>, cells: usize, theme: &Theme) -> Vec<Span<'static>> {
    match share {
        Some(share) => bar(share, cells, theme.load_of(share), theme),
        None => vec![" ".repeat(cells).into()],
    }
}

/// How far some work is: a bar of `cells`, and its figure.
pub fn progress(fraction: f64, cells: usize, theme: &Theme) -> Vec<Span<'static>> {
    let mut spans = bar(fraction, cells, theme.accent, theme);
    spans.push(format!(" {:>4}", percent(fraction)).into());
    spans
}

/// The newest `cells` samples, each a share from 0 to 1.
pub fn sparkline(samples: &[Option<f64>], cells: usize, theme: &Theme) -> Vec<Span<'static>> {
    const LEVELS: [char; 8] = ['▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];
    let level = |share: f64| LEVELS[(share.clamp(0.0, 1.0) * 7.0).round() as usize];
    let newest = &samples[samples.len().saturating_sub(cells)..];
    let drawn: String = newest.iter().map(|sample| sample.map_or(' ', level)).collect();
    vec![Span::styled("·".repeat(cells - newest.len()), theme.border), Span::styled(drawn, theme.chart)]
}
