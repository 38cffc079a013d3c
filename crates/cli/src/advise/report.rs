//! Advice as JSON and as text. Predicted and counted figures never share a name.

use parqtune_advise::{Advice, Advisor, Candidate, Reader, Reading, Unused, Workload};
use parqtune_text::text_table;
use parqtune_text::units::{bytes, count};
use serde::Serialize;

use super::Counted;
use crate::common::plural;
use crate::inspect::shortened;

/// Longer lists are whole only in JSON.
const SHOWN: usize = 40;

/// A query is said to get worse if it reads this much more.
const WORSE: f64 = 1.1;

#[derive(Serialize)]
pub(super) struct Report<'a> {
    reader: Reader,
    rows: usize,
    sampled_rows: usize,
    /// With more than one, all figures are for the largest.
    partitions: usize,
    queries: Vec<Query>,
    unused: &'a [Unused],
    current: Layout,
    /// Best first.
    candidates: Vec<Layout>,
    predicted_saving: f64,
    leave_alone: bool,
    command: Option<String>,
}

#[derive(Serialize)]
struct Query {
    place: String,
    weight: u64,
    condition: String,
    columns: Vec<String>,
}

#[derive(Serialize)]
struct Layout {
    order: String,
    row_group_rows: usize,
    page_rows: usize,
    bloom: Vec<String>,
    predicted: Figures,
    #[serde(skip_serializing_if = "Option::is_none")]
    counted: Option<Figures>,
    /// The queries that are predicted to read more than now, numbered from 1.
    worse_queries: Vec<usize>,
}

/// The first two are means by weight.
#[derive(Serialize)]
struct Figures {
    bytes_per_query: u64,
    requests_per_query: u64,
    file_bytes: u64,
    bytes_by_query: Vec<u64>,
}

impl Figures {
    fn new(workload: &Workload, readings: &[Reading], file_bytes: u64) -> Self {
        let Reading { bytes, requests } = workload.mean(readings);
        let bytes_by_query = readings.iter().map(|read| read.bytes.round() as u64).collect();
        Self {
            bytes_per_query: bytes.round() as u64,
            requests_per_query: requests.round() as u64,
            file_bytes,
            bytes_by_query,
        }
    }
}

impl<'a> Report<'a> {
    /// `counted` is empty, or has the current layout and then each candidate.
    pub fn new(
        advisor: &Advisor,
        workload: &'a Workload,
        advice: &Advice,
        counted: &[Counted],
        reader: Reader,
        command: Option<String>,
    ) -> Self {
        let (sample, now) = (advisor.sample(), &advice.current.predicted);
        let layout =
            |(at, Candidate { layout, file_bytes, predicted }): (usize, &Candidate)| Layout {
                order: if at == 0 { "as stored".into() } else { layout.order.to_string() },
                row_group_rows: layout
                    .row_group_rows
                    .map_or(sample.stored[0].rows as usize, usize::from),
                page_rows: layout.page_rows.map_or(
                    (sample.stored[0].rows / sample.stored[0].page_count) as usize,
                    usize::from,
                ),
                bloom: layout.bloom.iter().map(ToString::to_string).collect(),
                predicted: Figures::new(workload, predicted, *file_bytes as u64),
                counted: counted
                    .get(at)
                    .map(|counted| Figures::new(workload, &counted.readings, counted.file_bytes)),
                worse_queries: (1..=now.len())
                    .filter(|query| predicted[query - 1].bytes > WORSE * now[query - 1].bytes)
                    .collect(),
            };
        let query = |query: &parqtune_advise::Query| Query {
            place: query.place.clone(),
            weight: query.weight,
            condition: query.predicate.to_string(),
            columns: query.select.iter().map(ToString::to_string).collect(),
        };
        Self {
            reader,
            rows: sample.table_rows,
            sampled_rows: sample.row_count(),
            partitions: sample.partition_count,
            queries: workload.queries.iter().map(query).collect(),
            unused: &workload.unused,
            current: layout((0, &advice.current)),
            candidates: (1..).zip(&advice.best).map(layout).collect(),
            predicted_saving: advice.saving,
            leave_alone: command.is_none(),
            command,
        }
    }

    fn layouts(&self) -> impl Iterator<Item = (String, &Layout)> {
        [("now".to_owned(), &self.current)]
            .into_iter()
            .chain((1..).map(|place: usize| format!("#{place}")).zip(&self.candidates))
    }

