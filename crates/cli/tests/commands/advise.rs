use std::fs;
use std::sync::Arc;

use arrow_array::{ArrayRef, Date32Array, Float64Array, Int64Array, RecordBatch, StringArray};
use serde_json::{Value, json};

use crate::support::Folder;

/// A log in time order, with more rows than a sample has.
fn log(rows: i64) -> RecordBatch {
    let scattered =
        |row: i64, modulus: i64| (row * row % 1_000_003 * 7919 + row * 104_729) % modulus;
    let columns: [(&str, ArrayRef); 4] = [
        (
            "day",
            Arc::new(Date32Array::from_iter_values(
                (0..rows).map(|row| (20_000 + row * 100 / rows) as i32),
            )),
        ),
        (
            "user_id",
            Arc::new(Int64Array::from_iter_values((0..rows).map(|row| scattered(row, 30_011)))),
        ),
        (
            "kind",
            Arc::new(StringArray::from_iter_values(
                (0..rows).map(|row| ["view", "it's"][scattered(row, 11) as usize / 10]),
            )),
        ),
        (
            "amount",
            Arc::new(Float64Array::from_iter_values(
                (0..rows).map(|row| scattered(row, 999_983) as f64 / 8.0),
            )),
        ),
    ];
    RecordBatch::try_from_iter(columns).unwrap()
}

#[test]
fn advice_is_proven_applied_and_then_to_leave_the_files_alone() {
    let folder = Folder::new();
    folder.parquet("my log.parquet", &log(200_000), None);
    let lookups =
        "--where 'user_id = 17' --where 'user_id = 20000' --where 'user_id in (5, 29000)'";
    for reader in ["page-index", "row-group"] {
        let advice = folder
            .run(&format!(
                "advise 'my log.parquet' {lookups} --reader {reader} --prove --json --overwrite"
            ))
            .expect(0, "")
            .json();
        let best = &advice["candidates"][0];
        assert_eq!(best["order"], "sort by user_id");
        let read = |layout: &Value, kind: &str| layout[kind]["bytes_per_query"].as_f64().unwrap();
        for layout in [best, &advice["current"]] {
            assert!(
                (0.8..1.25).contains(&(read(layout, "predicted") / read(layout, "counted"))),
                "{advice:#}"
            );
        }
        assert!(5.0 * read(best, "counted") < read(&advice["current"], "counted"));
        let command = advice["command"].as_str().unwrap().strip_prefix("parqtune ").unwrap();
        folder.run(&format!("{command} --overwrite")).expect(0, "");
        let again = folder
            .run(&format!("advise 'my log-advised.parquet' {lookups} --reader {reader}"))
            .expect(0, "");
        assert!(
            again.out.lines().last().unwrap().starts_with("Leave the files alone"),
            "{}",
            again.out
        );
    }
    let saved = fs::read(folder.path("layout.toml")).unwrap();
    let ended = folder.run("advise 'my log.parquet' --where 'amount < 10'").expect(0, "not saved");
    assert!(
        ended.out.lines().last().unwrap().contains("--sort amount --row-group-rows"),
        "{}",
        ended.out
    );
    assert_eq!(fs::read(folder.path("layout.toml")).unwrap(), saved);
}

