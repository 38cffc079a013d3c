//! Range reads of one version of a file. Requests and bytes are counted as an object store would bill
//! them; these are not physical disk reads.

use std::fs::File;
use std::io::{self, BufReader, Read};
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use bytes::Bytes;
pub use parqtune_io::FileVersion;
use parqtune_io::{FileChange, input_log};
use parquet::errors::ParquetError;
use parquet::file::reader::{ChunkReader, Length};

use crate::{FileError, Footer, Problem};

/// How much has been asked for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ReadCounts {
    /// Range requests.
    pub requests: u64,
    /// Their total length.
    pub bytes: u64,
}

/// A tally that any number of sources and threads add to. Clones share it.
#[derive(Clone, Debug, Default)]
pub struct Reads(Arc<Tally>);

#[derive(Debug, Default)]
struct Tally {
    requests: AtomicU64,
    bytes: AtomicU64,
    log: Option<Mutex<Vec<Range<u64>>>>,
}

impl Reads {
    /// A tally that also keeps each request's range.
    pub fn logged() -> Self {
        Self(Arc::new(Tally { log: Some(Mutex::default()), ..Tally::default() }))
    }

    /// The tally so far.
    pub fn counts(&self) -> ReadCounts {
        ReadCounts { requests: self.0.requests.load(Relaxed), bytes: self.0.bytes.load(Relaxed) }
    }

    /// Each request's range, if this tally is [`logged`](Self::logged).
    pub fn ranges(&self) -> Vec<Range<u64>> {
        self.0
            .log
            .as_ref()
            .map(|log| log.lock().expect("logging does not panic").clone())
            .unwrap_or_default()
    }

    fn add(&self, range: Range<u64>) {
        self.0.requests.fetch_add(1, Relaxed);
        self.0.bytes.fetch_add(range.end - range.start, Relaxed);
        if let Some(log) = &self.0.log {
            log.lock().expect("logging does not panic").push(range);
        }
    }
}

impl From<FileChange> for Problem {
    fn from(change: FileChange) -> Self {
        Self::Refused(change.to_string())
    }
}

impl Footer {
    /// Checks that `path` is still the version of the file that this footer was read from.
    ///
    /// A job calls this after its last read, and also when a read fails: a file that is overwritten in
    /// place yields mixed bytes, which may decode or may look corrupt.
    ///
    /// # Errors
    ///
    /// If the file was modified, replaced or removed.
    pub fn check_file_unchanged(&self, path: &Path) -> Result<(), FileError> {
        let Some(version) = self.version else { return Ok(()) };
        version.check_path(path).map_err(|change| Problem::from(change).at(path))
    }
}

/// A file that is read by ranges. Clones share the open file.
#[derive(Clone, Debug)]
pub struct Source {
    file: Arc<File>,
    version: FileVersion,
    reads: Reads,
    /// Bytes that were read ahead, and their offset.
    held: (Bytes, u64),
    ignores_checksums: bool,
}

impl Source {
    /// Opens `path`, counts its reads in `reads`, and records its version in the [`input_log`].
    ///
    /// # Errors
    ///
    /// If it cannot be opened, or is not a regular file.
    pub fn open(path: &Path, reads: &Reads) -> Result<Self, Problem> {
        let source = Self::open_regular_file(path, reads)?;
        input_log::record(path, source.version);
        Ok(source)
    }

    fn open_regular_file(path: &Path, reads: &Reads) -> Result<Self, Problem> {
        if !path.metadata()?.is_file() {
            return Err(Problem::Refused("not a regular file; Parquet is read by ranges".into()));
        }
        Ok(Self::counted(File::open(path)?, reads.clone())?)
    }

    /// Like [`open`](Self::open), for the file that had `version`.
    ///
    /// # Errors
    ///
    /// Also if it has changed since.
    pub fn reopen(path: &Path, version: FileVersion, reads: &Reads) -> Result<Self, Problem> {
        match Self::open_regular_file(path, reads) {
            Ok(source) => {
                version.check(&source.version)?;
                Ok(source)
            }
            Err(problem) => {
                version.check_path(path)?;
                Err(problem)
            }
        }
    }

    /// A file that is open already, such as one without a name.
    ///
    /// # Errors
    ///
    /// If its length cannot be read.
    pub fn of_file(file: File) -> io::Result<Self> {
        Self::counted(file, Reads::default())
    }

    fn counted(file: File, reads: Reads) -> io::Result<Self> {
        let version = FileVersion::from(&file.metadata()?);
        Ok(Self {
            version,
            file: Arc::new(file),
            reads,
            held: Default::default(),
            ignores_checksums: false,
        })
    }

    /// Sets whether page readers skip the CRC check for this file. Clones and
    /// [`holding`](Self::holding) keep the setting.
    #[must_use]
    pub fn with_ignored_checksums(self, ignore: bool) -> Self {
        Self { ignores_checksums: ignore, ..self }
    }

