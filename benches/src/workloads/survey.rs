//! The `parqtune` command itself, on files that nothing was tuned to, beside a peer or a baseline.

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use anyhow::{Context as _, Result};
use arrow_ipc::reader::FileReader;
use parqtune_dataset::{ParquetFile, find};
use parqtune_digest::{Options, RowOrder, digest};
use parqtune_measure::process::{self, CommandError};
use parqtune_measure::protocol::Settings;
use parqtune_measure::{Inputs, Output, Role};
use parqtune_prune::ColumnName;
use serde_json::json;

use super::rewrite::sorted_output;
use crate::driver::{Elsewhere, drive, read_result};
use crate::fixtures::oddities::Oddity;
use crate::harness::{
    Checked, Context, Fixture, Outcome, Printed, Workload, hash_files, warm_if_short,
};

/// About a third of orders.
const CONDITION: &str = "o_orderdate < date '1994-01-01' and o_orderstatus <> 'P'";

struct Files {
    path: PathBuf,
    rows: usize,
    /// The second column if that is flat, or else the first.
    key: String,
    context: &'static Context,
}

impl Fixture for Files {
    fn rows(&self) -> usize {
        self.rows
    }

    fn inputs(&self) -> Result<Inputs> {
        hash_files(&[&self.path])
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Job {
    Export(&'static str),
    /// The rows of orders that pass [`CONDITION`], as Arrow.
    Filter,
    Rewrite,
    Inspect,
    Profile,
    Explain,
    Verify,
    /// `verify A B`, of the files with themselves.
    Compare,
    Advise,
    /// One round of `parqtune bench` on two copies.
    Bench,
    /// The baseline of the jobs that have no peer.
    ReadAll,
}

impl Files {
    fn new(path: PathBuf, rows: usize, context: &'static Context) -> Result<Self> {
        let schema = ParquetFile::open(&find(&[&path])?[0].path)?.schema().clone();
        let key = schema
            .fields()
            .get(1)
            .filter(|field| !field.data_type().is_nested())
            .unwrap_or(&schema.fields()[0]);
        Ok(Self { key: key.name().clone(), path, rows, context })
    }

    fn out(&self) -> PathBuf {
        self.context.folder.join("out.parquet")
    }

    fn key_in_sql(&self) -> String {
        ColumnName::from(&self.key[..]).to_string()
    }

    fn ours(&self, job: Job) -> Result<Checked> {
        static NEVER: AtomicBool = AtomicBool::new(false);
        let (key, printed) = (self.key_in_sql(), self.context.folder.join("printed"));
        let (path, out) = (self.path.display().to_string(), self.out().display().to_string());
        let (condition, copy) = (format!("{key} is null"), "cp -r \"$SURVEYED\" {out}");
        let arguments = match job {
            Job::Export(format) => vec!["scan", "--format", format, "-o", &out],
            Job::Filter => vec!["scan", "--where", CONDITION, "--format", "arrow", "-o", &out],
            Job::Rewrite => vec!["rewrite", "--sort", &key, "--compression", "snappy", "-o", &out],
            Job::Inspect => vec!["inspect", "--json"],
            Job::Profile => vec!["inspect", "--profile"],
            Job::Explain => vec!["explain", "--where", &condition],
            Job::Verify => vec!["verify"],
            Job::Compare => vec!["verify", &path],
            Job::Advise => vec!["advise", "--where", &condition, "-o", &out],
            Job::Bench => vec![
                "bench",
                "--before",
                copy,
                "--after",
                copy,
                "--warmups=0",
                "--repeats=1",
                "--input",
            ],
            Job::ReadAll => vec!["scan", "--format", "arrow"],
        };
        let settings = &self.context.settings;
        let mut command =
            Command::new(settings.command.as_ref().expect("the survey is declared only with it"));
        command
            .args(arguments)
            .args([&path, "--threads", &settings.threads.to_string()])
            .env("SURVEYED", &path);
        let run = || {
            command.stdout(if job == Job::Inspect {
                File::create(&printed)?.into()
            } else {
                Stdio::null()
            });
            match process::run(&mut command, Duration::from_secs(300), &NEVER) {
                // A file's false claims are a result.
                Err(CommandError::Failed(status, usage))
                    if job == Job::Verify && status.code() == Some(1) =>
                {
                    Ok(*usage)
                }
                result => Ok(result?),
            }
        };
        let usage = Some(warm_if_short(&self.out(), run)?);
        if job == Job::Inspect {
            let report: serde_json::Value = serde_json::from_slice(&std::fs::read(printed)?)?;
            let columns = report["columns"].as_array().context("no columns are reported")?;
            let bytes = columns.iter().filter_map(|column| column["bytes"].as_u64());
            std::fs::write(self.out(), bytes.sum::<u64>().to_string())?;
        }
        Ok(Checked { usage, output: self.output(job)? })
    }

    fn in_engine(&self, engine: &str, job: Job) -> Result<Checked> {
        let mut request = match job {
            Job::Export(format) => json!({ "action": "export", "codec": format }),
            Job::Filter => json!({ "action": "export", "codec": "arrow", "where": CONDITION }),
            Job::Rewrite => json!({ "action": "rewrite", "order": [self.key], "codec": "snappy" }),
            Job::Profile => json!({ "action": "summarize" }),
            Job::Compare => json!({ "action": "verify", "other": self.path }),
            _ => json!({ "action": "footers" }),
        };
        (request["engine"], request["path"], request["out"]) =
            (engine.into(), json!(self.path), json!(self.out()));
        Ok(Checked {
            usage: Some(drive(request, &self.context.settings)?),
            output: self.output(job)?,
        })
    }

    /// Tables are compared by their rows, text by its count of lines, and footers by their chunks' total size.
    fn output(&self, job: Job) -> Result<Output> {
        let output = match job {
            Job::Export("arrow") | Job::Filter => {
                let batches = match FileReader::try_new_buffered(File::open(self.out())?, None) {
                    Ok(file) => file.collect::<Result<_, _>>()?,
                    Err(_) => read_result(&self.out())?,
                };
                Output {
                    digest: digest(
                        batches,
                        &Options { order: RowOrder::Ignored, ..Options::default() },
                    )?,
                    ..Output::default()
                }
            }
            Job::Rewrite => sorted_output(&self.out(), &self.key_in_sql())?,
            Job::Export(_) => {
                Printed(BufReader::new(File::open(self.out())?).split(b'\n').count())
                    .check(self)?
                    .output
            }
            Job::Inspect => Printed(std::fs::read_to_string(self.out())?).check(self)?.output,
            _ => return Ok(Output::default()),
        };
        Ok(Output { output_bytes: self.out().metadata()?.len(), output_files: 1, ..output })
    }
}

fn declare(
    name: &str,
    sizes: &[usize],
    jobs: &[Job],
    has_peers: bool,
    path: impl Fn(usize, &Context) -> Result<PathBuf> + Clone + 'static,
) -> Vec<Workload> {
    let workload = |&job: &Job| {
        let (label, about, peers): (_, _, &[&str]) = match job {
            Job::Export("table") => ("scan-table".into(), "Print every row as a table", &[]),
            Job::Export(format) => (
                format!("scan-{format}"),
                "Write every row in another format",
                &["duckdb", "polars"],
            ),
            Job::Filter => {
                ("filter-arrow".into(), "Write a third of the rows as Arrow", &["duckdb", "polars"])
            }
            Job::Compare => (
                "compare".into(),
                "Compare the table with itself, beside a sum of hashes",
                &["duckdb"],
            ),
            Job::Bench => ("bench".into(), "Benchmark two copies in one round", &[]),
            Job::Rewrite => {
                ("rewrite".into(), "Sort by one column, sync included", &["duckdb", "polars"])
            }
            Job::Inspect => {
                ("inspect".into(), "Describe the footers, beside parquet_metadata", &["duckdb"])
            }
            Job::Profile => {
                ("profile".into(), "Profile every column, beside SUMMARIZE", &["duckdb"])
            }
            Job::Explain => ("explain".into(), "Explain a condition", &[]),
            Job::Verify => ("verify".into(), "Check the claims", &[]),
            Job::Advise | Job::ReadAll => ("advise".into(), "Advise for one condition", &[]),
        };
        let path = path.clone();
        let build =
            move |rows, context: &'static Context| Files::new(path(rows, context)?, rows, context);
        let mut workload = Workload::new(
            format!("survey/{name}/{label}"),
            format!("{about}, as a whole command."),
            build,
        )
        .sizes(&sizes[..1], &sizes[1..])
        .whole_file()
        .variant("after", Role::After, move |files| Elsewhere(move || files.ours(job)));
        // These report in another form than their peers, so only the times can be set side by side.
        let role =
            if matches!(job, Job::Profile | Job::Compare) { Role::Floor } else { Role::Peer };
        for &engine in peers.iter().filter(|_| has_peers) {
            workload = workload
                .variant(engine, role, move |files| Elsewhere(move || files.in_engine(engine, job)))
                .up_to(sizes[0]);
        }
        if peers.is_empty() {
            workload = workload.variant("our-full-scan", Role::Floor, |files| {
                Elsewhere(|| files.ours(Job::ReadAll))
            });
        }
        workload.done()
    };
    jobs.iter().map(workload).collect()
}

pub(super) fn workloads(settings: &Settings) -> Result<Vec<Workload>> {
    let all = [
        Job::Export("arrow"),
        Job::Rewrite,
        Job::Inspect,
        Job::Profile,
        Job::Explain,
        Job::Verify,
        Job::Advise,
        Job::Compare,
        Job::Bench,
    ];
    let has_peers = !settings.driver.is_empty();
    let with_text =
        [&all[..], &["csv", "jsonl", "table"].map(Job::Export), &[Job::Filter]].concat();
    Ok(match &settings.input {
        _ if settings.command.is_none() => Vec::new(),
        Some(path) => {
            let (rows, path) =
                (ParquetFile::open(path)?.footer().row_count() as usize, path.clone());
            declare("input", &[rows], &all, has_peers, move |_, _| Ok(path.clone()))
        }
        None => Vec::from_iter(Oddity::ALL.into_iter().flat_map(|(name, oddity, sizes)| {
            let jobs = match oddity {
                Oddity::Orders => &with_text[..],
                Oddity::WrittenBy(_) if !has_peers => &[],
                _ if name == "tiny" => &all[..],
                Oddity::Codec(_) | Oddity::WrittenBy(_) => &all[..2],
                _ => &all[..7],
            };
            declare(name, sizes, jobs, has_peers, move |rows, context| {
                oddity.path(rows, &context.settings)
            })
        })),
    })
}
