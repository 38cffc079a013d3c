//! `parqtune inspect`.

mod page;
mod pages;
mod profile;
mod values;

use std::collections::BTreeSet;
use std::path::PathBuf;

use anyhow::Result;
use parqtune_dataset::{ChunkDescription, ColumnDescription, Reads, describe, find};
use parqtune_scan::{OpenFile, open_all};
use parqtune_text::units::{bytes, count};
use parqtune_text::{printable, text_table};
use serde::Serialize;

pub use self::values::shortened;
use crate::common::{self, Finding, Shared};
use crate::output::OutputFile;

/// More columns than this do not fit a screen.
const SHOWN_COLUMNS: usize = 40;

#[derive(clap::Args)]
pub struct Args {
    /// Files, folders or globs
    #[arg(value_name = "PATH", required = true)]
    paths: Vec<PathBuf>,
    /// Also list each row group's chunks, with their bounds
    #[arg(long)]
    row_groups: bool,
    /// Also list each page
    #[arg(long)]
    pages: bool,
    /// Also read every value: counts, ranges, moments, distinct values, quartiles and frequent values
    #[arg(long)]
    profile: bool,
    /// Also write a page that shows each column's ranges, and what a range of values would keep
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    #[command(flatten)]
    shared: Shared,
}

#[derive(Serialize)]
struct Overview {
    files: usize,
    bytes: u64,
    rows: u64,
    row_groups: usize,
    writers: BTreeSet<String>,
    columns: Vec<Column>,
    #[serde(skip_serializing_if = "Option::is_none")]
    chunks: Option<Vec<Chunk>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pages: Option<Vec<pages::Page>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    profile: Option<profile::Profile>,
}

/// Coverage is the share of the column's chunks that have the metadata, from a trusted writer.
#[derive(Serialize)]
struct Column {
    name: String,
    r#type: String,
    bytes: u64,
    codecs: BTreeSet<String>,
    encodings: BTreeSet<String>,
    statistics: f64,
    page_index: f64,
    bloom_filter: f64,
    overlap: Option<f64>,
}

#[derive(Serialize)]
struct Chunk {
    row_group: usize,
    column: String,
    rows: Option<u64>,
    nulls: Option<u64>,
    bytes: u64,
    min: Option<String>,
    max: Option<String>,
}

pub fn open(paths: &[PathBuf], shared: &Shared) -> Result<Vec<OpenFile>> {
    Ok(open_all(&find(paths)?, &Reads::default(), shared.threads())?)
}

pub fn run(args: &Args) -> Result<Finding> {
    let plan_output = |path| OutputFile::plan(path, args.shared.overwrite, &args.paths);
    let html_output = args.html.as_deref().map(plan_output).transpose()?;
    let files = open(&args.paths, &args.shared)?;
    let columns = describe(files.iter().map(|file| &*file.footer));
    let writer = |file: &OpenFile| {
        file.footer.metadata().file_metadata().created_by().unwrap_or("not stated").to_owned()
    };
    let overview = Overview {
        files: files.len(),
        bytes: files.iter().map(|file| file.size_bytes).sum(),
        rows: files.iter().map(|file| file.footer.row_count()).sum(),
        row_groups: files.iter().map(|file| file.footer.metadata().num_row_groups()).sum(),
        writers: files.iter().map(writer).collect(),
        columns: columns.iter().map(Column::of).collect(),
        chunks: args.row_groups.then(|| chunks(&columns)),
        pages: args.pages.then(|| pages::list(&files)).transpose()?,
        profile: args
            .profile
            .then(|| profile::Profile::of(&args.paths, args.shared.threads()))
            .transpose()?,
    };
    if let Some(output) = html_output {
        output.write_html_page(&files, &overview.summary())?;
    }
    if args.shared.json {
        return Ok(
            common::print(serde_json::to_string_pretty(&overview)?).map(|()| Finding::Nothing)?
        );
    }
    common::print(overview.summary())?;
    overview
        .profile
        .iter()
        .try_for_each(|profile| common::print(format!("\n{}", profile.text())))?;
    let or_dash =
        |text: Option<String>| text.map_or("-".to_owned(), |text| values::shortened(&text));
    if let Some(chunks) = overview.chunks {
        let row = |Chunk { row_group, column, rows, nulls, bytes: size, min, max }| {
            vec![
                row_group.to_string(),
                column,
                or_dash(min),
                or_dash(max),
                or_dash(rows.map(count)),
                or_dash(nulls.map(count)),
                bytes(size),
            ]
        };
        let header = ["row group", "column", "min", "max", "rows", "nulls", "size"];
        common::print(format!("\n{}", text_table(&header, chunks.into_iter().map(row), 4)))?;
    }
    overview
        .pages
        .into_iter()
        .try_for_each(|pages| common::print(format!("\n{}", pages::table(pages))))?;
    Ok(Finding::Nothing)
}

