use std::collections::HashMap;
use std::fs::{self, File};
use std::os::unix::fs::PermissionsExt;
use std::sync::Arc;

use arrow_array::types::Int32Type;
use arrow_array::{ArrayRef, Int64Array, ListArray, RecordBatch, StringArray, record_batch};
use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;
use parquet::basic::{Compression, CompressionCodec};
use parquet::file::metadata::{KeyValue, ParquetMetaData, SortingColumn};
use parquet::file::properties::WriterProperties;
use serde_json::{Value, json};

use crate::support::Folder;

fn numbers(values: impl IntoIterator<Item = i64>) -> RecordBatch {
    RecordBatch::try_from_iter([("k", Arc::new(Int64Array::from_iter_values(values)) as ArrayRef)])
        .unwrap()
}

fn with_keys(pairs: &[(&str, Value)]) -> Option<WriterProperties> {
    let pairs = pairs.iter().map(|(key, value)| KeyValue::new((*key).into(), value.to_string()));
    Some(WriterProperties::builder().set_key_value_metadata(Some(pairs.collect())).build())
}

fn sorted_by_first() -> Option<WriterProperties> {
    let claim = SortingColumn { column_idx: 0, descending: false, nulls_first: false };
    Some(WriterProperties::builder().set_sorting_columns(Some(vec![claim])).build())
}

impl Folder {
    fn csv(&self, path: &str) -> String {
        self.run(&format!("scan {path} --format csv")).expect(0, "").out.trim().replace('\n', " ")
    }

    fn reader(&self, name: &str) -> ParquetRecordBatchReaderBuilder<File> {
        ParquetRecordBatchReaderBuilder::try_new(File::open(self.path(name)).unwrap()).unwrap()
    }

    pub fn footer(&self, name: &str) -> Arc<ParquetMetaData> {
        self.reader(name).metadata().clone()
    }

    fn key(&self, name: &str, key: &str) -> Value {
        self.reader(name)
            .schema()
            .metadata()
            .get(key)
            .map_or(Value::Null, |text| text.parse().unwrap())
    }

    fn names(&self, folder: &str) -> Vec<String> {
        let entries = fs::read_dir(self.path(folder)).unwrap();
        let mut names: Vec<_> =
            entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
        names.sort();
        names
    }
}

#[test]
fn what_was_not_asked_to_change_stays() {
    let folder = Folder::new();
    let table = record_batch!(
        ("k", Int32, [2, 1, 2]),
        ("x", Float64, [1.5, f64::NAN, -0.0]),
        ("s", Utf8, ["b", "a", "c"])
    )
    .unwrap();
    let properties = with_keys(&[("owner", json!("me"))]).unwrap().into_builder();
    let properties =
        properties.set_column_compression("s".into(), "gzip(6)".parse::<Compression>().unwrap());
    folder.parquet(
        "in",
        &table,
        Some(properties.set_column_bloom_filter_enabled("s".into(), true).build()),
    );
    folder.run("rewrite in -o out --sort 'K desc, x, s' --bloom k --verify").expect(0, "");
    folder.run("verify in out").expect(0, "");
    assert_eq!(folder.csv("out"), "k,x,s 2,-0.0,c 2,1.5,b 1,NaN,a");

    let footer = folder.footer("out");
    let chunks = footer.row_group(0).columns();
    assert_eq!(
        [0, 2].map(|at| chunks[at].compression_codec()),
        [CompressionCodec::UNCOMPRESSED, CompressionCodec::GZIP]
    );
    assert_eq!([0, 1, 2].map(|at| chunks[at].bloom_filter_offset().is_some()), [true, false, true]);
    assert_eq!([0, 1, 2].map(|at| chunks[at].column_index_offset().is_some()), [true, false, true]);
    let floats = chunks[1].statistics().unwrap();
    assert_eq!((floats.nan_count_opt(), floats.min_bytes_opt()), (Some(1), None));
    // Readers do not agree on the order of floats, so the claim stops before them.
    assert_eq!(
        footer.row_group(0).sorting_columns().unwrap(),
        &[SortingColumn { column_idx: 0, descending: true, nulls_first: false }]
    );
}

