//! Chooses dictionary or PLAIN encoding once for each top-level string column of a table.
//!
//! fastparquet returns null for the PLAIN pages of such a column if any other page of the file or
//! directory is dictionary-encoded. Unless the inputs already mix the two, the output does not.

use std::collections::HashMap;

use parqtune_dataset::Problem;
use parqtune_pages::{Chunk, Unpacked};
use parquet::basic::{ConvertedType, Encoding};
use parquet::file::metadata::ColumnChunkMetaData;

use crate::Result;
use crate::encode::DictionaryUse;
use crate::job::Job;
use crate::job::settings::GROUP_ROWS;
use crate::table::Part;
use crate::table::distinct::dictionary_pays;

/// The fewest values from which [`dictionary_pays`] can reject a column of unique ones.
const SAMPLE_VALUES: usize = 8192;

/// Which encodings the data pages of some chunks use.
#[derive(Clone, Copy, Default)]
struct EncodingsInUse {
    dictionary: bool,
    plain: bool,
    other: bool,
}

impl EncodingsInUse {
    fn add(&mut self, chunk: &ColumnChunkMetaData) {
        if count_values(chunk) == 0 {
            return;
        }
        let data_pages = chunk.page_encoding_stats_mask();
        let mut has_dictionary = false;
        let mut has_plain = false;
        for encoding in data_pages.unwrap_or(chunk.encodings_mask()).encodings() {
            match encoding {
                Encoding::PLAIN_DICTIONARY | Encoding::RLE_DICTIONARY => has_dictionary = true,
                Encoding::PLAIN => has_plain = true,
                Encoding::DELTA_BYTE_ARRAY | Encoding::DELTA_LENGTH_BYTE_ARRAY => self.other = true,
                _ => {}
            }
        }
        self.dictionary |= has_dictionary;
        // In the chunk's own list, PLAIN may be the encoding of the dictionary page.
        self.plain |= has_plain && (data_pages.is_some() || !has_dictionary);
    }

    fn is_uniform(self) -> bool {
        !self.other && self.dictionary != self.plain
    }
}

/// Adds up to [`SAMPLE_VALUES`] of the values of `chunk` to a sample, as hashes.
fn sample_chunk(
    part: &Part,
    chunk: &ColumnChunkMetaData,
    hashes: &mut Vec<u64>,
) -> Result<(), Problem> {
    let mut pages = Unpacked::new(&*part.input.source()?, chunk)?;
    while hashes.len() < SAMPLE_VALUES
        && let Some(page) = pages.next_page()?
    {
        let indexes = page.indexes().flatten().take(SAMPLE_VALUES - hashes.len());
        hashes.extend(indexes.map(|index| xxhash_rust::xxh3::xxh3_64(page.table.get(index))));
    }
    Ok(())
}

/// The number of values in `chunk` that are not null, as far as its statistics tell.
fn count_values(chunk: &ColumnChunkMetaData) -> usize {
    let null_count = chunk.statistics().and_then(|statistics| statistics.null_count_opt());
    (chunk.num_values().max(0) as u64).saturating_sub(null_count.unwrap_or(0)) as usize
}

/// Whether a dictionary is likely to make a column smaller, judging by the dictionary of its largest
/// chunk, or else by its first values.
fn is_dictionary_smaller(chunks: &[(&Part, &ColumnChunkMetaData)]) -> Result<bool> {
    if let Some((part, chunk)) = chunks.iter().max_by_key(|(_, chunk)| chunk.uncompressed_size()) {
        let read_header = || Chunk::new(&*part.input.source()?, chunk)?.get_dictionary_len();
        let dictionary_len = read_header().map_err(|problem| part.error(problem))?;
        let value_count = count_values(chunk);
        if dictionary_len > 0 && dictionary_len <= value_count / 2 {
            return Ok(true);
        }
        if dictionary_len > 0 && (chunks.len() == 1 || value_count >= SAMPLE_VALUES) {
            return Ok(is_dictionary_smaller_for_sample(dictionary_len, value_count, chunks));
        }
    }
    let mut hashes = Vec::with_capacity(SAMPLE_VALUES);
    for (part, chunk) in chunks {
        if hashes.len() < SAMPLE_VALUES {
            sample_chunk(part, chunk, &mut hashes).map_err(|problem| part.error(problem))?;
        }
    }
    let value_count = hashes.len();
    hashes.sort_unstable();
    hashes.dedup();
    Ok(is_dictionary_smaller_for_sample(hashes.len(), value_count, chunks))
}

/// Extrapolates from `distinct_count` among `value_count` values of `chunks` to an output row group.
fn is_dictionary_smaller_for_sample(
    distinct_count: usize,
    value_count: usize,
    chunks: &[(&Part, &ColumnChunkMetaData)],
) -> bool {
    let total_count =
        chunks.iter().map(|(_, chunk)| count_values(chunk)).fold(0, usize::saturating_add);
    let group_value_count = total_count.min(GROUP_ROWS);
    if value_count < SAMPLE_VALUES || value_count >= group_value_count {
        return distinct_count <= value_count / 2;
    }
    dictionary_pays(distinct_count, value_count, group_value_count)
}

/// Sets [`DictionaryUse`] in the styles of every job's top-level string columns.
pub(crate) fn choose_string_encodings(jobs: &mut [Job]) -> Result<()> {
    // For each column, the index of each job that has it and its leaf index there.
    let mut columns = HashMap::<String, Vec<(usize, usize)>>::new();
    for (job_index, job) in jobs.iter().enumerate() {
        for leaf in &job.schema.leaves {
            let column = &leaf.leaf.descriptor;
            if column.converted_type() == ConvertedType::UTF8 && column.path().parts().len() == 1 {
                columns.entry(column.name().into()).or_default().push((job_index, leaf.leaf.index));
            }
        }
    }
    for leaves in columns.into_values() {
        let mut chunks = Vec::new();
        let mut encodings = EncodingsInUse::default();
        let mut is_categorical = false;
        for &(job_index, leaf) in &leaves {
            let job = &jobs[job_index];
            is_categorical |= job.schema.leaves[leaf].categories.is_some();
            for part in &job.parts {
                if let Some(chunk) = part.chunk(leaf) {
                    encodings.add(chunk);
                    chunks.push((part, chunk));
                }
            }
        }
        if !is_categorical && !encodings.is_uniform() {
            continue;
        }
        let dictionary_use = if is_categorical || is_dictionary_smaller(&chunks)? {
            DictionaryUse::Always
        } else {
            DictionaryUse::Never
        };
        for (job_index, leaf) in leaves {
            jobs[job_index].styles[leaf].dictionary_use = dictionary_use;
        }
    }
    Ok(())
}
