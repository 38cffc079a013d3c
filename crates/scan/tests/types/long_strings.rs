//! Long dictionary values, whose rows are much larger than their pages.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::Int32Type;
use arrow_array::{ArrayRef, DictionaryArray, ListArray, StringArray};
use arrow_buffer::OffsetBuffer;
use arrow_schema::Field;
use parqtune_scan::{Options, Scan, Strings};

use crate::support::Table;

#[test]
fn batches_are_bounded_by_their_decoded_size() {
    const ROW_COUNT: usize = 400;
    const VALUE_BYTES: usize = 100_000;
    let values =
        StringArray::from_iter_values(["a", "b", "c"].map(|text| text.repeat(VALUE_BYTES)));
    let indices = (0..ROW_COUNT as i32).map(|row| row % 3).collect();
    let flat: ArrayRef = Arc::new(DictionaryArray::<Int32Type>::new(indices, Arc::new(values)));
    let item = Arc::new(Field::new_list_field(flat.data_type().clone(), true));
    let offsets = OffsetBuffer::from_lengths([1; ROW_COUNT]);
    let lists: ArrayRef = Arc::new(ListArray::new(item, offsets, flat.clone(), None));

    for column in [flat, lists] {
        let table = Table::new().add_file([("x", column)], &[]);
        let options = Options { strings: Strings::Declared, ..Options::default() };
        let mut initials = String::new();
        for batch in Scan::plan(&[table.get_path()], options).unwrap().batches() {
            let column = batch.unwrap().column(0).clone();
            let strings = column.as_list_opt::<i32>().map_or(&column, |list| list.values());
            let strings = strings.as_string::<i32>();
            assert!(strings.values().len() <= 32 << 20);
            initials.extend(strings.iter().map(|value| &value.unwrap()[..1]));
        }
        assert_eq!(initials, "abc".repeat(ROW_COUNT)[..ROW_COUNT]);
    }
}
