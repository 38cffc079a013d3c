//! The commit protocol, with the other writer's step placed between plan and commit.

use std::fs::{self, File, Permissions};
use std::io::Write;
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::sync::Barrier;

use parqtune_io::{
    CommitError, CommitWarning, OutputCommitter, OutputKind, OutputOptions, StagedOutput,
    write_atomically,
};

fn plan_output(path: &Path, kind: OutputKind) -> Result<OutputCommitter, CommitError> {
    OutputCommitter::plan(path, &OutputOptions::new(kind).with_overwrite(true))
}

fn list_names(directory: &Path) -> Vec<String> {
    let entries = directory.read_dir().unwrap();
    let mut names: Vec<_> =
        entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
    names.sort();
    names
}

fn stage_files<'a>(committer: &'a OutputCommitter, names: &[&str]) -> StagedOutput<'a> {
    let mut staged = committer.stage().unwrap();
    for name in names {
        let path = staged.path().join(name);
        fs::write(&path, "ours").unwrap();
        staged.sync_file(&path).unwrap();
    }
    staged
}

#[track_caller]
fn assert_conflict(result: Result<Vec<CommitWarning>, CommitError>) {
    assert!(matches!(result, Err(CommitError::Conflict { .. })), "{result:?}");
}

#[test]
fn a_file_that_changes_after_the_plan_survives_with_its_sidecar() {
    let replace_by_rename: fn(&Path) = |path| {
        fs::write(path.with_extension("next"), "new").unwrap();
        fs::rename(path.with_extension("next"), path).unwrap();
    };
    let overwrite_and_restore_mtime: fn(&Path) = |path| {
        let before = path.metadata().unwrap();
        let get_ctime = |metadata: &fs::Metadata| (metadata.ctime(), metadata.ctime_nsec());
        // The clock of file timestamps may be coarse.
        while get_ctime(&path.metadata().unwrap()) == get_ctime(&before) {
            let mut file = File::options().write(true).open(path).unwrap();
            file.write_all(b"new").unwrap();
            file.set_modified(before.modified().unwrap()).unwrap();
        }
    };
    for change_file in [replace_by_rename, overwrite_and_restore_mtime] {
        let directory = tempfile::tempdir().unwrap();
        let path = directory.path().join("out");
        fs::write(&path, "old").unwrap();
        fs::write(directory.path().join(".out.crc"), "crc").unwrap();
        let committer = plan_output(&path, OutputKind::File).unwrap();
        let mut staged = committer.stage().unwrap();
        let staged_path = staged.path().to_owned();
        fs::write(&staged_path, "ours").unwrap();
        staged.sync_file(&staged_path).unwrap();

        change_file(&path);
        assert_conflict(staged.commit());
        assert_eq!(fs::read(&path).unwrap(), b"new");
        assert_eq!(list_names(directory.path()), [".out.crc", "out"]);
    }
}

#[test]
fn overwrite_does_not_replace_a_file_that_appears_after_the_plan() {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("out");
    let committer = plan_output(&path, OutputKind::File).unwrap();
    fs::write(&path, "theirs").unwrap();
    assert_conflict(committer.write_bytes(b"ours"));
    assert_eq!(fs::read(&path).unwrap(), b"theirs");
}

#[test]
fn a_new_directory_does_not_replace_an_empty_one_that_appears() {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("out");
    let committer = plan_output(&path, OutputKind::Directory).unwrap();
    let staged = stage_files(&committer, &["a"]);
    fs::create_dir(&path).unwrap();
    assert_conflict(staged.commit());
    assert_eq!(list_names(directory.path()), ["out"]);
    assert!(list_names(&path).is_empty());
}

#[test]
fn an_empty_directory_that_gains_any_entry_is_not_filled() {
    for foreign_name in ["b", "unrelated"] {
        let directory = tempfile::tempdir().unwrap();
        let committer = plan_output(directory.path(), OutputKind::Directory).unwrap();
        let staged = stage_files(&committer, &["a", "b", "c"]);
        fs::write(directory.path().join(foreign_name), "theirs").unwrap();
        assert_conflict(staged.commit());
        assert_eq!(list_names(directory.path()), [foreign_name]);
        assert_eq!(fs::read(directory.path().join(foreign_name)).unwrap(), b"theirs");
    }
}