#[test]
fn long_strings_get_short_bounds_that_still_hold() {
    let folder = Folder::new();
    let texts = StringArray::from(vec![
        "é".repeat(40),
        "\u{10ffff}".repeat(15) + &"\u{d7ff}".repeat(9),
        format!("z{}", "é".repeat(3000)),
    ]);
    folder.parquet(
        "in",
        &RecordBatch::try_from_iter([("s", Arc::new(texts) as ArrayRef)]).unwrap(),
        None,
    );
    folder.run("rewrite in -o out --row-group-rows 1 --verify").expect(0, "");
    let footer = folder.footer("out");
    let max = |group: usize| {
        str::from_utf8(
            footer.row_group(group).column(0).statistics().unwrap().max_bytes_opt().unwrap(),
        )
        .unwrap()
    };
    assert_eq!([max(0), max(2)], ["é".repeat(31) + "ê", format!("z{}ê", "é".repeat(30))]);
    assert_eq!(max(1).len(), 87, "no character of it can be raised");
}

#[test]
fn lists_of_nothing_but_nulls_have_a_true_page_index() {
    let folder = Folder::new();
    let lists = ListArray::from_iter_primitive::<Int32Type, _, _>([Some([None; 3]), None]);
    folder.parquet(
        "in",
        &RecordBatch::try_from_iter([("l", Arc::new(lists) as ArrayRef)]).unwrap(),
        None,
    );
    folder.run("rewrite in -o out --verify").expect(0, "");
}

#[test]
fn a_claim_of_order_is_checked_before_it_is_used_or_kept() {
    let folder = Folder::new();
    folder.parquet("in/1", &numbers([1, 4]), sorted_by_first());
    folder.parquet("in/2", &numbers([2, 3]), sorted_by_first());
    assert_eq!(
        folder.run("rewrite in -o out --sort k --dry-run --json").json()["jobs"][0]["method"],
        "merge"
    );
    folder.run("rewrite in -o joined --row-group-rows 3").expect(0, "");
    assert_eq!(
        [0, 1].map(|group| folder.footer("joined").row_group(group).sorting_columns().is_some()),
        [false, false]
    );
    folder.parquet("in/3", &numbers([5, 0]), sorted_by_first());
    folder.run("rewrite in -o out --sort k").expect(0, "in/3 is not in order");
    assert_eq!(folder.csv("out"), "k 0 1 2 3 4 5");
}

#[test]
fn a_z_order_visits_quadrants_in_turn_whatever_the_scales_and_the_memory() {
    let folder = Folder::new();
    let grid = |side: i64| {
        let axis = |of: fn(i64, i64) -> i64| {
            numbers((0..side * side).map(|at| of(at, side))).column(0).clone()
        };
        RecordBatch::try_from_iter([
            ("a", axis(|at, side| at % side)),
            ("b", axis(|at, side| (at / side).pow(3))),
        ])
        .unwrap()
    };
    folder.parquet("small", &grid(4), None);
    folder.run("rewrite small -o out --zorder a,b").expect(0, "");
    assert!(folder.csv("out").starts_with("a,b 0,0 0,1 1,0 1,1 0,8 0,27 1,8 1,27 2,0"));
    folder.parquet("large", &grid(200), None);
    folder.run("rewrite large -o whole --zorder a,b --row-group-rows 1000").expect(0, "");
    folder
        .run("rewrite large -o spilled --zorder a,b --row-group-rows 1000 --memory 2MiB")
        .expect(0, "");
    assert!(fs::read(folder.path("whole")).unwrap() == fs::read(folder.path("spilled")).unwrap());
}