    fn layout_table(&self) -> String {
        let mut header = vec![
            "",
            "layout",
            "group rows",
            "page rows",
            "predicted bytes a query",
            "requests",
            "file size",
        ];
        header.extend(
            self.current.counted.iter().flat_map(|_| ["counted bytes a query", "written size"]),
        );
        let row = |(name, layout): (String, &Layout)| {
            let bloom = if layout.bloom.is_empty() {
                String::new()
            } else {
                format!("; bloom on {}", layout.bloom.join(", "))
            };
            let Figures { bytes_per_query, requests_per_query, file_bytes, .. } = layout.predicted;
            let [groups, pages] =
                [layout.row_group_rows, layout.page_rows].map(|rows| count(rows as u64));
            let mut cells = vec![
                name,
                format!("{}{bloom}", layout.order),
                groups,
                pages,
                bytes(bytes_per_query),
                count(requests_per_query),
                bytes(file_bytes),
            ];
            cells.extend(
                layout
                    .counted
                    .iter()
                    .flat_map(|counted| [counted.bytes_per_query, counted.file_bytes].map(bytes)),
            );
            cells
        };
        text_table(&header, self.layouts().map(row), 2)
    }

    fn query_table(&self) -> String {
        let mut header: Vec<_> = ["query", "from", "condition", "weight"].map(String::from).into();
        header.extend(self.layouts().map(|(name, _)| name));
        let row = |(at, query): (usize, &Query)| {
            let cell = |(_, layout): (String, &Layout)| {
                let counted = layout
                    .counted
                    .as_ref()
                    .map(|counted| format!(" ({})", bytes(counted.bytes_by_query[at])));
                bytes(layout.predicted.bytes_by_query[at]) + &counted.unwrap_or_default()
            };
            let known = [
                (at + 1).to_string(),
                query.place.clone(),
                shortened(&query.condition),
                count(query.weight),
            ];
            known.into_iter().chain(self.layouts().map(cell)).collect()
        };
        text_table(&header, self.queries.iter().enumerate().take(SHOWN).map(row), 3)
    }

    pub fn lines(&self) -> Vec<String> {
        let skips = if self.reader == Reader::PageIndex {
            "uses page indexes and bloom filters"
        } else {
            "skips only row groups"
        };
        let scope = if self.partitions > 1 {
            format!(" in the largest of {} partition folders", count(self.partitions as u64))
        } else {
            String::new()
        };
        let more = |len: usize| {
            (len > SHOWN).then(|| format!("  and {} more; see --json", count((len - SHOWN) as u64)))
        };
        let mut lines = vec![
            format!(
                "Predictions from {} of {}{scope}, for a reader that {skips}.",
                count(self.sampled_rows as u64),
                plural(self.rows as u64, "row")
            ),
            String::new(),
        ];
        lines.extend(self.layout_table().lines().map(String::from));
        lines.push(String::new());
        lines.push(format!(
            "Predicted bytes for each query{}:",
            if self.current.counted.is_some() {
                ", and in parentheses the counted ones"
            } else {
                ""
            }
        ));
        lines.extend(
            self.query_table()
                .lines()
                .map(String::from)
                .chain(more(self.queries.len()))
                .chain([String::new()]),
        );
        for (name, layout) in self.layouts().skip(1) {
            let worse: Vec<_> =
                layout.worse_queries.iter().take(SHOWN).map(ToString::to_string).collect();
            lines.push(format!(
                "Queries that get worse in {name}: {}",
                if worse.is_empty() { "none".into() } else { worse.join(", ") }
            ));
        }
        if !self.unused.is_empty() {
            lines.extend([String::new(), "Not used:".into()]);
            let listed = self
                .unused
                .iter()
                .take(SHOWN)
                .map(|Unused { place, sql, reason }| format!("  {place}: {sql} -- {reason}"));
            lines.extend(listed.chain(more(self.unused.len())));
        }
        let saving = (100.0 * self.predicted_saving).floor();
        lines.push(String::new());
        match &self.command {
            Some(command) => lines.extend([format!("#1 is predicted to save {saving}% of the reading. To apply it:"), command.clone()]),
            None if saving > 0.0 => lines.push(format!("Leave the files alone: the predicted gain, {saving}%, is too small to be worth a rewrite.")),
            None => lines.push("Leave the files alone: no other layout is predicted to read less.".into()),
        }
        lines
    }
}
