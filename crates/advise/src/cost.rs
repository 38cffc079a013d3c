//! A model of a reader: from what pruning leaves of a layout to the bytes and requests of a query.

use parqtune_rewrite::ChunkShape;
use serde::Serialize;

use crate::pruning::Kept;
use crate::query::BoundQuery;

/// What a scan reads to find the length of a page's header.
const HEADER_BYTES: f64 = 128.0;

/// A bloom filter's header, and each block that is probed.
const BLOOM_BYTES: f64 = 32.0;
const BLOOM_FALSE_POSITIVES: f64 = 0.01;

/// What an engine can skip.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Reader {
    /// It uses page indexes and bloom filters, as DuckDB, DataFusion and `parqtune scan` do.
    #[default]
    PageIndex,
    /// It skips row groups by their statistics and reads the rest whole, as Polars and pyarrow do.
    RowGroup,
}

/// What one query reads, footers included.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
#[expect(missing_docs, reason = "the names carry their units")]
pub struct Reading {
    pub bytes: f64,
    pub requests: f64,
}

impl Reading {
    fn add(&mut self, requests: f64, bytes: f64) {
        (self.requests, self.bytes) = (self.requests + requests, self.bytes + bytes);
    }

    /// The bytes, with each request as `request_bytes` more.
    pub fn cost(self, request_bytes: f64) -> f64 {
        self.bytes + self.requests * request_bytes
    }
}

/// Some files, as far as their cost goes.
#[derive(Clone)]
pub(crate) struct Files {
    pub shapes: Vec<ChunkShape>,
    pub count: f64,
    pub footer_bytes: f64,
}

/// The row groups that are left after each step, and the rows in their kept pages.
#[derive(Clone, Copy)]
pub(crate) struct Funnel {
    pub after_statistics: f64,
    pub after_bloom_filters: f64,
    pub after_page_index: f64,
    pub groups: f64,
    pub pages: Kept,
    /// The further pages that a leaf needs because its pages end at other rows than the filter's.
    pub edge_pages: f64,
}

/// How many of `boxes` get any of `balls`, which fall at random.
fn occupied(boxes: f64, balls: f64) -> f64 {
    if boxes <= 1.0 || balls <= 1.0 {
        boxes.min(balls)
    } else {
        boxes * (1.0 - (1.0 - 1.0 / boxes).powf(balls))
    }
}

impl Funnel {
    /// For a layout that is not written, from what bounds keep of its row groups and of its pages.
    pub fn predicted(query: &BoundQuery, shapes: &[ChunkShape], groups: Kept, pages: Kept) -> Self {
        let after_statistics = (groups.rows / shapes[0].rows).max(groups.runs);
        let (mut by_bloom, mut by_dictionary) = (1.0f64, 1.0f64);
        for lookup in &query.lookups {
            let holding = occupied(after_statistics, lookup.matches) / after_statistics.max(1.0);
            let (shape, by_chance) =
                (shapes[lookup.leaf], (BLOOM_FALSE_POSITIVES * lookup.value_count).min(1.0));
            if shape.has_bloom_filter {
                by_bloom = by_bloom.min(holding + (1.0 - holding) * by_chance);
            }
            by_dictionary = by_dictionary.min(1.0 - shape.coded_share * (1.0 - holding));
        }
        let (left, rows) = (by_bloom.min(by_dictionary), pages.rows.min(groups.rows));
        let after_page_index =
            (after_statistics * by_bloom).min(pages.runs + rows / shapes[0].rows);
        Self {
            after_statistics,
            after_bloom_filters: after_statistics * by_bloom,
            after_page_index,
            groups: after_page_index.min(after_statistics * left),
            pages: Kept {
                rows: rows * left,
                undecided_rows: pages.undecided_rows.min(rows) * left,
                runs: pages.runs * left,
            },
            edge_pages: 0.0,
        }
    }
}

pub(crate) fn reading(
    reader: Reader,
    query: &BoundQuery,
    files: &Files,
    funnel: Funnel,
) -> Reading {
    let mut read = Reading { bytes: files.footer_bytes, requests: 2.0 * files.count };
    let Funnel { after_statistics, groups, pages, .. } = funnel;
    let is_tested = |leaf: usize| query.filter_leaves.contains(&Some(leaf));
    let only_tested =
        query.filter_leaves.iter().flatten().filter(|leaf| !query.output_leaves.contains(leaf));
    for &leaf in query.output_leaves.iter().chain(only_tested) {
        let shape = files.shapes[leaf];
        if reader == Reader::RowGroup {
            read.add(
                after_statistics,
                after_statistics * (shape.dictionary_bytes + shape.data_bytes),
            );
            continue;
        }
        for lookup in
            query.lookups.iter().filter(|lookup| lookup.leaf == leaf && shape.has_bloom_filter)
        {
            // Engines fetch a filter in one request.
            read.add(after_statistics, after_statistics * BLOOM_BYTES * (1.0 + lookup.value_count));
        }
        let page_rows = shape.rows / shape.page_count;
        let page_count = |rows: f64| {
            (rows / page_rows + funnel.edge_pages).max(groups).min(groups * shape.page_count)
        };
        // The sharpest condition is tested first. Other leaves are read only where rows survive.
        let mut needed = if query.output_leaves.contains(&leaf) {
            occupied(page_count(pages.rows), query.matches)
        } else {
            0.0
        };
        if is_tested(leaf) && pages.undecided_rows > 0.0 {
            let survivors = query
                .sharpest
                .filter(|(first, _)| *first != leaf)
                .map_or(f64::MAX, |(_, share)| (share * pages.rows).max(query.matches));
            needed = needed.max(occupied(page_count(pages.undecided_rows), survivors));
        }
        let is_dense = needed > page_count(pages.rows) / 2.0;
        read.add(
            if is_dense { needed.min(groups.max(pages.runs)) } else { needed },
            needed * shape.data_bytes / shape.page_count,
        );

        let touched = occupied(groups, needed);
        let tested_groups = if is_tested(leaf) {
            funnel.after_bloom_filters
                * (pages.undecided_rows / pages.rows.max(1.0)).max(1.0 / groups.max(1.0))
        } else {
            0.0
        };
        let dictionaries = match is_tested(leaf) && shape.coded_share > 0.99 {
            true => touched.max(tested_groups.min(funnel.after_page_index)),
            false => touched * (1.0 - (1.0 - shape.coded_share).powf(needed / touched.max(1e-9))),
        };
        read.add(dictionaries, dictionaries * (shape.dictionary_bytes + HEADER_BYTES));
        if shape.column_index_bytes > 0.0 {
            read.add(
                2.0 * tested_groups,
                tested_groups * (shape.column_index_bytes + shape.offset_index_bytes),
            );
        }
        // Pages are found through the offset index, or else from one header to the next.
        let skips_pages = shape.offset_index_bytes > 0.0 && pages.rows < 0.99 * groups * shape.rows;
        let (headers, indexes) = if skips_pages {
            (needed, if is_tested(leaf) { 0.0 } else { touched })
        } else {
            (touched * shape.page_count, 0.0)
        };
        read.add(indexes, headers * HEADER_BYTES + indexes * shape.offset_index_bytes);
    }
    read
}
