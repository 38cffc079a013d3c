//! Every data page, from its header and the page index.

use anyhow::Result;
use parqtune_dataset::{PageOffsets, PageStatistics, ParquetFile, Reads};
use parqtune_pages::{Chunk, or_encrypted};
use parqtune_prune::{ColumnName, Summary};
use parqtune_scan::OpenFile;
use parqtune_text::text_table;
use parqtune_text::units::{bytes, count};
use serde::Serialize;

use super::values::{shortened, text};

#[derive(Serialize)]
pub struct Page {
    row_group: usize,
    column: String,
    /// Values and nulls, which in a flat column are rows.
    entries: usize,
    is_dictionary_coded: bool,
    has_checksum: bool,
    bytes: u64,
    uncompressed_bytes: usize,
    min: Option<String>,
    max: Option<String>,
}

pub fn list(files: &[OpenFile]) -> Result<Vec<Page>> {
    let (mut pages, mut row_group) = (Vec::new(), 0);
    for OpenFile { found, footer, .. } in files {
        let file = ParquetFile::reopen(&found.path, footer, &Reads::default())?.with_page_indexes();
        let leaves = footer.leaves();
        let name_file = |problem| file.error(or_encrypted(problem, file.source()));
        for group in footer.metadata().row_groups() {
            for (leaf, data_type) in &leaves {
                let offsets = PageOffsets::read(file.source(), group, leaf.index);
                let statistics = offsets
                    .as_ref()
                    .and_then(|offsets| PageStatistics::read(file.source(), group, leaf, offsets));
                let mut chunk =
                    Chunk::new(file.source(), group.column(leaf.index)).map_err(name_file)?;
                for number in 0.. {
                    let Some(page) = chunk.next_page().map_err(name_file)? else {
                        break;
                    };
                    let indexed =
                        statistics.as_ref().filter(|statistics| number < statistics.page_count());
                    let summary = indexed.map_or(Summary::UNKNOWN, |statistics| {
                        statistics.summary(leaf, number, page.entry_count())
                    });
                    let [min, max] = [summary.min, summary.max]
                        .map(|side| side.map(|value| text(value, data_type)));
                    pages.push(Page {
                        row_group,
                        column: ColumnName(leaf.descriptor.path().parts().to_vec()).to_string(),
                        entries: page.entry_count(),
                        is_dictionary_coded: page.is_coded(),
                        has_checksum: page.has_checksum(),
                        bytes: page.body.end - page.offset,
                        uncompressed_bytes: page.uncompressed_bytes(),
                        min,
                        max,
                    });
                }
            }
            row_group += 1;
        }
    }
    Ok(pages)
}

pub fn table(pages: Vec<Page>) -> String {
    let row = |page: Page| {
        let [min, max] =
            [page.min, page.max].map(|side| side.map_or("-".to_owned(), |text| shortened(&text)));
        let [coded, checked] = [page.is_dictionary_coded, page.has_checksum]
            .map(|has| if has { "yes" } else { "no" }.to_owned());
        let sizes =
            [count(page.entries as u64), bytes(page.bytes), bytes(page.uncompressed_bytes as u64)];
        [page.row_group.to_string(), page.column, min, max, coded, checked]
            .into_iter()
            .chain(sizes)
            .collect()
    };
    let header = [
        "row group",
        "column",
        "min",
        "max",
        "dictionary",
        "checksum",
        "entries",
        "size",
        "uncompressed",
    ];
    text_table(&header, pages.into_iter().map(row), 6)
}
