//! Renames that replace nothing, or only an expected file.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::Path;

use rustix::fs::{CWD, RenameFlags, renameat_with};
use rustix::io::Errno;

use crate::FileVersion;
use crate::cleanup::PRIVATE_PREFIX;

#[derive(Debug)]
pub(super) enum RenameError {
    /// The target is not in the expected state, and was left as it is.
    Conflict,
    /// A file of another process was moved to the staged path, and could not be moved back.
    RestoreFailed(io::Error),
    Io(io::Error),
}

impl From<io::Error> for RenameError {
    fn from(error: io::Error) -> Self {
        match error.kind() {
            ErrorKind::AlreadyExists | ErrorKind::DirectoryNotEmpty => Self::Conflict,
            _ => Self::Io(error),
        }
    }
}

/// Returns whether the kernel or the file system, such as NFS, lacks a flag of `renameat2`.
fn is_unsupported(errno: Errno) -> bool {
    [Errno::INVAL, Errno::NOSYS, Errno::NOTSUP].contains(&errno)
}

/// Renames a file or a directory. It fails with `AlreadyExists` if `target` exists.
pub(super) fn rename_noreplace(source: &Path, target: &Path) -> io::Result<()> {
    match renameat_with(CWD, source, CWD, target, RenameFlags::NOREPLACE) {
        Err(errno) if is_unsupported(errno) => emulate_rename_noreplace(source, target),
        result => Ok(result?),
    }
}

/// Claims `target` with a system call that is exclusive on every file system.
fn emulate_rename_noreplace(source: &Path, target: &Path) -> io::Result<()> {
    if source.is_dir() {
        // A rename replaces a directory only while it is empty.
        fs::create_dir(target)?;
        return fs::rename(source, target).inspect_err(|_| _ = fs::remove_dir(target));
    }
    match fs::hard_link(source, target) {
        Ok(()) => fs::remove_file(source),
        Err(error) if error.kind() == ErrorKind::AlreadyExists => Err(error),
        // The file system has no hard links either.
        Err(_) => {
            File::create_new(target)?;
            fs::rename(source, target).inspect_err(|_| _ = fs::remove_file(target))
        }
    }
}

fn exchange(left: &Path, right: &Path) -> Result<(), Errno> {
    renameat_with(CWD, left, CWD, right, RenameFlags::EXCHANGE)
}

/// Replaces `target` with `staged` if `target` is the version `expected`.
///
/// The two are exchanged, so the replaced file can be checked after it has lost its name, and moved
/// back if it is another. Without `RENAME_EXCHANGE` the check directly precedes a plain rename.
pub(super) fn replace_file(
    staged: &Path,
    target: &Path,
    expected: &FileVersion,
) -> Result<(), RenameError> {
    let staged_version = FileVersion::from_entry(staged)?;
    match exchange(staged, target) {
        Ok(()) => {}
        Err(Errno::NOENT) => return Err(RenameError::Conflict),
        Err(errno) if is_unsupported(errno) => {
            if FileVersion::from_entry(target)? != *expected {
                return Err(RenameError::Conflict);
            }
            return Ok(fs::rename(staged, target)?);
        }
        Err(errno) => return Err(RenameError::Io(errno.into())),
    }
    let displaced = FileVersion::from_entry(staged).map_err(RenameError::RestoreFailed)?;
    if displaced.equals_ignoring_ctime(expected) {
        return Ok(());
    }
    restore_displaced(staged, target, staged_version).map_err(RenameError::RestoreFailed)?;
    Err(RenameError::Conflict)
}

/// Moves the file at `staged` back to `target`, where the version `installed` was put.
///
/// If an exchange takes out anything else, a third writer has replaced `target` meanwhile. Its file
/// is the newest, so it is moved back in turn.
fn restore_displaced(staged: &Path, target: &Path, mut installed: FileVersion) -> io::Result<()> {
    loop {
        let restored = FileVersion::from_entry(staged)?;
        exchange(staged, target)?;
        if FileVersion::from_entry(staged)?.has_same_inode(&installed) {
            return Ok(());
        }
        installed = restored;
    }
}

