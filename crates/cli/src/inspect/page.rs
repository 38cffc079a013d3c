//! The self-contained page of row-group ranges.

use std::collections::HashMap;

use anyhow::Result;
use minijinja::{Environment, context};
use parqtune_dataset::{ColumnDescription, chunk_range, describe};
use parqtune_prune::Value;
use parqtune_scan::OpenFile;
use serde::Serialize;

use super::values::{shortened, text};
use crate::output::OutputFile;

/// Columns are left out beyond this many ranges, which are about 20 MB of page.
const MAX_RANGES: usize = 400_000;

#[derive(Serialize)]
struct Column {
    name: String,
    is_linear: bool,
    /// Each distinct bound's place from 0 to 1, and its text, in ascending order.
    marks: Vec<(f64, String)>,
    /// For each row group: two indexes into `marks`, none if it is all null, or null if unknown.
    ranges: Vec<Option<Vec<usize>>>,
}

impl Column {
    /// `namesakes` are the columns of its name that other files store as other types.
    fn of(
        column: &ColumnDescription,
        namesakes: &[&ColumnDescription],
        group_count: usize,
    ) -> Self {
        let range_of = |summary: &parqtune_prune::Summary<'_>| {
            summary.min.zip(summary.max).is_some_and(|(min, max)| min <= max)
        };
        let bounded = column.chunks.iter().filter(|chunk| range_of(&chunk.summary));
        let mut bounds: Vec<Value> = bounded
            .clone()
            .flat_map(|chunk| [chunk.summary.min, chunk.summary.max])
            .flatten()
            .collect();
        bounds.sort_by(|a, b| a.partial_cmp(b).expect("one column's values compare"));
        bounds.dedup();

        let number = |value: &Value| match *value {
            Value::Int(value) => Some(value as f64),
            Value::UInt(value) => Some(value as f64),
            Value::Decimal(value) => value.to_i128().map(|value| value as f64),
            Value::Float(value) => Some(value),
            Value::Bytes(_) => None,
        };
        let extent = |numbers: &Vec<f64>| {
            numbers.last().zip(numbers.first()).map_or(0.0, |(last, first)| last - first)
        };
        let numbers = bounds
            .iter()
            .map(number)
            .collect::<Option<Vec<_>>>()
            .filter(|numbers| extent(numbers).is_normal());
        let place = |at: usize| match &numbers {
            Some(numbers) => (numbers[at] - numbers[0]) / extent(numbers),
            None => (at as f64 + 0.5) / bounds.len() as f64,
        };
        // A row group of a file that lacks the column is all null in it.
        let mut ranges = vec![Some(Vec::new()); group_count];
        for chunk in namesakes.iter().flat_map(|other| &other.chunks) {
            ranges[chunk.row_group] = None;
        }
        for chunk in &column.chunks {
            let marks = [chunk.summary.min, chunk.summary.max]
                .into_iter()
                .flatten()
                .map(|side| bounds.partition_point(|bound| *bound < side));
            ranges[chunk.row_group] = match range_of(&chunk.summary) {
                true => Some(marks.collect()),
                false => (chunk.summary.null_count == chunk.summary.row_count).then(Vec::new),
            };
        }
        let marks = bounds
            .iter()
            .enumerate()
            .map(|(at, &bound)| (place(at), shortened(&text(bound, &column.data_type))))
            .collect();
        let name = match namesakes {
            [] => column.name.to_string(),
            _ => format!("{} ({})", column.name, column.data_type),
        };
        Self { name, is_linear: numbers.is_some(), marks, ranges }
    }
}

impl OutputFile {
    /// Writes the page for `files`, with `summary` at its end.
    pub fn write_html_page(&self, files: &[OpenFile], summary: &str) -> Result<()> {
        self.write_bytes(render_page(files, summary)?.as_bytes())
    }
}

fn render_page(files: &[OpenFile], summary: &str) -> Result<String> {
    let groups = files.iter().flat_map(|file| file.footer.metadata().row_groups());
    let sizes: Vec<u64> = groups
        .map(|group| {
            group
                .columns()
                .iter()
                .filter_map(chunk_range)
                .map(|range| range.end - range.start)
                .sum()
        })
        .collect();
    let described = describe(files.iter().map(|file| &*file.footer));
    let shown = described.iter().take((MAX_RANGES / sizes.len().max(1)).max(1));
    let mut by_name = HashMap::<_, Vec<_>>::new();
    described.iter().for_each(|column| by_name.entry(&column.name.0).or_default().push(column));
    let columns = Vec::from_iter(shown.map(|column| {
        let others = by_name[&column.name.0].iter().filter(|other| !std::ptr::eq(**other, column));
        Column::of(column, &Vec::from_iter(others.copied()), sizes.len())
    }));
    let values = context! {
        title => files[0].found.relative.display().to_string(),
        other_files => files.len() - 1,
        left_out => described.len() - columns.len(),
        // In an attribute the template escapes it, so no name or value can become markup.
        data => serde_json::to_string(&serde_json::json!({ "sizes": sizes, "columns": columns }))?,
        script => include_str!("page.js"),
        summary,
    };
    let html = Environment::new().render_named_str(
        "page.html",
        include_str!("page.html.jinja"),
        values,
    )?;
    Ok(html)
}
