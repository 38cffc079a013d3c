//! Finds good layouts: screens many orders with rough sizes, and measures the best few.

use std::num::NonZero;

use parqtune_rewrite::{ChunkShape, Layout, Order, Sample};
use parqtune_sort::{KeyOrder, Threads};

use crate::cost::{Files, Funnel, Reader, Reading, reading};
use crate::pruning::{LEVELS, Pruning};
use crate::query::{BoundQuery, TestedLeaves};
use crate::sizes::{shapes, with_pages};
use crate::{AdviseError, Candidate, Options, Result};

/// Row groups and pages, as powers of two. Engines slow down on smaller ones, whatever they read.
const GROUP_LEVELS: std::ops::RangeInclusive<u32> = 12..=*LEVELS.end();
const PAGE_LEVELS: std::ops::RangeInclusive<u32> = *LEVELS.start()..=14;

const MAX_KEYS: usize = 4;
const MAX_KEY_CANDIDATES: usize = 12;

/// The orders of each length that are extended, and those that are measured in the end.
const EXTENDED: usize = 2;
const MEASURED: usize = 5;

/// A further key or a bloom filter, and a halving of sizes, must each save this much.
const KEY_PRICE: f64 = 1.02;
const HALVING_PRICE: f64 = 1.003;

#[derive(Clone, PartialEq)]
struct Keys {
    leaves: Vec<usize>,
    is_curve: bool,
}

#[derive(Clone)]
struct Choice {
    group_level: u32,
    page_level: u32,
    bloom: Vec<usize>,
    score: f64,
}

/// An order, and the settings that suit it, best first.
struct Trial {
    keys: Keys,
    pruning: Pruning,
    choices: Vec<Choice>,
}

pub(crate) struct Search<'a> {
    pub sample: &'a Sample,
    pub queries: &'a [BoundQuery],
    pub tested: &'a TestedLeaves,
    /// See [`repeats_locally`](crate::sizes::repeats_locally).
    pub is_local: &'a [bool],
    pub options: &'a Options,
    pub threads: Threads,
}