/// Returns the names in `directory`, except the private directories of running jobs.
fn list_names(directory: &Path) -> io::Result<BTreeSet<OsString>> {
    let mut names = BTreeSet::new();
    for entry in directory.read_dir()? {
        let name = entry?.file_name();
        if !name.as_encoded_bytes().starts_with(PRIVATE_PREFIX.as_bytes()) {
            names.insert(name);
        }
    }
    Ok(names)
}

/// Moves all entries of `staged` into the empty directory `target`, or none.
pub(super) fn fill_directory(staged: &Path, target: &Path) -> Result<(), RenameError> {
    // Without the lock, two jobs with distinct entry names could see each other and both roll back.
    let lock_path = target.join(format!("{PRIVATE_PREFIX}commit-lock"));
    fs::create_dir(&lock_path)?;
    let mut moved = Vec::new();
    let result = move_entries(staged, target, &mut moved);
    if result.is_err() {
        for (name, version) in moved {
            let path = target.join(&name);
            if FileVersion::from_entry(&path).is_ok_and(|entry| entry.has_same_inode(&version)) {
                let _ = fs::rename(path, staged.join(name));
            }
        }
    }
    let _ = fs::remove_dir(lock_path);
    result
}

fn move_entries(
    staged: &Path,
    target: &Path,
    moved: &mut Vec<(OsString, FileVersion)>,
) -> Result<(), RenameError> {
    if !list_names(target)?.is_empty() {
        return Err(RenameError::Conflict);
    }
    let names = list_names(staged)?;
    for name in &names {
        let source = staged.join(name);
        let version = FileVersion::from_entry(&source)?;
        rename_noreplace(&source, &target.join(name))?;
        moved.push((name.clone(), version));
    }
    if list_names(target)? != names {
        return Err(RenameError::Conflict);
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn replace_file_restores_a_file_that_arrived_after_the_last_check() {
        let directory = tempfile::tempdir().unwrap();
        let [staged, target, newer] =
            ["staged", "target", "newer"].map(|name| directory.path().join(name));
        fs::write(&staged, "ours").unwrap();
        fs::write(&target, "old").unwrap();
        fs::write(&newer, "new").unwrap();
        let expected = FileVersion::from_entry(&target).unwrap();
        fs::rename(&newer, &target).unwrap();

        let result = replace_file(&staged, &target, &expected);
        assert!(matches!(result, Err(RenameError::Conflict)), "{result:?}");
        assert_eq!(fs::read(&target).unwrap(), b"new");
        assert_eq!(fs::read(&staged).unwrap(), b"ours");
    }

    #[test]
    fn restore_displaced_keeps_the_file_of_a_third_writer() {
        let directory = tempfile::tempdir().unwrap();
        let [staged, target, ours] =
            ["staged", "target", "ours"].map(|name| directory.path().join(name));
        fs::write(&ours, "ours").unwrap();
        fs::write(&staged, "second").unwrap();
        fs::write(&target, "third").unwrap();

        restore_displaced(&staged, &target, FileVersion::from_entry(&ours).unwrap()).unwrap();
        assert_eq!(fs::read(&target).unwrap(), b"third");
    }

    #[test]
    fn native_and_emulated_noreplace_renames_replace_nothing() {
        for rename in [rename_noreplace, emulate_rename_noreplace] {
            let directory = tempfile::tempdir().unwrap();
            let path = |name: &str| directory.path().join(name);
            fs::write(path("file"), "ours").unwrap();
            fs::write(path("existing_file"), "theirs").unwrap();
            fs::create_dir_all(path("directory/child")).unwrap();
            fs::create_dir(path("existing_directory")).unwrap();
            for name in ["file", "directory"] {
                let error = rename(&path(name), &path(&format!("existing_{name}"))).unwrap_err();
                assert_eq!(error.kind(), ErrorKind::AlreadyExists);
                rename(&path(name), &path(&format!("new_{name}"))).unwrap();
                assert!(!path(name).exists());
            }
            assert_eq!(fs::read(path("existing_file")).unwrap(), b"theirs");
            assert_eq!(fs::read(path("new_file")).unwrap(), b"ours");
            assert!(path("new_directory/child").is_dir());
        }
    }
}
