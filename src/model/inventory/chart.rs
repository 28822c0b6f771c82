use jiff::Timestamp;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, strum::IntoStaticStr, strum::VariantArray)]
#[strum(serialize_all = "kebab-case")]
pub enum Timeframe {
    #[default]
    Hour,
    Day,
    Week,
    Month,
    Year,
}

impl Timeframe {
    pub const ALL: &[Self] = <Self as strum::VariantArray>::VARIANTS;

    pub fn word(self) -> &'static str {
        self.into()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unit {
    /// From 0 to 1.
    Fraction,
    Bytes,
    BytesPerSecond,
}

/// One line of a chart. `None` is a time without a sample: a hole, not a zero.
#[derive(Clone, Debug, PartialEq)]
pub struct Series {
    pub name: &'static str,
    pub points: Vec<(Timestamp, Option<f64>)>,
}

/// Figures over time that share an axis, such as bytes read and written.
#[derive(Clone, Debug, PartialEq)]
pub struct Chart {
    pub title: &'static str,
    pub unit: Unit,
    /// The most that there could be, where there is such a limit.
    pub ceiling: Option<f64>,
    pub series: Vec<Series>,
}
