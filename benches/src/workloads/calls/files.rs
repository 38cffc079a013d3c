//! `parqtune-pages`, and the jobs that read every page of a file.

use std::fs::File;
use std::path::PathBuf;

use anyhow::Result;
use arrow_array::RecordBatch;
use arrow_ord::sort::sort_to_indices;
use arrow_select::concat::concat_batches;
use arrow_select::take::take_record_batch;
use parqtune_dataset::{ParquetFile, find};
use parqtune_measure::Role;
use parqtune_pages::{Content, PageWriter, Unpacked, bit_width, encode_runs};
use parqtune_profile::{Processor, profile};
use parqtune_rewrite::{Layout, Rewrite};
use parqtune_scan::{Options, Scan};
use parqtune_verify::{RowOrder, Threads, check_claims, compare};
use parquet::arrow::arrow_reader::{ParquetRecordBatchReader, ParquetRecordBatchReaderBuilder};
use parquet::column::reader::get_typed_column_reader;
use parquet::data_type::Int64Type;
use parquet::file::reader::{FileReader, SerializedFileReader};

use super::{Orders, Printed, call};
use crate::advice::advise;
use crate::fixtures::OneFile;
use crate::fixtures::files::{snappy, write};
use crate::fixtures::oddities::Oddity;
use crate::harness::{Batches, Checked, Outcome, Workload};

fn on_orders(name: &str, about: &str) -> Workload<OneFile> {
    call(name, about, |rows, context| OneFile::of(Oddity::Orders, rows, context))
}

fn parquets_reader(path: &PathBuf) -> Result<ParquetRecordBatchReader> {
    Ok(ParquetRecordBatchReaderBuilder::try_new(File::open(path)?)?
        .with_batch_size(8192)
        .build()?)
}

/// A job that no library does, beside the time that the `parquet` crate takes to read the file.
fn job<T: std::fmt::Debug + 'static>(
    name: &str,
    about: &str,
    run: fn(&OneFile) -> Result<T>,
) -> Workload {
    on_orders(name, about)
        .variant("after", Role::After, move |file| run(file).map(Printed))
        .variant("parquet-read", Role::Floor, |file| parquets_reader(&file.path).map(Batches))
        .done()
}

fn scanned() -> Workload {
    on_orders("scan", "`Scan::batches` of every row and column.")
        .variant("after", Role::After, |file| {
            let options = Options { threads: 1, ..Options::default() };
            anyhow::Ok(Batches(Scan::plan(&[&file.path], options)?.batches()))
        })
        .variant("parquet", Role::Peer, |file| parquets_reader(&file.path).map(Batches))
        .done()
}

fn unpacked() -> Workload {
    const CUSTOMER: usize = 1;
    on_orders("unpack", "Sum o_custkey through `Unpacked`.")
        .variant("after", Role::After, |file| {
            let (file, mut sum) = (ParquetFile::open(&file.path)?, 0);
            for group in file.footer().metadata().row_groups() {
                let mut pages = Unpacked::new(file.source(), group.column(CUSTOMER))?;
                while let Some(page) = pages.next_page()? {
                    let table = page.table.data().as_chunks().0;
                    sum += page
                        .indexes()
                        .flatten()
                        .map(|at| i64::from_le_bytes(table[at]))
                        .sum::<i64>();
                }
            }
            anyhow::Ok(Printed(sum))
        })
        .variant("parquet", Role::Peer, |file| {
            let (file, mut sum) = (SerializedFileReader::new(File::open(&file.path)?)?, 0);
            let (mut values, mut levels) = (Vec::new(), Vec::new());
            for group in 0..file.num_row_groups() {
                let column = file.get_row_group(group)?.get_column_reader(CUSTOMER)?;
                let mut column = get_typed_column_reader::<Int64Type>(column);
                while column.read_records(8192, Some(&mut levels), None, &mut values)?.0 > 0 {
                    sum += values.drain(..).sum::<i64>();
                    levels.clear();
                }
            }
            anyhow::Ok(Printed(sum))
        })
        .done()
}

