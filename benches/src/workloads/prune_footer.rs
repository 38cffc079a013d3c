//! Pruning once by the raw statistics of a Parquet footer.

use std::sync::Arc;

use anyhow::Result;
use parqtune_dataset::Footer;
use parqtune_measure::{Inputs, Role};
use parqtune_prune::{Filter, Predicate, Summary, Value};
use parquet::arrow::ArrowSchemaConverter;
use parquet::basic::{ColumnOrder, ConvertedType};
use parquet::file::metadata::{
    ColumnChunkMetaData, FileMetaData, ParquetMetaData, RowGroupMetaData,
};
use parquet::file::statistics::Statistics;

use super::prune::{Arrangement, Catalogue, QUERIES, ROWS_PER_CONTAINER};
use crate::harness::{Fixture, Workload};

/// A footer and a predicate.
pub struct FooterQuery {
    /// The decoded footer.
    pub footer: Arc<Footer>,
    /// The predicate.
    pub predicate: Predicate,
    pub(super) inputs: Inputs,
}

impl Catalogue {
    fn into_footer(self) -> Result<FooterQuery> {
        let schema = Arc::new(ArrowSchemaConverter::new().convert(self.mins.schema_ref())?);
        let chunk = |column: usize, group: usize| {
            let Summary { min, max, null_count, .. } = self.summary(column, group);
            let statistics = match (min, max) {
                (Some(Value::Bytes(min)), Some(Value::Bytes(max))) => Statistics::byte_array(
                    Some(min.into()),
                    Some(max.into()),
                    None,
                    null_count,
                    false,
                ),
                (Some(Value::Int(min)), Some(Value::Int(max))) => {
                    Statistics::int64(Some(min), Some(max), None, null_count, false)
                }
                _ => unreachable!("the columns are strings and integers"),
            };
            ColumnChunkMetaData::builder(schema.column(column)).set_statistics(statistics).build()
        };
        let group = |group: usize| {
            let chunks = (0..schema.num_columns())
                .map(|column| chunk(column, group))
                .collect::<Result<_, _>>()?;
            RowGroupMetaData::builder(schema.clone())
                .set_num_rows(ROWS_PER_CONTAINER as i64)
                .set_column_metadata(chunks)
                .build()
        };
        let groups = (0..self.rows()).map(group).collect::<Result<Vec<_>, _>>()?;
        let order = |c: &parquet::schema::types::ColumnDescPtr| {
            ColumnOrder::column_order_for_type(
                c.logical_type_ref(),
                ConvertedType::NONE,
                c.physical_type(),
            )
        };
        let file = FileMetaData::new(
            2,
            0,
            Some(parquet::file::properties::DEFAULT_CREATED_BY.to_owned()),
            None,
            schema.clone(),
            Some(schema.columns().iter().map(order).collect()),
        );
        let footer = Arc::new(Footer::new(Arc::new(ParquetMetaData::new(file, groups)))?);
        Ok(FooterQuery { footer, inputs: self.inputs()?, predicate: self.predicate })
    }
}

impl Fixture for FooterQuery {
    fn rows(&self) -> usize {
        self.footer.metadata().num_row_groups()
    }

    fn inputs(&self) -> Result<Inputs> {
        Ok(self.inputs.clone())
    }
}

pub(super) fn with_footer(workload: Workload<FooterQuery>) -> Workload<FooterQuery> {
    workload.variant("after", Role::After, |FooterQuery { footer, predicate, .. }| {
        anyhow::Ok(footer.prune_row_groups(&Filter::bind(predicate, footer.schema())?))
    })
}

pub(super) fn workloads() -> Vec<Workload> {
    let mut workloads = Vec::new();
    for (name, _, query) in QUERIES.into_iter().take(3) {
        let about = format!(
            "From a footer's raw statistics to the bitmap for prune/{name}, used once, preparation included."
        );
        let build =
            move |count, _| Catalogue::generate(count, Arrangement::Shuffled, query)?.into_footer();
        let workload = with_footer(Workload::new(format!("prune/footer/{name}"), about, build));
        workloads.push(workload.sizes(&[1024], &[32, 10_000]).counted(&[1024]).done());
    }
    workloads
}
