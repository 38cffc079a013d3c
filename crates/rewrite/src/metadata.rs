//! The metadata of one job's output, and the categories of its categorical columns.

use std::collections::BTreeSet;
use std::sync::Arc;

use parqtune_dataset::Reads;
use parqtune_semantics::{
    CategoricalColumn, CategorySource, KeyValue, SemanticsError, TableSemantics, read_categories,
};

use crate::encode::CategoryDictionary;
use crate::error::refuse;
use crate::input::InputTable;
use crate::schema::Conversion;
use crate::{Result, RewriteError};

/// The count that is assumed for a dictionary which is too large to be read as categories.
const UNKNOWN_CATEGORY_COUNT: usize = i32::MAX as usize;

impl From<SemanticsError> for RewriteError {
    fn from(error: SemanticsError) -> Self {
        match error {
            SemanticsError::File(error) => error.into(),
            SemanticsError::Conflict(conflict) => Self::Refused(match &conflict.unrecognized_key {
                Some(key) => format!(
                    "{conflict}. If none of your programs reads this key, --drop-metadata {key:?} leaves it out"
                ),
                None => conflict.to_string(),
            }),
            other => Self::Refused(other.to_string()),
        }
    }
}

pub(crate) struct Metadata {
    pub table: TableSemantics,
    /// The key-value metadata of each leaf's chunks.
    pub chunk_key_values: Vec<Vec<KeyValue>>,
    /// Each categorical leaf, and how many categories it has.
    pub category_counts: Vec<(usize, usize)>,
}

impl Metadata {
    /// Merges the inputs' metadata, and gives each categorical leaf of the schema its categories.
    pub fn merge(
        table: &mut InputTable,
        dropped_keys: &[String],
        notes: &mut Vec<String>,
    ) -> Result<Self> {
        let files: Vec<_> = table.semantics.iter().collect();
        let merged = TableSemantics::merge(&files, &table.schema.stored_footer, dropped_keys)?;
        notes.extend_from_slice(merged.notes());
        let mut chunk_key_values = Vec::new();
        for leaf in 0..table.schema.leaves.len() {
            let mut leaves = Vec::new();
            for (input, &file) in table.inputs.iter().zip(&files) {
                leaves.extend(input.origin(leaf).map(|origin| (file, origin.leaf)));
            }
            chunk_key_values.push(TableSemantics::merge_chunk_key_values(&leaves, dropped_keys)?);
        }
        Ok(Self { table: merged, chunk_key_values, category_counts: assign_categories(table)? })
    }
}

/// Sets the categories of each categorical leaf, and returns those leaves with their counts.
fn assign_categories(table: &mut InputTable) -> Result<Vec<(usize, usize)>> {
    let InputTable { schema, inputs, .. } = table;
    let columns: Vec<_> = inputs.iter().map(|i| CategoricalColumn::find_all(&i.footer)).collect();
    let mut categorical_leaves = BTreeSet::new();
    for (input, columns) in inputs.iter().zip(&columns).filter(|(_, c)| !c.is_empty()) {
        let stored_leaves: BTreeSet<_> = columns.iter().map(|column| column.leaf_index).collect();
        categorical_leaves.extend((0..schema.leaves.len()).filter(|&leaf| {
            input.origin(leaf).is_some_and(|origin| stored_leaves.contains(&origin.leaf))
        }));
    }
    let mut counts = Vec::new();
    for leaf_index in categorical_leaves {
        let leaf = &mut schema.leaves[leaf_index];
        let mut sources = Vec::new();
        let mut converted_input = None;
        for (input, columns) in inputs.iter().zip(&columns) {
            let origin = input.origin(leaf_index);
            let Some(origin) = origin.filter(|o| o.conversion != Conversion::Nulls) else {
                continue;
            };
            if origin.conversion != Conversion::Words || origin.form != leaf.form {
                converted_input = Some(input);
            }
            let column = CategoricalColumn::at_leaf(columns, origin.leaf);
            sources.push(CategorySource { path: &input.path, footer: &input.footer, column });
        }
        let categories = match converted_input {
            None => read_categories(&sources, &Reads::default())?,
            Some(input) if sources.iter().any(|source| source.column.is_declared) => refuse!(
                "{}: the categories of {} have another type than in other inputs; convert them first",
                input.path.display(),
                leaf.name()
            ),
            Some(_) => None,
        };
        counts
            .push((leaf_index, categories.as_ref().map_or(UNKNOWN_CATEGORY_COUNT, |c| c.count())));
        leaf.categories =
            categories.map(|categories| Arc::new(CategoryDictionary::new(categories, leaf.form)));
    }
    Ok(counts)
}
