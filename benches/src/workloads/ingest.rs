//! The column profile as an ingestion pipeline, and the advisor.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use arrow_array::{ArrayRef, Float64Array, RecordBatch, StringArray};
use parqtune_dataset::ParquetFile;
use parqtune_digest::{Computed, Options, digest};
use parqtune_measure::protocol::Settings;
use parqtune_measure::{Output, Role};
use parqtune_pages::Unpacked;
use parqtune_profile::{Processor, Scalar, Summary, profile};
use parqtune_prune::Value;
use serde_json::json;

use crate::advice::{TPCH, advise};
use crate::driver::{Elsewhere, drive, engines, read_result};
use crate::fixtures::OneFile;
use crate::fixtures::files::Table;
use crate::harness::{Checked, Outcome, Workload, time_once, warm_if_short};
use crate::probes::Probed;

const SMALL_ROWS: usize = 100_000;

impl OneFile {
    /// The first few values of each column, which its sketches are asked about.
    fn first_values(&self) -> Result<Vec<Vec<Scalar>>> {
        let file = ParquetFile::open(&self.path)?;
        let of_leaf = |(leaf, _): (parqtune_dataset::Leaf, _)| {
            let page = Unpacked::new(
                file.source(),
                file.footer().metadata().row_group(0).column(leaf.index),
            )?
            .next_page()?;
            let page = page.expect("lineitem has rows");
            Ok(page
                .indexes()
                .flatten()
                .take(8)
                .filter_map(|at| leaf.stored.value(page.table.get(at)))
                .map(Scalar::from)
                .collect())
        };
        file.footer().leaves().into_iter().map(of_leaf).collect()
    }
}

/// Some passes over the file, each with its processors.
struct Passes(&'static OneFile, Vec<&'static [Processor]>);

impl Passes {
    /// Each column's summary, and the time that one thread spent merging.
    fn run(&self) -> Result<(Vec<Summary>, Duration)> {
        let (mut all, mut sequential) = (Vec::new(), Duration::ZERO);
        for processors in &self.1 {
            let found = profile(&[&self.0.path], processors, self.0.context.settings.threads)?;
            all.resize_with(found.columns.len(), Summary::default);
            all.iter_mut()
                .zip(&found.columns)
                .for_each(|(summary, column)| summary.merge(&column.summary));
            sequential += found.sequential;
        }
        Ok((all, sequential))
    }
}

fn exact(summaries: &[Summary]) -> Result<RecordBatch> {
    let texts = |of: fn(&Summary) -> String| {
        Arc::new(StringArray::from_iter_values(summaries.iter().map(of))) as ArrayRef
    };
    let floats = |of: fn(&Summary) -> Option<f64>| {
        Arc::new(Float64Array::from_iter(summaries.iter().map(of))) as ArrayRef
    };
    Ok(RecordBatch::try_from_iter([
        (
            "counts",
            texts(|summary| format!("{} {} {}", summary.entries, summary.nulls, summary.nans)),
        ),
        ("range", texts(|summary| format!("{:?}", summary.range))),
        (
            "sum",
            texts(|summary| {
                format!("{:?}", summary.sum().filter(|sum| !matches!(sum, Value::Float(_))))
            }),
        ),
        ("mean", floats(Summary::mean)),
        ("variance", floats(Summary::variance)),
    ])?)
}

impl Outcome<OneFile> for Passes {
    fn drain(self) -> Result<()> {
        self.run().map(drop)
    }

