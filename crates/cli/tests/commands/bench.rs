mod cargo;
mod differences;
mod stopping;

use arrow_array::record_batch;

use crate::support::{Ended, Folder};

const TABLE: &str = "id,name,mean\n1,a,0.3\n2,b,1.5\n2,b,1.5\n";

fn bench(folder: &Folder, after: &str, flags: &str) -> Ended {
    folder.text("in.csv", TABLE);
    folder.run(&format!("bench --before 'cp in.csv {{out}}' --after '{after}' --input in.csv --warmups 0 --repeats 2 {flags}"))
}

fn against(other: &str, flags: &str) -> Ended {
    let folder = Folder::new();
    folder.text("other", other);
    bench(&folder, "cp other {out}", flags)
}

#[test]
fn the_same_table_in_any_form_is_equivalent() {
    let folder = Folder::new();
    let batch = record_batch!(
        ("id", Int32, [2, 1, 2]),
        ("name", Utf8, ["b", "a", "b"]),
        ("mean", Float64, [1.5, 0.3, 1.5])
    )
    .unwrap();
    folder.parquet("same.parquet", &batch, None);
    folder.text("parts/name=a/1.csv", "id,mean\n1,0.30\n");
    folder.text("parts/name=b/1.csv", "\u{feff}\"id\",mean\r\n2,1.5\r\n2.0,15e-1");
    folder.text("parts/_SUCCESS", "");
    for after in [
        "cp same.parquet {out}",
        "cp -r parts {out}",
        "cp same.parquet {out}/part-0",
        "mkdir {out} && cp in.csv {out}/",
    ] {
        let record = bench(&folder, after, "--json").expect(0, "").json();
        assert_eq!(record["comparisons"][0]["outputs_equivalent"], true, "{after}");
        assert_eq!(record["workloads"][0]["rows"], 3);
    }
    bench(&folder, "cp same.parquet {out}", "--ordered").expect(1, "columns that differ");
}

#[test]
fn a_difference_withholds_the_verdict_and_names_the_columns() {
    let record = against(&TABLE.replace("1,a", "1,z"), "--json")
        .expect(1, "columns that differ: \"name\"")
        .json();
    assert_eq!(record["comparisons"][0]["verdict"], "withheld");
    assert!(record["comparisons"][0]["speedup"].is_null());
    against("id,name,mean\n1,a,0.3\n2,b,1.5\n", "").expect(1, "3 rows against 2");
}

#[test]
fn only_computed_floats_are_rounded() {
    let summed = TABLE.replace("0.3", "0.30000000000000004");
    against(&summed, "").expect(1, "\"mean\"");
    against(&summed, "--computed mean").expect(0, "");
    against(&summed, "--computed meen").expect(2, "\"meen\" is missing");
}

#[test]
fn a_command_that_misbehaves_is_reported_as_that_and_the_record_is_kept() {
    for (after, expected) in [
        ("echo broken >&2; exit 3 # {out}", "--after failed with exit status: 3: broken"),
        ("sleep 60 & sleep 60 # {out}", "--after timed out"),
        ("cp in.csv {out}; echo 3,c,1 >> in.csv", "--after changed its input in.csv"),
        ("true {out}", "--after wrote nothing"),
        ("true > {out}", "--after wrote nothing"),
        ("cp in.csv {out}; rm in.csv", "--after changed its input: in.csv: No such file"),
        ("mkdir -p {out}/_delta_log; cp in.csv {out}", "a Delta table"),
        ("tr , \";\" < in.csv > {out}", "separated by ';'"),
    ] {
        let folder = Folder::new();
        bench(&folder, after, "--timeout 1 -o run.json").expect(2, expected);
        assert!(folder.path("run.json").exists());
        bench(&folder, after, "-o run.json").expect(2, "--overwrite");
    }
}

#[test]
fn work_in_the_background_is_waited_for() {
    bench(&Folder::new(), "(sleep 0.2; cp in.csv {out}) &", "").expect(0, "");
}

#[test]
fn a_typed_table_equals_its_own_export_whichever_runs_first() {
    let folder = Folder::new();
    let batch = record_batch!(
        ("PARENT_ID", UInt64, [u64::MAX, 1]),
        ("ratio", Float32, [0.1, 1e-20]),
        ("digits", Utf8, ["12", ""]),
        ("log", Utf8, ["2024-01-01 10:00:00 login ok", "0000-00-00"])
    )
    .unwrap();
    folder.parquet("t/year=2024/a.parquet", &batch, None);
    folder.parquet("t/year=2025/b.parquet", &batch.project(&[0, 1]).unwrap(), None);
    let (copy, csv, arrow) =
        ("cp -r t {out}", "parqtune scan t -o {out}.csv", "parqtune scan t -o {out}.arrow");
    for (before, after) in [(copy, csv), (arrow, csv), (csv, arrow), (arrow, copy)] {
        let flags = "--input t --warmups 0 --repeats 2";
        folder.run(&format!("bench --before '{before}' --after '{after}' {flags}")).expect(0, "");
    }
}

#[test]
fn a_blank_line_is_a_null_if_there_is_one_column() {
    let folder = Folder::new();
    folder.text("in.csv", "x\r\n\"a\n\nb\"\r\n\r\n2\r\n");
    for (other, code) in [("x\n\"a\n\nb\"\n\"\"\n2", 0), ("x\n\"a\n\nb\"\n2\n", 1)] {
        folder.text("other", other);
        let commands = "--before 'cp in.csv {out}' --after 'cp other {out}'";
        folder.run(&format!("bench {commands} --input in.csv --repeats 1")).expect(code, "");
    }
}

#[test]
fn an_interruption_ends_the_command_and_leaves_no_output_behind() {
    let folder = Folder::new();
    folder.text("in.csv", TABLE);
    let temporary = folder.path("temporary/x").with_file_name("");
    let commands = "--before 'cp in.csv {out}; kill $PPID; sleep 600' --after 'true {out}'";
    let arguments = format!("bench {commands} --input in.csv");
    folder.run_after("export TMPDIR=$PWD/temporary", &arguments).expect(143, "");
    assert_eq!(temporary.read_dir().unwrap().count(), 0);
    folder.run_after("export TMPDIR=$PWD/missing", &arguments).expect(2, "temporary directory");
}
