//! `parqtune explain`.

use std::fmt::Write;
use std::path::PathBuf;

use anyhow::{Result, ensure};
use parqtune_scan::{Explanation, Funnel, Kept, Scan, Stats};
use parqtune_text::units::{bytes, count};
use parqtune_text::{printable, text_table};

use crate::common::{self, Finding, Shared};
use crate::output::OutputFile;
use crate::{inspect, scan};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    query: scan::Query,
    /// Also run the scan, and show what it counted
    #[arg(long)]
    analyze: bool,
    /// Also write a page with this and the row groups' ranges
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    #[command(flatten)]
    shared: Shared,
}

pub fn run(args: &Args) -> Result<Finding> {
    ensure!(args.query.predicate.is_some(), "explain needs --where SQL");
    let plan_output = |path| OutputFile::plan(path, args.shared.overwrite, &args.query.paths);
    let html_output = args.html.as_deref().map(plan_output).transpose()?;
    let scan = Scan::plan(&args.query.paths, args.query.options(&args.shared)?)?;
    let explanation = scan.explain()?;
    let run = || {
        anyhow::Ok((
            scan.batches().map(|batch| Ok(batch?.num_rows() as u64)).sum::<Result<u64>>()?,
            scan.stats(),
        ))
    };
    let counted = args.analyze.then(run).transpose()?;
    let text = describe(&explanation, counted)?;
    if let Some(output) = html_output {
        output.write_html_page(&inspect::open(&args.query.paths, &args.shared)?, &text)?;
    }
    if !args.shared.json {
        return Ok(common::print(text).map(|()| Finding::Nothing)?);
    }
    let mut json = serde_json::to_value(&explanation)?;
    if let Some((rows, stats)) = counted {
        json["counted"] = serde_json::to_value(stats)?;
        json["counted"]["rows"] = rows.into();
    }
    common::print(serde_json::to_string_pretty(&json)?)?;
    Ok(Finding::Nothing)
}

fn funnel_table(funnel: &Funnel) -> String {
    let of = |Kept { total, kept }: Kept, show: fn(u64) -> String| {
        format!("{} of {}", show(kept), show(total))
    };
    let candidates = Kept {
        total: funnel.estimated_row_group_bytes.kept,
        kept: funnel.estimated_candidate_bytes,
    };
    let pages = if funnel.pages.total == 0 && funnel.chunks_without_page_index > 0 {
        "no page index".into()
    } else {
        of(funnel.pages, count)
    };
    let rows = [
        ["files".into(), of(funnel.files, count), of(funnel.file_bytes, bytes)],
        [
            "row groups".into(),
            of(funnel.row_groups, count),
            of(funnel.estimated_row_group_bytes, bytes),
        ],
        ["pages".into(), pages, of(candidates, bytes)],
        ["rows".into(), of(funnel.rows, count), String::new()],
    ];
    text_table(&["", "kept", "estimated bytes"], rows.map(Vec::from), 1)
}

fn describe(
    Explanation { funnel, conditions }: &Explanation,
    counted: Option<(u64, Stats)>,
) -> Result<String> {
    let mut text = funnel_table(funnel);
    write!(
        text,
        "\n\nEstimated candidate bytes: {}, from footers and indexes, for the columns needed.",
        bytes(funnel.estimated_candidate_bytes)
    )?;
    let by = funnel.row_groups_skipped_by;
    let stages = [
        (by.statistics, "statistics"),
        (by.bloom_filter, "bloom filters"),
        (by.page_index, "the page index"),
        (by.dictionary, "dictionaries"),
    ];
    let stages: Vec<_> = stages
        .iter()
        .filter(|(skipped, _)| *skipped > 0)
        .map(|(skipped, by)| format!("{} by {by}", count(*skipped)))
        .collect();
    if !stages.is_empty() {
        write!(text, "\nRow groups ruled out: {}.", stages.join(", "))?;
    }
    for condition in conditions {
        let Funnel { files, row_groups, rows, .. } = &condition.funnel;
        let sql: String = condition.sql.chars().take(200).collect();
        write!(text, "\n\n{}\n  ", printable(&sql))?;
        if files.kept < files.total {
            write!(text, "keeps {} of {} files", count(files.kept), count(files.total))?;
        } else if rows.kept < rows.total {
            let [kept, total, kept_rows] =
                [row_groups.kept, row_groups.total, rows.kept].map(count);
            write!(text, "keeps {kept} of {total} row groups, and in them {kept_rows} rows")?;
        } else {
            text.push_str("prunes nothing");
        }
        for reason in &condition.reasons {
            write!(
                text,
                "\n  {}: {}. What would help: {}.",
                reason.cause,
                printable(&reason.detail),
                printable(&reason.remedy)
            )?;
        }
    }
    if let Some((rows, stats)) = counted {
        write!(text, "\n\nThe scan returned {} rows.\n{}", count(rows), scan::describe(&stats))?;
    }
    Ok(text)
}
