//! Rows get nowhere that they were not asked to go.

use std::fs::{self, File};
use std::os::unix::fs::PermissionsExt;
use std::process::Command;
use std::sync::Arc;

use arrow_array::{
    Array, ArrayRef, BooleanArray, FixedSizeListArray, Int64Array, ListArray, RecordBatch,
    StringArray, StructArray,
};
use arrow_buffer::OffsetBuffer;
use arrow_cast::cast;
use arrow_ipc::reader::StreamReader;
use arrow_schema::{DataType, Field};
use arrow_select::concat::concat_batches;
use arrow_select::filter::filter_record_batch;

use crate::support::Folder;

const SECRET: &[u8; 8] = b"#secret#";
const ROWS: usize = 300;

/// Every third row is public, and half of those are null.
fn table() -> RecordBatch {
    let texts = |suffix: &str| {
        let text = |row| format!("{}{suffix}", if row % 3 == 0 { "#public#" } else { "#secret#" });
        StringArray::from_iter((0..ROWS).map(|row| (row % 6 != 0).then(|| text(row))))
    };
    let (short, long) = (texts(""), texts(" and too long to lie in a view"));
    let numbers =
        short.iter().map(|text| Some(i64::from_le_bytes(*text?.as_bytes().first_chunk()?)));
    let binary = cast(&short, &DataType::Binary).unwrap();
    let coded = DataType::Dictionary(DataType::Int32.into(), DataType::Utf8.into());
    let mut columns: Vec<ArrayRef> = vec![
        Arc::new(Int64Array::from_iter(numbers)),
        cast(&binary, &DataType::FixedSizeBinary(8)).unwrap(),
        cast(&short, &DataType::Utf8View).unwrap(),
        cast(&long, &DataType::Utf8View).unwrap(),
        cast(&long, &DataType::BinaryView).unwrap(),
        cast(&long, &coded).unwrap(),
        Arc::new(long),
    ];
    for flat in columns.clone() {
        let field = Arc::new(Field::new("item", flat.data_type().clone(), true));
        let (nulls, ones) = (flat.nulls().cloned(), OffsetBuffer::from_lengths([1; ROWS]));
        columns.extend([
            Arc::new(ListArray::new(field.clone(), ones, flat.clone(), None)) as ArrayRef,
            Arc::new(FixedSizeListArray::new(field.clone(), 1, flat.clone(), nulls.clone())),
            Arc::new(StructArray::new([field].into(), vec![flat], nulls)),
        ]);
    }
    columns.insert(0, Arc::new(BooleanArray::from_iter((0..ROWS).map(|row| Some(row % 3 == 0)))));
    RecordBatch::try_from_iter((0..).map(|at| format!("c{at}")).zip(columns)).unwrap()
}

#[test]
fn rows_that_are_left_out_are_not_in_the_buffers_of_any_type() {
    let (folder, table) = (Folder::new(), table());
    folder.parquet("in", &table, None);
    let is_public = table.column(0).as_any().downcast_ref().unwrap();
    let public = filter_record_batch(&table, is_public).unwrap();
    for (flags, expected, has_secret) in [
        ("", &table, true),
        ("--where 'c0 = true'", &public, false),
        ("--limit 1", &table.slice(0, 1), false),
    ] {
        folder.run(&format!("scan in {flags} -o out.arrows --overwrite")).expect(0, "");
        let bytes = fs::read(folder.path("out.arrows")).unwrap();
        assert_eq!(bytes.windows(8).any(|bytes| bytes == SECRET), has_secret, "{flags}");
        let reader = StreamReader::try_new(File::open(folder.path("out.arrows")).unwrap(), None);
        let batches: Vec<_> = reader.unwrap().map(Result::unwrap).collect();
        let read = concat_batches(batches[0].schema_ref(), &batches).unwrap();
        assert!(read.columns() == expected.columns(), "{flags}");
    }
}

#[test]
fn a_replaced_file_keeps_its_permissions() {
    let folder = Folder::new();
    folder.parquet("in", &table(), None);
    folder
        .run_after("touch out.csv && chmod 640 out.csv", "scan in -o out.csv --overwrite")
        .expect(0, "");
    let written = folder.path("out.csv").metadata().unwrap();
    assert!(written.len() > 0 && written.permissions().mode() & 0o777 == 0o640);
}

#[test]
fn an_interrupted_scan_leaves_no_rows_behind() {
    let folder = Folder::new();
    let zeros: ArrayRef = Arc::new(Int64Array::from(vec![0; 1 << 20]));
    folder.parquet("in/0.parquet", &RecordBatch::try_from_iter([("x", zeros)]).unwrap(), None);
    for copy in 1..500 {
        fs::copy(folder.path("in/0.parquet"), folder.path(&format!("in/{copy}.parquet"))).unwrap();
    }
    let out = folder.path("out/rows.csv");
    let mut scan = Command::new(env!("CARGO_BIN_EXE_parqtune"));
    let mut scan = scan.arg("scan").arg(folder.path("in")).arg("-o").arg(&out).spawn().unwrap();
    let written = || fs::read_dir(out.parent().unwrap()).unwrap().map(Result::unwrap);
    while !written().any(|file| file.metadata().unwrap().len() > 0) {
        assert!(scan.try_wait().unwrap().is_none());
    }
    Command::new("sh").args(["-c", &format!("kill -TERM {}", scan.id())]).status().unwrap();
    assert_eq!((scan.wait().unwrap().code(), written().count()), (Some(143), 0));
}
