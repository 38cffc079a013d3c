//! `--before` and `--after`: two shell commands that must write the same table.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, bail, ensure};
use indicatif::ProgressBar;
use parqtune_digest::{Computed, Digest, Options, RowOrder};
use parqtune_io::PrivateDirectory;
use parqtune_io::cleanup::run_uninterrupted;
use parqtune_measure::{
    Inputs, Reading, Role, Run, Sampler, Variant, Workload, changed_input, hash_paths, process,
    report,
};
use parqtune_text::{printable, units};

use super::difference::{SavedOutput, describe_difference};
use super::tables::{self, Written};
use super::{RunArgs, create_progress};
use crate::common::{self, Finding};
use crate::interrupt;
use crate::output::OutputFile;

/// Whole commands vary more than loops do.
const DEFAULT_PRECISION: f64 = 0.10;

#[derive(clap::Args)]
#[command(next_help_heading = "Two commands")]
pub struct CommandArgs {
    /// The baseline: a shell command that writes Parquet, Arrow IPC or CSV to {out}, a file or a directory
    #[arg(long, value_name = "CMD", required = false, required_unless_present = "CargoArgs")]
    before: String,
    /// The command that should be faster, and write the same table
    #[arg(long, value_name = "CMD", required = false, required_unless_present = "CargoArgs")]
    after: String,
    /// The files and directories that the commands read. They are hashed, and must not change
    #[arg(long, value_name = "PATH", num_args = 1.., required_unless_present = "CargoArgs")]
    input: Vec<PathBuf>,
    /// Rows must also be in the same order
    #[arg(long)]
    ordered: bool,
    /// Float columns that are sums, means or the like, and count to 12 digits
    #[arg(long, value_name = "COLS")]
    computed: Option<String>,
}

struct CommandSampler<'a> {
    args: &'a CommandArgs,
    run_args: &'a RunArgs,
    options: Options,
    inputs: Inputs,
    input_rows: u64,
    progress: ProgressBar,
    sample_count: usize,
    /// Whether the second command had a column without a type, which the first sample read with one.
    must_restart: bool,
    /// The first measured output, and the first that differs from it.
    saved_outputs: Vec<SavedOutput>,
}

impl CommandSampler<'_> {
    fn execute_command(&self, template: &str, directory: &Path) -> Result<process::Usage> {
        let output_path = directory.join("written/out");
        let log_path = directory.join("stderr");
        // `{out}` is often inside the command's own quotes, so it must need none itself.
        let output_text = output_path
            .to_str()
            .filter(|path| path.chars().all(|c| c.is_alphanumeric() || "/._-".contains(c)));
        let Some(output_text) = output_text else {
            bail!("cannot be given {}: set TMPDIR to a plainer path", output_path.display())
        };
        let needs_directory = template.contains("{out}/") && !template.contains("mkdir");
        let output_directory = if needs_directory {
            &output_path
        } else {
            output_path.parent().expect("it has a parent")
        };
        run_uninterrupted(|| fs::create_dir_all(output_directory))?;
        let threads = self.run_args.threads.to_string();
        let mut command = Command::new("sh");
        command
            .arg("-c")
            .arg(template.replace("{threads}", &threads).replace("{out}", output_text));
        self.run_args.set_thread_count(&mut command);
        command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(File::create(&log_path)?);
        process::run(&mut command, self.run_args.timeout(), &interrupt::IS_TERMINATING).or_else(
            |error| match String::from_utf8_lossy(&fs::read(&log_path)?)
                .lines()
                .rfind(|line| !line.trim().is_empty())
            {
                Some(last_line) => bail!("{error}: {last_line}"),
                None => bail!(error),
            },
        )
    }

    fn measure_command(&mut self, variant: &Variant, directory: &Path) -> Result<Reading> {
        let template =
            if variant.role == Role::After { &self.args.after } else { &self.args.before };
        let usage = self.execute_command(template, directory);
        let inputs = hash_paths(&self.args.input).context("changed its input")?;
        if let Some(changed) = changed_input(&self.inputs, &inputs) {
            bail!("changed its input {changed}");
        }
        let usage = usage?;
        let output_directory = directory.join("written");
        let written = Written::from_directory(&output_directory)?;
        self.sample_count += 1;
        self.must_restart = self.sample_count == 2
            && self.run_args.warmups == 0
            && !written.untyped.is_subset(&self.options.as_text);
        self.options.as_text.extend(written.untyped.iter().cloned());
        ensure!(!self.must_restart, "is run again");
        let output = written.digest(&self.options)?;
        if self.sample_count.div_ceil(2) > self.run_args.warmups {
            self.save_output(variant, &output_directory, &output.digest)?;
        }
        Ok(Reading { inputs, rows: self.input_rows, usage, output })
    }

    /// Moves `output_directory` out of the sample's directory if it is needed for example values.
    fn save_output(
        &mut self,
        variant: &Variant,
        output_directory: &Path,
        digest: &Digest,
    ) -> Result<()> {
        let label = match &self.saved_outputs[..] {
            [] => format!("--{}", variant.name),
            [first] if first.digest.difference(digest).is_some() => match variant.role {
                Role::After => "--after".to_owned(),
                _ => "a later run of --before".to_owned(),
            },
            _ => return Ok(()),
        };
        let directory = PrivateDirectory::create_in(&std::env::temp_dir())?;
        let saved = SavedOutput { label, directory, digest: digest.clone() };
        run_uninterrupted(|| fs::rename(output_directory, saved.path()))?;
        self.saved_outputs.push(saved);
        Ok(())
    }
}