    /// Returns whether page readers skip the CRC check for this file.
    pub fn ignores_checksums(&self) -> bool {
        self.ignores_checksums
    }

    /// The same file with `range` read ahead, in place of what this one holds. Reads within it
    /// make no request.
    ///
    /// # Errors
    ///
    /// If the range lies outside the file, or reading fails.
    pub fn holding(&self, range: Range<u64>) -> Result<Self, Problem> {
        let (file, reads) = (Arc::clone(&self.file), self.reads.clone());
        Ok(Self {
            file,
            version: self.version,
            reads,
            held: (self.read(range.clone())?, range.start),
            ignores_checksums: self.ignores_checksums,
        })
    }

    /// Where `range` lies in the bytes that are held, if all of it does.
    fn within_held(&self, range: &Range<u64>) -> Option<Range<usize>> {
        let (bytes, offset) = &self.held;
        let (start, end) = (range.start.checked_sub(*offset)?, range.end.checked_sub(*offset)?);
        (start < end && end <= bytes.len() as u64).then_some(start as usize..end as usize)
    }

    /// For [`reopen`](Self::reopen).
    pub fn version(&self) -> FileVersion {
        self.version
    }

    /// The length of the file in bytes.
    pub fn size(&self) -> u64 {
        self.version.len
    }

    /// Reads `range` into the start of `buffer`, which only ever grows, and returns that part.
    ///
    /// # Errors
    ///
    /// If the range lies outside the file, or reading fails.
    pub fn read_into<'a>(
        &self,
        range: Range<u64>,
        buffer: &'a mut Vec<u8>,
    ) -> Result<&'a [u8], Problem> {
        if range.start > range.end || range.end > self.version.len {
            return Err(Problem::Damaged(format!(
                "it refers to bytes {range:?}, but has only {}",
                self.version.len
            )));
        }
        let len = (range.end - range.start) as usize;
        if buffer.len() < len {
            *buffer = vec![0; len];
        }
        self.fill(range.start, &mut buffer[..len])?;
        Ok(&buffer[..len])
    }

    /// Reads `range`.
    ///
    /// # Errors
    ///
    /// If the range lies outside the file, or reading fails.
    pub fn read(&self, range: Range<u64>) -> Result<Bytes, Problem> {
        if let Some(within) = self.within_held(&range) {
            return Ok(self.held.0.slice(within));
        }
        let mut buffer = Vec::new();
        self.read_into(range, &mut buffer)?;
        Ok(buffer.into())
    }

    fn fill(&self, offset: u64, buffer: &mut [u8]) -> io::Result<()> {
        let range = offset..offset + buffer.len() as u64;
        if let Some(within) = self.within_held(&range) {
            buffer.copy_from_slice(&self.held.0[within]);
            return Ok(());
        }
        self.reads.add(range);
        self.file.read_exact_at(buffer, offset)
    }
}

impl Length for Source {
    fn len(&self) -> u64 {
        self.version.len
    }
}

/// Reads on from an offset, for headers whose length is not known.
#[derive(Debug)]
pub struct Onward {
    source: Source,
    offset: u64,
}

impl Read for Onward {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let len = self.source.size().saturating_sub(self.offset).min(buffer.len() as u64);
        self.source.fill(self.offset, &mut buffer[..len as usize])?;
        self.offset += len;
        Ok(len as usize)
    }
}

impl ChunkReader for Source {
    type T = BufReader<Onward>;

    fn get_read(&self, offset: u64) -> Result<Self::T, ParquetError> {
        // Enough for a usual page header, so that little is read twice.
        Ok(BufReader::with_capacity(256, Onward { source: self.clone(), offset }))
    }

    fn get_bytes(&self, start: u64, len: usize) -> Result<Bytes, ParquetError> {
        Ok(self.read(start..start.saturating_add(len as u64))?)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn held_bytes_save_requests_and_change_no_read() {
        let (file, bytes) = (tempfile::NamedTempFile::new().unwrap(), Vec::from_iter(0..40u8));
        std::fs::write(&file, &bytes).unwrap();
        for seed in 0..500 {
            let (mut rng, reads) = (fastrand::Rng::with_seed(seed), Reads::default());
            let [a, b] = [rng.u64(..=40), rng.u64(..=40)];
            let (held, range) = (a.min(b)..a.max(b), rng.u64(..30)..rng.u64(10..45));
            let source = Source::open(file.path(), &reads).unwrap().holding(held.clone()).unwrap();
            let expected = bytes.get(range.start as usize..range.end as usize);
            assert_eq!(source.read(range.clone()).ok().as_deref(), expected, "seed {seed}");
            assert_eq!(source.read_into(range.clone(), &mut vec![]).ok(), expected, "seed {seed}");
            if !range.is_empty() && held.start <= range.start && range.end <= held.end {
                assert_eq!(reads.counts().requests, 1, "seed {seed}");
            }
        }
    }
}
