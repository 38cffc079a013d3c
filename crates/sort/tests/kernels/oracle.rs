//! The order, stated without any of the code under test: Arrow's comparator and std's stable sort.

use std::cmp::Ordering;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{Float16Type, Float32Type, Float64Type};
use arrow_array::{Array, ArrayRef, RecordBatch, make_array};
use arrow_ord::ord::make_comparator;
use arrow_schema::{DataType, SortOptions};
use fastrand::Rng;
use half::f16;
use parqtune_sort::{Direction, FloatOrder, KeyOrder, Keys, NullPlacement};

use crate::arrays;

/// A table whose columns are all keys.
pub struct Case {
    pub batch: RecordBatch,
    pub by: Vec<(usize, KeyOrder)>,
}

pub fn arrow_options(order: KeyOrder) -> SortOptions {
    SortOptions {
        descending: order.direction == Direction::Descending,
        nulls_first: order.nulls == NullPlacement::First,
    }
}

/// Makes all NaNs one and both zeros one, after which total order is SQL's order.
fn canonical_floats(array: &ArrayRef) -> ArrayRef {
    let canonical = |value: f64| if value.is_nan() { f64::NAN } else { value + 0.0 };
    match array.data_type() {
        DataType::Float16 => Arc::new(
            array
                .as_primitive::<Float16Type>()
                .unary::<_, Float16Type>(|v| f16::from_f64(canonical(v.into()))),
        ),
        DataType::Float32 => Arc::new(
            array
                .as_primitive::<Float32Type>()
                .unary::<_, Float32Type>(|v| canonical(v.into()) as f32),
        ),
        DataType::Float64 => {
            Arc::new(array.as_primitive::<Float64Type>().unary::<_, Float64Type>(canonical))
        }
        _ => {
            let data = array.to_data();
            let children = data.child_data().iter().map(|child| make_array(child.clone()));
            let children = children.map(|child| canonical_floats(&child).to_data()).collect();
            make_array(data.into_builder().child_data(children).build().unwrap())
        }
    }
}

impl Case {
    pub fn new(rng: &mut Rng, columns: Vec<ArrayRef>) -> Self {
        let by = (0..columns.len()).map(|column| (column, arrays::order(rng))).collect();
        let named =
            columns.into_iter().enumerate().map(|(at, array)| (format!("c{at}"), array, true));
        Self { batch: RecordBatch::try_from_iter_with_nullable(named).unwrap(), by }
    }

    /// `first`, and up to three more keys of any type.
    pub fn generate(rng: &mut Rng, first: &DataType, row_count: usize) -> Self {
        let types = arrays::all_types();
        let mut columns = vec![arrays::array(rng, first, row_count)];
        for _ in 0..[0, 0, 1, 3][rng.usize(..4)] {
            let data_type = &types[rng.usize(..types.len())];
            columns.push(arrays::array(rng, data_type, row_count));
        }
        Self::new(rng, columns)
    }

    /// The keys as one batch or several, on the vector or the portable path.
    pub fn keys(&self, rng: &mut Rng) -> Keys {
        let row_count = self.batch.num_rows();
        let mut cuts: Vec<_> =
            (0..[0, 0, 1, 6][rng.usize(..4)]).map(|_| rng.usize(..=row_count)).collect();
        cuts.extend([0, row_count]);
        cuts.sort_unstable();
        let batches: Vec<_> =
            cuts.windows(2).map(|cut| self.batch.slice(cut[0], cut[1] - cut[0])).collect();
        let keys = Keys::from_batches(&batches, &self.by).unwrap();
        if rng.bool() { keys.portable() } else { keys }
    }

    pub fn comparator(&self) -> impl Fn(usize, usize) -> Ordering + use<> {
        let of_key = |&(column, order): &(usize, KeyOrder)| {
            let array = match order.floats {
                FloatOrder::Sql => canonical_floats(self.batch.column(column)),
                FloatOrder::Total => self.batch.column(column).clone(),
            };
            make_comparator(&array, &array, arrow_options(order)).unwrap()
        };
        let keys: Vec<_> = self.by.iter().map(of_key).collect();
        move |a, b| keys.iter().fold(Ordering::Equal, |so_far, key| so_far.then_with(|| key(a, b)))
    }

    pub fn sorted(&self) -> Vec<u32> {
        let compare = self.comparator();
        let mut order: Vec<u32> = (0..self.batch.num_rows() as u32).collect();
        order.sort_by(|&a, &b| compare(a as usize, b as usize));
        order
    }
}
