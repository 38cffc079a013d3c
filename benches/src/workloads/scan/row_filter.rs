//! The `parquet` crate's own filtered read: a `RowFilter` of Arrow kernels, a row group on each thread.
//! It has no pruner of its own, so it is handed our choice of row groups and, if it reads the page
//! index, of pages.

use std::sync::Arc;

use anyhow::{Result, bail};
use arrow_array::{Array, ArrayRef, BooleanArray, RecordBatch, Scalar, StringArray};
use arrow_cast::cast;
use arrow_ord::cmp;
use arrow_schema::{ArrowError, DataType, Field, Schema};
use parqtune_dataset::ParquetFile;
use parqtune_prune::{Bounds, Filter, Literal, Node, Predicate};
use parquet::DecodeResult;
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::statistics::StatisticsConverter;
use parquet::arrow::arrow_reader::{
    ArrowPredicate, ArrowPredicateFn, ArrowReaderMetadata, ArrowReaderOptions,
    ParquetRecordBatchReaderBuilder, RowFilter, RowSelection, RowSelector,
};
use parquet::arrow::push_decoder::ParquetPushDecoderBuilder;
use parquet::file::metadata::{
    ColumnChunkMask, PageIndexPolicy, ParquetMetaData, ParquetMetaDataReader,
};

use super::{Case, Rows};

#[derive(Clone, Copy)]
pub(super) enum Decoder {
    Sync,
    /// The one that has the predicate cache.
    Push,
    /// The first, with the page index.
    Indexed,
}

type Kernel = Box<dyn Fn(&ArrayRef) -> Result<BooleanArray, ArrowError> + Send>;

/// Adds a kernel for each condition, grouped by column so that each column is decoded once.
fn add_kernels(
    predicate: &Predicate,
    schema: &Schema,
    all: &mut Vec<(usize, Vec<Kernel>)>,
) -> Result<()> {
    let name = match predicate {
        Predicate::And(parts) => {
            return parts.iter().try_for_each(|part| add_kernels(part, schema, all));
        }
        Predicate::Compare(operand, ..) | Predicate::In(operand, _) => &operand.column,
        Predicate::Like(name, ..) => name,
        other => bail!("no workload has the predicate {other}"),
    };
    let (column, field) = name.resolve(schema)?[0];
    let scalar = |literal: &Literal| {
        let text = if let Literal::Text(text) | Literal::Instant(text) = literal {
            text.clone()
        } else {
            literal.to_string()
        };
        cast(&StringArray::from(vec![text]), field.data_type()).map(Scalar::new)
    };
    let kernel: Kernel = match predicate {
        Predicate::Compare(_, operator, literal) => {
            let (compare, value) = (
                [cmp::eq, cmp::neq, cmp::lt, cmp::lt_eq, cmp::gt, cmp::gt_eq][*operator as usize],
                scalar(literal)?,
            );
            Box::new(move |array| compare(array, &value))
        }
        Predicate::In(_, literals) => {
            let values = literals.iter().map(scalar).collect::<Result<Vec<_>, _>>()?;
            Box::new(move |array| {
                combine(values.iter().map(|value| cmp::eq(array, value)), |a, b| a | b)
            })
        }
        Predicate::Like(_, pattern, _) => {
            let pattern = scalar(&pattern.as_str().into())?;
            Box::new(move |array| arrow_string::like::like(array, &pattern))
        }
        _ => unreachable!("the others have returned"),
    };
    match all.last_mut() {
        Some((last, kernels)) if *last == column => kernels.push(kernel),
        _ => all.push((column, vec![kernel])),
    }
    Ok(())
}

type Bits = arrow_buffer::BooleanBuffer;

fn combine(
    mut parts: impl Iterator<Item = Result<BooleanArray, ArrowError>>,
    join: fn(&Bits, &Bits) -> Bits,
) -> Result<BooleanArray, ArrowError> {
    let first = parts.next().expect("there is a part")?;
    parts.try_fold(first, |all, part| {
        Ok(BooleanArray::new(join(all.values(), part?.values()), all.nulls().cloned()))
    })
}

