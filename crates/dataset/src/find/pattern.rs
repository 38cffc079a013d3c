//! A directory or glob, as a pattern that is matched one path component at a time.

use std::borrow::Cow;
use std::ffi::OsStr;
use std::path::{Component, Path, PathBuf};

use super::names::is_hidden;

/// Bytes that are not UTF-8 map to this private-use range, so that each matches only itself.
const INVALID_BYTE_BASE: u32 = 0x10_FE00;

#[derive(Debug)]
enum Segment {
    /// `**`: any number of directories.
    Recursive,
    /// One name. It matches a hidden name only if it starts with that name's `.` or `_`.
    Name { pattern: glob::Pattern, matches_hidden: bool },
}

/// A base directory and the segments that paths below it must match. Everything below a directory
/// that matches all segments is included.
#[derive(Debug)]
pub(super) struct PathPattern {
    /// Empty for the working directory.
    pub base: PathBuf,
    segments: Vec<Segment>,
}

/// The indices of the segments that the entries of a directory may match. `segments.len()` means that
/// the directory has matched them all.
#[derive(Clone, Debug, Default)]
pub(super) struct MatchState(Vec<usize>);

fn to_matchable_text(name: &OsStr) -> Cow<'_, str> {
    if let Some(text) = name.to_str() {
        return text.into();
    }
    let mut text = String::new();
    for chunk in name.as_encoded_bytes().utf8_chunks() {
        text.push_str(chunk.valid());
        for &byte in chunk.invalid() {
            text.extend(char::from_u32(INVALID_BYTE_BASE + u32::from(byte)));
        }
    }
    text.into()
}

impl Segment {
    fn parse(name: &OsStr) -> Option<Self> {
        if name == "**" {
            return Some(Self::Recursive);
        }
        let text = to_matchable_text(name);
        let pattern = glob::Pattern::new(&text).ok()?;
        Some(Self::Name { pattern, matches_hidden: text.starts_with(['.', '_']) })
    }
}

impl PathPattern {
    pub fn from_directory(directory: &Path) -> Self {
        Self { base: directory.to_owned(), segments: Vec::new() }
    }

    /// Returns `None` if `glob` has no wildcard or is invalid. The prefix that exists is literal,
    /// whatever characters it has.
    pub fn parse(glob: &Path) -> Option<Self> {
        let base = glob.ancestors().find(|ancestor| ancestor.is_dir()).unwrap_or(Path::new(""));
        let rest = glob.strip_prefix(base).ok()?;
        if !rest.as_os_str().as_encoded_bytes().iter().any(|byte| b"*?[".contains(byte)) {
            return None;
        }
        let mut segments = rest.iter().map(Segment::parse).collect::<Option<Vec<_>>>()?;
        // A trailing slash matches only directories.
        if glob.as_os_str().as_encoded_bytes().ends_with(b"/") {
            segments.push(Segment::parse("*".as_ref())?);
        }
        let base = base.components().filter(|component| *component != Component::CurDir).collect();
        Some(Self { base, segments })
    }

    /// Returns the state of the base directory.
    pub fn initial_state(&self) -> MatchState {
        let mut state = MatchState::default();
        self.add_index(&mut state, 0);
        state
    }

    /// Adds `index`, and the indices that follow it if `**` matches no directory.
    fn add_index(&self, state: &mut MatchState, index: usize) {
        if !state.0.contains(&index) {
            state.0.push(index);
            if let Some(Segment::Recursive) = self.segments.get(index) {
                self.add_index(state, index + 1);
            }
        }
    }

    /// Returns the index that applies after `name` has matched the segment `index`.
    fn advance(&self, index: usize, name: &OsStr) -> Option<usize> {
        match self.segments.get(index) {
            None | Some(Segment::Recursive) => (!is_hidden(name)).then_some(index),
            Some(Segment::Name { pattern, matches_hidden }) => {
                let is_visible = *matches_hidden || !is_hidden(name);
                (is_visible && pattern.matches(&to_matchable_text(name))).then_some(index + 1)
            }
        }
    }

    /// Returns the state of the subdirectory `name`, or `None` if nothing below it can match.
    pub fn enter_directory(&self, state: &MatchState, name: &OsStr) -> Option<MatchState> {
        let mut next_state = MatchState::default();
        for &index in &state.0 {
            if let Some(next_index) = self.advance(index, name) {
                self.add_index(&mut next_state, next_index);
            }
        }
        (!next_state.0.is_empty()).then_some(next_state)
    }

    /// Returns whether the file `name` matches, in a directory that has `state`.
    pub fn matches_file(&self, state: &MatchState, name: &OsStr) -> bool {
        state.0.iter().any(|&index| self.advance(index, name) == Some(self.segments.len()))
    }

    /// Returns whether the file `relative_path` matches, below a directory that has `state`.
    pub fn matches_path(&self, state: &MatchState, relative_path: &Path) -> bool {
        let mut names = relative_path.iter();
        let Some(file_name) = names.next_back() else { return false };
        names
            .try_fold(state.clone(), |state, name| self.enter_directory(&state, name))
            .is_some_and(|state| self.matches_file(&state, file_name))
    }

    /// Returns whether a directory that has `state` is searched to any depth.
    pub fn is_recursive(&self, state: &MatchState) -> bool {
        state.0.iter().any(|&index| !matches!(self.segments.get(index), Some(Segment::Name { .. })))
    }
}
