//! Evaluates a filter on bounds, 64 containers at a time.

use std::borrow::Borrow;

use arrow_buffer::{BooleanBuffer, Buffer};
use fearless_simd::{Level, dispatch};

use crate::bounds::{Block, LANES, lanes};
use crate::domain::{Domain, NAN_KEY};
use crate::edges::{self, EdgeTable, Sides};
use crate::filter::Values;
use crate::set::{Join, ValueSet};
use crate::strings::string_key;
use crate::{Bounds, Filter, Node, PruneError, Term};

/// Which rows of a container can pass a filter.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Matches {
    /// Proven: skip the container.
    NoRow,
    /// Not known: read the container and filter its rows.
    SomeRows,
    /// Proven: read the container, and skip the filter.
    EveryRow,
}

/// One bit for each container of a block.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Outcome {
    may_pass: u64,
    may_fail: u64,
}

impl Outcome {
    fn constant(passes: bool) -> Self {
        let may_pass = u64::from(passes).wrapping_neg();
        Self { may_pass, may_fail: !may_pass }
    }

    /// Whether nothing that is joined to this can change it.
    #[inline(always)]
    fn is_decided(self, join: Join) -> bool {
        self == Self::constant(join == Join::Any)
    }

    #[inline(always)]
    fn join(&mut self, other: Self, join: Join) {
        *self = match join {
            Join::All => Self {
                may_pass: self.may_pass & other.may_pass,
                may_fail: self.may_fail | other.may_fail,
            },
            Join::Any => Self {
                may_pass: self.may_pass | other.may_pass,
                may_fail: self.may_fail & other.may_fail,
            },
        };
    }
}

/// A [`Matches`] for each container.
#[derive(Clone, Debug)]
pub struct Verdicts {
    outcomes: Vec<Outcome>,
    len: usize,
}

impl Verdicts {
    /// The verdict on one container.
    ///
    /// # Panics
    ///
    /// If there is no such container.
    pub fn get(&self, container: usize) -> Matches {
        assert!(container < self.len, "container {container} of {}", self.len);
        let Outcome { may_pass, may_fail } = self.outcomes[container / LANES];
        match [may_pass, may_fail].map(|bits| bits >> (container % LANES) & 1) {
            [0, _] => Matches::NoRow,
            [_, 0] => Matches::EveryRow,
            _ => Matches::SomeRows,
        }
    }

    /// The verdicts on all containers.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = Matches> {
        (0..self.len).map(|container| self.get(container))
    }

    /// A bitmap of the containers that must be read.
    pub fn kept(&self) -> BooleanBuffer {
        let words: Vec<u64> =
            self.outcomes.iter().map(|outcome| outcome.may_pass.to_le()).collect();
        BooleanBuffer::new(Buffer::from_vec(words), 0, self.len)
    }
}

impl Filter {
    /// Judges each container. `bounds` has an entry for each of [`columns`](Self::columns), in the
    /// unit and scale of that column's type.
    ///
    /// # Errors
    ///
    /// If there are no bounds, or they differ from the columns in number or kind, or from each
    /// other in length. For a filter that may read no column, use [`prune_node`](Self::prune_node).
    pub fn prune(&self, bounds: &[impl Borrow<Bounds>]) -> Result<Verdicts, PruneError> {
        let reason = "there are none, so the number of containers is unknown";
        let first =
            bounds.first().ok_or_else(|| PruneError::WrongBounds { reason: reason.into() })?;
        self.prune_node(&self.root, bounds, first.borrow().len)
    }

    /// Judges `container_count` containers by `node`, which is the [root](Self::root) or a part of it.
    ///
    /// # Errors
    ///
    /// If the bounds differ from the columns in number or kind, or from `container_count` in length.
    pub fn prune_node(
        &self,
        node: &Node,
        bounds: &[impl Borrow<Bounds>],
        container_count: usize,
    ) -> Result<Verdicts, PruneError> {
        let expected =
            self.columns.iter().map(|column| (Domain::of(&column.data_type), container_count));
        if !bounds.iter().map(|bounds| (bounds.borrow().domain, bounds.borrow().len)).eq(expected) {
            let reason = format!(
                "each of its {} columns needs {container_count} of its own type",
                self.columns.len()
            );
            return Err(PruneError::WrongBounds { reason });
        }
        let mut outcomes = vec![Outcome::constant(true); container_count.div_ceil(LANES)];
        evaluate(self.level, node, &|column| bounds[column].borrow(), Join::All, &mut outcomes);
        if bounds.iter().any(|bounds| bounds.borrow().is_for_skipping_only) {
            discard_every_row_proofs(&mut outcomes);
        }
        Ok(Verdicts { outcomes, len: container_count })
    }
}

impl Term {
    /// Judges each container by this term alone.
    ///
    /// # Panics
    ///
    /// If `bounds` are not those of the term's column.
    pub fn prune(&self, bounds: &Bounds) -> Verdicts {
        assert_eq!(bounds.domain, self.domain, "the bounds are of another type");
        let mut outcomes = vec![Outcome::constant(true); bounds.blocks.len()];
        evaluate_term(Level::new(), self, bounds, Join::All, &mut outcomes);
        if bounds.is_for_skipping_only {
            discard_every_row_proofs(&mut outcomes);
        }
        Verdicts { outcomes, len: bounds.len }
    }
}

fn discard_every_row_proofs(outcomes: &mut [Outcome]) {
    for outcome in outcomes {
        outcome.may_fail = u64::MAX;
    }
}

