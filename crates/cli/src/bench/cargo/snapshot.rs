//! A persistent copy of a source tree. Unchanged files keep their modification times, and changed ones
//! get the current time, so that Cargo's fingerprints stay correct when the copy moves between revisions.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::symlink;
use std::path::{Component, Path, PathBuf};
use std::time::SystemTime;
use std::{env, fs, io};

use anyhow::{Context, Result};

use crate::common;

/// A larger file of the checkout is linked, not copied.
const MAX_COPIED_BYTES: u64 = 100_000_000;

#[derive(Clone)]
enum Source {
    Copy(PathBuf),
    Symlink(PathBuf),
}

/// The files of a tree, by their path relative to its root.
#[derive(Default)]
pub struct FileMap(BTreeMap<PathBuf, Source>);

/// Returns whether `directory` holds build products or a cache.
fn is_cache_directory(directory: &Path) -> bool {
    directory.join("CACHEDIR.TAG").exists()
        || (directory.ends_with("target") && directory.with_file_name("Cargo.toml").exists())
}

impl FileMap {
    pub fn contains(&self, path: &Path) -> bool {
        self.0.contains_key(path)
    }

    /// Lists a temporary tree, of which every file must be copied.
    pub fn from_export(root: &Path) -> Result<Self> {
        let mut files = Self::default();
        files.add_tree(root, Path::new(""), None)?;
        Ok(files)
    }

    /// Lists a checkout, without `build_directory`, other caches and what the user cannot read.
    pub fn from_checkout(root: &Path, build_directory: &Path) -> Result<Self> {
        let mut files = Self::default();
        files.add_tree(root, Path::new(""), Some(build_directory))?;
        Ok(files)
    }

    /// Adds the files of `other` at or under `prefix`, unless they collide with a file or directory here.
    pub fn add_missing_files(&mut self, other: &Self, prefix: &Path) {
        for (path, source) in other.list_files_under(prefix) {
            let collides = path.ancestors().any(|ancestor| self.contains(ancestor))
                || self.list_files_under(path).next().is_some();
            if !collides {
                self.0.insert(path.clone(), source.clone());
            }
        }
    }

    fn list_files_under(&self, prefix: &Path) -> impl Iterator<Item = (&PathBuf, &Source)> {
        self.0.range(prefix.to_owned()..).take_while(move |(path, _)| path.starts_with(prefix))
    }

    /// `build_directory` is given for a checkout.
    fn add_tree(
        &mut self,
        root: &Path,
        relative_path: &Path,
        build_directory: Option<&Path>,
    ) -> Result<()> {
        let path = root.join(relative_path);
        let describe_error = || format!("cannot read {}", path.display());
        let metadata = path.symlink_metadata().with_context(describe_error)?;
        if metadata.is_symlink() {
            self.0.insert(relative_path.to_owned(), Source::Symlink(path.read_link()?));
            return Ok(());
        }
        if !metadata.is_file() && !metadata.is_dir() {
            return Ok(());
        }
        if let Some(build_directory) = build_directory {
            if path == build_directory || (metadata.is_dir() && is_cache_directory(&path)) {
                return Ok(());
            }
            if let Err(error) = fs::File::open(&path) {
                common::notes(&[format!("{} is not copied: {error}", path.display())]);
                return Ok(());
            }
        }
        if metadata.is_dir() {
            for entry in path.read_dir().with_context(describe_error)? {
                let name = entry?.file_name();
                if name != ".git" {
                    self.add_tree(root, &relative_path.join(name), build_directory)?;
                }
            }
        } else if build_directory.is_some() && metadata.len() > MAX_COPIED_BYTES {
            self.0.insert(relative_path.to_owned(), Source::Symlink(path));
        } else {
            self.0.insert(relative_path.to_owned(), Source::Copy(path));
        }
        Ok(())
    }
}

/// Removes whatever is at `path`, without following a symlink.
fn remove_path(path: &Path) -> io::Result<()> {
    match path.symlink_metadata() {
        Ok(metadata) if metadata.is_dir() => fs::remove_dir_all(path),
        Ok(_) => fs::remove_file(path),
        Err(_) => Ok(()),
    }
}

impl Source {
    fn is_equal_to(&self, destination: &Path) -> io::Result<bool> {
        let Ok(existing) = destination.symlink_metadata() else {
            return Ok(false);
        };
        Ok(match self {
            Self::Symlink(target) => existing.is_symlink() && destination.read_link()? == *target,
            Self::Copy(source) => {
                let metadata = source.metadata()?;
                metadata.permissions() == existing.permissions()
                    && metadata.len() == existing.len()
                    && fs::read(source)? == fs::read(destination)?
            }
        })
    }

    fn update_file(&self, destination: &Path) -> io::Result<()> {
        if self.is_equal_to(destination)? {
            return Ok(());
        }
        remove_path(destination)?;
        fs::create_dir_all(destination.parent().expect("a snapshot is not the root directory"))?;
        match self {
            Self::Symlink(target) => symlink(target, destination),
            Self::Copy(source) => {
                fs::copy(source, destination)?;
                // On macOS, a copy has the modification time of its source.
                fs::File::open(destination)?.set_modified(SystemTime::now())
            }
        }
    }
}

