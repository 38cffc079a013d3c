//! What the footers of some files say about each of their columns.

use std::collections::{BTreeSet, HashMap};

use arrow_schema::DataType;
use parqtune_prune::{ColumnName, Summary, Value};
use parquet::basic::CompressionCodec;
use parquet::schema::printer::print_schema;
use parquet::schema::types::Type;

use crate::{Evidence, Footer, chunk_range, has_bloom_filter, has_column_index};

/// One column chunk.
#[derive(Clone, Debug)]
pub struct ChunkDescription<'a> {
    /// Its row group, counted through all files.
    pub row_group: usize,
    /// Its size in the file.
    pub bytes: u64,
    /// What can be believed about its values.
    pub summary: Summary<'a>,
    /// Whether it has a column index from a writer that is trusted.
    pub has_page_index: bool,
    /// Whether it has a bloom filter from a writer that is trusted.
    pub has_bloom_filter: bool,
}

impl ChunkDescription<'_> {
    /// Whether its statistics can rule it out: it has both bounds, or is known to be all null.
    pub fn has_statistics(&self) -> bool {
        (self.summary.min.is_some() && self.summary.max.is_some())
            || self.summary.null_count == self.summary.row_count
    }
}

/// One leaf column, in all the files that have it with this type.
#[derive(Clone, Debug)]
pub struct ColumnDescription<'a> {
    /// Its path.
    pub name: ColumnName,
    /// The Arrow type of its values.
    pub data_type: DataType,
    /// The codecs of its chunks.
    pub codecs: BTreeSet<String>,
    /// The encodings of their values and levels.
    pub encodings: BTreeSet<String>,
    /// Its chunks, in file order.
    pub chunks: Vec<ChunkDescription<'a>>,
}

impl ColumnDescription<'_> {
    /// The share of pairs of row groups whose ranges overlap: 0 if the column is sorted, and 1 if its
    /// bounds tell no two apart. `None` with fewer than two ranges.
    pub fn overlap(&self) -> Option<f64> {
        let ranges =
            self.chunks.iter().filter_map(|chunk| chunk.summary.min.zip(chunk.summary.max));
        let (mins, mut maxes): (Vec<Value>, Vec<Value>) =
            ranges.filter(|(min, max)| min <= max).unzip();
        maxes.sort_by(|a, b| a.partial_cmp(b).expect("one column's values compare"));
        let disjoint_pairs: usize =
            mins.iter().map(|min| maxes.partition_point(|max| max < min)).sum();
        let pairs = mins.len() * mins.len().saturating_sub(1) / 2;
        (pairs > 0).then(|| 1.0 - disjoint_pairs as f64 / pairs as f64)
    }
}

/// Describes each leaf column, in the order in which they first appear.
pub fn describe<'a>(footers: impl IntoIterator<Item = &'a Footer>) -> Vec<ColumnDescription<'a>> {
    let (mut columns, mut places, mut first_group) = (Vec::new(), HashMap::new(), 0);
    for footer in footers {
        for (leaf, data_type) in footer.leaves() {
            let name = ColumnName(leaf.descriptor.path().parts().to_vec());
            let place = *places.entry((name.clone(), data_type.clone())).or_insert_with(|| {
                columns.push(ColumnDescription {
                    name,
                    data_type,
                    codecs: BTreeSet::new(),
                    encodings: BTreeSet::new(),
                    chunks: Vec::new(),
                });
                columns.len() - 1
            });
            let (column, mut last_form): (&mut ColumnDescription, _) = (&mut columns[place], None);
            let trusts_page_index = leaf.check_evidence(Evidence::PageIndex).is_ok();
            let trusts_bloom_filter = leaf.check_evidence(Evidence::BloomFilter).is_ok();
            for (group, row_group) in footer.metadata().row_groups().iter().zip(first_group..) {
                let chunk = group.column(leaf.index);
                let form = (chunk.compression_codec(), *chunk.encodings_mask());
                if last_form.replace(form) != Some(form) {
                    column.codecs.insert(match form.0 {
                        CompressionCodec::LZO if footer.repairs.has_unknown_codec => {
                            "unknown".to_owned()
                        }
                        codec => format!("{codec:?}").to_lowercase(),
                    });
                    column.encodings.extend(
                        chunk.encodings().map(|encoding| encoding.to_string().to_lowercase()),
                    );
                }
                let mut summary = leaf.summary(group);
                if leaf.descriptor.max_rep_level() > 0 {
                    // A repeated leaf counts entries, not rows.
                    summary.row_count = chunk.num_values().try_into().ok();
                }
                column.chunks.push(ChunkDescription {
                    row_group,
                    bytes: chunk_range(chunk).map_or(0, |range| range.end - range.start),
                    summary,
                    has_page_index: trusts_page_index && has_column_index(chunk),
                    has_bloom_filter: trusts_bloom_filter && has_bloom_filter(chunk),
                });
            }
        }
        first_group += footer.metadata().num_row_groups();
    }
    columns
}

/// A field as Parquet's schema language has it, on one line.
pub fn describe_field(field: &Type) -> String {
    let mut text = Vec::new();
    print_schema(&mut text, field);
    let words: Vec<_> =
        str::from_utf8(&text).expect("a schema is text").split_whitespace().collect();
    words.join(" ").trim_end_matches(';').to_owned()
}
