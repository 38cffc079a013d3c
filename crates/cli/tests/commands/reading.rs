//! `scan`, `explain` and `inspect`.

use std::fs;
use std::sync::Arc;

use arrow_array::{ArrayRef, Int64Array, RecordBatch, StringArray, record_batch};
use parquet::data_type::{FixedLenByteArrayType, Int96, Int96Type};
use parquet::file::properties::WriterProperties;
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::parser::parse_message_type;

use crate::support::Folder;

/// Ten row groups of ten pages. `id` ascends, and `odd` and `name` are scattered.
fn sorted_file() -> Folder {
    let ints = |value: fn(i64) -> i64| {
        Arc::new(Int64Array::from_iter_values((0..10_000).map(value))) as ArrayRef
    };
    let names = Arc::new(StringArray::from_iter_values(
        (0..10_000).map(|row| ["ant", "cat", "<b>\x1b"][row % 3]),
    ));
    let batch = RecordBatch::try_from_iter([
        ("id", ints(|row| row)),
        ("odd", ints(|row| row * 7919 % 10_000 * 2 + 1)),
        ("name", names),
    ]);
    let properties = WriterProperties::builder()
        .set_max_row_group_row_count(Some(1000))
        .set_write_batch_size(100);
    let properties = properties
        .set_data_page_row_count_limit(100)
        .set_column_bloom_filter_fpp("odd".into(), 1e-6);
    let folder = Folder::new();
    folder.parquet("f.parquet", &batch.unwrap(), Some(properties.build()));
    folder
}

#[test]
fn each_stage_of_the_funnel_prunes() {
    let folder = sorted_file();
    let explain = |sql: &str| {
        folder
            .run(&format!("explain f.parquet --where \"{sql}\" --analyze --json"))
            .expect(0, "")
            .json()
    };
    let range = explain("id between 2050 and 2149");
    assert_eq!(
        [&range["row_groups"]["total"], &range["row_groups"]["kept"], &range["pages"]["kept"]],
        [10, 1, 6]
    );
    assert_eq!([&range["counted"]["rows"], &range["counted"]["pages_decompressed"]], [100, 9]);
    assert_eq!(explain("odd = 10000")["row_groups_skipped_by"]["bloom_filter"], 10);
    assert_eq!(explain("name = 'bee'")["row_groups_skipped_by"]["dictionary"], 10);
    assert_eq!(
        explain("name = 'cat'")["conditions"][0]["reasons"][0]["cause"],
        "overlapping ranges"
    );
    let proven = folder
        .run("scan f.parquet --where 'id >= 3000' --count --stats")
        .expect(0, "Pages decompressed: 0,");
    assert_eq!(proven.out, "7000\n");
    folder
        .run("scan f.parquet --where \"name = 'cat' and odd > 5\" --stats")
        .expect(0, "0 of them twice. Pages left in the cache: 0.");
}

#[test]
fn every_format_holds_the_rows() {
    let folder = sorted_file();
    let scan = |flags: &str| {
        folder
            .run(&format!("scan f.parquet --where 'ID > 0' --select 'name, id' --limit 2 {flags}"))
    };
    assert_eq!(scan("").out, "name       id\ncat        1\n<b>\\u{1b}  2\n");
    assert_eq!(scan("--format csv").out, "name,id\ncat,1\n<b>\x1b,2\n");
    assert_eq!(
        scan("--json").out,
        "{\"name\":\"cat\",\"id\":1}\n{\"name\":\"<b>\\u001b\",\"id\":2}\n"
    );
    scan("-o rows.arrows").expect(0, "");
    let mut written = arrow_ipc::reader::StreamReader::try_new(
        fs::File::open(folder.path("rows.arrows")).unwrap(),
        None,
    )
    .unwrap();
    let expected =
        record_batch!(("name", Utf8, ["cat", "<b>\x1b"]), ("id", Int64, [1, 2])).unwrap();
    assert_eq!(written.next().unwrap().unwrap().columns(), expected.columns());
    scan("-o rows.arrows").expect(2, "--overwrite");
    for output in ["a.arrow", "a.feather", "a.ipc", "b.arrow --format arrow"] {
        scan(&format!("-o {output}")).expect(0, "");
        let file = fs::File::open(folder.path(output.split(' ').next().unwrap())).unwrap();
        let mut reader = arrow_ipc::reader::FileReader::try_new(file, None).unwrap();
        assert_eq!(reader.next().unwrap().unwrap().columns(), expected.columns());
    }

    folder.parquet(
        "nan.parquet",
        &record_batch!(("x", Float32, [Some(f32::NAN), Some(0.1), None])).unwrap(),
        None,
    );
    assert_eq!(
        folder.run("scan nan.parquet --json").out,
        "{\"x\":\"NaN\"}\n{\"x\":0.1}\n{\"x\":null}\n"
    );
}