fn packed() -> Workload {
    const PAGE_ROWS: usize = 20_000;
    let codes = |orders: &Orders| {
        let codes = arrow_cast::cast(orders.column("o_custkey"), &arrow_schema::DataType::UInt32)?;
        anyhow::Ok(codes.to_data().buffer::<u32>(0).to_vec())
    };
    call("pack", "o_custkey as codes, through `encode_runs` and `PageWriter`.", Orders::new)
        .prepared("after", Role::After, move |orders| {
            let codes = codes(orders)?;
            let width = bit_width(codes.iter().copied().max().unwrap_or(1));
            Ok(move || {
                let (mut writer, mut page) = (
                    PageWriter::new("uncompressed".parse().map_err(anyhow::Error::msg)?, false),
                    vec![width as u8],
                );
                for codes in codes.chunks(PAGE_ROWS) {
                    page.truncate(1);
                    encode_runs(codes, width, &mut page);
                    writer.push(Content::Codes, codes.len(), &page)?;
                }
                anyhow::Ok(writer.bytes)
            })
        })
        .prepared("copying", Role::Floor, move |orders| {
            let codes = codes(orders)?;
            Ok(move || Vec::from_iter(codes.iter().flat_map(|code| code.to_le_bytes())))
        })
        .done()
}

/// A file that was written, and is removed for the next run.
struct Written(PathBuf);

impl<F> Outcome<F> for Written {
    fn drain(self) -> Result<()> {
        Ok(std::fs::remove_file(self.0)?)
    }

    fn check(self, fixture: &F) -> Result<Checked> {
        let checked = Batches(parquets_reader(&self.0)?).check(fixture)?;
        Outcome::<F>::drain(self).map(|()| checked)
    }
}

fn rewritten() -> Workload {
    let out = |file: &OneFile| file.context.folder.join("out.parquet");
    on_orders("rewrite", "`Rewrite` by o_orderkey desc, sync included.")
        .variant("after", Role::After, move |file| {
            let layout = Layout { order: "o_orderkey desc".parse()?, ..Layout::default() };
            let options = parqtune_rewrite::Options { layout, threads: 1, ..Default::default() };
            Rewrite::plan(&[&file.path], out(file), options)?.run()?;
            anyhow::Ok(Written(out(file)))
        })
        .variant("arrow", Role::Peer, move |file| {
            let batches = parquets_reader(&file.path)?.collect::<Result<Vec<RecordBatch>, _>>()?;
            let table = concat_batches(batches[0].schema_ref(), &batches)?;
            let descending = arrow_schema::SortOptions::default().desc();
            let order = sort_to_indices(table.column(0), Some(descending), None)?;
            write(&out(file), snappy(), [Ok(take_record_batch(&table, &order)?)].into_iter())?;
            File::open(out(file))?.sync_all()?;
            anyhow::Ok(Written(out(file)))
        })
        .done()
}

pub(super) fn workloads() -> Vec<Workload> {
    vec![
        unpacked(),
        packed(),
        scanned(),
        rewritten(),
        job("check-claims", "`check_claims`.", |file| {
            Ok(check_claims(&ParquetFile::open(&file.path)?, Threads::One)?)
        }),
        job("compare", "`compare` of the file with itself, which reads it twice.", |file| {
            let found = find(&[&file.path])?;
            Ok(compare(&found, &found, RowOrder::Ignored, Threads::One)?)
        }),
        job("profile", "`profile` with every processor.", |file| {
            let columns = profile(&[&file.path], &Processor::ALL, 1)?.columns;
            Ok(Vec::from_iter(columns.into_iter().map(|column| column.summary.range)))
        }),
        job("advise", "`Advisor` for a lookup and a range.", |file| {
            let sql = "select * from t where o_custkey = 7; \
                select o_totalprice from t where o_orderdate < '1992-03-01'";
            let best = advise(&file.path, sql, 1)?.2.best;
            Ok(Vec::from_iter(best.iter().map(|best| best.layout.to_toml())))
        }),
    ]
}
