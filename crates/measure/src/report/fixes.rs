//! The part of the page that explains one fix.

use base64::prelude::{BASE64_STANDARD, Engine};
use parqtune_text::units::{bytes, count};
use serde::Serialize;

use super::growth_chart::GrowthChart;
use super::sections::{before_and_after, peers};
use super::table::{Section, or_dash, row};
use crate::{Comparison, Role, Run};

/// A slow pattern that the shipped code removes.
#[derive(Clone, Debug)]
pub struct Fix {
    /// The heading of its section.
    pub title: String,
    /// What the slow pattern was, and what replaces it.
    pub description: String,
    /// The first component of the names of its workloads.
    pub suite: String,
    /// Shown at the end of its section.
    pub flamegraphs: Vec<Flamegraph>,
}

/// An image that the page embeds.
#[derive(Clone, Debug)]
pub struct Flamegraph {
    /// Shown below it.
    pub caption: String,
    /// The content of its SVG file.
    pub svg: Vec<u8>,
}

#[derive(Serialize)]
pub(super) struct FixSection<'a> {
    title: &'a str,
    description: &'a str,
    tables: Vec<Section>,
    growth_charts: Vec<GrowthChart>,
    /// Each caption and its SVG in base64.
    flamegraphs: Vec<(&'a str, String)>,
}

impl Fix {
    fn contains(&self, workload_name: &str) -> bool {
        workload_name.split('/').next() == Some(&self.suite)
    }

    pub(super) fn explains(&self, comparison: &Comparison) -> bool {
        self.contains(&comparison.workload) && matches!(comparison.role, Role::Before | Role::Peer)
    }

    /// Returns `None` if `run` timed none of its workloads against `before` or a peer.
    pub(super) fn create_section(&self, run: &Run) -> Option<FixSection<'_>> {
        let is_shown = |comparison: &Comparison| self.explains(comparison);
        let time_table = before_and_after(run, is_shown);
        let peer_table = peers(run, is_shown);
        if time_table.rows.is_empty() && peer_table.rows.is_empty() {
            return None;
        }
        let mut tables = vec![time_table, self.create_count_table(run), peer_table];
        tables.retain(|table| !table.rows.is_empty());
        let families = run.workloads.chunk_by(|a, b| a.family == b.family);
        let families = families.filter(|workloads| self.contains(&workloads[0].name));
        let flamegraphs = (self.flamegraphs.iter())
            .map(|graph| (graph.caption.as_str(), BASE64_STANDARD.encode(&graph.svg)));
        Some(FixSection {
            title: &self.title,
            description: &self.description,
            tables,
            growth_charts: families.filter_map(GrowthChart::new).collect(),
            flamegraphs: flamegraphs.collect(),
        })
    }

    fn create_count_table(&self, run: &Run) -> Section {
        let workloads = run.workloads.iter().filter(|workload| self.contains(&workload.name));
        let rows = workloads.filter_map(|workload| {
            let before = workload.variant(Role::Before)?.counts.as_ref()?;
            let after = workload.variant(Role::After)?.counts.as_ref()?;
            Some(row([
                workload.name.clone(),
                or_dash(before.instructions, count),
                or_dash(after.instructions, count),
                count(before.allocations),
                count(after.allocations),
                bytes(before.peak_heap_bytes),
                bytes(after.peak_heap_bytes),
            ]))
        });
        let header = [
            "workload",
            "instructions before",
            "after",
            "allocations before",
            "after",
            "peak heap before",
            "after",
        ];
        let about = "One run under callgrind and dhat. These repeat exactly.";
        Section::new("Instructions and heap", about, &header, 1, rows)
    }
}
