//! Compares pruned scans with decoding everything and then filtering.
//!
//! The oracle shares nothing with the scan but the footer. The `parquet` crate decodes, and Arrow's
//! comparator judges each row against the row that a literal was printed from.

use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use arrow_array::cast::AsArray;
use arrow_array::types::Float64Type;
use arrow_array::{Array, ArrayRef, BooleanArray, RecordBatch};
use arrow_cast::cast;
use arrow_ord::ord::make_comparator;
use arrow_schema::{DataType, FieldRef, SortOptions};
use arrow_select::concat::concat_batches;
use arrow_select::filter::filter_record_batch;
use arrow_select::nullif::nullif;
use fastrand::Rng;
use parqtune_dataset::{ParquetFile, map_leaves};
use parqtune_digest::digest;
use parqtune_export::format_column;
use parqtune_measure::protocol::Conformance;
use parqtune_prune::{ColumnName, Comparison, Literal, Predicate, WIDE_TIMESTAMP_KEY, col};
use parqtune_scan::{Int96, Options, Scan, Strings};

use crate::reference_reader::decode_columns;

/// A predicate, and its result for each row.
type Judged = (Predicate, Vec<Option<bool>>);

/// The `parquet` crate wraps far INT96 values and drops months, so it is no oracle for them.
fn is_decoded_whole(field: &FieldRef) -> bool {
    let mut is_whole = true;
    map_leaves(field, &mut |leaf| {
        is_whole &= !leaf.metadata().contains_key(WIDE_TIMESTAMP_KEY)
            && !matches!(leaf.data_type(), DataType::Interval(_));
        leaf.clone()
    });
    is_whole
}

/// The `parquet` crate reads ENUM as binary, and drops a time zone under another unit.
fn cast_to_declared_types<'a>(
    table: &RecordBatch,
    fields: impl Iterator<Item = &'a FieldRef>,
) -> Result<RecordBatch> {
    let mut columns = Vec::new();
    for (field, column) in fields.zip(table.columns()) {
        columns.push((field.name(), cast(column, field.data_type())?));
    }
    Ok(RecordBatch::try_from_iter(columns)?)
}

/// Checks a scan of the whole file, and `predicate_count` filtered ones.
pub fn check_file(
    path: &Path,
    seed: u64,
    predicate_count: usize,
    found: &mut Conformance,
) -> Result<()> {
    let file = ParquetFile::open(path)?;
    let whole = Scan::plan(&[path], Options { int96: Int96::Text, ..Options::default() })?;
    let row_count =
        whole.batches().map(|batch| Ok(batch?.num_rows() as u64)).sum::<Result<u64>>()?;
    ensure!(row_count == file.footer().row_count(), "a whole scan gave {row_count} rows");

    let fields = file.schema().fields();
    let roots: Vec<_> = (0..fields.len()).filter(|&root| is_decoded_whole(&fields[root])).collect();
    if roots.len() < fields.len() {
        let (name, count) =
            (path.file_name().unwrap_or_default().display(), fields.len() - roots.len());
        found.notes.push(format!(
            "{name}: the oracle loses part of {count} columns, whose scans are not compared."
        ));
    }
    let decoded = decode_columns(&file, roots.clone())?
        .collect::<Result<Vec<_>, _>>()
        .context("the oracle cannot read it")?;
    let Some(first) = decoded.first().filter(|_| !roots.is_empty()) else { return Ok(()) };
    let table = concat_batches(first.schema_ref(), &decoded)?;
    let table = cast_to_declared_types(&table, roots.iter().map(|&root| &fields[root]))?;
    let mut columns = Vec::new();
    for (field, array) in table.schema_ref().fields().iter().zip(table.columns()) {
        add_columns(vec![field.name().clone()], array, &mut columns)?;
    }

    let rng = &mut Rng::with_seed(seed);
    for attempt in 0..=predicate_count {
        let everything = (Predicate::Constant(Some(true)), vec![Some(true); table.num_rows()]);
        let (predicate, results) = if attempt == 0 { everything } else { draw(rng, &columns, 2)? };
        let options = Options {
            // Through SQL text, as a user would give it.
            predicate: Some(predicate.to_string().parse()?),
            select: Some(roots.iter().map(|&root| fields[root].name().as_str().into()).collect()),
            no_prune: rng.u8(..8) == 0,
            threads: rng.usize(1..4),
            strings: if rng.bool() { Strings::Views } else { Strings::Declared },
            ..Options::default()
        };
        let scan = Scan::plan(&[path], options).with_context(|| predicate.to_string())?;
        let batches =
            scan.batches().collect::<Result<Vec<_>, _>>().with_context(|| predicate.to_string())?;
        batches
            .iter()
            .flat_map(RecordBatch::columns)
            .try_for_each(|column| column.to_data().validate_full())?;
        let expected = filter_record_batch(&table, &BooleanArray::from(results))?;
        let ours = digest(
            [RecordBatch::new_empty(scan.schema().clone())].into_iter().chain(batches),
            &Default::default(),
        )?;
        let difference = ours.difference(&digest([expected], &Default::default())?);
        ensure!(difference.is_none(), "where {predicate}: {}", difference.unwrap_or_default());
        let (stats, funnel) = (scan.stats(), scan.explain()?.funnel);
        ensure!(
            stats.pages_decompressed_again + stats.pages_left_in_cache == 0,
            "where {predicate}: {stats:?}"
        );
        found.scans += 1;
        found.pruned_scans += u64::from(funnel.rows.kept < funnel.rows.total);
    }
    Ok(())
}

