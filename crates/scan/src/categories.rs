//! Gives every batch of a categorical column the same dictionary: the table's categories, in order.

use std::collections::HashMap;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, BinaryViewArray, UInt32Array, make_array};
use arrow_cast::{CastOptions, cast_with_options};
use arrow_schema::{ArrowError, DataType, Field, FieldRef};
use arrow_select::take::take;
use parqtune_dataset::{Reads, as_decoded, get_children, identify_fields, map_leaves};
use parqtune_semantics::{
    CategoricalColumn, Categories, CategorySource, read_categories, widen_index_type,
};

use crate::ScanError;
use crate::table::OpenFile;

/// One step from a field to its child: a struct field's name and occurrence, or for a list or a
/// map an empty name and the child's position.
pub(crate) type PathStep = (String, usize);

/// Calls `visit` with the path of each leaf of `field`, in storage order.
fn visit_leaves(
    field: &Field,
    path: &mut Vec<PathStep>,
    is_entries: bool,
    visit: &mut impl FnMut(&[PathStep]),
) {
    let steps: Vec<PathStep> = match field.data_type() {
        DataType::Struct(fields) if !is_entries => {
            identify_fields(fields).map(|(name, occurrence)| (name.into(), occurrence)).collect()
        }
        nested if nested.is_nested() => {
            (0..get_children(nested).len()).map(|index| (String::new(), index)).collect()
        }
        _ => return visit(path),
    };
    let is_map = matches!(field.data_type(), DataType::Map(..));
    for (step, child) in steps.into_iter().zip(get_children(field.data_type())) {
        path.push(step);
        visit_leaves(child, path, is_map, visit);
        path.pop();
    }
}

/// The categories of one leaf, as the values of an Arrow dictionary.
struct SharedDictionary {
    categories: Categories,
    values: ArrayRef,
}

/// The dictionary of each leaf of one output column, in storage order.
#[derive(Default)]
pub(crate) struct ColumnDictionaries(Vec<Option<SharedDictionary>>);

/// Reads the categories of a table's columns.
pub(crate) struct CategoryReader<'a> {
    /// Each file's leaves by path.
    leaves: HashMap<Vec<PathStep>, Vec<CategorySource<'a>>>,
    /// Whether dictionaries that are only an encoding are read too. That is not worth the requests
    /// where most rows are left out.
    includes_undeclared: bool,
    reads: &'a Reads,
}

pub(crate) fn has_dictionary(data_type: &DataType) -> bool {
    matches!(data_type, DataType::Dictionary(..))
        || get_children(data_type).iter().any(|child| has_dictionary(child.data_type()))
}

pub(crate) fn cast_exactly(array: &dyn Array, target: &DataType) -> Result<ArrayRef, ArrowError> {
    cast_with_options(array, target, &CastOptions { safe: false, ..CastOptions::default() })
}

impl<'a> CategoryReader<'a> {
    pub fn new(files: &'a [OpenFile], includes_undeclared: bool, reads: &'a Reads) -> Self {
        let mut leaves = HashMap::<_, Vec<_>>::new();
        for OpenFile { found, footer, .. } in files {
            let columns = CategoricalColumn::find_all(footer);
            let roots = footer.schema().fields();
            let mut leaf_index = 0;
            for ((name, occurrence), root) in identify_fields(roots).zip(roots) {
                visit_leaves(root, &mut vec![(name.into(), occurrence)], false, &mut |path| {
                    let column = CategoricalColumn::at_leaf(&columns, leaf_index);
                    let source = CategorySource { path: &found.path, footer, column };
                    leaves.entry(path.to_vec()).or_default().push(source);
                    leaf_index += 1;
                });
            }
        }
        Self { leaves, includes_undeclared, reads }
    }

