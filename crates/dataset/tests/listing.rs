//! Which files a path, a directory or a glob lists.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use parqtune_dataset::{Listing, find, partition_of, refuse_output_in_table};

struct Tree {
    _directory: tempfile::TempDir,
    root: PathBuf,
}

impl Tree {
    /// Creates `entries`, which are files or `link -> target`. The root's name has glob characters.
    fn new(entries: &[&str]) -> Self {
        let directory = tempfile::tempdir().unwrap();
        let root = directory.path().canonicalize().unwrap().join("d [1]");
        for entry in entries {
            let (name, target) = entry.split_once(" -> ").unwrap_or((entry, ""));
            let path = root.join(name);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            if target.is_empty() {
                fs::write(path, "text").unwrap();
            } else {
                symlink(target, path).unwrap();
            }
        }
        Self { _directory: directory, root }
    }

    /// Returns the listed paths relative to the root, or the error's text.
    fn list(&self, inputs: &[&str]) -> Result<Vec<String>, String> {
        let inputs: Vec<_> = inputs.iter().map(|input| self.root.join(input)).collect();
        let files = find(&inputs).map_err(|error| error.to_string())?;
        let paths = files.iter().map(|file| file.path.strip_prefix(&self.root).unwrap());
        Ok(paths.map(|path| path.display().to_string()).collect())
    }

    #[track_caller]
    fn assert_error(&self, input: &str, expected: &str) {
        let error = self.list(&[input]).unwrap_err();
        assert!(error.contains(expected), "{input}: {error}");
    }
}

#[test]
fn files_are_listed_in_natural_order_without_hidden_and_other_files() {
    let expected = ["t/k=a%2Fb/part-2.parquet", "t/k=a%2Fb/part-10.parquet"];
    let others = ["t/_SUCCESS", "t/.x.parquet", "t/README.md", "t/_tmp/y.parquet"];
    let tree = Tree::new(&[&expected[..], &others].concat());
    for input in ["t", "t/*", "t/*/", "t/*/*.parquet", "t/**", "t/**/*.parquet", "?/**/**/part-*"] {
        assert_eq!(tree.list(&[input]).unwrap(), expected, "{input}");
    }
    assert_eq!(tree.list(&["*/_tmp/*"]).unwrap(), ["t/_tmp/y.parquet"]);
    tree.assert_error("t/*.parquet", "no Parquet file");

    let first = &find(&[tree.root.join("t")]).unwrap()[0];
    assert_eq!(first.relative, Path::new("k=a%2Fb/part-2.parquet"));
    assert_eq!(first.partition(), [("k".to_owned(), Some("a/b".to_owned()))]);
}

#[test]
fn each_link_to_a_file_is_listed() {
    let tree = Tree::new(&[
        "t/day=1/a.parquet",
        "t/day=1/b.parquet -> a.parquet",
        "t/day=2/a.parquet -> ../day=1/a.parquet",
    ]);
    let [original, hard_link] = ["t/day=1/a.parquet", "t/day=2/b.parquet"];
    fs::hard_link(tree.root.join(original), tree.root.join(hard_link)).unwrap();
    let expected = [original, "t/day=1/b.parquet", "t/day=2/a.parquet", hard_link];
    for inputs in [&["t"][..], &["t/*/*"], &["t/day=1", "t/day=2"], &expected] {
        assert_eq!(tree.list(inputs).unwrap(), expected, "{inputs:?}");
    }
}

#[test]
fn an_entry_that_is_reached_twice_is_listed_once_for_each_partition() {
    let tree = Tree::new(&["t/day=1/a.parquet", "t/current -> day=1", "alias -> t"]);
    for other in ["t", "alias", "t/./day=1/a.parquet", "t/day=1/../day=1", "t/*/*", "t/current"] {
        assert_eq!(tree.list(&["t", other]).unwrap(), ["t/day=1/a.parquet"], "{other}");
    }
    symlink("day=1", tree.root.join("t/day=2")).unwrap();
    assert_eq!(tree.list(&["t"]).unwrap(), ["t/day=1/a.parquet", "t/day=2/a.parquet"]);
}

#[test]
fn a_dangling_symlink_is_an_error_only_if_it_is_named_like_data() {
    for link in ["t/latest.log -> gone", "t/loop -> loop", "t/.b.parquet -> gone"] {
        let tree = Tree::new(&["t/a.parquet", link]);
        for input in ["t", "t/*", "t/**/*"] {
            assert_eq!(tree.list(&[input]).unwrap(), ["t/a.parquet"], "{link}");
        }
    }
    for link in ["t/k=1/b.parquet -> gone", "t/k=2 -> gone", "t/k=1/part-00001 -> gone"] {
        let tree = Tree::new(&["t/k=1/a.parquet", link]);
        for input in ["t", "t/*/*", "t/**/*"] {
            tree.assert_error(input, "cannot follow the symlink to gone");
        }
    }
}

#[test]
fn a_symlink_cycle_adds_no_file() {
    let tree = Tree::new(&["t/k=1/a.parquet", "t/self -> .", "t/k=1/up -> ..", "other.parquet"]);
    for input in ["t", "t/**/*.parquet", "t/*"] {
        assert_eq!(tree.list(&[input]).unwrap(), ["t/k=1/a.parquet"], "{input}");
    }
    tree.assert_error("t/k=1", "a directory that contains the symlink");
}

