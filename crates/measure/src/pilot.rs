//! Finds the peers that are clearly slower than another, so that later rounds go to the fastest.

use std::collections::BTreeMap;

use crate::{Role, Sample, Variant};

/// The rounds, warm-up included, after which no peer is dropped.
const PILOT_ROUND_COUNT: usize = 4;

/// After one round, a peer is dropped if it took this much longer than another. The margin falls with
/// the square of the round count, since it must then hold in every round: 50%, 12%, 6% and 3%.
const FIRST_ROUND_MARGIN: f64 = 0.5;

/// The samples of a workload's first rounds, by variant index.
#[derive(Default)]
pub(crate) struct Pilot {
    rounds: Vec<BTreeMap<usize, Sample>>,
}

impl Pilot {
    /// Adds a round, marks the peers among `variants` that it shows to be slower, and removes them from
    /// `active_indices`. One that has only run in a warm-up keeps that sample.
    pub fn drop_slower_peers(
        &mut self,
        round: BTreeMap<usize, Sample>,
        variants: &mut [Variant],
        active_indices: &mut Vec<usize>,
    ) {
        if self.rounds.len() == PILOT_ROUND_COUNT {
            return;
        }
        self.rounds.push(round);
        let mut peer_indices = active_indices.clone();
        peer_indices.retain(|&index| variants[index].role == Role::Peer);
        for &index in &peer_indices {
            if peer_indices.iter().any(|&other_index| self.is_slower(index, other_index)) {
                let variant = &mut variants[index];
                variant.is_pilot_only = true;
                if variant.samples.is_empty() {
                    variant.samples.push(self.rounds[0][&index].clone());
                }
                active_indices.retain(|&active_index| active_index != index);
            }
        }
    }

    fn is_slower(&self, index: usize, other_index: usize) -> bool {
        let min_ratio = 1.0 + FIRST_ROUND_MARGIN / self.rounds.len().pow(2) as f64;
        self.rounds
            .iter()
            .all(|round| round[&index].wall_seconds > min_ratio * round[&other_index].wall_seconds)
    }
}
