//! `parqtune-dataset`, and the parts of other crates that read no data page.

use std::fs::File;

use anyhow::{Context as _, Result};
use arrow_array::Int64Array;
use arrow_ord::cmp::gt_eq;
use parqtune_dataset::{PageOffsets, PageStatistics, ParquetFile, describe, find};
use parqtune_measure::Role;
use parqtune_pages::{BloomFilter, bloom_hash};
use parqtune_prune::Filter;
use parqtune_scan::{Options, Scan};
use parquet::arrow::arrow_reader::statistics::StatisticsConverter;
use parquet::arrow::arrow_reader::{ArrowReaderMetadata, ArrowReaderOptions};
use parquet::bloom_filter::Sbbf;
use parquet::file::metadata::PageIndexPolicy;

use super::{Printed, call};
use crate::fixtures::OneFile;
use crate::fixtures::oddities::Oddity;
use crate::harness::Workload;

const CONDITION: &str = "bytes >= 900000";

fn on(oddity: Oddity, name: &str, about: &str) -> Workload<OneFile> {
    call(name, about, move |rows, context| OneFile::of(oddity, rows, context))
}

fn parquets_footer(file: &OneFile, index: PageIndexPolicy) -> Result<ArrowReaderMetadata> {
    let options = ArrowReaderOptions::new().with_page_index_policy(index);
    Ok(ArrowReaderMetadata::load(&File::open(&file.path)?, options)?)
}

fn parquets_groups(file: &OneFile) -> Result<Printed<usize>> {
    Ok(Printed(parquets_footer(file, PageIndexPolicy::Skip)?.metadata().num_row_groups()))
}

fn found() -> Workload {
    on(Oddity::Files, "find", "`find` in a folder with a file for each 100 rows.")
        .variant("after", Role::After, |folder| anyhow::Ok(Printed(find(&[&folder.path])?.len())))
        .variant("sorted-listing", Role::Floor, |folder| {
            let paths = folder.path.read_dir()?.map(|entry| Ok(entry?.path()));
            let mut paths = paths.collect::<Result<Vec<_>>>()?;
            paths.sort();
            anyhow::Ok(Printed(paths.len()))
        })
        .done()
}

fn opened() -> Workload {
    on(Oddity::Groups, "open", "`ParquetFile::open`, with a row group for each 100 rows.")
        .variant("after", Role::After, |file| {
            anyhow::Ok(Printed(ParquetFile::open(&file.path)?.footer().metadata().num_row_groups()))
        })
        .variant("parquet", Role::Peer, parquets_groups)
        .done()
}

fn described() -> Workload {
    on(Oddity::Groups, "describe", "Open and `describe`, with a row group for each 100 rows.")
        .variant("after", Role::After, |file| {
            let file = ParquetFile::open(&file.path)?;
            let columns = describe([&**file.footer()]);
            anyhow::Ok(Printed(Vec::from_iter(columns.iter().map(|column| column.overlap()))))
        })
        .variant("parquet-footer", Role::Floor, parquets_groups)
        .done()
}

fn explained() -> Workload {
    let about = format!("`Scan::explain` for {CONDITION}, with a row group for each 100 rows.");
    on(Oddity::Groups, "explain", &about)
        .variant("after", Role::After, |file| {
            let (predicate, threads) = (Some(CONDITION.parse()?), file.context.settings.threads);
            let scan =
                Scan::plan(&[&file.path], Options { predicate, threads, ..Options::default() })?;
            anyhow::Ok(Printed(scan.explain()?.funnel.rows))
        })
        .variant("parquet-footer", Role::Floor, parquets_groups)
        .done()
}

fn pruned() -> Workload {
    let about = format!("`prune_row_groups` for {CONDITION}, with a row group for each 100 rows.");
    on(Oddity::Groups, "prune", &about)
        .prepared("after", Role::After, |file| {
            let file = ParquetFile::open(&file.path)?;
            let filter = Filter::bind(&CONDITION.parse()?, file.schema())?;
            Ok(move || file.footer().prune_row_groups(&filter))
        })
        .prepared("parquet", Role::Peer, |file| {
            let footer = parquets_footer(file, PageIndexPolicy::Skip)?;
            Ok(move || {
                let highest = StatisticsConverter::try_new(
                    "bytes",
                    footer.schema(),
                    footer.parquet_schema(),
                )?
                .row_group_maxes(footer.metadata().row_groups())?;
                anyhow::Ok(gt_eq(&highest, &Int64Array::new_scalar(900_000))?.into_parts().0)
            })
        })
        .done()
}

fn indexed() -> Workload {
    let about = "Open, and read every page index, with a row group for each 100 rows.";
    on(Oddity::Groups, "page-index", about)
        .variant("after", Role::After, |file| {
            let file = ParquetFile::open(&file.path)?.with_page_indexes();
            let (leaves, mut pages) = (file.footer().leaves(), 0);
            for group in file.footer().metadata().row_groups() {
                for (leaf, _) in &leaves {
                    let statistics =
                        PageOffsets::read(file.source(), group, leaf.index).and_then(|offsets| {
                            PageStatistics::read(file.source(), group, leaf, &offsets)
                        });
                    pages += statistics.context("an index is missing")?.page_count();
                }
            }
            anyhow::Ok(Printed(pages))
        })
        .variant("parquet", Role::Peer, |file| {
            let footer = parquets_footer(file, PageIndexPolicy::Required)?;
            let (metadata, mut pages) = (footer.metadata(), 0);
            for group in 0..metadata.num_row_groups() {
                let index = metadata.page_index_for_row_group(group);
                for leaf in 0..footer.parquet_schema().num_columns() {
                    pages += index.column_index(leaf).context("an index is missing")?.num_pages();
                }
            }
            anyhow::Ok(Printed(pages))
        })
        .done()
}

fn probed() -> Workload {
    const USERS: [i64; 4] = [7, 4096, 123_456, 999_999];
    let of_users = |file: &ParquetFile| file.footer().metadata().row_group(0).column(1).clone();
    on(Oddity::Bloom, "bloom", "`BloomFilter::may_hold` for four values of user_id.")
        .prepared("after", Role::After, move |file| {
            let file = ParquetFile::open(&file.path)?;
            let chunk = of_users(&file);
            Ok(move || {
                let hashes = USERS.map(|user| bloom_hash(&user.to_le_bytes()));
                BloomFilter::of(file.source(), &chunk)
                    .and_then(|filter| filter.may_hold(file.source(), &hashes))
                    .context("there is no filter")
            })
        })
        .prepared("parquet", Role::Peer, move |file| {
            let (chunk, file) =
                (of_users(&ParquetFile::open(&file.path)?), File::open(&file.path)?);
            Ok(move || {
                let filter = Sbbf::read_from_column_chunk(&chunk, &file)?;
                let filter = filter.context("there is no filter")?;
                anyhow::Ok(USERS.map(|user| filter.check(&user)).to_vec())
            })
        })
        .done()
}

pub(super) fn workloads() -> Vec<Workload> {
    vec![found(), opened(), described(), explained(), pruned(), indexed(), probed()]
}
