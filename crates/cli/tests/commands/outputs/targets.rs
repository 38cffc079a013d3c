//! Which paths a command accepts as its output, and what a replacement keeps.

use std::fs::{self, File, Permissions};
use std::os::unix::fs::{FileTypeExt, MetadataExt, PermissionsExt, chown, symlink};
use std::os::unix::net::UnixListener;
use std::os::unix::process::CommandExt;
use std::process::Command;

use parquet::file::metadata::{KeyValue, ParquetMetaDataReader, ParquetMetaDataWriter};
use parquet::file::properties::WriterProperties;

use super::fixtures::{build_table, list_names, spawn_command};
use crate::support::Folder;

const EXPECTED_CSV: &str = "k\n3\n2\n1\n";

/// Each command that writes one file other than Parquet, up to its output path.
const FILE_COMMANDS: [&str; 5] = [
    "scan t --format csv -o",
    "inspect t --html",
    "explain t --where 'k = 1' --html",
    "advise t --where 'k = 1' -o",
    "bench --before 'cp t/a.parquet {out}' --after 'cp t/a.parquet {out}' --input t --repeats 1 -o",
];

fn create_dataset() -> Folder {
    let directory = Folder::new();
    directory.parquet("t/a.parquet", &build_table(3), None);
    directory
}

#[test]
fn an_input_is_never_the_output_under_any_name() {
    let directory = create_dataset();
    let input = directory.path("t/a.parquet");
    let expected = fs::read(&input).unwrap();
    symlink(&input, directory.path("symlink")).unwrap();
    fs::hard_link(&input, directory.path("hard_link")).unwrap();
    for command in FILE_COMMANDS {
        for output in ["t/a.parquet", "symlink --overwrite", "hard_link --overwrite"] {
            let result = directory.run(&format!("{command} {output}"));
            let stderr = result.expect(2, "it is the input t/a.parquet").err;
            assert!(!stderr.contains("--overwrite"), "{stderr}");
        }
    }
    assert_eq!(fs::read(&input).unwrap(), expected);

    directory.text("queries", "select * from t where k = 1");
    directory.run("advise t --workload queries -o queries --overwrite").expect(2, "is the input");
    directory.text("layout", "version = 1");
    directory.run("rewrite t --layout layout -o layout --overwrite").expect(2, "is the input");
}

#[test]
fn a_fifo_is_written_to_and_a_socket_is_refused() {
    let directory = create_dataset();
    let fifo = directory.path("fifo");
    assert!(Command::new("mkfifo").arg(&fifo).status().unwrap().success());
    for flag in ["", "--overwrite"] {
        let reader = std::thread::spawn({
            let fifo = fifo.clone();
            move || fs::read_to_string(fifo).unwrap()
        });
        let child =
            spawn_command(&directory, "true", &format!("scan t --format csv -o fifo {flag}"));
        assert!(child.wait_with_output().unwrap().status.success());
        assert!(fifo.metadata().unwrap().file_type().is_fifo());
        assert_eq!(reader.join().unwrap(), EXPECTED_CSV);
    }
    directory.run("rewrite t -o fifo --overwrite").expect(2, "not a regular file");

    let _listener = UnixListener::bind(directory.path("socket")).unwrap();
    for command in FILE_COMMANDS {
        let stderr =
            directory.run(&format!("{command} socket")).expect(2, "not a regular file").err;
        assert!(!stderr.contains("--overwrite"), "{stderr}");
    }
}

#[test]
fn a_descriptor_that_is_redirected_to_a_file_is_appended_to() {
    let directory = create_dataset();
    for (redirection, output) in [("exec >> log", "/dev/fd/1"), ("exec 3>> log", "/dev/fd/3")] {
        directory.text("log", "before\n");
        directory.run_after(redirection, &format!("scan t --format csv -o {output}")).expect(0, "");
        let log = fs::read_to_string(directory.path("log")).unwrap();
        assert_eq!(log, format!("before\n{EXPECTED_CSV}"));
    }
    directory.run_after("exec 3< log", "scan t --format csv -o /dev/fd/3").expect(2, "for writing");
}

#[test]
fn a_symlink_is_followed() {
    let directory = create_dataset();
    symlink("target.csv", directory.path("link.csv")).unwrap();
    directory.run("scan t -o link.csv --overwrite").expect(2, "dangling symlink");
    directory.text("target.csv", "old");
    directory.run("scan t -o link.csv").expect(2, "add --overwrite");
    directory.run("scan t -o link.csv --overwrite").expect(0, "");
    assert_eq!(fs::read_to_string(directory.path("target.csv")).unwrap(), EXPECTED_CSV);
}

#[test]
fn an_output_that_the_next_listing_would_read_is_refused() {
    let directory = create_dataset();
    for arguments in [
        "rewrite t -o t/out/",
        "rewrite t -o t/out.bin",
        "rewrite 't/*.parquet' -o t/out.parquet",
        "scan t --format csv -o t/out.parquet",
    ] {
        directory.run(arguments).expect(2, "the output is inside the input");
    }
    for arguments in ["rewrite t -o t/_out/", "scan t -o t/out.csv", "inspect t --html t/out.html"]
    {
        directory.run(arguments).expect(0, "");
    }
    assert_eq!(directory.run("scan t --count").out.trim(), "3");
}

