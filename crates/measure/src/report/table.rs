//! A table of a report, and the chart of speedups beside its rows.

use serde::Serialize;

use crate::Verdict;

#[derive(Serialize)]
pub(super) struct Section {
    title: &'static str,
    about: String,
    pub header: Vec<String>,
    pub text_columns: usize,
    pub rows: Vec<Row>,
    /// The labels of the chart's axis. Empty if no row has a speedup.
    ticks: Vec<Tick>,
    /// The position of 1x on that axis.
    origin_percent: f64,
    /// Whether it starts closed.
    is_detail: bool,
}

#[derive(Serialize)]
pub(super) struct Row {
    pub cells: Vec<String>,
    pub mark: Option<Mark>,
}

/// A speedup and its interval. They are ratios until [`Section::new`] makes them percentages of its axis.
#[derive(Serialize)]
pub(super) struct Mark {
    pub estimate: f64,
    pub interval: Option<[f64; 2]>,
    pub verdict: Verdict,
}

#[derive(Serialize)]
struct Tick {
    label: String,
    percent: f64,
}

/// A logarithmic axis between two powers of two, which include 1/2 and 2.
struct Axis {
    min_exponent: i32,
    max_exponent: i32,
}

impl Axis {
    const MAX_TICK_COUNT: usize = 6;

    fn covering(ratios: impl Iterator<Item = f64>) -> Self {
        let mut axis = Self { min_exponent: -1, max_exponent: 1 };
        for ratio in ratios {
            axis.min_exponent = axis.min_exponent.min(ratio.log2().floor() as i32);
            axis.max_exponent = axis.max_exponent.max(ratio.log2().ceil() as i32);
        }
        axis
    }

    fn to_percent(&self, ratio: f64) -> f64 {
        let span = f64::from(self.max_exponent - self.min_exponent);
        (100.0 * (ratio.log2() - f64::from(self.min_exponent)) / span).clamp(0.0, 100.0)
    }

    fn create_ticks(&self) -> Vec<Tick> {
        let exponents = self.min_exponent..=self.max_exponent;
        let step = exponents.clone().count().div_ceil(Self::MAX_TICK_COUNT) as i32;
        let create_tick = |exponent: i32| {
            let ratio = 2f64.powi(exponent);
            Tick { label: format!("{ratio}x"), percent: self.to_percent(ratio) }
        };
        exponents.filter(|exponent| exponent % step == 0).map(create_tick).collect()
    }
}

impl Section {
    pub fn new(
        title: &'static str,
        about: &str,
        header: &[&str],
        text_columns: usize,
        rows: impl Iterator<Item = Row>,
    ) -> Self {
        let mut rows = Vec::from_iter(rows);
        let axis = Axis::covering(rows.iter().filter_map(|row| Some(row.mark.as_ref()?.estimate)));
        let has_chart = rows.iter().any(|row| row.mark.is_some());
        for mark in rows.iter_mut().filter_map(|row| row.mark.as_mut()) {
            mark.estimate = axis.to_percent(mark.estimate);
            mark.interval = mark.interval.map(|ends| ends.map(|end| axis.to_percent(end)));
        }
        Self {
            title,
            about: about.to_owned(),
            header: header.iter().map(|name| (*name).to_owned()).collect(),
            text_columns,
            rows,
            ticks: if has_chart { axis.create_ticks() } else { Vec::new() },
            origin_percent: axis.to_percent(1.0),
            is_detail: false,
        }
    }

    pub fn detail(self) -> Self {
        Self { is_detail: true, ..self }
    }
}

pub(super) fn row<const N: usize>(cells: [String; N]) -> Row {
    Row { cells: cells.into(), mark: None }
}

pub(super) fn or_dash<T>(value: Option<T>, show: impl Fn(T) -> String) -> String {
    value.map_or("-".to_owned(), show)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn marks_are_on_a_logarithmic_axis_that_covers_them() {
        let mark = Mark { estimate: 4.0, interval: Some([2.0, 64.0]), verdict: Verdict::Faster };
        let largest = Mark { estimate: 7.0, interval: None, verdict: Verdict::Inconclusive };
        let rows = [mark, largest].map(|mark| Row { cells: Vec::new(), mark: Some(mark) });
        let section = Section::new("", "", &[], 0, rows.into_iter());
        let labels = Vec::from_iter(section.ticks.iter().map(|tick| tick.label.as_str()));
        assert_eq!(labels, ["0.5x", "1x", "2x", "4x", "8x"]);
        assert_eq!(section.origin_percent, 25.0);
        let mark = section.rows[0].mark.as_ref().unwrap();
        assert_eq!((mark.estimate, mark.interval), (75.0, Some([50.0, 100.0])));
    }
}
