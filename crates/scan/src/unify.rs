//! The common schema of files whose schemas differ.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use arrow_schema::{Field, FieldRef};
use parqtune_dataset::{FieldConflict, identify_fields, widen_field};
use parqtune_prune::ColumnName;

use crate::{OpenFile, ScanError};

/// A column whose types in two files have no common type. It is an error only if a scan uses it.
pub(crate) struct ColumnConflict {
    conflict: FieldConflict,
    files: [PathBuf; 2],
}

impl ColumnConflict {
    pub fn to_error(&self) -> ScanError {
        ScanError::Conflict {
            column: ColumnName(self.conflict.path.clone()).to_string(),
            types: Box::new([self.conflict.left.clone(), self.conflict.right.clone()]),
            files: Box::new(self.files.clone()),
        }
    }
}

/// Matches columns by name, in the order in which they first appear. Returns the common fields,
/// and the conflicts by the index of their field.
pub(crate) fn unify_schemas(files: &[OpenFile]) -> (Vec<FieldRef>, HashMap<usize, ColumnConflict>) {
    let mut versions: Vec<Vec<(&Path, &FieldRef)>> = Vec::new();
    let mut indices = HashMap::new();
    let mut schema_count = 0;
    for run in files.chunk_by(|a, b| a.footer.schema().fields() == b.footer.schema().fields()) {
        schema_count += 1;
        let fields = run[0].footer.schema().fields();
        for (identity, field) in identify_fields(fields).zip(fields) {
            let index = *indices.entry(identity).or_insert(versions.len());
            if index == versions.len() {
                versions.push(Vec::new());
            }
            versions[index].push((&run[0].found.path, field));
        }
    }

    let mut fields = Vec::with_capacity(versions.len());
    let mut conflicts = HashMap::new();
    for (index, versions) in versions.iter().enumerate() {
        let mut field = unify_column(versions).unwrap_or_else(|conflict| {
            conflicts.insert(index, *conflict);
            FieldRef::clone(versions[0].1)
        });
        if versions.len() < schema_count {
            field = Field::clone(&field).with_nullable(true).into();
        }
        fields.push(field);
    }
    (fields, conflicts)
}

fn unify_column(versions: &[(&Path, &FieldRef)]) -> Result<FieldRef, Box<ColumnConflict>> {
    let mut common = FieldRef::clone(versions[0].1);
    for (index, (path, field)) in versions.iter().enumerate().skip(1) {
        let conflict = match widen_field(&common, field) {
            Ok(widened) => {
                common = widened.into();
                continue;
            }
            Err(conflict) => conflict,
        };
        // The message names a file that conflicts with this one by itself, if there is one.
        let direct = versions[..index].iter().find_map(|(earlier_path, earlier)| {
            Some((*earlier_path, widen_field(earlier, field).err()?))
        });
        let (earlier_path, conflict) = direct.unwrap_or((versions[index - 1].0, conflict));
        let files = [earlier_path.to_owned(), path.to_path_buf()];
        return Err(Box::new(ColumnConflict { conflict, files }));
    }
    Ok(common)
}