#[test]
fn differing_schemas_are_refused_or_joined_without_changing_a_value() {
    let folder = Folder::new();
    let required = |batch: RecordBatch| {
        RecordBatch::try_from_iter(
            batch.schema().fields().iter().map(|field| field.name()).zip(batch.columns().to_vec()),
        )
        .unwrap()
    };
    folder.parquet(
        "in/a",
        &required(
            record_batch!(("k", Int32, [-3]), ("x", Float32, [0.25]), ("s", Utf8, ["a"])).unwrap(),
        ),
        None,
    );
    folder.parquet(
        "in/b",
        &record_batch!(("x", Float64, [10.75]), ("k", Int64, [-5]), ("n", UInt8, [200])).unwrap(),
        None,
    );
    let refusal = folder.run("rewrite in -o out").expect(2, "in/a and in/b differ").err;
    assert!(
        ["k is `REQUIRED INT32", "only the first has s", "only the second has n"]
            .iter()
            .all(|part| refusal.contains(part)),
        "{refusal}"
    );
    folder
        .run("rewrite in -o out --union-schemas --sort k --verify")
        .expect(0, "s is null in the rows of 1 of the 2 files");
    assert_eq!(folder.csv("out"), "k,x,s,n -5,10.75,,200 -3,0.25,a,");
    assert_eq!(
        folder.reader("out").build().unwrap().next().unwrap().unwrap().column(2).null_count(),
        1
    );
    folder.parquet("in/c", &record_batch!(("k", Float64, [0.5])).unwrap(), None);
    folder.run("rewrite in -o other --union-schemas").expect(2, "neither holds every value");
}

#[test]
fn metadata_is_corrected_or_stops_the_run() {
    let folder = Folder::new();
    let pandas = |stop| json!({ "index_columns": [{ "kind": "range", "name": null, "start": 0, "stop": stop, "step": 1 }], "columns": [] });
    let geo = |bbox: [f64; 4], types: Value| json!({ "columns": { "g": { "encoding": "WKB", "bbox": bbox, "geometry_types": types } } });
    for (name, rows, geo) in [
        ("a", 2, geo([0., 0., 1., 1.], json!(["Point"]))),
        ("b", 3, geo([-1., 0.5, 0.5, 2.], json!(["Polygon"]))),
    ] {
        // Only the embedded Arrow schema has the pandas key.
        let embedded = HashMap::from([("pandas".to_owned(), pandas(rows).to_string())]);
        let schema = numbers([]).schema().as_ref().clone().with_metadata(embedded);
        let table = numbers(0..rows).with_schema(schema.into()).unwrap();
        folder.parquet(
            &format!("in/{name}"),
            &table,
            with_keys(&[("geo", geo), ("job", json!(name))]),
        );
    }
    folder.run("rewrite in -o out").expect(2, "\"job\" differs between in/a and in/b");
    folder.run("rewrite in -o out --drop-metadata job").expect(0, "");
    assert_eq!([folder.key("out", "pandas"), folder.key("out", "job")], [pandas(5), Value::Null]);
    assert_eq!(folder.key("out", "geo"), geo([-1., 0., 1., 2.], json!(["Point", "Polygon"])));
}

#[test]
fn partitions_stay_apart_and_files_split() {
    let folder = Folder::new();
    for (name, values) in
        [("zip=00123/a", [3, 1]), ("zip=00123/b", [2, 0]), ("zip=a%2Fb/a", [9, 8])]
    {
        folder.parquet(&format!("in/{name}"), &numbers(values), None);
    }
    folder.run("rewrite in/zip=00123 in/zip=a%2Fb -o out --sort zip,k").expect(0, "");
    assert_eq!(folder.names("out"), ["zip=00123", "zip=a%2Fb"]);
    assert_eq!(folder.csv("out"), "k,zip 0,00123 1,00123 2,00123 3,00123 8,a/b 9,a/b");
    folder.run("verify in out").expect(0, "");

    folder.parquet("large", &numbers((0..20_000).map(|at| at * 7919 % 20_011)), None);
    fs::create_dir(folder.path("empty")).unwrap();
    folder.run("rewrite large -o empty --file-size 40kB").expect(0, "");
    let sizes: Vec<_> = folder
        .names("empty")
        .iter()
        .map(|name| folder.path(&format!("empty/{name}")).metadata().unwrap().len())
        .collect();
    assert!(
        (4..=6).contains(&sizes.len()) && sizes.iter().all(|&size| size <= 40_000),
        "{sizes:?}"
    );
    folder.run("verify large empty --ordered").expect(0, "");
}

