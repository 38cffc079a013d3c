//! `SortPreservingMergeExec`'s merge, and `SortExec`'s top-k.

use std::sync::Arc;

use anyhow::{Context, Result};
use arrow_array::RecordBatch;
use arrow_schema::{Schema, SortOptions};
use datafusion_execution::memory_pool::MemoryConsumer;
use datafusion_execution::{SendableRecordBatchStream, TaskContext};
use datafusion_physical_expr::expressions::Column;
use datafusion_physical_expr::{LexOrdering, PhysicalSortExpr};
use datafusion_physical_plan::ExecutionPlan;
use datafusion_physical_plan::metrics::{BaselineMetrics, ExecutionPlanMetricsSet};
use datafusion_physical_plan::sorts::sort::SortExec;
use datafusion_physical_plan::sorts::streaming_merge::StreamingMergeBuilder;
use datafusion_physical_plan::stream::RecordBatchStreamAdapter;
use datafusion_physical_plan::test::TestMemoryExec;
use futures::StreamExt;
use parqtune_benches::harness::{Batches, Workload};
use parqtune_benches::workloads::merge::{BATCH_ROWS, Runs};
use parqtune_benches::workloads::sort::Tables;
use parqtune_compare::{Direction, KeyOrder, NullPlacement};
use parqtune_measure::Role;
use tokio::runtime::{Builder, Runtime};

use crate::NAME;

fn ordering(schema: &Schema, by: &[(usize, KeyOrder)]) -> Result<LexOrdering> {
    let key = |&(column, order): &(usize, KeyOrder)| {
        let options = SortOptions::new(
            order.direction == Direction::Descending,
            order.nulls == NullPlacement::First,
        );
        PhysicalSortExpr::new(Arc::new(Column::new(schema.field(column).name(), column)), options)
    };
    LexOrdering::new(by.iter().map(key)).context("there is no key")
}

fn runtime() -> Result<&'static Runtime> {
    Ok(Box::leak(Box::new(Builder::new_current_thread().build()?)))
}

fn pulled(
    runtime: &Runtime,
    mut stream: SendableRecordBatchStream,
) -> Batches<impl Iterator<Item = Result<RecordBatch>>> {
    Batches(std::iter::from_fn(move || Some(runtime.block_on(stream.next())?.map_err(Into::into))))
}

pub fn add_to(workload: &mut Workload) {
    if !workload.declaration.family.starts_with("compare/")
        && !workload.declaration.family.ends_with("/threads")
    {
        // The merge is built directly, which spares it the operator's tasks and channels.
        workload.add(NAME, Role::Peer, |runs: &'static Runs| {
            let (runtime, context, schema) =
                (runtime()?, TaskContext::default(), runs.inputs[0].schema());
            let ordering = ordering(&schema, &runs.by)?;
            Ok(move || {
                let streams = runs.streams().map(|batches| {
                    Box::pin(RecordBatchStreamAdapter::new(
                        schema.clone(),
                        futures::stream::iter(batches.map(Ok)),
                    )) as _
                });
                let merged = StreamingMergeBuilder::new()
                    .with_streams(streams.collect())
                    .with_schema(schema.clone())
                    .with_expressions(&ordering)
                    .with_metrics(BaselineMetrics::new(&ExecutionPlanMetricsSet::new(), 0))
                    .with_batch_size(BATCH_ROWS)
                    .with_reservation(MemoryConsumer::new("merge").register(context.memory_pool()))
                    .with_round_robin_tie_breaker(false)
                    .build()?;
                anyhow::Ok(pulled(runtime, merged))
            })
        });
    }
    if workload.declaration.family.starts_with("sort/top") {
        workload.add(NAME, Role::Peer, |tables: &'static Tables| {
            let (runtime, context, table) =
                (runtime()?, Arc::new(TaskContext::default()), &tables.batches[0]);
            let starts = (0..table.num_rows()).step_by(BATCH_ROWS);
            let batches =
                starts.map(|at| table.slice(at, BATCH_ROWS.min(table.num_rows() - at))).collect();
            let source = TestMemoryExec::try_new_exec(&[batches], table.schema(), None)?;
            Ok(move || {
                let top = SortExec::new(ordering(&table.schema(), &tables.by)?, source.clone())
                    .with_fetch(tables.limit);
                anyhow::Ok(pulled(runtime, top.execute(0, context.clone())?))
            })
        });
    }
}