/// Resolves `..` without following symlinks, as Cargo does for path dependencies.
fn normalize_path(path: &Path) -> PathBuf {
    let mut normalized = PathBuf::new();
    for component in path.components() {
        if component == Component::ParentDir {
            normalized.pop();
        } else {
            normalized.push(component);
        }
    }
    normalized
}

/// Returns the directories that `manifest` names with a string that starts with `../`. That finds path
/// dependencies and patches alike.
fn list_referenced_directories(manifest: &Path, manifest_directory: &Path) -> Vec<PathBuf> {
    let text = fs::read_to_string(manifest).unwrap_or_default();
    let relative_paths = text.split(['"', '\'']).filter(|string| string.starts_with("../"));
    relative_paths.map(|path| normalize_path(&manifest_directory.join(path))).collect()
}

/// One side's sources and Cargo target directory.
pub struct Snapshot {
    directory: PathBuf,
    checkout_root: PathBuf,
}

impl Snapshot {
    pub fn new(directory: PathBuf, checkout_root: &Path) -> Self {
        Self { directory, checkout_root: checkout_root.to_owned() }
    }

    /// Returns where the absolute `path` is in the snapshot. The checkout's ancestors are mirrored, so that
    /// relative paths can leave it.
    fn map_path(&self, path: &Path) -> PathBuf {
        self.directory.join("source").join(path.strip_prefix("/").unwrap_or(path))
    }

    /// Returns the copy of the checkout's root.
    pub fn root(&self) -> PathBuf {
        self.map_path(&self.checkout_root)
    }

    pub fn target_directory(&self) -> PathBuf {
        self.directory.join("target")
    }

    /// Makes the copy hold `files`. What a build script generated in it stays, since Cargo would not run
    /// the script again.
    pub fn update_files(&self, files: &FileMap) -> Result<()> {
        let root = self.root();
        fs::create_dir_all(&root)?;
        let list_path = self.directory.join("files");
        let old_list = fs::read(&list_path).unwrap_or_default();
        for old_path in
            old_list.split(|&byte| byte == 0).map(|bytes| Path::new(OsStr::from_bytes(bytes)))
        {
            if old_path.as_os_str().is_empty() || files.contains(old_path) {
                continue;
            }
            remove_path(&root.join(old_path))?;
            // An empty directory would still match a glob of workspace members.
            for parent in
                old_path.ancestors().skip(1).filter(|parent| !parent.as_os_str().is_empty())
            {
                if fs::remove_dir(root.join(parent)).is_err() {
                    break;
                }
            }
        }
        let new_list = Vec::from_iter(files.0.keys().map(|path| path.as_os_str().as_bytes()));
        fs::write(&list_path, new_list.join(&0))?;
        for (path, source) in &files.0 {
            source
                .update_file(&root.join(path))
                .with_context(|| format!("cannot copy {} to {}", path.display(), root.display()))?;
        }
        self.link_external_paths(files)
    }

    /// Copies the file `source_path` of `other` to `destination_path`. Both are relative to the root.
    pub fn copy_file_from(
        &self,
        other: &Self,
        source_path: &Path,
        destination_path: &Path,
    ) -> io::Result<()> {
        Source::Copy(other.root().join(source_path))
            .update_file(&self.root().join(destination_path))
    }

    /// Links what a build in the checkout would find outside it: path dependencies and configuration.
    fn link_external_paths(&self, files: &FileMap) -> Result<()> {
        for ancestor in self.checkout_root.ancestors().skip(1) {
            // Cargo finds these itself, and would apply their configuration twice.
            if !self.directory.starts_with(ancestor) && env::home_dir().as_deref() != Some(ancestor)
            {
                for name in [".cargo", "rust-toolchain", "rust-toolchain.toml"] {
                    self.link_external_path(&ancestor.join(name))?;
                }
            }
        }
        let mut pending = Vec::new();
        for path in files.0.keys().filter(|path| path.ends_with("Cargo.toml")) {
            let directory = self.checkout_root.join(path).with_file_name("");
            pending.extend(list_referenced_directories(&self.root().join(path), &directory));
        }
        let mut visited = BTreeSet::new();
        while let Some(directory) = pending.pop() {
            if !directory.starts_with(&self.checkout_root) && visited.insert(directory.clone()) {
                self.link_external_path(&directory)?;
                pending
                    .extend(list_referenced_directories(&directory.join("Cargo.toml"), &directory));
            }
        }
        Ok(())
    }

    /// Links the outermost ancestor of `path` that does not contain the checkout.
    fn link_external_path(&self, path: &Path) -> io::Result<()> {
        let outermost = path
            .ancestors()
            .take_while(|ancestor| !self.checkout_root.starts_with(ancestor))
            .last();
        match outermost {
            Some(target) if path.exists() => {
                Source::Symlink(target.to_owned()).update_file(&self.map_path(target))
            }
            _ => Ok(()),
        }
    }
}
