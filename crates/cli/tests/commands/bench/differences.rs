//! What `bench` says about outputs that differ.

use arrow_array::record_batch;

use super::{TABLE, against, bench};
use crate::support::Folder;

fn compare_texts(before: &str, after: &str, flags: &str) -> String {
    let directory = Folder::new();
    directory.text("a.csv", before);
    directory.text("b.csv", after);
    let commands = "--before 'cp a.csv {out}' --after 'cp b.csv {out}' --input a.csv";
    directory.run(&format!("bench {commands} {flags}")).expect(1, "").err
}

#[test]
fn examples_show_changed_values_and_extra_rows() {
    // Other spellings and another row order are no differences.
    let ended = against("name,id,mean\nb,2,1.50\nz,1,0.3\nb,2.0,1.5\n", "").expect(1, "");
    let expected =
        r#"  where id = "1", mean = "0.3": --before has name = "a"; --after has name = "z""#;
    assert_eq!(Vec::from_iter(ended.err.lines().skip(1)), [expected]);

    against("id,name,mean\n1,a,0.3\n2,b,1.5\n", "")
        .expect(1, r#"extra row in --before: id = "2", name = "b", mean = "1.5""#);
    against(&format!("{TABLE}3,,1\n"), "")
        .expect(1, r#"extra row in --after: id = "3", name = null"#);
    against("id,name\n1,a\n2,b\n2,b\n", "").expect(1, "--after has mean = no such column");
    let swapped = compare_texts("k,v\n1,a\n2,b\n", "k,v\n2,b\n1,a\n", "--ordered");
    assert!(
        swapped.contains(r#"row 1: --before has k = "1", v = "a"; --after has k = "2", v = "b""#)
    );
    let moved = compare_texts("k,v\n1,a\n2,b\n", "k,v\n1,b\n2,a\n", "");
    assert!(moved.contains(r#"extra row in --after: k = "1", v = "b""#), "{moved}");
}

#[test]
fn examples_are_found_in_later_batches_and_are_few() {
    let create_table = |suffix: &str| {
        let mut text = "k,v\n".to_owned();
        for index in 0..3000 {
            text += &format!("{index},x{}\n", if index >= 2500 { suffix } else { "" });
        }
        text
    };
    let message = compare_texts(&create_table(""), &create_table("\u{1b}"), "");
    assert_eq!(message.lines().count(), 4, "{message}");
    assert!(message.contains(r#"k = "2500": --before has v = "x"; --after has v = "x\u{1b}""#));
}

#[test]
fn examples_show_a_command_whose_output_varies() {
    let after = "cp in.csv {out}; test -e marker && echo 9,q,1 >> {out}; touch marker";
    bench(&Folder::new(), after, "").expect(1, r#"extra row in --after: id = "9""#);
}

#[test]
fn computed_is_suggested_only_if_nothing_but_float_rounding_differs() {
    let before = "id,sum,mean\n1000000000000001,0.3,0.6\n";
    for (row, flags, expected) in [
        ("1000000000000001,0.30000000000000004,0.6", "", Some("--computed sum ")),
        (
            "1000000000000001,0.30000000000000004,0.6000000000000001",
            "--computed mean",
            Some("mean,sum"),
        ),
        ("1000000000000001,0.3001,0.6", "", None),
        ("1000000000000001,0.30000000000000004,0.7", "", None),
        ("1000000000000001,0.30000000000000004,n.a.", "", None),
        ("1000000000000002,0.3,0.6", "", None),
    ] {
        let message = compare_texts(before, &format!("id,sum,mean\n{row}\n"), flags);
        assert_eq!(message.contains("--computed"), expected.is_some(), "{message}");
        assert!(message.contains(expected.unwrap_or_default()), "{message}");
    }

    let directory = Folder::new();
    directory.parquet("a", &record_batch!(("x", Float64, [1e15])).unwrap(), None);
    directory.parquet("float", &record_batch!(("x", Float64, [1e15 + 1.0])).unwrap(), None);
    directory.parquet(
        "integer",
        &record_batch!(("x", Int64, [1_000_000_000_000_001])).unwrap(),
        None,
    );
    for (name, is_suggested) in [("float", true), ("integer", false)] {
        let arguments =
            format!("bench --before 'cp a {{out}}' --after 'cp {name} {{out}}' --input a");
        assert_eq!(
            directory.run(&arguments).expect(1, "").err.contains("--computed x"),
            is_suggested
        );
    }
}