/// Joins the outcome of `node` into `out`.
fn evaluate<'a>(
    level: Level,
    node: &Node,
    bounds: &dyn Fn(usize) -> &'a Bounds,
    join: Join,
    out: &mut [Outcome],
) {
    match (node, join) {
        (Node::Constant(passes), _) => {
            out.iter_mut().for_each(|out| out.join(Outcome::constant(*passes), join))
        }
        (Node::Term(term), _) => evaluate_term(level, term, bounds(term.column), join, out),
        (Node::Columns(left, _, right), _) => {
            let not_null = |block: &Block| block.may_value | block.may_nan;
            for ((out, left), right) in
                out.iter_mut().zip(&bounds(*left).blocks).zip(&bounds(*right).blocks)
            {
                out.join(
                    Outcome { may_pass: not_null(left) & not_null(right), may_fail: u64::MAX },
                    join,
                );
            }
        }
        (Node::And(parts), Join::All) | (Node::Or(parts), Join::Any) => {
            parts.iter().for_each(|part| evaluate(level, part, bounds, join, out));
        }
        (Node::And(_) | Node::Or(_), _) => {
            let inner_join = if join == Join::All { Join::Any } else { Join::All };
            // A block that is decided out here starts as decided in there, and so is skipped.
            let start = |out: &Outcome| {
                Outcome::constant(out.is_decided(join) == (inner_join == Join::Any))
            };
            let mut inner: Vec<_> = out.iter().map(start).collect();
            evaluate(level, node, bounds, inner_join, &mut inner);
            out.iter_mut().zip(inner).for_each(|(out, inner)| out.join(inner, join));
        }
    }
}

fn evaluate_term(level: Level, term: &Term, bounds: &Bounds, join: Join, out: &mut [Outcome]) {
    let fold = Fold { bounds, join, null_passes: term.null_passes, nan_passes: false };
    match &term.values {
        Values::Keys(set, table) => {
            let fold = Fold { nan_passes: set.is_inside(set.rank(&NAN_KEY)), ..fold };
            dispatch!(level, simd => fold.run(out, #[inline(always)] |index| {
                let sides = edges::sides::<_, false>(simd, &set.edges, table, &bounds.blocks[index], &bounds.keys[index]);
                of_values(sides, set.starts_inside)
            }));
        }
        Values::Bytes(set) => evaluate_strings(level, set, fold, out, |inside| inside),
        Values::Like { prefixed, negated, .. } => {
            evaluate_strings(level, prefixed, fold, out, |prefixed| {
                let (may_match, may_differ) = (prefixed.may_pass, u64::MAX);
                let (may_pass, may_fail) =
                    if *negated { (may_differ, may_match) } else { (may_match, may_differ) };
                Outcome { may_pass, may_fail }
            })
        }
    }
}

#[inline(always)]
fn of_values(sides: Sides, starts_inside: bool) -> Outcome {
    let inside = sides.odd ^ u64::from(starts_inside).wrapping_neg();
    Outcome { may_pass: inside | sides.crossed, may_fail: !inside | sides.crossed }
}

/// Adds nulls and NaNs to what is known of a term's other values, and joins the result.
#[derive(Clone, Copy)]
struct Fold<'a> {
    bounds: &'a Bounds,
    join: Join,
    null_passes: bool,
    nan_passes: bool,
}

impl Fold<'_> {
    #[inline(always)]
    fn run(self, out: &mut [Outcome], of_block: impl Fn(usize) -> Outcome) {
        let (null, nan) = (Outcome::constant(self.null_passes), Outcome::constant(self.nan_passes));
        for (index, (out, block)) in out.iter_mut().zip(&self.bounds.blocks).enumerate() {
            if out.is_decided(self.join) {
                continue;
            }
            let values = of_block(index);
            let any = |value: u64, null: u64, nan: u64| {
                value & block.may_value | null & block.may_null | nan & block.may_nan
            };
            let may_pass = any(values.may_pass, null.may_pass, nan.may_pass);
            // An empty container counts as failing, so that it is never called `EveryRow`.
            let may_fail = any(values.may_fail, null.may_fail, nan.may_fail) | !may_pass;
            out.join(Outcome { may_pass, may_fail }, self.join);
        }
    }
}

fn evaluate_strings(
    level: Level,
    set: &ValueSet<Vec<u8>>,
    fold: Fold,
    out: &mut [Outcome],
    refine: impl Fn(Outcome) -> Outcome,
) {
    let Bounds { blocks, keys, strings, len, .. } = fold.bounds;
    let settle = |index: usize, unsure: u64, mut sides: Sides| {
        for lane in lanes(unsure & blocks[index].may_value) {
            let [min, max] = strings.of(index * LANES + lane);
            let rank = min.map_or(0, |min| set.rank(min));
            let crossed =
                set.edges.get(rank).is_some_and(|next| max.is_none_or(|max| &next[..] <= max));
            sides.odd = sides.odd & !(1 << lane) | (rank as u64 & 1) << lane;
            sides.crossed = sides.crossed & !(1 << lane) | u64::from(crossed) << lane;
        }
        refine(of_values(sides, set.starts_inside))
    };
    // Making keys of many edges costs more than searching them for a few containers.
    if set.edges.len() > 8 * len {
        return fold.run(out, |index| settle(index, u64::MAX, Sides::default()));
    }
    let shared = strings.shared();
    let edge_key = |edge: &Vec<u8>| match edge.strip_prefix(shared) {
        Some(rest) => string_key(rest),
        None if &edge[..] < shared => 0,
        None => u64::MAX,
    };
    let edges: Vec<u64> = set.edges.iter().map(edge_key).collect();
    let table = EdgeTable::new(&edges);
    dispatch!(level, simd => fold.run(out, #[inline(always)] |index| {
        let sides = edges::sides::<_, true>(simd, &edges, &table, &blocks[index], &keys[index]);
        settle(index, sides.tied | blocks[index].open_ended, sides)
    }));
}
