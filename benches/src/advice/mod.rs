//! Tests the advisor against layouts that are really written and measured.

use std::fmt::Write;
use std::num::NonZero;
use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result};
use parqtune_advise::{Advice, Advisor, Options, Reader, Workload, count_reads};
use parqtune_measure::protocol::Findings;
use parqtune_prune::{ColumnName, Filter};
use parqtune_rewrite::{Layout, Order, Rewrite};
use parqtune_sort::KeyOrder;
use parqtune_text::escape_markdown;
use parqtune_text::units::{bytes, seconds};
use serde_json::json;

use crate::driver::drive;
use crate::fixtures::files::Table;
use crate::harness::{Context, time_once};

/// The reads of lineitem in TPC-H.
pub const TPCH: &str = include_str!("tpch.sql");

fn by_user() -> Vec<String> {
    (1..=12)
        .map(|at| format!("select * from events where user_id = {}", at * 77_773 % 1_000_000))
        .collect()
}

fn by_time() -> Vec<String> {
    let hour = |at: usize| {
        format!(
            "select * from events where ts >= '2026-01-{0:02} {1:02}:00' and ts < '2026-01-{0:02} {2:02}:00'",
            2 * at,
            at,
            at + 1
        )
    };
    (1..=12).map(hour).collect()
}

/// The advice for `path`, from sampling to the result.
pub fn advise(path: &Path, sql: &str, threads: usize) -> Result<(Advisor, Workload, Advice)> {
    let advisor = Advisor::new(&[path], Options { threads, ..Options::default() })?;
    let workload = Workload::from_sql(sql, &advisor.table())?;
    let advice = advisor.advise(&workload)?;
    Ok((advisor, workload, advice))
}

fn describe(layout: &Layout) -> String {
    let [groups, pages] =
        [layout.row_group_rows, layout.page_rows].map(|rows| rows.map_or(0, NonZero::get));
    let bloom: String = layout.bloom.iter().map(|name| format!("; bloom on {name}")).collect();
    format!("{}; {groups} and {pages} rows{bloom}", layout.order)
}

/// Layouts that someone might try, chosen without the advisor: the most tested columns alone, in
/// pairs and in Z-order, and the order as it is with bloom filters, each in three sizes or more.
fn grid(advisor: &Advisor, workload: &Workload) -> Result<Vec<Layout>> {
    let mut uses = Vec::<(ColumnName, usize)>::new();
    for query in &workload.queries {
        for column in Filter::bind(&query.predicate, &advisor.table().schema)?.columns() {
            match uses.iter_mut().find(|(name, _)| *name == column.name) {
                Some((_, count)) => *count += 1,
                None => uses.push((column.name.clone(), 1)),
            }
        }
    }
    uses.sort_by_key(|(_, count)| std::cmp::Reverse(*count));
    let names: Vec<_> = uses.into_iter().take(6).map(|(name, _)| name).collect();
    let sorted = |keys: &[&ColumnName]| {
        Order::Sorted(keys.iter().map(|&name| (name.clone(), KeyOrder::ASCENDING)).collect())
    };
    let mut orders: Vec<_> =
        names.iter().map(|name| sorted(&[name])).chain([Order::Unchanged]).collect();
    for other in names.iter().skip(1) {
        orders.extend([
            sorted(&[other, &names[0]]),
            Order::ZOrder(vec![names[0].clone(), other.clone()]),
        ]);
    }
    let sizes = [
        (1 << 18, 1 << 14),
        (1 << 18, 1 << 11),
        (1 << 16, 1 << 12),
        (1 << 14, 1 << 10),
        (1 << 12, 1 << 10),
        (1 << 13, 1 << 10),
        (1 << 15, 1 << 10),
        (1 << 15, 1 << 11),
        (1 << 16, 1 << 10),
        (1 << 17, 1 << 10),
    ];
    let layout = |order: &Order, (groups, pages)| Layout {
        order: order.clone(),
        row_group_rows: NonZero::new(groups),
        page_rows: NonZero::new(pages),
        bloom: if *order == Order::Unchanged { names.clone() } else { Vec::new() },
        ..Layout::default()
    };
    let size_count = 40usize.div_ceil(orders.len()).min(sizes.len());
    Ok(orders
        .iter()
        .flat_map(|order| sizes[..size_count].iter().map(|&size| layout(order, size)))
        .collect())
}