impl Column {
    fn of(column: &ColumnDescription) -> Self {
        let share = |has: fn(&ChunkDescription) -> bool| {
            column.chunks.iter().filter(|chunk| has(chunk)).count() as f64
                / column.chunks.len().max(1) as f64
        };
        Self {
            name: column.name.to_string(),
            r#type: column.data_type.to_string(),
            bytes: column.chunks.iter().map(|chunk| chunk.bytes).sum(),
            codecs: column.codecs.clone(),
            encodings: column.encodings.clone(),
            statistics: share(|chunk| chunk.has_statistics()),
            page_index: share(|chunk| chunk.has_page_index),
            bloom_filter: share(|chunk| chunk.has_bloom_filter),
            overlap: column.overlap(),
        }
    }
}

fn chunks(columns: &[ColumnDescription]) -> Vec<Chunk> {
    let mut all = Vec::new();
    for column in columns {
        all.extend(column.chunks.iter().map(
            |&ChunkDescription { row_group, bytes, summary, .. }| {
                let [min, max] = [summary.min, summary.max]
                    .map(|side| side.map(|value| values::text(value, &column.data_type)));
                Chunk {
                    row_group,
                    column: column.name.to_string(),
                    rows: summary.row_count,
                    nulls: summary.null_count,
                    bytes,
                    min,
                    max,
                }
            },
        ));
    }
    all.sort_by_key(|chunk| chunk.row_group);
    all
}

impl Overview {
    fn summary(&self) -> String {
        // Rounding must not show a partly covered column as all or none.
        let percent = |share: f64| match share {
            0.0 | 1.0 => format!("{:.0}%", 100.0 * share),
            _ => format!("{:.0}%", (100.0 * share).clamp(1.0, 99.0)),
        };
        let brief = |encoding: &String| match &encoding[..] {
            "rle_dictionary" | "plain_dictionary" => Some("dict".to_owned()),
            // These are nearly always the levels' encodings.
            "rle" | "bit_packed" => None,
            other => Some(other.replace("_byte_array", "").replace("_binary_packed", "")),
        };
        let list = |items: BTreeSet<String>| Vec::from_iter(items).join("+");
        let row = |column: &Column| {
            let forms = [
                list(column.codecs.clone()),
                list(column.encodings.iter().filter_map(brief).collect()),
                bytes(column.bytes),
            ];
            let coverage = [column.statistics, column.page_index, column.bloom_filter].map(percent);
            let names = [&column.name, &column.r#type].map(|text| values::shortened(text));
            names
                .into_iter()
                .chain(forms)
                .chain(coverage)
                .chain([column.overlap.map_or("-".to_owned(), percent)])
                .collect()
        };
        let header =
            ["column", "type", "codec", "encodings", "size", "stats", "index", "bloom", "overlap"];
        let more = match self.columns.len().saturating_sub(SHOWN_COLUMNS) {
            0 => String::new(),
            more => format!("\n... and {more} more columns, which --json lists"),
        };
        let [files, rows, row_groups] =
            [self.files as u64, self.rows, self.row_groups as u64].map(count);
        format!(
            "Files: {files} ({}). Rows: {rows}. Row groups: {row_groups}.\nWriter: {}\n\n{}{more}\n\n\
             stats, index, bloom: the share of chunks whose bounds, page index, bloom filter are trusted.\n\
             overlap: the share of pairs of row groups whose ranges overlap. Lower prunes better.",
            bytes(self.bytes),
            printable(&self.writers.iter().take(3).cloned().collect::<Vec<_>>().join("; ")),
            text_table(&header, self.columns.iter().take(SHOWN_COLUMNS).map(row), 4),
        )
    }
}