/// Adds `array`, and the fields of a struct.
pub fn add_columns(
    path: Vec<String>,
    array: &ArrayRef,
    columns: &mut Vec<(ColumnName, ArrayRef)>,
) -> Result<()> {
    if let Some(parent) = array.as_struct_opt() {
        for (field, child) in parent.fields().iter().zip(parent.columns()) {
            let child = parent
                .nulls()
                .map_or(Ok(child.clone()), |nulls| nullif(child, &(!nulls.inner()).into()))?;
            add_columns([&path[..], std::slice::from_ref(field.name())].concat(), &child, columns)?;
        }
    }
    let plain = if let DataType::Dictionary(_, values) = array.data_type() {
        cast(array, values)?
    } else {
        array.clone()
    };
    columns.push((ColumnName(path), plain));
    Ok(())
}

/// `array` with one NaN and one zero, so that Arrow's total order is SQL's.
pub fn in_sql_order(array: &ArrayRef) -> Result<ArrayRef> {
    Ok(match array.data_type().is_floating() {
        true => Arc::new(
            cast(array, &DataType::Float64)?
                .as_primitive::<Float64Type>()
                .unary::<_, Float64Type>(|v| if v.is_nan() { f64::NAN } else { v + 0.0 }),
        ),
        false => array.clone(),
    })
}

fn literal(array: &ArrayRef, row: usize) -> Option<Literal> {
    let data_type = array.data_type();
    if data_type.is_nested()
        || *data_type == DataType::Null
        || matches!(data_type, DataType::Duration(_))
        || array.is_null(row)
    {
        return None;
    }
    if data_type.is_binary() || matches!(data_type, DataType::FixedSizeBinary(_)) {
        return Some(
            cast(&array.slice(row, 1), &DataType::Binary).ok()?.as_binary::<i32>().value(0).into(),
        );
    }
    let text = format_column(&array.slice(row, 1)).ok()?.pop()??;
    Some(if data_type.is_numeric() && text.ends_with(|c: char| c.is_ascii_digit()) {
        Literal::Number(text)
    } else {
        Literal::Text(text)
    })
}

fn any(parts: &[Vec<Option<bool>>], negated: bool) -> Vec<Option<bool>> {
    let of_row = |row: usize| match parts.iter().any(|part| part[row] == Some(!negated)) {
        true => Some(!negated),
        false => parts.iter().all(|part| part[row].is_some()).then_some(negated),
    };
    (0..parts[0].len()).map(of_row).collect()
}

fn draw(rng: &mut Rng, columns: &[(ColumnName, ArrayRef)], depth: u8) -> Result<Judged> {
    use Comparison::*;
    match rng.u8(..if depth == 0 { 1 } else { 8 }) {
        5 => {
            return draw(rng, columns, depth - 1).map(|(inner, rows)| {
                (!inner, rows.iter().map(|row| row.map(|row| !row)).collect())
            });
        }
        kind @ (6 | 7) => {
            let (parts, rows): (_, Vec<_>) =
                (0..2).map(|_| draw(rng, columns, depth - 1)).collect::<Result<_>>()?;
            return Ok((
                if kind == 6 { Predicate::And(parts) } else { Predicate::Or(parts) },
                any(&rows, kind == 6),
            ));
        }
        _ => {}
    }
    let (name, array) = &columns[rng.usize(..columns.len())];
    let (operand, nulls) = (col(name.clone()), array.logical_nulls());
    let is_null = |row: usize| nulls.as_ref().is_some_and(|nulls| nulls.is_null(row));
    let judge = |passes: &dyn Fn(usize) -> bool| {
        (0..array.len()).map(|row| (!is_null(row)).then(|| passes(row))).collect()
    };
    let (kind, wanted) = (rng.u8(..10), [1, 3, 40][rng.usize(..3)]);
    let samples = (0..wanted)
        .map(|_| rng.usize(..array.len()))
        .filter_map(|row| Some((row, literal(array, row)?)));
    let (rows, mut literals): (Vec<_>, Vec<_>) = samples.unzip();
    if kind == 0 || rows.is_empty() {
        return Ok((operand.is_null(), (0..array.len()).map(|row| Some(is_null(row))).collect()));
    }
    let ordered = in_sql_order(array)?;
    let compare = make_comparator(&ordered, &ordered, SortOptions::default())?;
    Ok(match (kind, literals.swap_remove(0)) {
        (1 | 2, first) => (
            operand.in_list(literals.into_iter().chain([first])),
            judge(&|row| rows.iter().any(|&at| compare(row, at).is_eq())),
        ),
        (3..6, Literal::Text(text)) if array.data_type().is_string() => {
            let part: String = text
                .chars()
                .skip(usize::from(kind > 3))
                .take(rng.usize(..6))
                .take_while(|c| !"%_".contains(*c))
                .collect();
            let strings = cast(array, &DataType::Utf8)?;
            let value = |row| strings.as_string::<i32>().value(row);
            match kind {
                3 => {
                    (operand.like(format!("{part}%")), judge(&|row| value(row).starts_with(&part)))
                }
                _ => (operand.like(format!("%{part}%")), judge(&|row| value(row).contains(&part))),
            }
        }
        (_, literal) => {
            let operator = [Eq, Eq, NotEq, Lt, LtEq, Gt, GtEq][rng.usize(..7)];
            (
                Predicate::Compare(operand, operator, literal),
                judge(&|row| operator.holds(compare(row, rows[0]))),
            )
        }
    })
}
