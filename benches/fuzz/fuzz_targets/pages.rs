//! Any bytes as the body of a dictionary page and of a data page, under any header, for any column.

#![no_main]

use std::io::Write;
use std::sync::{Arc, LazyLock};

use parqtune_dataset::Source;
use parqtune_dataset::thrift::push_struct;
use parqtune_pages::{Chunk, Unpacked, Values};
use parquet::file::metadata::ColumnChunkMetaData;
use parquet::schema::parser::parse_message_type;
use parquet::schema::types::SchemaDescriptor;

static SCHEMA: LazyLock<SchemaDescriptor> = LazyLock::new(|| {
    let types =
        ["boolean", "int32", "int64", "int96", "double", "binary", "fixed_len_byte_array(3)"];
    let leaves = types.map(|of| {
        format!("required {of} a; optional {of} b; optional group c {{ repeated {of} d; }}")
    });
    SchemaDescriptor::new(Arc::new(
        parse_message_type(&format!("message m {{ {} }}", leaves.concat())).unwrap(),
    ))
});

fn page(out: &mut Vec<u8>, page_type: i32, details: &[i32], body: &[u8]) {
    push_struct(out, |header| {
        (1..)
            .zip([page_type, body.len() as i32, body.len() as i32])
            .for_each(|(id, value)| header.i32(id, value));
        header.nested((5 + page_type).into(), |fields| {
            (1..).zip(details).for_each(|(id, &value)| fields.i32(id, value))
        });
    });
    out.extend(body);
}

libfuzzer_sys::fuzz_target!(
    init: {
        // The `parquet` crate's decoders panic on damage, which the reader turns into an error.
        let abort = std::panic::take_hook();
        std::panic::set_hook(Box::new(move |panic| {
            if panic.location().is_none_or(|place| place.file().contains("crates/")) {
                abort(panic);
            }
        }));
    },
    |bytes: &[u8]| {
        let Some((choices, bodies)) = bytes.split_first_chunk::<8>() else { return };
        let [leaf, version, count, encoding, entries, split, definitions, repetitions] = choices.map(i32::from);
        let ((dictionary, body), mut chunk) = (bodies.split_at(bodies.len().min(split as usize)), b"PAR1".to_vec());
        page(&mut chunk, 2, &[entries, 0], dictionary);
        match version % 3 {
            0 => page(&mut chunk, 0, &[count, encoding % 11, 3 + definitions % 2, 3 + repetitions % 2], body),
            1 => page(&mut chunk, 3, &[count, 0, count, encoding % 11, definitions, repetitions], body),
            _ => chunk.extend(body),
        }
        let mut file = tempfile::tempfile().unwrap();
        file.write_all(&chunk).unwrap();
        let metadata = ColumnChunkMetaData::builder(SCHEMA.column(leaf as usize % SCHEMA.num_columns()))
            .set_data_page_offset(4)
            .set_total_compressed_size(chunk.len() as i64 - 4)
            .set_num_values(count.into());
        let (source, metadata) = (Source::of_file(file).unwrap(), metadata.build().unwrap());

        let Ok(Some(entries)) = Unpacked::new(&source, &metadata).unwrap().next_page() else { return };
        entries.indexes().flatten().for_each(|at| _ = std::hint::black_box(entries.table.get(at)));
        // Picking single codes must agree with unpacking them all.
        let mut pages = Chunk::new(&source, &metadata).unwrap();
        let located = pages.next_page().unwrap().unwrap();
        if let (Values::Codes(runs), Some(codes)) = (pages.load(&located).unwrap().values, entries.codes) {
            let mut picked: Vec<_> = (0..codes.len() as u32).step_by(37).collect();
            runs.pick(&mut picked, &mut Vec::new());
            assert!(picked.iter().eq(codes.iter().step_by(37)));
        }
    }
);
