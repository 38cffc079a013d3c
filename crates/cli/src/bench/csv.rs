//! CSV as a table of strings. The digest reads them as what they spell, so no digit is lost.

use std::fs::File;
use std::io::{BufRead, BufReader, Cursor, Read};
use std::path::Path;
use std::sync::Arc;

use anyhow::{Result, bail};
use arrow_csv::reader::Format;
use arrow_csv::{Reader, ReaderBuilder};
use arrow_schema::{DataType, Field, Schema};

pub fn open(path: &Path) -> Result<Reader<Box<dyn Read>>> {
    let mut file = BufReader::new(File::open(path)?);
    match file.fill_buf()? {
        [0xff, 0xfe, ..] | [0xfe, 0xff, ..] => bail!("it is UTF-16; save it as UTF-8"),
        [0x1f, 0x8b, ..] => bail!("it is compressed with gzip; write it uncompressed"),
        _ => {}
    }
    let header = Format::default().with_header(true).infer_schema(File::open(path)?, Some(0))?.0;
    let text: Box<dyn Read> = match &header.fields()[..] {
        [only] => match only.name().chars().find(|char| ";\t|".contains(*char)) {
            Some(separator) => bail!("its fields are separated by {separator:?}; use commas"),
            None => Box::new(Cursor::new(with_blank_lines_quoted(&std::fs::read(path)?))),
        },
        _ => Box::new(file),
    };
    let fields = header.fields().iter().map(|field| Field::new(field.name(), DataType::Utf8, true));
    let schema = Arc::new(Schema::new(Vec::from_iter(fields)));
    Ok(ReaderBuilder::new(schema).with_header(true).build(text)?)
}

/// The reader passes over blank lines, which in a table of one column are its nulls.
fn with_blank_lines_quoted(text: &[u8]) -> Vec<u8> {
    let (mut quoted, mut is_in_quotes) = (Vec::with_capacity(text.len()), false);
    for line in text.split_inclusive(|&byte| byte == b'\n') {
        if matches!(line, b"\n" | b"\r\n") && !is_in_quotes && !quoted.is_empty() {
            quoted.extend(b"\"\"");
        }
        is_in_quotes ^= line.iter().filter(|&&byte| byte == b'"').count() % 2 == 1;
        quoted.extend(line);
    }
    quoted
}
