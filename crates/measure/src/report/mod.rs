//! A run as a terminal table, as Markdown and as one self-contained HTML page.

mod fixes;
mod growth_chart;
mod sections;
mod summary;
mod table;

use minijinja::syntax::SyntaxConfig;
use minijinja::value::Serde;
use minijinja::{Environment, context};
use parqtune_text::{escape_markdown, printable, text_table};

pub use self::fixes::{Fix, Flamegraph};
use self::table::Section;
use crate::Run;

/// The main table of `run`, and its notes.
pub fn terminal(run: &Run) -> String {
    let main = [sections::times(run), sections::counts(run)]
        .into_iter()
        .find(|section| !section.rows.is_empty());
    let table = main.map(|Section { header, rows, text_columns, .. }| {
        text_table(&header, rows.into_iter().map(|row| row.cells), text_columns)
    });
    table
        .into_iter()
        .chain(sections::notes(run).iter().map(|note| printable(note)))
        .collect::<Vec<_>>()
        .join("\n")
}

/// Returns sentences about the revision, the machine, the toolchain and the rounds of `run`.
pub fn describe_conditions(run: &Run) -> Vec<String> {
    sections::conditions(run)
}

/// The report as Markdown that suits a pull-request comment.
pub fn markdown(run: &Run) -> String {
    render("report.md", include_str!("report.md.jinja"), run, &[])
}

/// The report as a page with charts, which loads nothing else.
pub fn html(run: &Run) -> String {
    html_with_fixes(run, &[])
}

/// Like [`html`], with a section for each of `fixes` that `run` has timed.
pub fn html_with_fixes(run: &Run, fixes: &[Fix]) -> String {
    render("report.html", include_str!("report.html.jinja"), run, fixes)
}

fn render(name: &str, template: &str, run: &Run, fixes: &[Fix]) -> String {
    let mut environment = Environment::new();
    let syntax = SyntaxConfig::builder().trim_blocks(true).keep_trailing_newline(true).build();
    environment.set_syntax(syntax.expect("the delimiters are the usual ones"));
    environment.add_filter("text", escape_markdown);
    let values = context! {
        command => &run.command,
        conditions => sections::conditions(run),
        failures => run.failures(),
        notes => sections::notes(run),
        verdicts => summary::describe_verdicts(run),
        summary => Serde(summary::summarise_suites(run)),
        fixes => Serde(Vec::from_iter(fixes.iter().filter_map(|fix| fix.create_section(run)))),
        sections => Serde(sections::all(run, |row| fixes.iter().any(|fix| fix.explains(row)))),
    };
    environment.render_named_str(name, template, values).expect("the template is valid")
}
