//! The output's schema, and where each input has each of its leaves.

mod leaf_type;
mod union;

use std::sync::Arc;

use parqtune_dataset::{Footer, Leaf, Problem, Stored, describe_field};
use parqtune_prune::ColumnName;
use parqtune_semantics::{
    FileSemantics, IndexLabels, SchemaNode, decode_schema, describe_annotations,
};

use crate::Result;
use crate::encode::CategoryDictionary;
use crate::error::refuse;
use crate::table::form::Form;

#[derive(Clone, Debug)]
pub(crate) struct OutputLeaf {
    pub leaf: Leaf,
    pub form: Form,
    pub max_definition: u8,
    pub max_repetition: u8,
    /// The dictionary that readers take the column's categories from, if it is categorical.
    pub categories: Option<Arc<CategoryDictionary>>,
}

impl OutputLeaf {
    /// Readers disagree on the order of INT96, so it gets none either.
    pub fn has_bounds(&self) -> bool {
        self.leaf.is_ordered() && self.leaf.stored != Stored::Int96
    }

    pub fn name(&self) -> ColumnName {
        ColumnName(self.leaf.descriptor.path().parts().to_vec())
    }
}

/// How an input's stored values become the output's.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Conversion {
    /// They are copied, or widened from the origin's form if that is narrower.
    Words,
    /// The input's leaf has the null type, and only its levels are used.
    Nulls,
    /// Decimals get the output's width, and this many more decimal places.
    Decimal { stored: Stored, added_scale: u32 },
}

/// An input's leaf that holds one of the output's.
#[derive(Clone, Debug)]
pub(crate) struct Origin {
    pub leaf: usize,
    /// Its own form, which may be narrower.
    pub form: Form,
    pub conversion: Conversion,
    /// The output's definition level for each of its own, unless they are the same.
    pub definition_levels: Option<Arc<[u8]>>,
}

/// Where one input has the leaves of the output.
#[derive(Clone, Debug, Default)]
pub(crate) struct LeafSources {
    /// For each leaf, `None` if no column chunk of the input holds it.
    pub origins: Vec<Option<Origin>>,
    /// The leaf that holds the labels of the input's range index.
    pub index_column: Option<(usize, IndexLabels)>,
}

pub(crate) struct Schema {
    /// The list of elements, as it is written.
    pub encoded: Vec<u8>,
    pub leaves: Vec<OutputLeaf>,
    /// Whether it is a union of schemas that differ.
    pub is_union: bool,
    /// A footer with this schema and, unless it is a union, the Arrow types of the first input.
    pub footer: Arc<Footer>,
    /// A footer with this schema and no metadata.
    pub stored_footer: Arc<Footer>,
}

/// A file whose schema differs in its bytes from that of the file before it.
struct DistinctSchema<'a> {
    file: &'a FileSemantics,
    root: SchemaNode,
    /// The file's schema, decoded without its metadata.
    stored_footer: Arc<Footer>,
    /// How many consecutive files have it.
    file_count: usize,
}

impl<'a> DistinctSchema<'a> {
    fn new(files: &'a [FileSemantics]) -> Result<Self> {
        let file = &files[0];
        // The `parquet` crate reads past some corruption that a copy of the schema's bytes would keep.
        let stored_footer = decode_schema(file.encoded_schema())
            .ok()
            .filter(|copy| copy.metadata().file_metadata().schema().get_fields() == file.fields())
            .ok_or_else(|| Problem::Damaged("its schema is malformed".into()).at(file.path()))?;
        Ok(Self {
            file,
            root: file.schema_root()?,
            stored_footer: Arc::new(stored_footer),
            file_count: files.len(),
        })
    }

    fn has_same_fields(&self, other: &Self) -> bool {
        self.file.fields() == other.file.fields() && self.annotations().eq(other.annotations())
    }

    fn annotations(&self) -> impl Iterator<Item = String> {
        let fields = self.root.children.iter().zip(self.file.fields());
        fields.map(|(node, field)| describe_annotations(node, field))
    }

    /// Returns each top-level field's name and description.
    fn describe_fields(&self) -> Vec<(&str, String)> {
        let fields = self.file.fields().iter().zip(self.annotations());
        fields.map(|(field, suffix)| (field.name(), describe_field(field) + &suffix)).collect()
    }
}

