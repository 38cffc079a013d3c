//! `inspect --profile`.

use std::path::PathBuf;

use anyhow::Result;
use arrow_schema::DataType;
use parqtune_dataset::as_decoded;
use parqtune_profile::{ColumnProfile, Processor, Scalar, profile};
use parqtune_prune::Value;
use parqtune_text::text_table;
use parqtune_text::units::{count, seconds};
use serde::Serialize;

use super::values::{format_hybrid_calendar_value, shortened, text};

const QUANTILES: [f64; 3] = [0.25, 0.5, 0.75];
const LISTED_VALUES: usize = 5;

#[derive(Serialize)]
pub struct Profile {
    columns: Vec<Column>,
    /// From the first read of a chunk to the result.
    seconds: f64,
    sequential_seconds: f64,
}

#[derive(Serialize)]
struct Column {
    name: String,
    count: u64,
    nulls: u64,
    nans: u64,
    min: Option<String>,
    max: Option<String>,
    sum: Option<String>,
    mean: Option<f64>,
    variance: Option<f64>,
    distinct: Option<u64>,
    distinct_error: u64,
    /// At 25%, 50% and 75%.
    quartiles: Vec<String>,
    rank_error: f64,
    most_frequent: Vec<Frequent>,
    frequency_error: u64,
}

#[derive(Serialize)]
struct Frequent {
    value: String,
    at_least: u64,
}

impl Column {
    fn of(ColumnProfile { name, data_type, is_hybrid_calendar, summary }: &ColumnProfile) -> Self {
        use DataType::{Decimal32, Decimal64, Decimal128, Decimal256};
        let data_type = as_decoded(data_type);
        let shown = |value: &Scalar| match is_hybrid_calendar {
            true => format_hybrid_calendar_value(value.value(), &data_type),
            false => text(value.value(), &data_type),
        };
        let scale = match data_type {
            Decimal32(_, scale)
            | Decimal64(_, scale)
            | Decimal128(_, scale)
            | Decimal256(_, scale) => Some(scale),
            _ => data_type.is_numeric().then_some(0),
        };
        let unit = scale.map(|scale| 10f64.powi(scale.into()));
        let sum = summary.sum().zip(scale).zip(unit).map(|((sum, scale), unit)| match sum {
            Value::Float(sum) => format!("{:?}", sum / unit),
            digits => text(digits, &Decimal256(76, scale)),
        });
        let frequent = summary.most_frequent().into_iter().take(LISTED_VALUES);
        let (values, has_order) =
            (summary.entries - summary.nulls - summary.nans, summary.range.is_some());
        Self {
            name: name.to_string(),
            count: summary.entries,
            nulls: summary.nulls,
            nans: summary.nans,
            min: summary.range.as_ref().map(|[min, _]| shown(min)),
            max: summary.range.as_ref().map(|[_, max]| shown(max)),
            sum,
            mean: summary.mean().zip(unit).map(|(mean, unit)| mean / unit),
            variance: summary.variance().zip(unit).map(|(variance, unit)| variance / (unit * unit)),
            distinct: (has_order || values == 0)
                .then(|| (summary.distinct.estimate().round() as u64).min(values)),
            distinct_error: summary.distinct_error().round() as u64,
            quartiles: QUANTILES
                .iter()
                .filter_map(|&share| Some(shown(&summary.quantile(share)?)))
                .collect(),
            rank_error: summary.rank_error(),
            most_frequent: frequent
                .map(|(value, at_least)| Frequent { value: shown(&value), at_least })
                .collect(),
            frequency_error: summary.frequency_error(),
        }
    }
}

impl Profile {
    pub fn of(paths: &[PathBuf], threads: usize) -> Result<Self> {
        let found = profile(paths, &Processor::ALL, threads)?;
        let columns = found.columns.iter().map(Column::of).collect();
        Ok(Self {
            columns,
            seconds: found.elapsed.as_secs_f64(),
            sequential_seconds: found.sequential.as_secs_f64(),
        })
    }

    pub fn text(&self) -> String {
        let or_dash = |text: Option<&String>| text.map_or("-".to_owned(), |text| shortened(text));
        let number = |value: Option<f64>| match value {
            Some(value) if value == 0.0 || (0.01..1e12).contains(&value.abs()) => {
                format!("{value:.3}")
            }
            _ => value.map_or("-".to_owned(), |value| format!("{value:.3e}")),
        };
        let exact = self.columns.iter().map(|column| {
            let texts = [Some(&column.name), column.min.as_ref(), column.max.as_ref()].map(or_dash);
            let counts = [column.count, column.nulls, column.nans].map(count);
            [
                &texts[..],
                &counts,
                &[
                    or_dash(column.sum.as_ref()),
                    number(column.mean),
                    number(column.variance.map(f64::sqrt)),
                ],
            ]
            .concat()
        });
        let estimated = self.columns.iter().map(|column| {
            let give_or_take = |value: u64, error: u64, sign: &str| {
                if error == 0 {
                    count(value)
                } else {
                    format!("{} {sign} {}", count(value), count(error))
                }
            };
            let top = column.most_frequent.first();
            let texts = [
                Some(&column.name),
                column.quartiles.first(),
                column.quartiles.get(1),
                column.quartiles.get(2),
                top.map(|top| &top.value),
            ];
            let times = top.map(|top| give_or_take(top.at_least, column.frequency_error, "+"));
            let distinct =
                column.distinct.map(|distinct| give_or_take(distinct, column.distinct_error, "±"));
            [&texts.map(or_dash)[..], &[times.as_ref(), distinct.as_ref()].map(or_dash)].concat()
        });
        let rank_error = self.columns.iter().map(|column| column.rank_error).fold(0.0, f64::max);
        format!(
            "{}\n\n{}\n\nThe second table is estimated. Quartiles are within {:.1}% in rank, and a value may occur up to the number after + more often.\nFrom the first chunk to the result took {}, of which {} on one thread.",
            text_table(
                &["column", "min", "max", "count", "nulls", "NaNs", "sum", "mean", "std dev"],
                exact,
                3
            ),
            text_table(
                &["column", "25%", "50%", "75%", "most frequent", "times", "distinct"],
                estimated,
                5
            ),
            100.0 * rank_error,
            seconds(self.seconds),
            seconds(self.sequential_seconds),
        )
    }
}
