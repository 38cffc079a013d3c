//! Every `parqtune` command that the manual shows.

use std::fs;
use std::path::Path;
use std::sync::Arc;

use arrow_array::{
    ArrayRef, Int32Array, Int64Array, RecordBatch, StringArray, TimestampMicrosecondArray,
};

use crate::support::Folder;

/// The files that the examples speak of.
fn examples() -> Folder {
    let (folder, rows) = (Folder::new(), || 0..40_000i64);
    let columns: [(&str, ArrayRef); 5] = [
        ("ts", Arc::new(TimestampMicrosecondArray::from_iter_values(rows()))),
        ("user_id", Arc::new(Int64Array::from_iter_values(rows().map(|row| row * 7919 % 10_007)))),
        (
            "country",
            Arc::new(StringArray::from_iter_values(
                rows().map(|row| ["NZ", "PE"][row as usize % 2]),
            )),
        ),
        ("url", Arc::new(StringArray::from_iter_values(rows().map(|row| format!("/{row}"))))),
        (
            "status",
            Arc::new(Int32Array::from_iter_values(
                rows().map(|row| [200, 200, 500][row as usize % 3]),
            )),
        ),
    ];
    let events = RecordBatch::try_from_iter(columns).unwrap();
    for name in ["events.parquet", "events/1.parquet", "events/2.parquet"] {
        folder.parquet(name, &events, None);
    }
    folder.text("queries.sql", "select * from events where user_id = 42;");
    folder
}

#[test]
fn the_manuals_commands_run() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
    let pages = fs::read_dir(root.join("docs")).unwrap().map(|entry| entry.unwrap().path());
    let mut command_count = 0;
    for page in pages.chain([root.join("README.md")]) {
        let (text, folder) = (fs::read_to_string(&page).unwrap().replace("\\\n", ""), examples());
        for line in text.split("```").skip(1).step_by(2).flat_map(str::lines) {
            let Some(arguments) = line.trim_start_matches("$ ").strip_prefix("parqtune ") else {
                continue;
            };
            let ended = folder.run(arguments);
            assert_eq!(ended.code, 0, "{}: {line}: {ended:#?}", page.display());
            command_count += 1;
        }
    }
    assert!(command_count >= 12);
}