    /// Reads the categories of the dictionary leaves of the table's field `declared`, whose path is
    /// `path`. Where they are known, `output` gets the narrowest index type from the declared one on.
    pub fn read_column(
        &self,
        declared: &FieldRef,
        mut path: Vec<PathStep>,
        output: &mut FieldRef,
    ) -> Result<ColumnDictionaries, ScanError> {
        let mut paths = Vec::new();
        visit_leaves(declared, &mut path, false, &mut |path| paths.push(path.to_vec()));
        let mut declared_types = Vec::new();
        map_leaves(declared, &mut |leaf| {
            declared_types.push(leaf.data_type().clone());
            leaf.clone()
        });
        let mut index_types = Vec::new();
        let mut dictionaries = Vec::new();
        for (path, declared_type) in paths.iter().zip(&declared_types) {
            let mut index_type = None;
            let mut dictionary = None;
            if let DataType::Dictionary(declared_index_type, value_type) = declared_type
                && let Some(sources) = self.leaves.get(path)
                && (self.includes_undeclared || sources.iter().any(|s| s.column.is_declared))
                && let Some(categories) = read_categories(sources, self.reads)?
            {
                index_type = Some(widen_index_type(declared_index_type, categories.count()));
                dictionary = SharedDictionary::new(categories, value_type);
            }
            index_types.push(index_type);
            dictionaries.push(dictionary);
        }
        let mut index_types = index_types.into_iter();
        *output = map_leaves(output, &mut |leaf| match (
            index_types.next().flatten(),
            leaf.data_type(),
        ) {
            (Some(index_type), DataType::Dictionary(_, value_type)) => leaf
                .clone()
                .with_data_type(DataType::Dictionary(index_type.into(), value_type.clone())),
            _ => leaf.clone(),
        });
        Ok(ColumnDictionaries(dictionaries))
    }
}

impl SharedDictionary {
    /// Returns `None` unless the values are strings or binary, whose order writers keep.
    fn new(categories: Categories, value_type: &DataType) -> Option<Self> {
        if !matches!(as_decoded(value_type), DataType::Utf8View | DataType::BinaryView) {
            return None;
        }
        let bytes = BinaryViewArray::from_iter_values(categories.iter());
        let views = cast_exactly(&bytes, &as_decoded(value_type)).ok()?;
        Some(Self { values: cast_exactly(&views, value_type).ok()?, categories })
    }

    /// Returns `array` with this dictionary in place of its own.
    fn substitute(&self, array: &ArrayRef) -> Result<ArrayRef, ArrowError> {
        let dictionary = array.as_any_dictionary();
        let values = cast_exactly(dictionary.values(), &DataType::BinaryView)?;
        let mut new_indices = Vec::with_capacity(values.len());
        for value in values.as_binary_view() {
            match value.map(|value| self.categories.index_of(value)) {
                // A Hive directory's value stands in for a column that its file lacks.
                Some(None) => return Ok(Arc::clone(array)),
                index => new_indices.push(index.flatten().map(|index| index as u32)),
            }
        }
        let new_indices =
            cast_exactly(&UInt32Array::from(new_indices), dictionary.keys().data_type())?;
        let indices = take(&new_indices, dictionary.keys(), None)?;
        let data = indices.into_data().into_builder().data_type(array.data_type().clone());
        Ok(make_array(data.child_data(vec![self.values.to_data()]).build()?))
    }
}

impl ColumnDictionaries {
    /// Gives `array`, which has the column's output type, the shared dictionaries.
    pub fn apply(&self, array: &mut ArrayRef) -> Result<(), ArrowError> {
        if self.0.iter().any(Option::is_some) {
            *array = substitute_leaves(array, &mut self.0.iter())?;
        }
        Ok(())
    }
}

fn substitute_leaves(
    array: &ArrayRef,
    dictionaries: &mut std::slice::Iter<Option<SharedDictionary>>,
) -> Result<ArrayRef, ArrowError> {
    if !array.data_type().is_nested() {
        return match dictionaries.next().and_then(Option::as_ref) {
            Some(shared) if array.as_any_dictionary_opt().is_some() => shared.substitute(array),
            _ => Ok(Arc::clone(array)),
        };
    }
    let data = array.to_data();
    let mut children = Vec::new();
    for child in data.child_data() {
        children.push(substitute_leaves(&make_array(child.clone()), dictionaries)?.into_data());
    }
    Ok(make_array(data.into_builder().child_data(children).build()?))
}