    fn check(self, file: &OneFile) -> Result<Checked> {
        let ((summaries, sequential), mut usage) = time_once(|| self.run())?;
        usage.sequential_seconds = Some(sequential.as_secs_f64());
        let mut probes = Vec::new();
        for (at, (summary, values)) in summaries.iter().zip(file.first_values()?).enumerate() {
            let thinning = [
                summary.rank_error() - summary.quantiles.normalized_rank_error(),
                (summary.frequency_error() - summary.frequent.maximum_error()) as f64,
            ];
            probes.extend(summary.distinct.probes(
                &format!("column {at}: distinct count"),
                &values,
                0.0,
            ));
            probes.extend(summary.quantiles.probes(
                &format!("column {at}: rank of row"),
                &values,
                thinning[0],
            ));
            probes.extend(summary.frequent.probes(
                &format!("column {at}: frequency of row"),
                &values,
                thinning[1],
            ));
        }
        let computed = vec![Computed::new("mean"), Computed::pooled_variance("variance")];
        let digest = digest([exact(&summaries)?], &Options { computed, ..Options::default() })?;
        Ok(Checked { usage: Some(usage), output: Output { digest, probes, ..Output::default() } })
    }
}

/// What our profile and DuckDB's `SUMMARIZE` both state in the same form: each column's name and count.
fn counts(file: &OneFile) -> Result<Checked> {
    let run = || {
        time_once(|| {
            Ok(profile(&[&file.path], &Processor::ALL, file.context.settings.threads)?.columns)
        })
    };
    let mut columns = Vec::new();
    let usage = warm_if_short(&file.context.folder.join("none"), || {
        let (found, usage) = run()?;
        columns = found;
        Ok(usage)
    })?;
    let counts = columns.iter().map(|column| format!("{} {}", column.name, column.summary.entries));
    Ok(Checked {
        usage: Some(usage),
        ..(Arc::new(StringArray::from_iter_values(counts)) as ArrayRef).check(file)?
    })
}

pub(super) fn workloads(settings: &Settings) -> Vec<Workload> {
    let rows = Table::Lineitem.usual_rows();
    let suite = |name: &str, count: usize| {
        let (processors, about) = (
            &Processor::ALL[..count],
            format!("Profile lineitem with {count} processors. Before, each makes its own pass."),
        );
        Workload::new(format!("ingest/{name}"), about, OneFile::lineitem)
            .sizes(&[rows], &[])
            .quick(SMALL_ROWS)
            .counted(&[SMALL_ROWS])
            .whole_file()
            .variant("before", Role::Before, move |file| {
                Passes(file, processors.chunks(1).collect())
            })
            .variant("after", Role::After, move |file| Passes(file, vec![processors]))
            .done()
    };
    let in_duckdb = |file: &'static OneFile| {
        Elsewhere(move || {
            let out = file.context.folder.join("result.arrows");
            let usage = drive(
                json!({ "action": "summarize", "engine": "duckdb", "path": file.path, "out": out }),
                &file.context.settings,
            )?;
            Ok(Checked {
                usage: Some(usage),
                ..read_result(&out)?[1].column(0).clone().check(file)?
            })
        })
    };
    let beside_duckdb = Workload::new(
        "ingest/summarize",
        "Profile lineitem, beside DuckDB's SUMMARIZE. Only the counts are compared.",
        OneFile::lineitem,
    )
    .sizes(&[rows], &[])
    .whole_file()
    .variant("after", Role::After, |file| Elsewhere(|| counts(file)))
    .variant("duckdb", Role::Peer, in_duckdb);
    let advised = |file: &OneFile| {
        let advice = advise(&file.path, TPCH, file.context.settings.threads)?.2;
        Ok::<ArrayRef, anyhow::Error>(Arc::new(StringArray::from_iter_values(
            advice.best.iter().map(|best| best.layout.to_toml()),
        )))
    };
    let advisor = Workload::new(
        "advise/lineitem",
        "Advise on lineitem for the filters of TPC-H.",
        OneFile::lineitem,
    )
    .sizes(&[rows], &[])
    .counted(&[10_000])
    .whole_file()
    .variant("after", Role::After, advised);
    [suite("core", 5), suite("full", 7), advisor.done()]
        .into_iter()
        .chain((!engines(settings).is_empty()).then(|| beside_duckdb.done()))
        .collect()
}
