//! Key-value metadata, and the rule for keys that no other module models: every input with rows
//! must have the key, with the same value.

use std::collections::BTreeSet;

use indexmap::IndexMap;

use crate::{Conflict, FileSemantics};

/// Prefixes of keys from which readers derive values or types. An error never suggests dropping one.
const SEMANTIC_KEY_PREFIXES: [&str; 14] = [
    "ARROW:",
    "PANDAS_ATTRS",
    "avro.schema",
    "fastparquet.",
    "geo",
    "huggingface",
    "iceberg.schema",
    "org.apache.spark.",
    "pandas",
    "parquet.avro.",
    "parquet.proto.",
    "pig.schema",
    "thrift.",
    "writer.",
];

/// The key under which R's arrow package stores classes and attributes.
const R_ATTRIBUTES_KEY: &str = "r";

/// One pair of key-value metadata, as it is stored. Neither part has to be UTF-8.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct KeyValue {
    /// The key.
    pub key: Vec<u8>,
    /// The value, which the format makes optional.
    pub value: Option<Vec<u8>>,
}

impl KeyValue {
    pub(crate) fn new(key: impl Into<Vec<u8>>, value: impl Into<Vec<u8>>) -> Self {
        Self { key: key.into(), value: Some(value.into()) }
    }

    /// The length of the key and the value.
    pub fn size_bytes(&self) -> usize {
        self.key.len() + self.value.as_ref().map_or(0, Vec::len)
    }
}

/// Returns the first value of `key`.
pub(crate) fn find_value<'a>(pairs: &'a [KeyValue], key: &str) -> Option<&'a [u8]> {
    pairs.iter().find(|pair| pair.key == key.as_bytes())?.value.as_deref()
}

pub(crate) fn is_semantic_key(key: &str) -> bool {
    key == R_ATTRIBUTES_KEY || SEMANTIC_KEY_PREFIXES.iter().any(|prefix| key.starts_with(prefix))
}

/// The pairs that one file has for one key. There are several only if the file repeats the key.
pub(crate) struct Occurrence<'a> {
    pub file: &'a FileSemantics,
    pub pairs: Vec<&'a KeyValue>,
}

impl<'a> Occurrence<'a> {
    pub fn value(&self) -> Option<&'a [u8]> {
        self.pairs.first()?.value.as_deref()
    }
}

/// Returns each key, in order of first appearance, with one [`Occurrence`] for each of `files`.
pub(crate) fn group_by_key<'a>(
    files: &[(&'a FileSemantics, &'a [KeyValue])],
) -> IndexMap<&'a [u8], Vec<Occurrence<'a>>> {
    let mut groups = IndexMap::<_, Vec<_>>::new();
    for (file_index, (_, pairs)) in files.iter().enumerate() {
        for pair in *pairs {
            let occurrences = groups.entry(&pair.key[..]).or_insert_with(|| {
                files.iter().map(|(file, _)| Occurrence { file, pairs: Vec::new() }).collect()
            });
            occurrences[file_index].pairs.push(pair);
        }
    }
    groups
}

/// Returns the pairs that all `occurrences` of `key` share. A file without rows may lack the key.
pub(crate) fn merge_equal_values(
    key: &[u8],
    occurrences: &[Occurrence],
) -> Result<Vec<KeyValue>, Box<Conflict>> {
    let first = occurrences.iter().find(|occurrence| !occurrence.pairs.is_empty());
    let first = first.expect("a key comes from some file");
    for other in occurrences {
        let detail = match &other.pairs[..] {
            pairs if pairs == first.pairs => continue,
            [] if !other.file.has_rows() => continue,
            [] => "only the first has it, so it may not describe the rows of the second",
            _ => "the values are not equal",
        };
        let key = String::from_utf8_lossy(key).into_owned();
        let paths = [first.file.path(), other.file.path()];
        let mut conflict = Conflict::new(format!("the metadata key {key:?}"), paths, detail.into());
        if !is_semantic_key(&key) {
            conflict.unrecognized_key = Some(key);
        }
        return Err(conflict);
    }
    Ok(first.pairs.iter().copied().cloned().collect())
}

/// Returns the unrecognized keys that would stop a merge of `files`.
pub fn find_conflicting_keys(files: &[&FileSemantics]) -> Vec<String> {
    let embedded_pairs = crate::table::collect_embedded_pairs(files);
    let outer: Vec<_> = files.iter().map(|file| (*file, file.key_values())).collect();
    let embedded: Vec<_> =
        files.iter().copied().zip(embedded_pairs.iter().map(Vec::as_slice)).collect();
    let mut keys = BTreeSet::new();
    for (key, occurrences) in group_by_key(&outer).iter().chain(&group_by_key(&embedded)) {
        if let Err(conflict) = merge_equal_values(key, occurrences) {
            keys.extend(conflict.unrecognized_key);
        }
    }
    keys.into_iter().collect()
}