#[test]
fn partition_folders_keep_their_text_and_compare_by_value() {
    let folder = Folder::new();
    for (id, name) in (0..).zip([
        "zip=00123/month=2",
        "zip=123/month=10",
        "zip=__HIVE_DEFAULT_PARTITION__/month=11",
    ]) {
        folder.parquet(
            &format!("t/{name}/0.parquet"),
            &record_batch!(("id", Int32, [id])).unwrap(),
            None,
        );
    }
    let scan = |sql: &str| folder.run(&format!("scan t --format csv --stats --where \"{sql}\""));
    assert_eq!(scan("zip = '00123'").expect(0, "Files read: 1.").out, "id,zip,month\n0,00123,2\n");
    assert_eq!(scan("month >= 10 and (zip is null or id = 7)").out, "id,zip,month\n2,,11\n");
    assert_eq!(scan("not zip = 123").expect(0, "Files read: 0.").out, "id,zip,month\n");
    scan("month > date '2024-01-01'").expect(2, "month=10 is not a date");
    scan("mnth = 2").expect(2, "did you mean month?");
}

#[test]
fn files_are_matched_by_column_name() {
    let folder = Folder::new();
    folder.parquet(
        "t/1.parquet",
        &record_batch!(("a", Int32, [1]), ("b", Utf8, ["x"])).unwrap(),
        None,
    );
    folder.parquet(
        "t/2.parquet",
        &record_batch!(("c", Boolean, [true]), ("a", Int64, [1 << 40])).unwrap(),
        None,
    );
    assert_eq!(folder.run("scan t --format csv").out, "a,b,c\n1,x,\n1099511627776,,true\n");
    assert_eq!(folder.run("scan t --count --where 'b is null and c'").out, "1\n");
    assert_eq!(folder.run("scan t --count --where \"not b = 'y'\"").out, "1\n");
    folder.parquet("t/3.parquet", &record_batch!(("b", Int32, [5])).unwrap(), None);
    folder.run("scan t").expect(2, "column b is Utf8 in t/1.parquet, but Int32 in t/3.parquet");
}

#[test]
fn two_columns_compare_across_types() {
    let folder = Folder::new();
    let batch = record_batch!(
        ("a", Int64, [Some(1), Some(-1), None, Some(3)]),
        ("b", UInt64, [2, u64::MAX, 0, 3])
    )
    .unwrap();
    folder.parquet("f.parquet", &batch, None);
    let count = |sql| folder.run(&format!("scan f.parquet --count --where '{sql}'")).out;
    assert_eq!(["a < b", "not a < b", "a = b or a is null"].map(count), ["2\n", "1\n", "2\n"]);
}

#[test]
fn int96_is_never_wrapped_and_intervals_keep_their_months() {
    let folder = Folder::new();
    let schema = "message m { required int96 t; required fixed_len_byte_array(12) i (INTERVAL); repeated int96 list; }";
    let file = fs::File::create(folder.path("f.parquet")).unwrap();
    let mut writer = SerializedFileWriter::new(
        file,
        Arc::new(parse_message_type(schema).unwrap()),
        Default::default(),
    )
    .unwrap();
    let (mut group, far) = (writer.next_row_group().unwrap(), [Int96::from(vec![7, 0, 5_373_484])]);
    for levels in [None, None, Some([[1], [0]])].iter().enumerate() {
        let mut column = group.next_column().unwrap().unwrap();
        match levels {
            (1, _) => column.typed::<FixedLenByteArrayType>().write_batch(
                &[vec![14, 0, 0, 0, 2, 0, 0, 0, 0, 0, 0, 0].into()],
                None,
                None,
            ),
            (_, levels) => column.typed::<Int96Type>().write_batch(
                &far,
                levels.as_ref().map(|l| &l[0][..]),
                levels.as_ref().map(|l| &l[1][..]),
            ),
        }
        .unwrap();
        column.close().unwrap();
    }
    group.close().unwrap();
    writer.close().unwrap();

    let time = "\"9999-12-31T00:00:00.000000007\"";
    let rows = folder.run("scan f.parquet --json --where \"t > '9999-12-31' and t < '9999-12-31 00:00:00.000000008'\"").out;
    assert_eq!(rows, format!("{{\"t\":{time},\"i\":\"14 mons 2 days\",\"list\":[{time}]}}\n"));
    for select in ["t", "list"] {
        folder
            .run(&format!("scan f.parquet --select {select} -o {select}.arrow"))
            .expect(2, "--int96-unit");
        assert!(!folder.path(&format!("{select}.arrow")).exists());
    }
    folder.run("scan f.parquet --int96-unit us -o all.arrow").expect(0, "");
}