/// Fails with the differences between two schemas.
fn refuse_differences<T>(first: &DistinctSchema, second: &DistinctSchema) -> Result<T> {
    let first_fields = first.describe_fields();
    let second_fields = second.describe_fields();
    let mut differences = Vec::new();
    for (name, description) in &first_fields {
        let column = ColumnName::from(*name);
        match second_fields.iter().find(|(other_name, _)| other_name == name) {
            Some((_, other)) if other == description => {}
            Some((_, other)) => differences.push(format!(
                "{column} is `{description}` in the first and `{other}` in the second"
            )),
            None => differences.push(format!("only the first has {column}")),
        }
    }
    for (name, _) in &second_fields {
        if first_fields.iter().all(|(other_name, _)| other_name != name) {
            differences.push(format!("only the second has {}", ColumnName::from(*name)));
        }
    }
    if differences.is_empty() {
        differences.push("their columns are in another order".into());
    }
    refuse!(
        "the schemas of {} and {} differ: {}. --union-schemas fills missing columns with nulls, and widens types where no value can change",
        first.file.path().display(),
        second.file.path().display(),
        differences.join("; ")
    )
}

impl Schema {
    /// Returns the schema that holds the rows of all `files`, and each file's [`LeafSources`].
    /// Their schemas must be equal unless they `may_differ`.
    pub fn unify(
        files: &[FileSemantics],
        may_differ: bool,
        notes: &mut Vec<String>,
    ) -> Result<(Self, Vec<LeafSources>)> {
        let runs = files.chunk_by(|a, b| a.encoded_schema() == b.encoded_schema());
        let distinct = runs.map(DistinctSchema::new).collect::<Result<Vec<_>>>()?;
        let first = &distinct[0];
        let (schema, origins) = match distinct[1..].iter().find(|s| !s.has_same_fields(first)) {
            None => {
                let schema = Self::new(
                    first.file.encoded_schema().to_vec(),
                    Arc::clone(first.file.schema_footer()),
                    Arc::clone(&first.stored_footer),
                );
                let origins = vec![schema.own_sources().origins; distinct.len()];
                (schema, origins)
            }
            Some(_) if may_differ => {
                let union = union::unify_schemas(&distinct, notes)?;
                let encoded = union.root.encode();
                let footer = decode_schema(&encoded).map_err(|e| e.at(first.file.path()))?;
                let footer = Arc::new(footer);
                let schema = Self::new(encoded, Arc::clone(&footer), footer);
                (Self { is_union: true, ..schema }, union.origins)
            }
            Some(other) => return refuse_differences(first, other),
        };
        let origins_by_file = distinct
            .iter()
            .zip(origins)
            .flat_map(|(distinct, origins)| std::iter::repeat_n(origins, distinct.file_count));
        let sources = files.iter().zip(origins_by_file).map(|(f, o)| separate_index_column(f, o));
        Ok((schema, sources.collect()))
    }

    fn new(encoded: Vec<u8>, footer: Arc<Footer>, stored_footer: Arc<Footer>) -> Self {
        let to_level = |level: i16| u8::try_from(level).expect("nesting has a lower limit");
        let output_leaf = |(leaf, _): (Leaf, _)| OutputLeaf {
            form: Form::of(&leaf),
            max_definition: to_level(leaf.descriptor.max_def_level()),
            max_repetition: to_level(leaf.descriptor.max_rep_level()),
            categories: None,
            leaf,
        };
        let leaves = footer.leaves().into_iter().map(output_leaf).collect();
        Self { encoded, leaves, is_union: false, footer, stored_footer }
    }

    /// The sources in a file that has this very schema.
    pub fn own_sources(&self) -> LeafSources {
        let origin = |leaf: &OutputLeaf| Origin {
            leaf: leaf.leaf.index,
            form: leaf.form,
            conversion: Conversion::Words,
            definition_levels: None,
        };
        LeafSources {
            origins: self.leaves.iter().map(origin).map(Some).collect(),
            index_column: None,
        }
    }

    /// The leaf that `name` means, which must have one value for each row.
    pub fn flat_leaf(&self, name: &ColumnName) -> Result<usize> {
        let resolved = name.resolve(self.footer.schema())?;
        let path: Vec<_> = resolved.iter().map(|(index, _)| *index).collect();
        match self.footer.leaf(&path).filter(|leaf| leaf.descriptor.max_rep_level() == 0) {
            Some(leaf) => Ok(leaf.index),
            None => refuse!(
                "{name} is nested; name a column, or a field of a struct, with one plain value for each row"
            ),
        }
    }
}

/// Replaces the origin of the index column, which comes after the file's stored leaves.
fn separate_index_column(file: &FileSemantics, mut origins: Vec<Option<Origin>>) -> LeafSources {
    let stored_leaf_count = file.footer().metadata().file_metadata().schema_descr().num_columns();
    let mut index_column = None;
    if let Some(labels) = file.index_labels() {
        for (output_leaf, origin) in origins.iter_mut().enumerate() {
            if origin.take_if(|origin| origin.leaf == stored_leaf_count).is_some() {
                index_column = Some((output_leaf, labels));
            }
        }
    }
    LeafSources { origins, index_column }
}