#[test]
fn the_advised_rewrite_of_the_working_directory_writes_outside_it() {
    let directory = Folder::new();
    directory.parquet("t/a.parquet", &build_table(200_000), None);
    let advice = directory.run_after("cd t", "advise . --where 'k = 7' --reader row-group --json");
    let advice = advice.expect(0, "").json();
    let command = advice["command"].as_str().unwrap().strip_prefix("parqtune ").unwrap();
    directory.run_after("cd t", command).expect(0, "");
    assert_eq!(list_names(&directory.path(".")), ["t", "table-advised.parquet"]);
}

#[test]
fn a_dangling_symlink_that_is_not_data_stops_no_command() {
    let directory = create_dataset();
    symlink("gone", directory.path("t/latest.log")).unwrap();
    for command in FILE_COMMANDS {
        directory.run(&format!("{command} out --overwrite")).expect(0, "");
    }
}

#[test]
fn a_file_that_is_linked_into_two_partitions_is_read_and_rewritten_twice() {
    let directory = create_dataset();
    for partition in ["day=1", "day=2"] {
        symlink("../../t/a.parquet", directory.path(&format!("linked/{partition}/a.parquet")))
            .unwrap();
    }
    directory.run("rewrite linked -o out --verify").expect(0, "");
    for input in ["linked", "out"] {
        assert_eq!(directory.run(&format!("scan {input} --count")).out.trim(), "6");
        assert_eq!(
            directory.run(&format!("scan {input} --where 'day = 2' --count")).out.trim(),
            "3"
        );
    }
}

/// Writes `t/_metadata` with the row group of `t/a.parquet` and the metadata `pairs`.
fn write_summary(directory: &Folder, pairs: Vec<KeyValue>) {
    let properties = WriterProperties::builder().set_key_value_metadata(Some(pairs)).build();
    directory.parquet("template", &build_table(3), Some(properties));
    let template = File::open(directory.path("template")).unwrap();
    let mut metadata =
        ParquetMetaDataReader::new().parse_and_finish(&template).unwrap().into_builder();
    let mut row_group = metadata.take_row_groups().remove(0).into_builder();
    let column =
        row_group.take_columns().remove(0).into_builder().set_file_path("a.parquet".into());
    let row_group = row_group.add_column_metadata(column.build().unwrap()).build().unwrap();
    let mut summary = b"PAR1".to_vec();
    let metadata = metadata.add_row_group(row_group).build();
    ParquetMetaDataWriter::new(&mut summary, &metadata).finish().unwrap();
    directory.text("t/_metadata", summary);
}

#[test]
fn a_rewrite_in_place_removes_sidecars_unless_that_loses_metadata() {
    let directory = create_dataset();
    let arguments = "rewrite t/a.parquet -o t/a.parquet --overwrite --sort k";
    directory.text("t/.a.parquet.crc", "crc");
    write_summary(&directory, vec![KeyValue::new("lineage".into(), "job 7".to_owned())]);
    directory.run(arguments).expect(2, "lineage");

    write_summary(&directory, Vec::new());
    directory.run(&format!("{arguments} --dry-run")).expect(0, "");
    assert_eq!(list_names(&directory.path("t")), [".a.parquet.crc", "_metadata", "a.parquet"]);
    directory.run(arguments).expect(0, "t/.a.parquet.crc").expect(0, "t/_metadata");
    assert_eq!(list_names(&directory.path("t")), ["a.parquet"]);
}

#[test]
fn an_unprivileged_user_never_widens_access_or_skips_an_unreadable_directory() {
    const UID: u32 = 2001;
    const FOREIGN_ID: u32 = 2002;
    if !rustix::process::geteuid().is_root() {
        eprintln!("skipped: only root can create the files of other users");
        return;
    }
    let directory = create_dataset();
    let set_access = |name: &str, uid, gid, mode| {
        chown(directory.path(name), Some(uid), Some(gid)).unwrap();
        fs::set_permissions(directory.path(name), Permissions::from_mode(mode)).unwrap();
    };
    // The build directory may be closed to other users.
    let program = directory.path("parqtune");
    let mut copy = Command::new("cp");
    assert!(copy.arg(env!("CARGO_BIN_EXE_parqtune")).arg(&program).status().unwrap().success());
    for name in [".", "parqtune", "t", "t/a.parquet"] {
        set_access(name, UID, UID, 0o755);
    }
    let run_scan = || {
        let mut command = Command::new(&program);
        command
            .args(["scan", "t", "-o", "out.csv", "--overwrite"])
            .current_dir(directory.path("."));
        let output = command.uid(UID).gid(UID).output().unwrap();
        (output.status.code(), String::from_utf8(output.stderr).unwrap())
    };

    directory.text("out.csv", "old");
    set_access("out.csv", FOREIGN_ID, FOREIGN_ID, 0o644);
    assert_eq!(run_scan().0, Some(2));
    assert_eq!(fs::read(directory.path("out.csv")).unwrap(), b"old");

    set_access("out.csv", UID, FOREIGN_ID, 0o640);
    let (exit_code, stderr) = run_scan();
    assert!(exit_code == Some(0) && stderr.contains("gid 2002"), "{stderr}");
    assert_eq!(directory.path("out.csv").metadata().unwrap().mode() & 0o777, 0o600);

    directory.parquet("t/private/b.parquet", &build_table(3), None);
    set_access("t/private", FOREIGN_ID, FOREIGN_ID, 0o700);
    let (exit_code, stderr) = run_scan();
    assert!(exit_code == Some(2) && stderr.contains("t/private: Permission denied"), "{stderr}");
}