impl Sampler for CommandSampler<'_> {
    fn sample(
        &mut self,
        _: &Workload,
        variant: &Variant,
        directory: &Path,
    ) -> Result<Reading, String> {
        self.progress.set_message(variant.name.clone());
        let reading = self.measure_command(variant, directory);
        self.progress.inc(1);
        reading.map_err(|error| common::describe(&error))
    }
}

fn count_input_rows(inputs: &Inputs) -> u64 {
    let mut row_count = 0;
    for path in inputs.keys() {
        match tables::row_count(Path::new(path)) {
            Ok(file_row_count) => row_count += file_row_count,
            Err(error) => {
                let cause = common::describe(&error);
                common::notes(&[format!("the rows of {path} are not counted: {cause}")]);
            }
        }
    }
    row_count
}

pub fn compare_commands(args: &CommandArgs, run_args: &RunArgs) -> Result<Finding> {
    for (flag, command) in [("--before", &args.before), ("--after", &args.after)] {
        ensure!(
            command.contains("{out}"),
            "{flag} has no {{out}}; the command must write its result there"
        );
    }
    let order = if args.ordered { RowOrder::Counts } else { RowOrder::Ignored };
    let computed_names = args.computed.iter().flat_map(|list| list.split(','));
    let computed = computed_names.map(|name| Computed::new(name.trim())).collect();
    let options = Options { order, computed, ..Options::default() };
    let inputs = hash_paths(&args.input)?;
    let plan_output = |path| {
        let named_inputs = args.input.iter().map(PathBuf::as_path);
        let input_files = inputs.keys().map(Path::new).chain(named_inputs);
        OutputFile::plan_with_files(path, run_args.overwrite, &[], input_files)
    };
    let record_output = run_args.output.as_deref().map(plan_output).transpose()?;

    let mut run = run_args.create_run(DEFAULT_PRECISION)?;
    let settings = format!("{:?}", (&args.before, &args.after, &options));
    let variants = vec![Variant::new("before", Role::Before), Variant::new("after", Role::After)];
    let about = "The two commands that were given.";
    run.workloads.push(Workload::new("commands", None, about, &settings, variants));
    let mut sampler = CommandSampler {
        args,
        run_args,
        options,
        input_rows: count_input_rows(&inputs),
        inputs,
        progress: create_progress(),
        sample_count: 0,
        must_restart: false,
        saved_outputs: Vec::new(),
    };
    let unmeasured = run.clone();
    run.measure(&mut sampler, |_| true);
    if sampler.must_restart {
        run = unmeasured;
        sampler.saved_outputs.clear();
        run.measure(&mut sampler, |_| true);
    }
    sampler.progress.finish_and_clear();
    run.conclude();
    for sample in run.workloads[0].variants.iter_mut().flat_map(|variant| &mut variant.samples) {
        sample.output.digest.shrink();
    }

    let report = format!("{}\n{}", format_usage_table(&run), report::terminal(&run));
    run_args.write_results(&run, record_output, &report)?;
    if let Some(failure) = &run.workloads[0].failure {
        let names_command = ["before", "after"].iter().any(|name| failure.starts_with(name));
        bail!("{}{failure}", if names_command { "--" } else { "" });
    }
    let failures = run.failures();
    if failures.is_empty() {
        return Ok(Finding::Nothing);
    }
    for failure in failures {
        common::note(printable(failure.trim_start_matches("commands: ")));
    }
    if let [first, second] = &sampler.saved_outputs[..] {
        match describe_difference(first, second, &sampler.options) {
            Ok(lines) => lines.iter().for_each(|line| common::note(printable(line))),
            Err(error) => {
                common::notes(&[format!("no example values: {}", common::describe(&error))])
            }
        }
    }
    Ok(Finding::Difference)
}

fn format_usage_table(run: &Run) -> String {
    let rows = run.workloads[0].variants.iter().filter_map(|variant| {
        let sample = variant.samples.iter().max_by_key(|sample| sample.peak_rss_bytes)?;
        Some(vec![
            variant.name.clone(),
            units::count(variant.samples.len() as u64),
            units::seconds(variant.wall_seconds?),
            units::rounded(sample.average_cores),
            // A command that ends within 5 ms is never sampled.
            if sample.peak_rss_bytes == 0 {
                "-".into()
            } else {
                units::bytes(sample.peak_rss_bytes)
            },
            units::count(sample.output.digest.table.row_count),
            units::bytes(sample.output.output_bytes),
            units::count(sample.output.output_files),
        ])
    });
    parqtune_text::text_table(
        &["command", "rounds", "median time", "cores", "peak RSS", "rows written", "size", "files"],
        rows,
        1,
    ) + "\n"
}
