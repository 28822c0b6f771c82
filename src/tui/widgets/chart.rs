use jiff::Timestamp;
use jiff::tz::TimeZone;
use ratatui::buffer::Buffer;
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Rect};
use ratatui::symbols::Marker;
use ratatui::text::{Line, Span};
use ratatui::widgets::{self, Axis, Dataset, GraphType, Widget};

use super::{draw_notice, or_absent, put, row};
use crate::model::{Chart, Series, Size, Unit, percent};
use crate::tui::appearance::Theme;

const SCALE_WIDTH: u16 = 7;

/// Draws the charts in one column, or in two where one would leave them too flat.
pub fn draw_charts(buffer: &mut Buffer, area: Rect, charts: &[Chart], theme: &Theme, zone: &TimeZone) {
    let columns = if usize::from(area.height) < charts.len() * 8 || area.width >= 140 { 2 } else { 1 };
    let rows = Layout::vertical(vec![Fill(1); charts.len().div_ceil(columns)]).spacing(1).split(area);
    for (charts, area) in charts.chunks(columns).zip(rows.iter()) {
        let places = Layout::horizontal(vec![Fill(1); charts.len()]).spacing(3).split(*area);
        charts.iter().zip(places.iter()).for_each(|(chart, area)| draw_chart(buffer, *area, chart, theme, zone));
    }
}

fn figure(value: f64, unit: Unit) -> String {
    match unit {
        Unit::Fraction => percent(value),
        Unit::Bytes => Size(value as u64).to_string(),
        Unit::BytesPerSecond => format!("{}/s", Size(value as u64)),
    }
}

fn values(series: &Series) -> impl DoubleEndedIterator<Item = f64> {
    series.points.iter().filter_map(|(_, value)| *value).filter(|value| value.is_finite())
}

/// The top of the scale: a round figure above the peak, or the limit of something that fills up.
fn ceiling(chart: &Chart, peak: f64) -> f64 {
    let round = match chart.unit {
        Unit::Fraction => [0.1, 0.2, 0.5, 1.0].into_iter().find(|step| *step >= peak).unwrap_or(peak),
        Unit::Bytes => chart.ceiling.unwrap_or(peak),
        Unit::BytesPerSecond => peak.max(1024.0).log2().ceil().exp2(),
    };
    round.max(peak).max(f64::MIN_POSITIVE)
}

/// The unbroken stretches of a series, so that a time without samples stays a hole.
fn stretches(series: &Series) -> Vec<Vec<(f64, f64)>> {
    let point = |(time, value): &(Timestamp, Option<f64>)| Some((time.as_second() as f64, (*value)?));
    let runs = series.points.split(|(_, value)| !value.is_some_and(f64::is_finite));
    runs.filter(|run| !run.is_empty()).map(|run| run.iter().filter_map(point).collect()).collect()
}

fn draw_chart(buffer: &mut Buffer, area: Rect, chart: &Chart, theme: &Theme, zone: &TimeZone) {
    let styles = [theme.chart, theme.second_chart].into_iter().cycle();
    let mut title = Line::from(Span::styled(chart.title, theme.title));
    for (series, style) in chart.series.iter().zip(styles.clone()) {
        let latest = or_absent(values(series).next_back().map(|value| figure(value, chart.unit)));
        title.extend([Span::styled(format!("  {} ", series.name), style), latest.into()]);
    }
    put(buffer, area, title);

    let [_, body, times] = Layout::vertical([Length(1), Fill(1), Length(1)]).areas(area);
    let sampled = || chart.series.iter().flat_map(|series| &series.points).map(|(time, _)| *time);
    let peak = chart.series.iter().flat_map(values).reduce(f64::max);
    let (Some(peak), Some(first), Some(last)) = (peak, sampled().min(), sampled().max()) else {
        return draw_notice(buffer, body, "No samples in this time.", theme);
    };
    let top = ceiling(chart, peak);
    let beside_scale = Layout::horizontal([Length(SCALE_WIDTH), Fill(1)]);
    let ([scale, plot], [_, times]) = (beside_scale.areas(body), beside_scale.areas(times));
    for index in 0..usize::from(scale.height) {
        let label = match index {
            0 => figure(top, chart.unit),
            _ if index + 1 == usize::from(scale.height) => "0".into(),
            _ => String::new(),
        };
        let line = Line::from(vec![Span::styled(label, theme.muted), Span::styled("│", theme.border)]);
        put(buffer, row(scale, index), line.right_aligned());
    }
    let format = match last.duration_since(first).as_hours() {
        ..12 => "%H:%M",
        12..72 => "%a %H:%M",
        72..1440 => "%b %d",
        _ => "%b %Y",
    };
    let time = |time| Line::from(Span::styled(zone.to_datetime(time).strftime(format).to_string(), theme.muted));
    put(buffer, times, time(first));
    put(buffer, times, time(last).right_aligned());

    let lines: Vec<_> = chart.series.iter().map(stretches).zip(styles).collect();
    let datasets = lines.iter().rev().flat_map(|(stretches, style)| {
        let line = Dataset::default().marker(Marker::Braille).graph_type(GraphType::Line).style(*style);
        stretches.iter().map(move |points| line.clone().data(points))
    });
    let span = [first.as_second() as f64, (last.as_second() as f64).max(first.as_second() as f64 + 1.0)];
    widgets::Chart::new(datasets.collect())
        .style(theme.text)
        .x_axis(Axis::default().bounds(span))
        .y_axis(Axis::default().bounds([0.0, top]))
        .render(plot, buffer);
}
