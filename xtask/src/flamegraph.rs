//! Draws pprof's samples with inferno. Widths are the time of one run, so two graphs compare.

use std::fs;
use std::path::Path;

use anyhow::Result;
use inferno::flamegraph::{Options, TextTruncateDirection, from_lines};
use parqtune_measure::protocol::{Action, Profile};
use parqtune_measure::{Flags, Role, Run, Variant, Workload};
use parqtune_text::units::seconds;

use crate::binaries::Binaries;
use crate::root;
use crate::selection::{Extent, Selection};
use crate::worker::{Sides, Worker};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    selection: Selection,
    /// Compare with this revision, not with `before`
    #[arg(long, value_name = "REV")]
    base: Option<String>,
    /// Write to flamegraphs/, to be committed, not to reports/latest/flamegraphs/
    #[arg(long)]
    publish: bool,
}

pub fn run(args: &Args) -> Result<()> {
    let settings = args.selection.settings(1)?;
    let base = args
        .base
        .as_deref()
        .map(Binaries::of_revision)
        .transpose()?
        .map(|base| Worker::new(base, settings.clone()));
    let sides = Sides { ours: Worker::new(Binaries::of_working_tree()?, settings), base };
    let plan =
        args.selection.plan(&sides, Extent::Quick, Flags { warmups: 0, repeats: 0, threads: 1 })?;
    let folder =
        root().join(if args.publish { "flamegraphs" } else { "reports/latest/flamegraphs" });
    let has_baseline =
        |workload: &Workload| args.selection.is_narrowed() || baseline(workload).is_some();
    let workloads = plan
        .run
        .workloads
        .iter()
        .filter(|workload| plan.timed.contains(&workload.name) && has_baseline(workload));
    workloads.into_iter().try_for_each(|workload| draw_workload(workload, &sides, &folder))
}

/// Draws the workload whose time changed most between two revisions.
pub fn of_largest_change(run: &Run, sides: &Sides, folder: &Path) -> Result<()> {
    let changes = run
        .comparisons
        .iter()
        .filter_map(|comparison| Some((comparison.speedup?.ln().abs(), &comparison.workload)));
    let largest = changes.max_by(|a, b| a.0.total_cmp(&b.0));
    let workload = run
        .workloads
        .iter()
        .find(|workload| largest.is_some_and(|(_, name)| *name == workload.name));
    workload.map_or(Ok(()), |workload| draw_workload(workload, sides, &folder.join("flamegraphs")))
}

pub fn format_file_name(workload_name: &str, side: &str) -> String {
    format!("{}.{side}.svg", workload_name.replace('/', "-"))
}

fn baseline(workload: &Workload) -> Option<&Variant> {
    workload.variant(Role::Revision).or(workload.variant(Role::Before))
}

fn draw_workload(workload: &Workload, sides: &Sides, folder: &Path) -> Result<()> {
    fs::create_dir_all(folder)?;
    let draw = |side: &str, subtitle: String, lines: Vec<String>| -> Result<()> {
        let mut options = Options::default();
        (options.title, options.subtitle) = (format!("{}: {side}", workload.name), Some(subtitle));
        (options.count_name, options.min_width, options.deterministic) =
            ("ps a run".into(), 0.3, true);
        options.text_truncate_direction = TextTruncateDirection::Left;
        options.negate_differentials = true;
        let path = folder.join(format_file_name(&workload.name, side));
        let mut svg = Vec::new();
        from_lines(&mut options, lines.iter().map(String::as_str), &mut svg)?;
        parqtune_measure::write_atomically(&path, svg)?;
        println!("{}", path.strip_prefix(root()).unwrap_or(&path).display());
        Ok(())
    };
    let picoseconds = |nanoseconds: f64| (1000.0 * nanoseconds).round() as u64;
    let total = |profile: &Profile| seconds(profile.values().sum::<f64>() / 1e9);
    let profile = |side: &str, variant: Option<&Variant>| -> Result<Option<Profile>> {
        let Some((worker, job)) = variant.map(|variant| sides.job(workload, variant)) else {
            return Ok(None);
        };
        let profile: Profile = worker.ask(&worker.binaries.timed, Action::Profile(job))?;
        let lines =
            profile.iter().map(|(stack, &time)| format!("{stack} {}", picoseconds(time))).collect();
        draw(side, format!("{} a run", total(&profile)), lines)?;
        Ok(Some(profile))
    };
    let (Some(before), Some(after)) =
        (profile("before", baseline(workload))?, profile("after", workload.variant(Role::After))?)
    else {
        return Ok(());
    };
    // Each stack is as wide as on its slower side, so both what went and what came are seen.
    let stacks: std::collections::BTreeSet<_> = before.keys().chain(after.keys()).collect();
    let line = |stack: &String| {
        let [old, new] = [&before, &after]
            .map(|profile| picoseconds(profile.get(stack).copied().unwrap_or(0.0)));
        format!("{stack} {} {}", old.max(new) + new - old, old.max(new))
    };
    let subtitle = format!(
        "{} before, {} after. Blue is time that went, and red is time that came.",
        total(&before),
        total(&after)
    );
    draw("difference", subtitle, stacks.into_iter().map(line).collect())
}
