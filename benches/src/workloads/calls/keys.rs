//! `parqtune-compare`, `parqtune-sort` and `parqtune-cache`.

use std::sync::Arc;

use anyhow::Result;
use arrow_array::{ArrayRef, UInt32Array};
use arrow_ord::cmp::gt;
use arrow_ord::partition::{Partitions, partition};
use arrow_ord::sort::sort_to_indices;
use arrow_select::take::take;
use parqtune_measure::Role;
use parqtune_sort::{Keep, Sorter, first_unsorted_row};

use super::{Printed, call, orders_file};
use crate::harness::Workload;
use crate::workloads::cache::{self, Decoded};
use crate::workloads::compare::{Comparator, with_comparators};
use crate::workloads::input::SortKeys;
use crate::workloads::merge;
use crate::workloads::sort::{Tables, with_kernels, with_row_format};

fn by(name: &str, about: &str, keys: &'static str) -> Workload<Tables> {
    call(name, &format!("{about} {keys}."), move |rows, context| {
        SortKeys::new(orders_file(rows, context)?, keys)?.tables(rows)
    })
}

/// The order of the only key, and the stretches of equal values in that order.
fn arrows_groups(tables: &Tables) -> Result<(UInt32Array, Partitions)> {
    let key = &tables.columns[0][0];
    let order = sort_to_indices(&key.values, key.options, None)?;
    let groups = partition(&[take(&key.values, &order, None)?])?;
    Ok((order, groups))
}

fn distinct(name: &str, key: &'static str) -> Workload {
    by(&format!("distinct/{name}"), "`Sorter::distinct` on", key)
        .variant("after", Role::After, |tables| {
            tables.each(|at| Ok(Sorter::new().distinct(&tables.keys(at)?, Keep::First).into()))
        })
        .variant("arrow", Role::Peer, |tables| {
            tables.each(|_| {
                let (order, groups) = arrows_groups(tables)?;
                let firsts = groups.ranges().into_iter().map(|group| order.value(group.start));
                Ok(UInt32Array::from_iter_values(firsts))
            })
        })
        .done()
}

fn ranks() -> Workload {
    let array = |ranks: Vec<u32>| anyhow::Ok(Arc::new(UInt32Array::from(ranks)) as ArrayRef);
    by("ranks", "`Sorter::ranks` on", "o_totalprice")
        .variant("after", Role::After, move |tables| array(Sorter::new().ranks(&tables.keys(0)?)))
        .variant("arrow", Role::Peer, move |tables| {
            let (order, groups) = arrows_groups(tables)?;
            let mut ranks = vec![0; order.len()];
            for (group, rank) in groups.ranges().into_iter().zip(0..) {
                order.values()[group].iter().for_each(|&row| ranks[row as usize] = rank);
            }
            array(ranks)
        })
        .done()
}

fn is_sorted() -> Workload {
    by("first-unsorted-row", "`first_unsorted_row` on the sorted", "o_orderkey")
        .variant("after", Role::After, |tables| {
            anyhow::Ok(Printed(first_unsorted_row(&tables.keys(0)?)))
        })
        .variant("arrow", Role::Peer, |tables| {
            let key = tables.batches[0].column(0);
            let falls = gt(&key.slice(0, key.len() - 1), &key.slice(1, key.len() - 1))?;
            anyhow::Ok(Printed(falls.values().set_indices().next().map(|row| row + 1)))
        })
        .done()
}

pub(super) fn workloads() -> Vec<Workload> {
    let comparator =
        by("comparator", "A stable sort on `Keys::abbreviate`, by", "o_orderpriority, o_custkey");
    let sort = by("sort", "`lexsort_to_indices` by", "o_orderdate desc, o_clerk");
    let top = call("top", "The first 100 rows by o_totalprice desc.", |rows, context| {
        let keys = SortKeys::new(orders_file(rows, context)?, "o_totalprice desc")?;
        Ok(Tables { limit: Some(100), ..keys.tables(rows)? })
    });
    let merged =
        call("merge", "`Merge` of 16 parts by o_orderdate, o_custkey.", |rows, context| {
            SortKeys::new(orders_file(rows, context)?, "o_orderdate, o_custkey")?.runs(rows)
        });
    let cached = call("cache", "`BatchCache` on o_comment, 100 rows a batch.", |rows, context| {
        Decoded::new(super::Orders::new(rows, context)?.column("o_comment").clone(), 100)
    });
    vec![
        with_comparators(comparator, Comparator::Abbreviated).done(),
        with_row_format(with_kernels(sort)).done(),
        with_kernels(top).done(),
        distinct("integers", "o_custkey"),
        distinct("strings", "o_clerk"),
        ranks(),
        is_sorted(),
        merge::with_after(merge::with_before(merged)).done(),
        cache::with_scans(cached).done(),
    ]
}
