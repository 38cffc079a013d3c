//! The Arrow IPC file format.
//!
//! A file cannot replace a dictionary, and Polars does not read dictionary deltas. But the footer
//! locates the dictionaries, so they may follow the batches that use them. Batches are therefore
//! written with indices into merged dictionaries, and each of those is written once, at the end.

use std::io::Write;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{ArrayRef, RecordBatch, RecordBatchOptions, new_empty_array};
use arrow_ipc::convert::IpcSchemaEncoder;
use arrow_ipc::writer::{
    DictionaryTracker, EncodedData, FileWriter, IpcDataGenerator, IpcWriteContext, IpcWriteOptions,
    write_message,
};
use arrow_ipc::{Block, FooterBuilder, MetadataVersion};
use arrow_schema::{ArrowError, Field, Schema, SchemaRef};
use flatbuffers::FlatBufferBuilder;

use crate::dictionaries::{MergedDictionary, has_dictionary, map_dictionaries};
use crate::name_column;

const MAGIC: &[u8] = b"ARROW1";
const PADDED_MAGIC: &[u8] = b"ARROW1\0\0";
const END_OF_STREAM: &[u8] = &[0xff, 0xff, 0xff, 0xff, 0, 0, 0, 0];

pub(crate) enum IpcFileWriter<W: Write> {
    /// Without dictionaries Arrow's writer serves, and copies no buffers.
    Plain(FileWriter<W>),
    Merging(MergingWriter<W>),
}

impl<W: Write> IpcFileWriter<W> {
    pub fn try_new(out: W, schema: &SchemaRef) -> Result<Self, ArrowError> {
        if schema.fields().iter().any(|field| has_dictionary(field.data_type())) {
            MergingWriter::try_new(out, schema).map(Self::Merging)
        } else {
            FileWriter::try_new(out, schema).map(Self::Plain)
        }
    }

    pub fn write(&mut self, batch: &RecordBatch) -> Result<(), ArrowError> {
        match self {
            Self::Plain(writer) => writer.write(batch),
            Self::Merging(writer) => writer.write(batch),
        }
    }

    pub fn finish(self) -> Result<(), ArrowError> {
        match self {
            Self::Plain(mut writer) => writer.finish(),
            Self::Merging(writer) => writer.finish(),
        }
    }
}

pub(crate) struct MergingWriter<W> {
    out: W,
    offset: usize,
    schema: SchemaRef,
    options: IpcWriteOptions,
    context: IpcWriteContext,
    tracker: DictionaryTracker,
    /// One for each dictionary field, depth first. They are added as the first batch is written.
    dictionaries: Vec<MergedDictionary>,
    batch_blocks: Vec<Block>,
}

impl<W: Write> MergingWriter<W> {
    fn try_new(mut out: W, schema: &SchemaRef) -> Result<Self, ArrowError> {
        out.write_all(PADDED_MAGIC)?;
        let mut writer = Self {
            out,
            offset: PADDED_MAGIC.len(),
            schema: Arc::clone(schema),
            options: IpcWriteOptions::default(),
            context: IpcWriteContext::default(),
            tracker: DictionaryTracker::new(true),
            dictionaries: Vec::new(),
            batch_blocks: Vec::new(),
        };
        let message = IpcDataGenerator::default().schema_to_bytes_with_dictionary_tracker(
            schema,
            &mut writer.tracker,
            &writer.options,
        );
        writer.write_block(message)?;
        Ok(writer)
    }

    fn write_block(&mut self, message: EncodedData) -> Result<Block, ArrowError> {
        let (header_bytes, body_bytes) = write_message(&mut self.out, message, &self.options)?;
        let block = Block::new(self.offset as i64, header_bytes as i32, body_bytes as i64);
        self.offset += header_bytes + body_bytes;
        Ok(block)
    }

    /// Encodes `batch` with each dictionary array replaced. Returns the messages of the
    /// dictionaries that remain, and the message of the batch.
    fn encode_batch(
        &mut self,
        batch: &RecordBatch,
        replace: impl Fn(&mut MergedDictionary, &ArrayRef) -> Result<ArrayRef, ArrowError>,
    ) -> Result<(Vec<EncodedData>, EncodedData), ArrowError> {
        let mut dictionary_count = 0;
        let mut replace_next = |array: &ArrayRef| {
            if dictionary_count == self.dictionaries.len() {
                self.dictionaries.push(MergedDictionary::default());
            }
            dictionary_count += 1;
            replace(&mut self.dictionaries[dictionary_count - 1], array)
        };
        let mut fields = Vec::with_capacity(batch.num_columns());
        let mut columns = Vec::with_capacity(batch.num_columns());
        for (field, column) in self.schema.fields().iter().zip(batch.columns()) {
            let column = map_dictionaries(column, &mut replace_next)
                .map_err(|error| name_column(field, error))?;
            fields.push(Field::clone(field).with_data_type(column.data_type().clone()));
            columns.push(column);
        }
        let options = RecordBatchOptions::new().with_row_count(Some(batch.num_rows()));
        let batch =
            RecordBatch::try_new_with_options(Arc::new(Schema::new(fields)), columns, &options)?;
        let generator = IpcDataGenerator::default();
        generator.encode(&batch, &mut self.tracker, &self.options, &mut self.context)
    }

    /// A dictionary array's part of a batch is the same as that of its indices.
    fn write(&mut self, batch: &RecordBatch) -> Result<(), ArrowError> {
        let (_, message) = self.encode_batch(batch, MergedDictionary::remap_indices)?;
        let block = self.write_block(message)?;
        self.batch_blocks.push(block);
        Ok(())
    }

    fn finish(mut self) -> Result<(), ArrowError> {
        let columns = self.schema.fields().iter().map(|field| new_empty_array(field.data_type()));
        let empty_batch = RecordBatch::try_new(Arc::clone(&self.schema), columns.collect())?;
        let (messages, _) = self.encode_batch(&empty_batch, |merged, array| {
            let dictionary = array.as_any_dictionary();
            Ok(dictionary.with_values(merged.concatenate_values(dictionary.values().data_type())?))
        })?;
        let mut dictionary_blocks = Vec::with_capacity(messages.len());
        for message in messages {
            dictionary_blocks.push(self.write_block(message)?);
        }
        self.out.write_all(END_OF_STREAM)?;

        let mut builder = FlatBufferBuilder::new();
        let dictionaries = builder.create_vector(&dictionary_blocks);
        let batches = builder.create_vector(&self.batch_blocks);
        let schema = IpcSchemaEncoder::new()
            .with_dictionary_tracker(&mut DictionaryTracker::new(true))
            .schema_to_fb_offset(&mut builder, &self.schema);
        let mut footer = FooterBuilder::new(&mut builder);
        footer.add_version(MetadataVersion::V5);
        footer.add_schema(schema);
        footer.add_dictionaries(dictionaries);
        footer.add_recordBatches(batches);
        let footer = footer.finish();
        builder.finish(footer, None);
        let footer = builder.finished_data();
        self.out.write_all(footer)?;
        self.out.write_all(&(footer.len() as i32).to_le_bytes())?;
        Ok(self.out.write_all(MAGIC)?)
    }
}