#[test]
fn exactly_one_of_two_concurrent_commits_fills_an_empty_directory() {
    for _ in 0..10 {
        let directory = tempfile::tempdir().unwrap();
        let names = [["a", "b"], ["c", "d"]];
        let committers =
            names.map(|_| plan_output(directory.path(), OutputKind::Directory).unwrap());
        let barrier = Barrier::new(2);
        let is_committed = std::thread::scope(|scope| {
            let threads = [0, 1].map(|index| {
                let staged = stage_files(&committers[index], &names[index]);
                let barrier = &barrier;
                scope.spawn(move || {
                    barrier.wait();
                    staged.commit().is_ok()
                })
            });
            threads.map(|thread| thread.join().unwrap())
        });
        assert_ne!(is_committed[0], is_committed[1]);
        assert_eq!(list_names(directory.path()), names[usize::from(is_committed[1])]);
    }
}

#[test]
fn staging_is_private_and_is_removed_on_drop() {
    let directory = tempfile::tempdir().unwrap();
    let committer = plan_output(&directory.path().join("out"), OutputKind::Directory).unwrap();
    let staged = stage_files(&committer, &["a"]);
    assert_eq!(staged.path().parent().unwrap().metadata().unwrap().mode() & 0o077, 0);
    drop(staged);
    assert!(list_names(directory.path()).is_empty());
}

#[test]
fn a_symlink_is_followed_unless_it_is_dangling_or_its_target_is_read_only() {
    let directory = tempfile::tempdir().unwrap();
    let [link, target] = ["link", "target"].map(|name| directory.path().join(name));
    symlink("target", &link).unwrap();
    assert!(write_atomically(&link, "new").unwrap_err().to_string().contains("dangling symlink"));

    fs::write(&target, "old").unwrap();
    write_atomically(&link, "new").unwrap();
    assert!(link.is_symlink());
    assert_eq!(fs::read(&target).unwrap(), b"new");

    fs::set_permissions(&target, Permissions::from_mode(0o444)).unwrap();
    assert!(write_atomically(&link, "newer").unwrap_err().to_string().contains("read-only"));
    write_atomically(&target, "newer").unwrap();
    assert_eq!(target.metadata().unwrap().mode() & 0o777, 0o444);
}

#[test]
fn other_hard_links_keep_the_previous_contents_and_are_reported() {
    let directory = tempfile::tempdir().unwrap();
    let [path, snapshot] = ["out", "snapshot"].map(|name| directory.path().join(name));
    fs::write(&path, "old").unwrap();
    fs::hard_link(&path, &snapshot).unwrap();
    let warnings = write_atomically(&path, "new").unwrap();
    assert_eq!(warnings, [CommitWarning::HardLinksDetached { link_count: 1 }]);
    assert_eq!(fs::read(&snapshot).unwrap(), b"old");
}

/// Returns an ACL that grants read and write to the owner and `uid`, and nothing to the group.
fn encode_acl(uid: u32) -> Vec<u8> {
    let no_id = u32::MAX;
    let entries = [(1u16, 6u16, no_id), (2, 6, uid), (4, 0, no_id), (16, 6, no_id), (32, 0, no_id)];
    let mut acl = 2u32.to_le_bytes().to_vec();
    for (tag, permissions, id) in entries {
        acl.extend(tag.to_le_bytes());
        acl.extend(permissions.to_le_bytes());
        acl.extend(id.to_le_bytes());
    }
    acl
}