impl Search<'_> {
    fn order(&self, keys: &Keys) -> Order {
        let names = keys.leaves.iter().map(|leaf| self.tested[leaf].name.clone());
        match keys.is_curve {
            _ if keys.leaves.is_empty() => Order::Unchanged,
            true => Order::ZOrder(names.collect()),
            false => Order::Sorted(names.map(|name| (name, KeyOrder::ASCENDING)).collect()),
        }
    }

    fn files(&self, mut shapes: Vec<ChunkShape>, bloom: &[usize]) -> Files {
        const GROUP_FOOTER_BYTES: f64 = 24.0;
        bloom.iter().for_each(|&leaf| shapes[leaf].has_bloom_filter = true);
        let group_bytes =
            GROUP_FOOTER_BYTES + shapes.iter().map(|shape| shape.footer_bytes).sum::<f64>();
        let footer_bytes = self.sample.fixed_footer_bytes as f64
            + self.sample.table_rows as f64 / shapes[0].rows * group_bytes;
        Files { shapes, count: 1.0, footer_bytes }
    }

    fn readings<'s>(
        &'s self,
        pruning: &'s Pruning,
        files: &'s Files,
        choice: &Choice,
    ) -> impl Iterator<Item = Reading> + use<'s> {
        let levels = [choice.group_level, choice.page_level];
        self.queries.iter().enumerate().map(move |(at, query)| {
            let [groups, pages] = levels.map(|level| pruning.kept(at, query.matches, level));
            reading(
                self.options.reader,
                query,
                files,
                Funnel::predicted(query, &files.shapes, groups, pages),
            )
        })
    }

    fn scored(&self, keys: &Keys, pruning: &Pruning, files: &Files, choice: Choice) -> Choice {
        let costs = self
            .readings(pruning, files, &choice)
            .zip(self.queries)
            .map(|(read, query)| query.weight * read.cost(self.options.request_bytes));
        let halvings =
            GROUP_LEVELS.end() + PAGE_LEVELS.end() - choice.group_level - choice.page_level;
        let price = KEY_PRICE.powi((keys.leaves.len() + choice.bloom.len()) as i32)
            * HALVING_PRICE.powi(halvings as i32);
        Choice { score: costs.sum::<f64>() * price, ..choice }
    }

    /// The looked-up leaves with so many values that most row groups would lack any one.
    fn bloom_candidates(&self) -> Vec<usize> {
        const MIN_DISTINCT: f64 = 500.0;
        let is_looked_up = |leaf: usize| {
            self.queries.iter().flat_map(|query| &query.lookups).any(|lookup| lookup.leaf == leaf)
        };
        let leaves = self.tested.iter().filter(|(leaf, tested)| {
            is_looked_up(**leaf) && tested.profile.distinct.estimate() >= MIN_DISTINCT
        });
        leaves
            .map(|(leaf, _)| *leaf)
            .filter(|&leaf| {
                self.options.reader == Reader::PageIndex
                    && !self.sample.stored[leaf].has_bloom_filter
            })
            .collect()
    }

    /// `rough` has the shapes for each size of row group, in no particular order.
    fn try_order(&self, keys: Keys, rough: &[(u32, Vec<ChunkShape>)]) -> Result<Trial> {
        let pruning = Pruning::of(
            self.sample,
            &self.sample.arranged(&self.order(&keys))?,
            self.queries,
            self.tested,
        );
        let (mut choices, bloom_candidates) = (Vec::new(), self.bloom_candidates());
        for &(group_level, ref shapes) in rough {
            let last = group_level.min(*PAGE_LEVELS.end());
            for page_level in
                if self.options.reader == Reader::RowGroup { last } else { *PAGE_LEVELS.start() }
                    ..=last
            {
                let score = |bloom: Vec<usize>| {
                    let files = self.files(
                        shapes.iter().map(|&shape| with_pages(shape, 1 << page_level)).collect(),
                        &bloom,
                    );
                    self.scored(
                        &keys,
                        &pruning,
                        &files,
                        Choice { group_level, page_level, bloom, score: 0.0 },
                    )
                };
                let with_one_more = |best: Choice, &leaf: &usize| {
                    let other = score([&best.bloom[..], &[leaf]].concat());
                    if other.score < best.score { other } else { best }
                };
                choices.push(bloom_candidates.iter().fold(score(Vec::new()), with_one_more));
            }
        }
        choices.sort_by(|a, b| a.score.total_cmp(&b.score));
        Ok(Trial { keys, pruning, choices })
    }

    fn screen(&self) -> Result<Vec<Trial>> {
        // One size that holds the whole table is enough.
        let levels = GROUP_LEVELS.filter(|&level| {
            level == *GROUP_LEVELS.start() || self.sample.table_rows > 1 << (level - 1)
        });
        let as_stored = self.sample.arranged(&Order::Unchanged)?;
        let rough = self.threads.try_map(levels.rev(), |level| {
            Ok::<_, AdviseError>((
                level,
                shapes(self.sample, self.is_local, &as_stored, &[], 1 << level, 1 << 12)?,
            ))
        })?;
        let try_all = |all: Vec<Keys>| {
            let mut trials = self.threads.try_map(all, |keys| self.try_order(keys, &rough))?;
            trials.sort_by(|a, b| a.choices[0].score.total_cmp(&b.choices[0].score));
            Ok::<_, AdviseError>(trials)
        };

        let weight = |leaf: usize| {
            self.queries
                .iter()
                .filter(|query| query.filter_leaves.contains(&Some(leaf)))
                .map(|query| query.weight)
                .sum::<f64>()
        };
        let varies = |leaf: &usize| {
            self.tested[leaf].profile.distinct.estimate()
                + self.tested[leaf].profile.nulls.min(1) as f64
                > 1.5
        };
        let mut leaves: Vec<_> = self
            .tested
            .keys()
            .copied()
            .filter(|leaf| self.sample.has_bounds(*leaf) && varies(leaf))
            .collect();
        leaves.sort_by(|&a, &b| weight(b).total_cmp(&weight(a)));
        leaves.truncate(MAX_KEY_CANDIDATES);
        let singles = leaves.iter().map(|&leaf| vec![leaf]).chain([Vec::new()]);
        let mut trials = try_all(singles.map(|leaves| Keys { leaves, is_curve: false }).collect())?;
        for len in 1..MAX_KEYS {
            let mut longer = Vec::new();
            for is_curve in [false, true] {
                let is_parent = |trial: &&Trial| {
                    trial.keys.leaves.len() == len && (len == 1 || trial.keys.is_curve == is_curve)
                };
                for parent in trials
                    .iter()
                    .filter(is_parent)
                    .take(if is_curve && len > 1 { 1 } else { EXTENDED })
                    .map(|trial| &trial.keys.leaves)
                {
                    for &leaf in leaves.iter().filter(|leaf| !parent.contains(leaf)) {
                        // A key with few values does most good in front.
                        let is_coarse = self.tested[&leaf].profile.distinct.estimate() < 64.0;
                        let mut leaves = if is_coarse {
                            [&[leaf], &parent[..]].concat()
                        } else {
                            [&parent[..], &[leaf]].concat()
                        };
                        if is_curve {
                            leaves.sort_unstable();
                        }
                        let keys = Keys { leaves, is_curve };
                        longer.extend((!longer.contains(&keys)).then_some(keys));
                    }
                }
            }
            let best = trials[0].choices[0].score;
            trials.extend(try_all(longer)?);
            trials.sort_by(|a, b| a.choices[0].score.total_cmp(&b.choices[0].score));
            if trials[0].choices[0].score >= best {
                break;
            }
        }
        Ok(trials)
    }

    fn measure(&self, trial: &Trial, choice: &Choice) -> Result<(f64, Candidate)> {
        let (order, [group_rows, page_rows]) = (
            self.order(&trial.keys),
            [choice.group_level, choice.page_level].map(|level| 1 << level),
        );
        let files = self.files(
            shapes(
                self.sample,
                self.is_local,
                &self.sample.arranged(&order)?,
                &trial.keys.leaves,
                group_rows,
                page_rows,
            )?,
            &choice.bloom,
        );
        let chunk_bytes = |(leaf, shape): (usize, &ChunkShape)| {
            /// For each distinct value, with filters rounded up to a power of two.
            const BLOOM_BYTES: f64 = 1.8;
            let distinct = self.tested.get(&leaf).map_or(shape.rows / 2.0, |tested| {
                tested.profile.distinct.estimate().min(shape.rows)
            });
            let bloom_bytes = f64::from(shape.has_bloom_filter) * BLOOM_BYTES * distinct;
            shape.dictionary_bytes
                + shape.data_bytes
                + shape.column_index_bytes
                + shape.offset_index_bytes
                + bloom_bytes
        };
        let group_count = self.sample.table_rows as f64 / files.shapes[0].rows;
        let layout = Layout {
            order,
            row_group_rows: NonZero::new(group_rows),
            page_rows: NonZero::new(page_rows),
            compression: self.sample.needed_compression,
            bloom: choice.bloom.iter().map(|leaf| self.tested[leaf].name.clone()).collect(),
        };
        let candidate = Candidate {
            layout,
            file_bytes: files.footer_bytes
                + group_count * files.shapes.iter().enumerate().map(chunk_bytes).sum::<f64>(),
            predicted: self.readings(&trial.pruning, &files, choice).collect(),
        };
        Ok((self.scored(&trial.keys, &trial.pruning, &files, choice.clone()).score, candidate))
    }

    /// The best layout of each of the best orders, best first.
    pub fn run(&self) -> Result<Vec<Candidate>> {
        // An order that prunes exactly as a better one does is the same order under another name.
        let mut trials: Vec<Trial> = Vec::new();
        for trial in self.screen()? {
            trials.extend(
                (trials.len() < MEASURED
                    && trials.iter().all(|known| known.pruning != trial.pruning))
                .then_some(trial),
            );
        }
        // The best orders get a second size of row group, since theirs is what the choice turns on.
        let finalists = trials.iter().enumerate().flat_map(|(place, trial)| {
            let other = trial
                .choices
                .iter()
                .find(|choice| choice.group_level != trial.choices[0].group_level);
            [&trial.choices[0]]
                .into_iter()
                .chain(other.filter(|_| place < 2))
                .map(move |choice| (trial, choice))
        });
        let mut measured =
            self.threads.try_map(finalists.collect::<Vec<_>>(), |(trial, choice)| {
                self.measure(trial, choice)
            })?;
        measured.sort_by(|a, b| a.0.total_cmp(&b.0));
        let mut candidates: Vec<Candidate> = Vec::new();
        for (_, candidate) in measured {
            candidates.extend(
                candidates
                    .iter()
                    .all(|known| known.layout.order != candidate.layout.order)
                    .then_some(candidate),
            );
        }
        Ok(candidates)
    }
}