struct Experiment<'a> {
    context: &'a Context,
    findings: Findings,
}

impl Experiment<'_> {
    fn row(&mut self, what: &str, figure: String, target: &str, holds: bool) -> Result<()> {
        self.findings
            .failures
            .extend((!holds).then(|| format!("{what}: {figure}; the target is {target}")));
        Ok(writeln!(
            self.findings.report,
            "| {} | {} | {target} | {} |",
            escape_markdown(what),
            escape_markdown(&figure),
            if holds { "yes" } else { "no" }
        )?)
    }

    fn heading(&mut self, title: &str) -> Result<()> {
        Ok(write!(
            self.findings.report,
            "\n## {}\n\n| what | figure | target | met |\n|---|---|---|---|\n",
            escape_markdown(title)
        )?)
    }

    fn write(&self, path: &Path, layout: &Layout, name: &str) -> Result<PathBuf> {
        let out = self.context.folder.join(name);
        let options = parqtune_rewrite::Options {
            layout: layout.clone(),
            overwrite: true,
            threads: self.context.settings.threads,
            ..Default::default()
        };
        Rewrite::plan(&[path], &out, options)?.run()?;
        Ok(out)
    }

    /// Returns the file in the advised layout.
    fn case(&mut self, title: &str, path: &Path, sql: &str) -> Result<PathBuf> {
        self.heading(title)?;
        let threads = self.context.settings.threads;
        let (advisor, workload, advice) = advise(path, sql, threads)?;
        let count = |file: &Path| {
            Ok::<_, anyhow::Error>(
                workload
                    .mean(&count_reads(&[file.to_owned()], &workload, Reader::PageIndex, threads)?)
                    .bytes,
            )
        };
        let advised = self.write(path, &advice.best[0].layout, "advised.parquet")?;
        let (now, then) = (count(path)?, count(&advised)?);
        for (what, candidate, counted) in [
            ("as stored".into(), &advice.current, now),
            (describe(&advice.best[0].layout), &advice.best[0], then),
        ] {
            let predicted = workload.mean(&candidate.predicted).bytes;
            let figure = format!(
                "predicted {}, counted {}: {:+.1}%",
                bytes(predicted as u64),
                bytes(counted as u64),
                100.0 * (predicted / counted - 1.0)
            );
            self.row(&what, figure, "within 20%", (predicted / counted - 1.0).abs() <= 0.2)?;
        }
        let layouts = grid(&advisor, &workload)?;
        let counts = layouts
            .iter()
            .map(|layout| Ok((count(&self.write(path, layout, "tried.parquet")?)?, layout)));
        let (least, best) = counts
            .collect::<Result<Vec<_>>>()?
            .into_iter()
            .min_by(|a, b| a.0.total_cmp(&b.0))
            .context("no layout was tried")?;
        let ratio = if advice.recommended().is_some() { then } else { now } / least;
        let what = format!(
            "the advice against the best of {} written layouts, which is: {}",
            layouts.len(),
            describe(best)
        );
        self.row(
            &what,
            format!("{ratio:.2} times its {}", bytes(least as u64)),
            "at most 1.10",
            ratio <= 1.1,
        )?;
        let again = advise(&advised, sql, threads)?.2;
        let verdict =
            again.recommended().map_or("leave it".into(), |other| describe(&other.layout));
        self.row(
            "the advice for the advised file",
            verdict,
            "leave it",
            again.recommended().is_none(),
        )?;
        Ok(advised)
    }

    fn in_engines(&mut self, files: [&Path; 2], queries: &[String]) -> Result<()> {
        for engine in ["duckdb", "datafusion"] {
            let out = self.context.folder.join("reads.json");
            let run = |path: &Path| {
                let job = json!({ "action": "lookups", "engine": engine, "path": path, "out": out, "query": queries.join(";") });
                let time = drive(job, &self.context.settings)?.wall_seconds / queries.len() as f64;
                let (read, rows): (u64, u64) = serde_json::from_slice(&std::fs::read(&out)?)?;
                Ok::<_, anyhow::Error>((read / queries.len() as u64, seconds(time), rows))
            };
            let ((before, slow, rows), (after, fast, rows_after)) =
                (run(files[0])?, run(files[1])?);
            let figure =
                format!("{} in {slow} before, {} in {fast} after", bytes(before), bytes(after));
            self.row(
                &format!("what {engine} itself reads for one lookup"),
                figure,
                "at most a tenth, and the same rows",
                10 * after <= before && rows == rows_after,
            )?;
        }
        Ok(())
    }

    fn times(&mut self, lineitem: &Path) -> Result<()> {
        self.heading("Time")?;
        let (settings, larger) =
            (&self.context.settings, Table::Lineitem.file(59_986_052, &self.context.settings)?);
        let layout = advise(lineitem, TPCH, settings.threads)?.2.best.swap_remove(0).layout;
        let mut rounds = [const { Vec::new() }; 3];
        for _ in 0..5 {
            let options = parqtune_rewrite::Options {
                layout: layout.clone(),
                overwrite: true,
                threads: settings.threads,
                ..Default::default()
            };
            let (summary, usage) = time_once(|| {
                Ok(Rewrite::plan(&[lineitem], self.context.folder.join("tried.parquet"), options)?
                    .run()?)
            })?;
            rounds[0].push(usage.wall_seconds - summary.sync_seconds);
            for (times, path) in rounds[1..].iter_mut().zip([lineitem, &larger]) {
                times.push(
                    time_once(|| advise(path, TPCH, settings.threads).map(drop))?.1.wall_seconds,
                );
            }
        }
        let [rewrite, small, large] =
            rounds.map(|times| parqtune_measure::median(&times).expect("there were rounds"));
        self.row(
            "advise on lineitem, and one rewrite without its sync",
            format!("{} and {}", seconds(small), seconds(rewrite)),
            "less",
            small < rewrite,
        )?;
        self.row(
            "advise on ten times the data",
            format!("{}: {:.2} times", seconds(large), large / small),
            "at most 3 times",
            large <= 3.0 * small,
        )
    }
}

