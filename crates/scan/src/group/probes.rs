//! The stored values that a term asks for, as a bloom filter knows them.

use parqtune_dataset::{Leaf, Stored, plain_width};
use parqtune_pages::bloom_hash;
use parqtune_prune::{Term, Value, ValueRange};
use parquet::basic::Type as Physical;

/// With more probes than this, one of them is bound to be a false positive.
const MAX_PROBES: usize = 1000;

/// The hashes of all values that can pass, or `None` if they are many or have more than one stored form.
pub fn bloom_probes(term: &Term, leaf: &Leaf) -> Option<Vec<u64>> {
    let width = plain_width(&leaf.descriptor);
    let whole = |value: Value| match value {
        Value::Int(value) => Some(i128::from(value)),
        Value::UInt(value) => Some(value.into()),
        Value::Decimal(value) => value.to_i128(),
        _ => None,
    };
    let mut hashes = Vec::new();
    for ValueRange { start, end } in term.ranges() {
        match (leaf.stored, start?, end?) {
            (Stored::Bytes, Value::Bytes(start), Value::Bytes(end))
                if end.strip_prefix(start) == Some(&[0]) =>
            {
                hashes.push(bloom_hash(start));
            }
            (Stored::Float, Value::Float(start), Value::Float(end)) if start.next_up() == end => {
                for value in [start].into_iter().chain((start == 0.0).then_some(-start)) {
                    hashes.push(match leaf.descriptor.physical_type() {
                        Physical::DOUBLE => bloom_hash(&value.to_le_bytes()),
                        Physical::FLOAT => bloom_hash(&(value as f32).to_le_bytes()),
                        _ => return None,
                    });
                }
            }
            (Stored::Signed | Stored::Unsigned | Stored::Decimal, start, end) => {
                let width = width.filter(|&width| width <= 16)?;
                hashes.extend((whole(start)?..whole(end)?).take(MAX_PROBES + 1).map(|value| {
                    match leaf.stored {
                        Stored::Decimal => bloom_hash(&value.to_be_bytes()[16 - width..]),
                        _ => bloom_hash(&value.to_le_bytes()[..width]),
                    }
                }));
            }
            _ => return None,
        }
        if hashes.len() > MAX_PROBES {
            return None;
        }
    }
    Some(hashes)
}