#[test]
fn nothing_is_replaced_or_left_behind_unless_that_is_asked() {
    let folder = Folder::new();
    folder.parquet("a", &numbers([2, 1]), None);
    folder.parquet(
        "b",
        &numbers([0]),
        Some(WriterProperties::builder().set_compression(Compression::SNAPPY).build()),
    );
    folder.text("full/note", "mine");
    folder.text("table/_delta_log/0.json", "");
    let mut damaged = fs::read(folder.path("a")).unwrap();
    damaged[5] ^= 0xff;
    folder.text("damaged", damaged);
    fs::set_permissions(folder.path("a"), fs::Permissions::from_mode(0o640)).unwrap();
    let (names, original) = (folder.names("."), fs::read(folder.path("a")).unwrap());
    for (arguments, code, message) in [
        ("a -o b", 2, "add --overwrite"),
        ("a -o full --overwrite", 2, "must be new or empty"),
        ("a b -o a --overwrite", 2, "only one file can be rewritten in place"),
        ("a -o a --overwrite --sort k --dedup first", 2, "cannot run in place"),
        ("a b -o out", 2, "choose one with --compression"),
        ("a -o table/out", 2, "Delta table"),
        ("a -o out --sort kk", 2, "did you mean k"),
        ("damaged -o out", 2, "damaged: the file is damaged"),
        ("a -o out --sort k --dry-run", 0, ""),
    ] {
        folder.run(&format!("rewrite {arguments}")).expect(code, message);
        assert_eq!(
            (folder.names("."), fs::read(folder.path("a")).unwrap()),
            (names.clone(), original.clone()),
            "{arguments}"
        );
    }
    assert_eq!(
        folder.run("rewrite a -o ./a --overwrite --sort k --json").expect(0, "").json()["verified"],
        true
    );
    assert_eq!((folder.csv("a"), folder.names(".")), ("k 1 2".into(), names));
    assert_eq!(folder.path("a").metadata().unwrap().permissions().mode() & 0o777, 0o640);
}

#[test]
fn a_write_that_fails_leaves_nothing() {
    let folder = Folder::new();
    folder.parquet("in", &numbers(0..50_000), None);
    folder.run_after("ulimit -f 64", "rewrite in -o out").expect(2, "cannot write out");
    assert_eq!(folder.names("."), ["in"]);
}

#[test]
fn a_layout_file_works_as_people_save_it() {
    let folder = Folder::new();
    folder.parquet("in", &numbers([1, 2, 3]), None);
    let version_1 = "# mine\r\nversion = 1\r\nsort = [\"k desc\"]\r\nrow_group_rows = 2\r\npage_rows = 1\r\ncompression = 'ZSTD:1'\r\nbloom = ['k']\r\n";
    let utf16: Vec<u8> =
        format!("\u{feff}{version_1}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    for saved in [format!("\u{feff}{version_1}").into_bytes(), utf16] {
        folder.text("layout.toml", saved);
        folder.run("rewrite in -o out --overwrite --layout layout.toml").expect(0, "");
        assert_eq!(
            (folder.csv("out"), folder.footer("out").num_row_groups()),
            ("k 3 2 1".into(), 2)
        );
    }
    folder.run("rewrite in -o out --overwrite --layout layout.toml --sort k").expect(0, "");
    assert_eq!((folder.csv("out"), folder.footer("out").num_row_groups()), ("k 1 2 3".into(), 2));
    for (text, message) in [
        ("version = 2\nnew = 1", "needs a later parqtune"),
        ("version = 1\nsrot = ['k']", "line 2: unknown field `srot`"),
    ] {
        folder.text("layout.toml", text);
        folder.run("rewrite in -o other --layout layout.toml").expect(2, message);
    }
}
