//! From encoded row groups to files under their final names.

mod destination;
mod file;

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use parqtune_semantics::{OutputFileRows, TableSemantics};

pub(crate) use self::destination::Destination;
pub(crate) use self::file::{FileWriter, Group, GroupOrder, Template};

/// A file that is whole, and not yet synced or named.
pub(crate) struct Written {
    pub path: PathBuf,
    pub row_count: u64,
    pub group_count: usize,
}

/// The numbered files of one folder.
pub(crate) struct Files<'a> {
    folder: &'a Path,
    template: Template<'a>,
    metadata: &'a TableSemantics,
    max_bytes: u64,
    /// The file that is being written, and what it will take at most.
    open: Option<(FileWriter<'a>, u64)>,
    done: Vec<Written>,
}

impl<'a> Files<'a> {
    pub fn new(
        folder: &'a Path,
        template: Template<'a>,
        metadata: &'a TableSemantics,
        max_bytes: Option<u64>,
    ) -> Self {
        Self {
            folder,
            template,
            metadata,
            max_bytes: max_bytes.unwrap_or(u64::MAX),
            open: None,
            done: Vec::new(),
        }
    }

    fn path(&self, number: usize) -> PathBuf {
        self.folder.join(format!("part-{number:05}.{}", destination::UNFINISHED))
    }

    fn open(&mut self) -> io::Result<&mut (FileWriter<'a>, u64)> {
        if self.open.is_none() {
            // A file's own row count and bounding boxes can be longer than these, in two copies.
            const BOUNDING_BOX_BYTES: usize = 1024;
            let rows = OutputFileRows { row_count: u32::MAX.into(), ..OutputFileRows::default() };
            let pairs = self.metadata.key_values_for(&rows);
            let extent_count = self.template.styles.iter().filter(|style| style.has_extent).count();
            let pair_bytes = pairs.iter().map(|pair| pair.size_bytes() + 32).sum::<usize>()
                + extent_count * BOUNDING_BOX_BYTES;
            let schema = self.template.schema;
            let fixed_bytes = pair_bytes + schema.encoded.len() + 4 * schema.leaves.len() + 128;
            self.open = Some((
                FileWriter::new(File::create(self.path(self.done.len()))?, self.template)?,
                fixed_bytes as u64,
            ));
        }
        Ok(self.open.as_mut().expect("it was just opened"))
    }

    fn close(&mut self) -> io::Result<()> {
        if let Some((writer, _)) = self.open.take() {
            let row_count = writer.row_count();
            let group_count = writer.group_count();
            let mut rows = OutputFileRows { row_count, ..OutputFileRows::default() };
            for (leaf, style) in self.template.schema.leaves.iter().zip(self.template.styles) {
                if style.has_extent
                    && let Some(extent) = writer.extent(leaf.leaf.index)
                {
                    rows.extents.insert(leaf.leaf.descriptor.path().string(), extent);
                }
            }
            writer.finish(&self.metadata.key_values_for(&rows))?;
            self.done.push(Written { path: self.path(self.done.len()), row_count, group_count });
        }
        Ok(())
    }

    pub fn push(&mut self, group: Group) -> io::Result<()> {
        let added_bytes = group.size_bytes(self.template.schema);
        if self.open.as_ref().is_some_and(|(_, bytes)| bytes + added_bytes > self.max_bytes) {
            self.close()?;
        }
        let (writer, bytes) = self.open()?;
        *bytes += added_bytes;
        writer.push(group)
    }

    /// Without rows there is still one file, which holds the schema.
    pub fn finish(mut self) -> io::Result<Vec<Written>> {
        self.open()?;
        self.close()?;
        Ok(self.done)
    }

    /// Removes what was written.
    pub fn discard(self) -> io::Result<()> {
        (0..self.done.len() + usize::from(self.open.is_some()))
            .try_for_each(|number| std::fs::remove_file(self.path(number)))
    }
}
