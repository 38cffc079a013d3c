//! A sampled leaf's values as ranks, on which conditions and orders are cheap to try.

use parqtune_prune::Value;
use parqtune_sort::{KeyOrder, Sorter};

use super::Sample;
use crate::Result;
use crate::keys::{SortKeys, Typing, keys_of};
use crate::table::form::{Form, spanned};

/// A flat leaf's distinct values in order, and which of them each row has.
pub struct Ranked {
    /// For each row, or [`NULL`](Self::NULL).
    pub ranks: Vec<u32>,
    /// How many rows have each rank.
    pub counts: Vec<u32>,
    stored: parqtune_dataset::Stored,
    plain: Vec<u8>,
    ends: Vec<usize>,
}

impl Ranked {
    /// The rank of a null.
    pub const NULL: u32 = u32::MAX;

    /// The value of a rank, unless it is null or its type has no order.
    pub fn value(&self, rank: u32) -> Option<Value<'_>> {
        let ends = self.ends.get(rank as usize..)?.first_chunk::<2>()?;
        self.stored.value(&self.plain[ends[0]..ends[1]])
    }
}

impl Sample {
    /// Ranks a leaf that is not repeated.
    ///
    /// # Errors
    ///
    /// If it has a decimal that is too long to order.
    pub fn ranked(&self, leaf: usize) -> Result<Ranked> {
        let (column, leaf) = (&self.columns[leaf], &self.schema.leaves[leaf]);
        let keys = SortKeys { by: vec![(leaf.clone(), KeyOrder::ASCENDING)], samples: None };
        let keys = keys_of(&keys.arrays(&[column], Typing::Cheapest, Sorter::new())?);
        let (mut ranks, mut examples, mut counts) =
            (Sorter::new().ranks(&keys), Vec::new(), Vec::new());
        for (row, rank) in ranks.iter_mut().enumerate() {
            if keys.is_null(0, row) {
                *rank = Ranked::NULL;
                continue;
            }
            let len = counts.len().max(*rank as usize + 1);
            [&mut examples, &mut counts].into_iter().for_each(|list| list.resize(len, 0));
            examples[*rank as usize] = row as u32;
            counts[*rank as usize] += 1;
        }
        let (mut words, mut plain, mut ends) = (vec![0; examples.len()], Vec::new(), vec![0]);
        column.words.gather(&examples, &mut words);
        column.resolve(&mut words);
        for word in words {
            match leaf.form {
                Form::Inline(form) => form.write(&[word], &mut plain),
                Form::Spanned { .. } => plain.extend_from_slice(&column.heap[spanned(word)]),
            }
            ends.push(plain.len());
        }
        Ok(Ranked { ranks, counts, stored: leaf.leaf.stored, plain, ends })
    }
}
