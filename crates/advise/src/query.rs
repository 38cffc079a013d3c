//! A query bound to the sample: which leaves it reads, and how many of the table's rows match.

use std::collections::{BTreeMap, BTreeSet};

use parqtune_profile::{Processor, Summary, Tally};
use parqtune_prune::{ColumnName, Filter, Node, Term};
use parqtune_rewrite::{Ranked, Sample};
use parqtune_sort::Threads;

use crate::{Result, Workload};

/// A leaf that some condition tests.
pub(crate) struct Tested {
    pub name: ColumnName,
    pub data_type: arrow_schema::DataType,
    pub ranked: Ranked,
    /// Its profile in the sample.
    pub profile: Summary,
    /// The table's rows with a value that the sample has at most a few times.
    rare_value_rows: f64,
}

/// A condition that asks one leaf for a few values, as a dictionary or a bloom filter can answer.
pub(crate) struct Lookup {
    pub leaf: usize,
    pub value_count: f64,
    pub matches: f64,
}

pub(crate) struct BoundQuery {
    pub filter: Filter,
    pub weight: f64,
    /// The leaf of each of the filter's columns, unless that is nested.
    pub filter_leaves: Vec<Option<usize>>,
    pub output_leaves: BTreeSet<usize>,
    pub matches: f64,
    pub lookups: Vec<Lookup>,
    /// The leaf of the condition that fewest rows pass, and the share that do.
    pub sharpest: Option<(usize, f64)>,
}

/// By leaf.
pub(crate) type TestedLeaves = BTreeMap<usize, Tested>;

impl Tested {
    fn new(sample: &Sample, leaf: usize, column: &parqtune_prune::BoundColumn) -> Result<Self> {
        let (ranked, mut profile) = (sample.ranked(leaf)?, Summary::default());
        let values =
            ranked.counts.iter().zip(0..).map(|(&count, rank)| (ranked.value(rank), count.into()));
        let nulls = ranked.ranks.iter().filter(|&&rank| rank == Ranked::NULL).count();
        profile.add(Tally::new(values, nulls as u64), &[Processor::Counts, Processor::Distinct]);
        // Good and Turing: a value that is seen at most once has 2·f2/f1 occurrences in expectation.
        let [once, twice] = [1, 2]
            .map(|times| ranked.counts.iter().filter(|&&count| count == times).count() as f64);
        let scale = sample.table_rows as f64 / sample.row_count() as f64;
        let rare_value_rows = ((2.0 * twice / once.max(1.0)).min(1.0) * scale).max(1.0);
        Ok(Self {
            name: column.name.clone(),
            data_type: column.data_type.clone(),
            ranked,
            profile,
            rare_value_rows,
        })
    }

    /// Which of the sample's rows pass.
    fn test(&self, term: &Term) -> Vec<bool> {
        let ranks: Vec<u32> = (0..self.ranked.counts.len() as u32).collect();
        let mut passes = vec![term.on_any_value() == Some(true); ranks.len()];
        for range in term.ranges().into_iter().filter(|_| term.on_any_value().is_none()) {
            let place = |edge| ranks.partition_point(|&rank| self.ranked.value(rank) < Some(edge));
            let inside = range.start.map_or(0, place)..range.end.map_or(ranks.len(), place);
            // A pattern passes only some of its range.
            if term.pattern().is_some() || (range.start.is_none() && range.end.is_none()) {
                inside.for_each(|rank| {
                    passes[rank] =
                        self.ranked.value(rank as u32).is_some_and(|value| term.passes(value))
                });
            } else {
                passes[inside].fill(true);
            }
        }
        self.ranked
            .ranks
            .iter()
            .map(|&rank| passes.get(rank as usize).copied().unwrap_or(term.null_passes()))
            .collect()
    }
}

struct Binder<'a> {
    sample: &'a Sample,
    tested: &'a TestedLeaves,
    leaves: &'a [Option<usize>],
}