#[test]
fn a_workload_works_as_people_save_it() {
    let folder = Folder::new();
    folder.parquet("data.parquet", &log(100), None);
    let sql = "\u{feff}-- the dashboard; it's slow\r\nSELECT e.Amount FROM logs.events AS e /* ; */ WHERE e.USER_ID = 7 ORDER BY day;\r\n\
        select amount, day from events where user_id = 7\r\nselect count(*) from read_parquet('x') where kind = 'it''s' and length(kind) > 2;\r\n\
        set threads = 2;\r\nselect name from users u where u.age > 3;\r\nselect * from events where user_id = ?;\r\nselect from where;\r\n\
        with recent as (select amount from events x join users u on u.id = x.user_id where x.day >= date '2024-11-30' + interval '3' month \
        and u.age > 3 and ((amount < 0.1 + 0.2 and u.age = 9) or amount > 5)) select * from recent;";
    folder.text("saved.sql", sql);
    let advice = folder.run("advise data.parquet --workload saved.sql --json").expect(0, "").json();
    let fields = |list: &str, keys: &[&str]| {
        Value::from_iter(
            advice[list]
                .as_array()
                .unwrap()
                .iter()
                .map(|one| Value::from_iter(keys.iter().map(|key| one[key].clone()))),
        )
    };
    assert_eq!(
        fields("queries", &["place", "columns"]),
        json!([
            ["line 2", ["day", "amount"]],
            ["line 3", ["day", "amount"]],
            ["line 4", ["kind"]],
            ["line 7", ["day", "user_id", "kind", "amount"]],
            ["line 9", ["user_id", "amount"]],
        ])
    );
    let conditions = fields("queries", &["condition"]).to_string();
    assert!(
        ["'it''s'", "2025-02-28", "amount < 0.3"].iter().all(|part| conditions.contains(part)),
        "{conditions}"
    );
    let reasons = fields("unused", &["place", "reason"]).to_string();
    for expected in [
        "function length",
        "line 5\",\"it is not a SELECT",
        "line 6\",\"it reads another table",
        "placeholder",
        "line 8",
        "involves another table",
    ] {
        assert!(reasons.contains(expected), "{expected} in {reasons}");
    }
    folder.text(
        "repeats.sql",
        "select day from t where user_id = 7;\r-- again\rSELECT DAY FROM T WHERE user_id=7;",
    );
    assert_eq!(
        folder.run("advise data.parquet --workload repeats.sql --json").json()["queries"][0]["weight"],
        2
    );
    for (text, message) in [
        (&b"select 'open from t"[..], "Unterminated"),
        (b"-- nothing", "it has no statement"),
        (b"select \xe9", "not UTF-8"),
    ] {
        folder.text("bad.sql", text);
        folder
            .run("advise data.parquet --workload bad.sql")
            .expect(2, "bad.sql")
            .expect(2, message);
    }
}

#[test]
fn a_with_clause_may_be_named_after_its_table_and_long_sums_are_worked_out() {
    let folder = Folder::new();
    folder.parquet("events.parquet", &log(100), None);
    let sql = "with events as (select * from events where user_id > 1700000000 - 3600) select kind from events";
    folder.text("q.sql", sql);
    let advice = folder.run("advise events.parquet --workload q.sql --json").expect(0, "").json();
    assert_eq!(advice["queries"][0]["condition"], "user_id > 1699996400");
}

#[test]
fn advice_is_proven_on_files_whose_columns_and_metadata_differ() {
    let (folder, rows) = (Folder::new(), log(20_000));
    for (name, columns) in [("old", &[0, 2, 3][..]), ("new", &[0, 1, 2, 3])] {
        let job = parquet::file::metadata::KeyValue::new("job".into(), name.to_owned());
        let properties = parquet::file::properties::WriterProperties::builder()
            .set_key_value_metadata(Some(vec![job]));
        folder.parquet(
            &format!("t/{name}.parquet"),
            &rows.project(columns).unwrap(),
            Some(properties.build()),
        );
    }
    for reader in ["page-index", "row-group"] {
        let advise = format!("advise t --where 'user_id = -1' --prove --json --reader {reader}");
        let advice = folder.run(&advise).expect(0, "").json();
        // A column that a file lacks is null, so only the footers are read.
        let counted = advice["current"]["counted"]["bytes_per_query"].as_f64().unwrap();
        let old_bytes = fs::metadata(folder.path("t/old.parquet")).unwrap().len() as f64;
        assert!(counted < old_bytes / 10.0, "{advice:#}");
        let advise = format!("advise t --where 'user_id = 17' --prove --reader {reader}");
        assert!(folder.run(&advise).expect(0, "").out.contains("counted"));
    }
}
