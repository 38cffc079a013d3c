//! `PruningPredicate`, on arrays that are ready and on a footer.

use std::collections::HashSet;
use std::sync::Arc;

use anyhow::{Result, bail};
use arrow_array::{ArrayRef, BooleanArray};
use arrow_schema::SchemaRef;
use datafusion_common::pruning::PruningStatistics;
use datafusion_common::{Column, ScalarValue};
use datafusion_expr::{Expr, Operator, binary_expr, ident, lit};
use datafusion_physical_expr::PhysicalExpr;
use datafusion_physical_expr::planner::logical2physical;
use datafusion_pruning::{PruningPredicate, PruningPredicateBuilder};
use parqtune_benches::harness::Workload;
use parqtune_benches::workloads::prune::{Catalogue, Prepared, Unprepared};
use parqtune_benches::workloads::prune_footer::FooterQuery;
use parqtune_measure::Role;
use parqtune_prune::{Literal, Predicate};
use parquet::arrow::arrow_reader::statistics::StatisticsConverter;

use crate::NAME;

fn expression(predicate: &Predicate) -> Result<Expr> {
    use Operator::{Eq, Gt, GtEq, Lt, LtEq, NotEq};
    let literal = |literal: &Literal| match literal {
        Literal::Int(value) => Ok(lit(i64::try_from(*value)?)),
        Literal::Text(text) => Ok(lit(text)),
        other => bail!("no workload has the literal {other}"),
    };
    let joined = |parts: &[Predicate], join: fn(Expr, Expr) -> Expr| {
        parts[1..]
            .iter()
            .try_fold(expression(&parts[0])?, |all, part| Ok(join(all, expression(part)?)))
    };
    match predicate {
        Predicate::Compare(operand, operator, value) => Ok(binary_expr(
            ident(&operand.column.0[0]),
            [Eq, NotEq, Lt, LtEq, Gt, GtEq][*operator as usize],
            literal(value)?,
        )),
        Predicate::In(operand, values) => Ok(ident(&operand.column.0[0])
            .in_list(values.iter().map(literal).collect::<Result<_>>()?, false)),
        Predicate::And(parts) => joined(parts, Expr::and),
        Predicate::Or(parts) => joined(parts, Expr::or),
        other => bail!("no workload has the predicate {other}"),
    }
}

/// Planning is never timed: an engine has the physical expression before it prunes.
fn physical(predicate: &Predicate, schema: &SchemaRef) -> Result<Arc<dyn PhysicalExpr>> {
    Ok(logical2physical(&expression(predicate)?, schema))
}

fn prepare(expression: &Arc<dyn PhysicalExpr>, schema: &SchemaRef) -> Result<PruningPredicate> {
    let builder = PruningPredicateBuilder::new()
        .with_file_schema(schema.clone())
        .with_max_in_list_size(usize::MAX);
    Ok(builder.try_build(expression.clone())?)
}

struct Arrays(&'static Catalogue);

impl PruningStatistics for Arrays {
    fn min_values(&self, column: &Column) -> Option<ArrayRef> {
        self.0.mins.column_by_name(&column.name).cloned()
    }

    fn max_values(&self, column: &Column) -> Option<ArrayRef> {
        self.0.maxes.column_by_name(&column.name).cloned()
    }

    fn num_containers(&self) -> usize {
        self.0.mins.num_rows()
    }

    fn null_counts(&self, _: &Column) -> Option<ArrayRef> {
        Some(Arc::new(self.0.null_counts.clone()))
    }

    fn row_counts(&self) -> Option<ArrayRef> {
        Some(Arc::new(self.0.row_counts.clone()))
    }

    fn contained(&self, _: &Column, _: &HashSet<ScalarValue>) -> Option<BooleanArray> {
        None
    }
}

/// Row-group statistics through `StatisticsConverter`, as DataFusion's Parquet source reads them.
struct RowGroups(&'static FooterQuery);

impl RowGroups {
    fn converter(&self, column: &Column) -> Option<StatisticsConverter<'_>> {
        let stored = self.0.footer.metadata().file_metadata().schema_descr();
        StatisticsConverter::try_new(&column.name, self.0.footer.schema(), stored).ok()
    }
}

impl PruningStatistics for RowGroups {
    fn min_values(&self, column: &Column) -> Option<ArrayRef> {
        self.converter(column)?.row_group_mins(self.0.footer.metadata().row_groups()).ok()
    }

    fn max_values(&self, column: &Column) -> Option<ArrayRef> {
        self.converter(column)?.row_group_maxes(self.0.footer.metadata().row_groups()).ok()
    }

    fn num_containers(&self) -> usize {
        self.0.footer.metadata().num_row_groups()
    }

    fn null_counts(&self, column: &Column) -> Option<ArrayRef> {
        Some(Arc::new(
            self.converter(column)?
                .row_group_null_counts(self.0.footer.metadata().row_groups())
                .ok()?,
        ))
    }

    fn row_counts(&self) -> Option<ArrayRef> {
        let counts = self
            .0
            .footer
            .metadata()
            .row_groups()
            .iter()
            .map(|group| group.num_rows().cast_unsigned());
        Some(Arc::new(arrow_array::UInt64Array::from_iter_values(counts)))
    }

    fn contained(&self, _: &Column, _: &HashSet<ScalarValue>) -> Option<BooleanArray> {
        None
    }
}

pub fn add_to(workload: &mut Workload) {
    workload.add(NAME, Role::Peer, |catalogue: &'static Catalogue| {
        let schema = catalogue.mins.schema_ref();
        let pruner = prepare(&physical(&catalogue.predicate, schema)?, schema)?;
        Ok(move || anyhow::Ok(pruner.prune(&Arrays(catalogue))?))
    });
    workload.add(NAME, Role::Peer, |Unprepared(catalogue): &'static Unprepared| {
        let schema = catalogue.mins.schema_ref();
        let expression = physical(&catalogue.predicate, schema)?;
        Ok(move || {
            prepare(&expression, schema)
                .map(|pruner| Prepared(move || anyhow::Ok(pruner.prune(&Arrays(catalogue))?)))
        })
    });
    workload.add(NAME, Role::Peer, |query: &'static FooterQuery| {
        let expression = physical(&query.predicate, query.footer.schema())?;
        Ok(move || {
            anyhow::Ok(prepare(&expression, query.footer.schema())?.prune(&RowGroups(query))?)
        })
    });
}
