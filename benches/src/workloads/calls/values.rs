//! `parqtune-prune` on arrays of values, and `parqtune-digest`.

use anyhow::{Result, bail};
use arrow_array::{BooleanArray, Datum, Scalar, StringArray};
use arrow_ord::cmp::{eq, gt, lt};
use arrow_row::{RowConverter, SortField};
use arrow_schema::ArrowError;
use arrow_string::like::like;
use parqtune_digest::digest;
use parqtune_measure::Role;
use parqtune_prune::{Comparison, Filter, Node};
use sqlparser::dialect::GenericDialect;
use sqlparser::parser::Parser;

use super::{Orders, Printed, call};
use crate::harness::Workload;

type Kernel = fn(&dyn Datum, &dyn Datum) -> Result<BooleanArray, ArrowError>;

fn term(name: &str, [column, operator, literal]: [&'static str; 3], kernel: Kernel) -> Workload {
    let sql = format!("{column} {operator} {literal}");
    call(&format!("test-array/{name}"), &format!("`Term::test_array` for {sql}."), Orders::new)
        .prepared("after", Role::After, move |orders| {
            let filter = Filter::bind(&sql.parse()?, &orders.0.schema())?;
            let Node::Term(term) = filter.root().clone() else { bail!("{sql} is not one term") };
            Ok(move || term.test_array(orders.column(column)).map_err(anyhow::Error::from))
        })
        .prepared("arrow", Role::Peer, move |orders| {
            let (values, text) =
                (orders.column(column), StringArray::from(vec![literal.trim_matches('\'')]));
            let literal = Scalar::new(arrow_cast::cast(&text, values.data_type())?);
            Ok(move || anyhow::Ok(kernel(values, &literal)?.into_parts().0))
        })
        .done()
}

fn columns(name: &str, left: &'static str, right: &'static str) -> Workload {
    let about = format!("`Comparison::test_arrays` for {left} > {right}.");
    call(&format!("test-arrays/{name}"), &about, Orders::new)
        .variant("after", Role::After, move |orders| {
            anyhow::Ok(Comparison::Gt.test_arrays(orders.column(left), orders.column(right))?)
        })
        .variant("arrow", Role::Peer, move |orders| {
            anyhow::Ok(gt(orders.column(left), orders.column(right))?.into_parts().0)
        })
        .done()
}

fn bind() -> Workload {
    let sql = |orders: &Orders| {
        let keys = Vec::from_iter((0..orders.0.num_rows() / 100).map(|at| (7 * at).to_string()));
        format!("o_orderdate >= '1995-01-01' and o_custkey in ({})", keys.join(", "))
    };
    call("bind", "Parse and `Filter::bind` an IN list with a value for each 100 rows.", Orders::new)
        .prepared("after", Role::After, move |orders| {
            let (sql, schema) = (sql(orders), orders.0.schema());
            Ok(move || anyhow::Ok(Printed(Filter::bind(&sql.parse()?, &schema)?.columns().len())))
        })
        .prepared("sqlparser-alone", Role::Floor, move |orders| {
            let sql = sql(orders);
            Ok(move || {
                anyhow::Ok(Printed(Parser::new(&GenericDialect).try_with_sql(&sql)?.parse_expr()?))
            })
        })
        .done()
}

fn digested() -> Workload {
    call("digest", "`digest` of every column.", Orders::new)
        .variant("after", Role::After, |orders| {
            anyhow::Ok(Printed(digest([orders.0.clone()], &Default::default())?.table))
        })
        .variant("arrow-row-encoding", Role::Floor, |Orders(table)| {
            let fields = table.columns().iter().map(|of| SortField::new(of.data_type().clone()));
            let rows = RowConverter::new(fields.collect())?.convert_columns(table.columns())?;
            anyhow::Ok(Printed(rows.num_rows()))
        })
        .done()
}

pub(super) fn workloads() -> Vec<Workload> {
    vec![
        term("integers", ["o_custkey", "<", "100"], lt),
        term("dates", ["o_orderdate", ">", "'1995-06-17'"], gt),
        term("decimals", ["o_totalprice", ">", "150000.50"], gt),
        term("strings", ["o_clerk", "=", "'Clerk#000000951'"], eq),
        term("like", ["o_comment", "like", "'%special%requests%'"], like),
        columns("integers", "o_orderkey", "o_custkey"),
        columns("strings", "o_comment", "o_clerk"),
        bind(),
        digested(),
    ]
}