#[test]
#[cfg(target_os = "linux")]
fn a_replacement_keeps_owner_acl_and_attributes_and_inherits_no_default_acl() {
    const ACCESS_ACL: &str = "system.posix_acl_access";
    let directory = tempfile::tempdir().unwrap();
    let [with_acl, plain, new] = ["acl", "plain", "new"].map(|name| directory.path().join(name));
    for path in [&with_acl, &plain] {
        fs::write(path, "old").unwrap();
        fs::set_permissions(path, Permissions::from_mode(0o640)).unwrap();
        xattr::set(path, "user.origin", b"nightly").unwrap();
        if rustix::process::geteuid().is_root() {
            std::os::unix::fs::chown(path, Some(2001), Some(2002)).unwrap();
        }
    }
    xattr::set(&with_acl, ACCESS_ACL, &encode_acl(2003)).unwrap();
    xattr::set(directory.path(), "system.posix_acl_default", &encode_acl(2004)).unwrap();

    let read_access = |path: &Path| {
        let metadata = path.metadata().unwrap();
        let attributes = [ACCESS_ACL, "user.origin"].map(|name| xattr::get(path, name).unwrap());
        (metadata.uid(), metadata.gid(), metadata.mode(), attributes)
    };
    for path in [&with_acl, &plain] {
        let expected = read_access(path);
        assert_eq!(write_atomically(path, "new").unwrap(), []);
        assert_eq!(read_access(path), expected);
    }
    write_atomically(&new, "new").unwrap();
    assert_eq!(xattr::get(&new, ACCESS_ACL).unwrap(), Some(encode_acl(2004)));
}

/// Returns the magic number and one `ColumnChunk.file_path` field, in Thrift's compact protocol.
fn encode_summary(file_path: &str) -> Vec<u8> {
    let mut summary = b"PAR1\x18".to_vec();
    let mut length = file_path.len();
    while length >= 0x80 {
        summary.push(length as u8 | 0x80);
        length >>= 7;
    }
    summary.push(length as u8);
    summary.extend(file_path.as_bytes());
    summary
}

#[test]
fn a_summary_is_removed_only_if_it_lists_the_replaced_file() {
    let long_name = "x".repeat(200);
    for (file, listed_path, is_stale) in [
        ("a", "a", true),
        ("k=1/a", "./k=1/a", true),
        ("k=1/a", "s3://bucket/table/k=1/a", true),
        (&long_name, &long_name, true),
        ("a", "aa", false),
        ("a", "k=2/a", false),
        ("k=1/a", "k=2/a", false),
    ] {
        let directory = tempfile::tempdir().unwrap();
        let root = directory.path().canonicalize().unwrap();
        for name in [file, "k=2/a", "._metadata.crc", "_common_metadata"] {
            fs::create_dir_all(root.join(name).parent().unwrap()).unwrap();
            fs::write(root.join(name), "old").unwrap();
        }
        fs::write(root.join("_metadata"), encode_summary(listed_path)).unwrap();

        let warnings = write_atomically(&root.join(file), "new").unwrap();
        let sidecars: [PathBuf; 2] = ["._metadata.crc", "_metadata"].map(|name| root.join(name));
        assert!(sidecars.iter().all(|path| path.exists() != is_stale), "{file} in {listed_path}");
        let removals = sidecars.map(|path| CommitWarning::SidecarRemoved { path });
        assert_eq!(warnings, if is_stale { &removals[..] } else { &[] });
        assert!(root.join("_common_metadata").exists());
    }
}

#[test]
fn sidecars_of_a_deleted_file_do_not_describe_a_new_output_of_that_name() {
    let directory = tempfile::tempdir().unwrap();
    let root = directory.path();
    fs::write(root.join(".file.crc"), "crc").unwrap();
    write_atomically(&root.join("file"), "new").unwrap();

    fs::write(root.join("_metadata"), encode_summary("k=1/a")).unwrap();
    let committer = plan_output(&root.join("k=1"), OutputKind::Directory).unwrap();
    stage_files(&committer, &["a"]).commit().unwrap();
    assert_eq!(list_names(root), ["file", "k=1"]);
}

#[test]
fn checksum_files_of_a_symlink_and_of_its_target_are_removed() {
    let directory = tempfile::tempdir().unwrap();
    let root = directory.path();
    for name in ["target", ".target.crc", ".link.crc", ".other.crc"] {
        fs::write(root.join(name), "old").unwrap();
    }
    symlink("target", root.join("link")).unwrap();
    write_atomically(&root.join("link"), "new").unwrap();
    assert_eq!(list_names(root), [".other.crc", "link", "target"]);
}
