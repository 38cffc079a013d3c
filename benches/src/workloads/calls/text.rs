//! `parqtune-export`.

use anyhow::Result;
use arrow_array::RecordBatch;
use arrow_ipc::writer::StreamWriter;
use parqtune_export::{Format, scrubbed};
use parqtune_measure::{Inputs, Role};

use super::{Orders, call};
use crate::harness::{Batches, Context, Fixture, Workload, hash_batches};

/// Orders in batches that each hold only their own strings, as a reader gives them.
struct Stream(Vec<RecordBatch>);

impl Stream {
    fn new(rows: usize, context: &Context) -> Result<Self> {
        let Orders(table) = Orders::new(rows, context)?;
        let batch = |at| scrubbed(&table.slice(at, 8192.min(rows - at)));
        Ok(Self((0..rows).step_by(8192).map(batch).collect::<Result<_, _>>()?))
    }
}

impl Fixture for Stream {
    fn rows(&self) -> usize {
        self.0.iter().map(RecordBatch::num_rows).sum()
    }

    fn inputs(&self) -> Result<Inputs> {
        Ok([("orders".to_owned(), hash_batches(&self.0))].into())
    }
}

fn written(name: &str, format: Format) -> Workload<Stream> {
    call(&format!("export/{name}"), &format!("`Format::write` as {name}."), Stream::new).variant(
        "after",
        Role::After,
        move |orders| {
            let mut out = Vec::new();
            format.write(
                &orders.0[0].schema(),
                orders.0.iter().cloned().map(anyhow::Ok),
                1,
                &mut out,
            )?;
            anyhow::Ok(out)
        },
    )
}

fn arrows_csv(orders: &Stream) -> Result<Vec<u8>> {
    let mut writer = arrow_csv::Writer::new(Vec::new());
    orders.0.iter().try_for_each(|batch| writer.write(batch))?;
    Ok(writer.into_inner())
}

fn arrows_json(orders: &Stream) -> Result<Vec<u8>> {
    let mut writer = arrow_json::LineDelimitedWriter::new(Vec::new());
    orders.0.iter().try_for_each(|batch| writer.write(batch))?;
    writer.finish()?;
    Ok(writer.into_inner())
}

fn arrows_ipc(orders: &Stream) -> Result<Vec<u8>> {
    let mut writer = StreamWriter::try_new(Vec::new(), &orders.0[0].schema())?;
    orders.0.iter().try_for_each(|batch| writer.write(batch))?;
    Ok(writer.into_inner()?)
}

pub(super) fn workloads() -> Vec<Workload> {
    let scrubs = call("scrubbed", "`scrubbed` on batches of 8,192 rows.", Stream::new)
        .variant("after", Role::After, |orders| Batches(orders.0.iter().map(scrubbed)))
        .variant("arrow-ipc-writer", Role::Floor, arrows_ipc);
    vec![
        written("csv", Format::Csv).variant("arrow", Role::Peer, arrows_csv).done(),
        written("jsonl", Format::Jsonl).variant("arrow", Role::Peer, arrows_json).done(),
        written("arrow", Format::Arrow).variant("arrow", Role::Peer, arrows_ipc).done(),
        written("table", Format::Table)
            .variant("arrow-csv", Role::Floor, arrows_csv)
            .counted(&[1500])
            .done(),
        scrubs.done(),
    ]
}