#[test]
#[cfg(target_os = "linux")]
fn names_that_are_not_utf8_are_listed_and_stay_distinct() {
    let tree = Tree::new(&["t/README"]);
    let resolve = |path: &[u8]| tree.root.join(OsStr::from_bytes(path));
    for path in [b"t/k=\xe8/\xff.parquet", b"t/k=\xe9/\xff.parquet"] {
        fs::create_dir(resolve(path).parent().unwrap()).unwrap();
        fs::write(resolve(path), "").unwrap();
    }
    let list_values = |input: &[u8]| {
        let files = find(&[resolve(input)]).unwrap();
        Vec::from_iter(files.iter().map(|file| file.partition()[0].1.clone().unwrap()))
    };
    assert_eq!(list_values(b"t"), ["%E8", "%E9"]);
    assert_eq!(list_values(b"t/*/?.parquet"), ["%E8", "%E9"]);
    assert_eq!(list_values(b"t/*\xe9/*"), ["%E9"]);
    assert_eq!(list_values(b"t/k=\xe8/*"), ["%E8"]);
}

#[test]
fn a_directory_that_the_path_leaves_is_no_partition() {
    let partition = partition_of(Path::new("y=1/day=1/../day=2/a.parquet"));
    assert_eq!(partition, [("y".into(), Some("1".into())), ("day".into(), Some("2".into()))]);
}

#[test]
fn table_formats_are_refused_as_directories_globs_and_outputs() {
    let ducklake_file = "k=1/ducklake-01975a3e-7c1b-7d52-9f30-5a6b7c8d9e0f.parquet";
    for (entries, format) in [
        (&["_delta_log/0.json"][..], "Delta"),
        (&[".hoodie/hoodie.properties"], "Hudi"),
        (&["_spark_metadata/0"], "Spark streaming"),
        (&["metadata/v1.metadata.json"], "Iceberg"),
        (&["metadata/v1.metadata.json.gz"], "Iceberg"),
        (&["snapshot/snapshot-1", "schema/schema-0"], "Paimon"),
        (&["k=1/delta_0000002_0000002_0000/0.parquet"], "Hive ACID"),
        (&["k=1/base_0000005_v0000012/0.parquet"], "Hive ACID"),
        (&[ducklake_file], "DuckLake"),
    ] {
        let entries = entries.iter().chain(&["k=1/a.parquet"]);
        let entries: Vec<_> = entries.map(|entry| format!("lake/t/{entry}")).collect();
        let tree = Tree::new(&Vec::from_iter(entries.iter().map(String::as_str)));
        for input in ["lake", "lake/t", "lake/t/k=1", "lake/**/*.parquet"] {
            tree.assert_error(input, format);
        }
        assert!(tree.list(&["lake/t/k=1/a.parquet"]).is_ok());
        let error = refuse_output_in_table(&tree.root.join("lake/t/k=1/new")).unwrap_err();
        assert!(error.to_string().contains(format), "{error}");
        refuse_output_in_table(&tree.root.join("lake/new")).unwrap();
    }
}

#[test]
fn a_table_is_detected_on_either_side_of_a_symlink() {
    let tree = Tree::new(&[
        "plain/a.parquet",
        "lake/t/_delta_log/0.json",
        "lake/t/k=1 -> ../../plain",
        "sink/_spark_metadata/0",
        "sink/k=1/a.parquet",
        "view/k=1 -> ../sink/k=1",
    ]);
    tree.assert_error("lake", "Delta");
    tree.assert_error("view", "Spark streaming");
    assert!(tree.list(&["lake/t/../../plain"]).is_ok());
}

#[test]
fn directories_that_only_resemble_a_table_are_listed() {
    let tree = Tree::new(&[
        "t/base_20240101/a.parquet",
        "t/delta_1/a.parquet",
        "t/metadata/a.parquet",
        "t/snapshot/snapshot-1/a.parquet",
        "t/ducklake-export.parquet",
    ]);
    assert_eq!(tree.list(&["t"]).unwrap().len(), 5);
}

#[test]
fn an_output_is_excluded_only_if_the_next_listing_would_skip_it() {
    let tree = Tree::new(&["t/a.parquet", "t/k=1 -> ../store", "store/b.parquet"]);
    for (input, output, is_excluded) in [
        ("t", "t/new.parquet", false),
        ("t", "t/new/k=2/0.parquet", false),
        ("t", "store/new.parquet", false),
        ("t", "t/_new/0.parquet", true),
        ("t", "t2/0.parquet", true),
        ("t/*.parquet", "t/new.parquet", false),
        ("t/*.parquet", "t/new/0.parquet", true),
        ("t/a*.parquet", "t/new.parquet", true),
        ("*/a*", "new/a.parquet", false),
        ("t/a.parquet", "t/new.parquet", true),
    ] {
        let listing = Listing::try_new(&[tree.root.join(input)]).unwrap();
        let result = listing.check_file_excluded(&tree.root.join(output));
        assert_eq!(result.is_ok(), is_excluded, "{output} in {input}");
    }
}