#[test]
fn damage_is_an_error_that_names_the_file() {
    let folder = sorted_file();
    let whole = fs::read(folder.path("f.parquet")).unwrap();
    folder.text("cut.parquet", &whole[..whole.len() / 2]);
    folder.run("scan cut.parquet").expect(2, "cut.parquet: not a Parquet file");
    folder.text("torn.parquet", [&whole[..4], &[0xff; 64], &whole[68..]].concat());
    folder.run("scan torn.parquet --select id").expect(2, "torn.parquet: the file is damaged");
    // The damage is in a column that this does not read.
    folder.run("scan torn.parquet --select odd").expect(0, "");
}

#[test]
fn inspect_measures_overlap_and_goes_deeper() {
    let json =
        sorted_file().run("inspect f.parquet --json --row-groups --pages").expect(0, "").json();
    let [id, odd] = [&json["columns"][0], &json["columns"][1]];
    assert_eq!(
        [&id["overlap"], &odd["overlap"], &id["bloom_filter"], &odd["bloom_filter"]],
        [0.0, 1.0, 0.0, 1.0]
    );
    assert_eq!([&json["chunks"][3]["min"], &json["pages"][1]["max"]], ["1000", "199"]);
    assert_eq!(json["pages"].as_array().unwrap().len(), 300);
}

#[test]
#[ignore = "needs chromium; .ci/run runs it"]
fn dragging_on_the_page_shows_what_remains() {
    const DRAG: &str = r#"<script type="module">
        const strips = document.getElementById("strips"), box = strips.getBoundingClientRect();
        for (const [type, place] of [["pointerdown", 0.25], ["pointermove", 0.45], ["pointerup", 0.45]])
            strips.dispatchEvent(new PointerEvent(type, { clientX: box.left + place * box.width, bubbles: true }));
        document.title = "bold elements: " + document.querySelectorAll("b").length;
    </script>"#;
    let folder = sorted_file();
    folder.run("inspect f.parquet --html page.html").expect(0, "");
    folder.text("page.html", fs::read_to_string(folder.path("page.html")).unwrap() + DRAG);
    let browser =
        std::process::Command::new(std::env::var("CHROMIUM").unwrap_or("chromium".into()))
            .args([
                "--headless",
                "--no-sandbox",
                "--disable-gpu",
                "--disable-background-networking",
                "--dump-dom",
            ])
            .arg(format!("--user-data-dir={}", folder.path("profile").display()))
            .arg(folder.path("page.html"))
            .output();
    let dom = String::from_utf8(browser.unwrap().stdout).unwrap();
    assert!(
        dom.contains("3 of 10 row groups remain, with an estimated")
            && dom.contains("bold elements: 0"),
        "{dom}"
    );
}

#[test]
fn a_profile_shows_values_in_their_own_types() {
    let folder = Folder::new();
    let prices = arrow_array::Decimal128Array::from(vec![Some(150), None, Some(150), Some(-25)])
        .with_precision_and_scale(9, 2)
        .unwrap();
    folder.parquet(
        "in",
        &RecordBatch::try_from_iter([("price", Arc::new(prices) as ArrayRef)]).unwrap(),
        None,
    );
    let column =
        &folder.run("inspect in --profile --json").expect(0, "").json()["profile"]["columns"][0];
    let stated = ["count", "nulls", "min", "max", "sum", "distinct", "most_frequent"]
        .map(|key| column[key].to_string())
        .join(" ");
    assert_eq!(
        stated,
        r#"4 1 "-0.25" "1.50" "2.75" 2 [{"at_least":2,"value":"1.50"},{"at_least":1,"value":"-0.25"}]"#
    );
    assert!(folder.run("inspect in --profile").out.contains("2.75  0.917    1.010"));
}