/// Runs every case, and a `further` file with its conditions.
pub fn run(context: &Context, further: Option<&(PathBuf, Vec<String>)>) -> Result<Findings> {
    let (settings, mut experiment) =
        (&context.settings, Experiment { context, findings: Findings::default() });
    let [lineitem, events] =
        [Table::Lineitem, Table::Events].map(|table| table.file(table.usual_rows(), settings));
    let (lineitem, events) = (lineitem?, events?);
    experiment.case("Lineitem, with the filters of TPC-H", &lineitem, TPCH)?;
    experiment.case(
        "Events, with 12 lookups by user and 12 of one hour",
        &events,
        &[by_user(), by_time()].concat().join(";"),
    )?;
    let advised =
        experiment.case("Events, with the 12 lookups by user", &events, &by_user().join(";"))?;
    experiment.in_engines([&events, &advised], &by_user())?;
    if let Some((path, conditions)) = further {
        let sql: String = conditions
            .iter()
            .map(|condition| format!("select * from t where {condition};"))
            .collect();
        experiment.case(
            &format!(
                "{}, with {}",
                path.file_name().unwrap_or_default().display(),
                conditions.join("; ")
            ),
            path,
            &sql,
        )?;
    }
    experiment.times(&lineitem)?;
    Ok(experiment.findings)
}