/// The rows of `group` in pages that may match, as far as the index of each column alone tells.
fn selection(
    filter: &Filter,
    metadata: &ArrowReaderMetadata,
    group: usize,
) -> Result<RowSelection> {
    let groups = metadata.metadata().row_groups();
    let row_count = groups[group].num_rows() as usize;
    let mut rows = RowSelection::from(vec![RowSelector::select(row_count)]);
    let index = metadata.metadata().page_index_for_row_group(group);
    for part in if let Node::And(parts) = filter.root() {
        parts
    } else {
        std::slice::from_ref(filter.root())
    } {
        let Node::Term(term) = part else { continue };
        let column = &filter.columns()[term.column()];
        let (Some(all), Some(pages), Some(_)) = (
            metadata.metadata().page_index(),
            index.page_locations(column.path[0]),
            index.column_index(column.path[0]),
        ) else {
            continue;
        };
        let converter = StatisticsConverter::try_new(
            &column.name.0[0],
            metadata.schema(),
            metadata.parquet_schema(),
        )?;
        let (mins, maxes) = (
            converter.data_page_mins(&**all, [&group])?,
            converter.data_page_maxes(&**all, [&group])?,
        );
        let verdicts = term.prune(&Bounds::from_arrays(&mins, &maxes, None, None)?);
        let start =
            |page: usize| pages.get(page).map_or(row_count, |page| page.first_row_index as usize);
        let kept = verdicts.kept();
        let kept = kept.set_indices().map(|page| start(page)..start(page + 1));
        rows = rows.intersection(&RowSelection::from_consecutive_ranges(kept, row_count));
    }
    Ok(rows)
}

pub(super) fn scan(case: &Case, decoder: Decoder) -> Result<Rows> {
    let (file, options) = (ParquetFile::open(&case.path)?, case.options()?);
    let predicate = options.predicate.expect("every query has one");
    let as_view = |field: &Arc<Field>| match field.data_type().is_string() {
        true => Field::clone(field).with_data_type(DataType::Utf8View),
        false => Field::clone(field),
    };
    let schema =
        Arc::new(Schema::new(file.schema().fields().iter().map(as_view).collect::<Vec<_>>()));
    let bound = Filter::bind(&predicate, file.schema())?;
    let groups = Vec::from_iter(file.footer().prune_row_groups(&bound).kept().set_indices());
    let mut footer = file.footer().metadata().clone();
    if let Decoder::Indexed = decoder {
        let reader = ParquetMetaDataReader::new_with_metadata(ParquetMetaData::clone(&footer));
        let mut reader = reader
            .with_page_index_policy(PageIndexPolicy::Optional)
            .with_page_index_mask(ColumnChunkMask::row_groups(groups.clone()));
        reader.read_page_indexes(file.source())?;
        footer = Arc::new(reader.finish()?);
    }
    let metadata = ArrowReaderMetadata::try_new(
        footer,
        ArrowReaderOptions::new().with_schema(schema.clone()),
    )?;
    let projection = match &options.select {
        Some(names) => ProjectionMask::columns(
            metadata.parquet_schema(),
            names.iter().map(|name| name.0[0].as_str()),
        ),
        None => ProjectionMask::all(),
    };
    let batches = case.by_row_group(groups, |group| {
        let mut kernels = Vec::new();
        add_kernels(&predicate, &schema, &mut kernels)?;
        let step = |(column, kernels): (usize, Vec<Kernel>)| -> Box<dyn ArrowPredicate> {
            let test = move |batch: RecordBatch| {
                combine(kernels.iter().map(|kernel| kernel(batch.column(0))), |a, b| a & b)
            };
            Box::new(ArrowPredicateFn::new(
                ProjectionMask::roots(metadata.parquet_schema(), [column]),
                test,
            ))
        };
        let filter = RowFilter::new(kernels.into_iter().map(step).collect());
        macro_rules! built {
            ($builder:expr) => {
                $builder
                    .with_row_groups(vec![group])
                    .with_projection(projection.clone())
                    .with_row_filter(filter)
                    .with_batch_size(8192)
                    .build()?
            };
        }
        if !matches!(decoder, Decoder::Push) {
            let builder = ParquetRecordBatchReaderBuilder::new_with_metadata(
                file.source().clone(),
                metadata.clone(),
            );
            let reader = built!(match decoder {
                Decoder::Indexed =>
                    builder.with_row_selection(selection(&bound, &metadata, group)?),
                _ => builder,
            });
            return Ok(reader.collect::<Result<Vec<_>, _>>()?);
        }
        let (mut decoder, mut batches) =
            (built!(ParquetPushDecoderBuilder::new_with_metadata(metadata.clone())), Vec::new());
        loop {
            match decoder.try_decode()? {
                DecodeResult::NeedsData(ranges) => {
                    let data = ranges
                        .iter()
                        .map(|range| file.source().read(range.clone()))
                        .collect::<Result<_, _>>()?;
                    decoder.push_ranges(ranges, data)?;
                }
                DecodeResult::Data(batch) => batches.push(batch),
                DecodeResult::Finished => return Ok(batches),
            }
        }
    })?;
    Ok(Rows(batches.concat(), None))
}