impl Binder<'_> {
    fn test(&self, node: &Node) -> Vec<bool> {
        let all = |passes| vec![passes; self.sample.row_count()];
        let column = |column: usize| self.leaves[column].map(|leaf| &self.tested[&leaf]);
        match node {
            Node::Constant(passes) => all(*passes),
            Node::Term(term) => column(term.column()).map_or(all(true), |tested| tested.test(term)),
            Node::Columns(left, comparison, right) => match (column(*left), column(*right)) {
                (
                    Some(Tested { ranked: a, data_type, .. }),
                    Some(Tested { ranked: b, data_type: other, .. }),
                ) if data_type == other => {
                    let holds = |(&x, &y)| {
                        a.value(x)
                            .zip(b.value(y))
                            .and_then(|(x, y)| x.partial_cmp(&y))
                            .is_some_and(|order| comparison.holds(order))
                    };
                    a.ranks.iter().zip(&b.ranks).map(holds).collect()
                }
                _ => all(true),
            },
            Node::And(parts) => {
                joined(all(true), parts.iter().map(|part| self.test(part)), |a, b| a & b)
            }
            Node::Or(parts) => {
                joined(all(false), parts.iter().map(|part| self.test(part)), |a, b| a | b)
            }
        }
    }

    /// The table's rows that pass, their lookup if they are one, and the sample's rows that pass.
    fn conjunct(&self, node: &Node) -> (f64, Option<Lookup>, Vec<bool>) {
        let (passes, scale) =
            (self.test(node), self.sample.table_rows as f64 / self.sample.row_count() as f64);
        let hits = count(&passes);
        let lookup = || {
            let Node::Term(term) = node else { return None };
            let leaf = self.sample.footer().leaves().swap_remove(self.leaves[term.column()]?).0;
            let value_count = parqtune_scan::bloom_probes(term, &leaf)
                .filter(|_| !term.null_passes())?
                .len() as f64;
            let is_rare = scale > 1.0 && hits <= 3.0 * value_count;
            let matches = if is_rare {
                value_count * self.tested[&leaf.index].rare_value_rows
            } else {
                hits * scale
            };
            Some(Lookup { leaf: leaf.index, value_count, matches })
        };
        let lookup = lookup();
        // What the sample misses may still be in the table.
        let matches = lookup
            .as_ref()
            .map_or(if scale > 1.0 { hits.max(0.5) * scale } else { hits }, |lookup| {
                lookup.matches
            });
        (matches, lookup, passes)
    }
}

fn joined(
    start: Vec<bool>,
    parts: impl Iterator<Item = Vec<bool>>,
    join: impl Fn(bool, bool) -> bool,
) -> Vec<bool> {
    parts.fold(start, |mut all, part| {
        all.iter_mut().zip(part).for_each(|(all, part)| *all = join(*all, part));
        all
    })
}

fn count(passes: &[bool]) -> f64 {
    passes.iter().map(|&passes| u32::from(passes)).sum::<u32>().into()
}

pub(crate) fn bind(
    sample: &Sample,
    workload: &Workload,
    threads: Threads,
) -> Result<(Vec<BoundQuery>, TestedLeaves)> {
    let (footer, rows) = (sample.footer(), sample.table_rows as f64);
    let filters = workload
        .queries
        .iter()
        .map(|query| Filter::bind(&query.predicate, footer.schema()))
        .collect::<Result<Vec<_>, _>>()?;
    let leaf_of = |column: &parqtune_prune::BoundColumn| {
        footer
            .leaf(&column.path)
            .filter(|leaf| leaf.descriptor.max_rep_level() == 0)
            .map(|leaf| leaf.index)
    };
    let columns: BTreeMap<_, _> = filters
        .iter()
        .flat_map(Filter::columns)
        .filter_map(|column| Some((leaf_of(column)?, column)))
        .collect();
    let tested: TestedLeaves = threads
        .try_map(columns, |(leaf, column)| {
            Tested::new(sample, leaf, column).map(|tested| (leaf, tested))
        })?
        .into_iter()
        .collect();

    let queries = threads.try_map(workload.queries.iter().zip(filters), |(query, filter)| {
        let filter_leaves: Vec<_> = filter.columns().iter().map(leaf_of).collect();
        let binder = Binder { sample, tested: &tested, leaves: &filter_leaves };
        let conjuncts = if let Node::And(parts) = filter.root() {
            &parts[..]
        } else {
            std::slice::from_ref(filter.root())
        };
        let (mut shares, mut lookups, mut passing) = (Vec::new(), Vec::new(), Vec::new());
        for node in conjuncts {
            let (matches, lookup, passes) = binder.conjunct(node);
            let leaf =
                if let Node::Term(term) = node { filter_leaves[term.column()] } else { None };
            shares.push((leaf, matches / rows));
            lookups.extend(lookup);
            passing.push(passes);
        }
        // A few hits say little, so then the conditions count as independent.
        let hits =
            count(&joined(vec![true; sample.row_count()], passing.into_iter(), |a, b| a & b));
        let is_telling = hits > 3.0 || sample.row_count() == sample.table_rows;
        let independent = shares
            .iter()
            .map(|(_, share)| share)
            .product::<f64>()
            .min(4.0 / sample.row_count() as f64);
        let mut output_leaves = BTreeSet::new();
        for name in &query.select {
            output_leaves.extend(footer.leaves_of_root(name.resolve(footer.schema())?[0].0));
        }
        Ok::<_, crate::AdviseError>(BoundQuery {
            weight: query.weight as f64,
            matches: rows * if is_telling { hits / sample.row_count() as f64 } else { independent },
            sharpest: shares
                .iter()
                .filter_map(|&(leaf, share)| Some((leaf?, share)))
                .min_by(|a, b| a.1.total_cmp(&b.1)),
            filter,
            filter_leaves,
            output_leaves,
            lookups,
        })
    })?;
    Ok((queries, tested))
}
