//! A sort in memory, or in runs that are spilled and merged.

use std::sync::Arc;

use parqtune_pages::Compression;
use parquet::basic::{CompressionCodec, EncodingMask};

use super::{Job, Method, Site};
use crate::Result;
use crate::costs::{Costs, Stretch};
use crate::encode::{CategoryPages, DictionaryUse, Style};
use crate::engine::{Engine, Sink};
use crate::error::writing;
use crate::input::{Input, list_parts};
use crate::keys::SortKeys;
use crate::merge::{Merged, merge, sample};
use crate::output::{FileWriter, Group, Template};
use crate::table::Part;

/// Runs have small row groups and pages, since a merge holds one of each for every run.
const RUN_GROUP_ROWS: usize = 1 << 16;
const RUN_GROUP_PAGES: usize = 8;

struct Runs {
    /// The row groups of each.
    parts: Vec<Vec<Part>>,
    /// The pages whose rows are far larger than usual.
    dense_pages: Vec<Stretch>,
}

impl Job {
    pub(super) fn sort(
        &self,
        method: Method,
        engine: Engine,
        site: Site,
        sink: &mut Sink,
    ) -> Result<()> {
        let samples = self.is_curve.then(|| sample(engine, &self.parts, &self.keys)).transpose()?;
        let (keys, mut cursors) =
            (&SortKeys { samples, ..self.keys.clone() }, engine.cursors(&[&self.parts]));
        if method == Method::Sort {
            return engine.sort(&mut cursors, self.costs.row_count, keys, self.dedup, sink);
        }
        let Runs { parts: mut runs, dense_pages } =
            self.spill(engine, site, self.run_rows(), |rows, sink| {
                engine.sort(&mut cursors, rows, keys, self.dedup, sink)
            })?;

        // If large rows have neighbouring keys, only now does it show that they come together.
        let is_skewed = !dense_pages.is_empty();
        let engine = Engine { costs: &self.costs.with_dense(dense_pages), ..engine };
        if is_skewed && !self.has_fixed_groups {
            sink.group_rows = sink
                .group_rows
                .min(1 << engine.costs.rows_within(self.budget.wave_bytes()).max(1).ilog2());
        }
        let merge_runs = |runs: &[Vec<Part>], sink: &mut Sink| {
            let ended = merge(
                engine,
                &runs.iter().map(Vec::as_slice).collect::<Vec<_>>(),
                keys,
                self.dedup,
                sink,
            )?;
            assert!(ended == Merged::Whole, "runs are sorted");
            Ok(())
        };
        // Dropping duplicates leaves row groups short, so those runs become one, which is then copied.
        while runs.len() > if self.dedup.is_some() { 1 } else { self.fan_in() } {
            runs = self.spill(engine, site, runs.chunks(self.fan_in()), merge_runs)?.parts;
        }
        match &runs[..] {
            [only] => {
                let costs = &Costs::of(only, &self.schema, self.budget.even_part_bytes())?;
                Engine { costs, ..engine }.copy(only, &SortKeys::default(), sink)
            }
            _ => merge_runs(&runs, sink),
        }
    }

    /// Makes one run from each of `items`. All go into one file without a name, which no kill can leave behind.
    fn spill<T>(
        &self,
        engine: Engine,
        site: Site,
        items: impl Iterator<Item = T>,
        mut fill: impl FnMut(T, &mut Sink) -> Result<()>,
    ) -> Result<Runs> {
        let group_rows =
            engine.costs.rows_within(self.budget.wave_bytes()).clamp(1, RUN_GROUP_ROWS);
        let style = Style {
            compression: Compression::from(CompressionCodec::LZ4_RAW),
            page_rows: group_rows.div_ceil(RUN_GROUP_PAGES),
            has_checksums: true,
            has_bloom_filter: false,
            has_statistics: false,
            input_encodings: EncodingMask::default(),
            dictionary_use: DictionaryUse::WhereSmaller,
            category_pages: CategoryPages::None,
            has_extent: false,
        };
        let (styles, failed) = (&vec![style; self.styles.len()], writing(site.temp_dir));
        let template =
            Template { schema: &self.schema, styles, created_by: "", claim: &[], chunk_pairs: &[] };
        let mut writer = tempfile::tempfile_in(site.temp_dir)
            .and_then(|file| FileWriter::new(file, template))
            .map_err(&failed)?;
        let (mut runs, mut dense_pages) = (Vec::new(), Vec::new());
        for item in items {
            let start = writer.group_count();
            let write = &mut |group: Group| {
                let pages = group.chunks.iter().flat_map(|chunk| &chunk.pages);
                let stretches = pages.map(|page| Stretch {
                    rows: page.row_count,
                    row_bytes: page.loaded_bytes as f64 / page.row_count as f64,
                });
                dense_pages.extend(stretches.filter(|page| self.costs.is_dense(page)));
                writer.push(group)
            };
            fill(
                item,
                &mut Sink {
                    styles,
                    group_rows,
                    has_fixed_groups: false,
                    path: site.temp_dir,
                    write,
                    pending: Vec::new(),
                    group_count: 0,
                },
            )?;
            runs.push(start..writer.group_count());
        }
        let input = Input::from_spill_file(
            writer.finish(&[]).map_err(&failed)?,
            site.temp_dir,
            self.schema.own_sources(),
        );
        let input = Arc::new(input.map_err(|problem| problem.at(site.temp_dir))?);
        let parts = list_parts(&input);
        let parts = runs.into_iter().map(|groups| parts[groups].to_vec()).collect();
        Ok(Runs { parts, dense_pages })
    }
}
