//! As much of Thrift's compact protocol as page headers and footers need. The `parquet` crate keeps
//! its own private, and its footer writer cannot keep a schema exactly.

#[expect(missing_docs, reason = "they are the names in parquet.thrift")]
pub mod ids;
mod raw;
mod writer;

pub(crate) use raw::RawStruct;
pub use writer::{Fields, push_binary, push_int, push_struct, push_varint};

/// The types of the compact protocol. A boolean field holds its value in its type.
#[expect(missing_docs, reason = "they are the protocol's names")]
pub mod kind {
    pub const TRUE: u8 = 1;
    pub const FALSE: u8 = 2;
    pub const BYTE: u8 = 3;
    pub const I16: u8 = 4;
    pub const I32: u8 = 5;
    pub const I64: u8 = 6;
    pub const DOUBLE: u8 = 7;
    pub const BINARY: u8 = 8;
    pub const LIST: u8 = 9;
    pub const SET: u8 = 10;
    pub const MAP: u8 = 11;
    pub const STRUCT: u8 = 12;
    pub const UUID: u8 = 13;
}

const MAX_DEPTH: u32 = 32;

/// Every method gives `None` if the bytes end too soon or are malformed.
pub struct Reader<'a>(pub &'a [u8]);

impl<'a> Reader<'a> {
    #[inline]
    fn byte(&mut self) -> Option<u8> {
        self.0.split_off_first().copied()
    }

    /// An unsigned LEB128 number.
    #[inline]
    pub fn varint(&mut self) -> Option<u64> {
        let mut value = 0;
        for shift in (0..64).step_by(7) {
            let byte = self.byte()?;
            value |= u64::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return Some(value);
            }
        }
        None
    }

    /// An `i16`, `i32` or `i64`.
    pub fn int(&mut self) -> Option<i64> {
        self.varint().map(|zigzag| (zigzag >> 1).cast_signed() ^ -(zigzag & 1).cast_signed())
    }

    /// An `i32` that is not negative.
    pub fn count(&mut self) -> Option<usize> {
        i32::try_from(self.int()?).ok()?.try_into().ok()
    }

    /// Reads a struct. `field` gets each field's id and type, and must read or skip its value.
    pub fn fields(
        &mut self,
        mut field: impl FnMut(&mut Self, i64, u8) -> Option<()>,
    ) -> Option<()> {
        let mut id: i64 = 0;
        loop {
            let header = self.byte()?;
            if header & 0xf == 0 {
                return Some(());
            }
            id = if header >> 4 == 0 { self.int()? } else { id.checked_add((header >> 4).into())? };
            field(self, id, header & 0xf)?;
        }
    }

    /// Reads a list. `item` gets the items' type, and must read or skip one.
    pub fn items(&mut self, mut item: impl FnMut(&mut Self, u8) -> Option<()>) -> Option<()> {
        let header = self.byte()?;
        let count = if header >> 4 == 15 { self.varint()? } else { (header >> 4).into() };
        // In a list, a boolean takes a byte.
        (0..count).try_for_each(|_| item(self, (header & 0xf).max(kind::BYTE)))
    }

    /// Passes over one value.
    pub fn skip(&mut self, of_kind: u8) -> Option<()> {
        self.skip_nested(of_kind, MAX_DEPTH)
    }

    /// Passes over one value, and returns its encoding.
    pub fn raw(&mut self, of_kind: u8) -> Option<&'a [u8]> {
        let start = self.0;
        self.skip(of_kind)?;
        Some(&start[..start.len() - self.0.len()])
    }

    /// A string or a binary value.
    pub fn binary(&mut self) -> Option<&'a [u8]> {
        let len = self.varint()?.try_into().ok()?;
        self.0.split_off(..len)
    }

    /// Reads a struct, and calls `found` on each value of `of_kind` that the field ids of `path`
    /// lead to through structs and lists of structs. `found` must read or skip the value.
    pub fn follow(
        &mut self,
        path: &[i64],
        of_kind: u8,
        found: &mut impl FnMut(&mut Self) -> Option<()>,
    ) -> Option<()> {
        self.fields(|reader, id, field_kind| match (path, field_kind) {
            ([last], _) if id == *last && field_kind == of_kind => found(reader),
            ([next, _, ..], kind::LIST) if id == *next => {
                reader.items(|reader, _| reader.follow(&path[1..], of_kind, found))
            }
            ([next, _, ..], kind::STRUCT) if id == *next => {
                reader.follow(&path[1..], of_kind, found)
            }
            _ => reader.skip(field_kind),
        })
    }

    fn skip_map(&mut self, depth: u32) -> Option<()> {
        let entry_count = self.varint()?;
        if entry_count == 0 {
            return Some(());
        }
        let kinds = self.byte()?;
        for _ in 0..entry_count {
            // As in a list, a boolean takes a byte.
            self.skip_nested((kinds >> 4).max(kind::BYTE), depth)?;
            self.skip_nested((kinds & 0xf).max(kind::BYTE), depth)?;
        }
        Some(())
    }

    fn skip_nested(&mut self, of_kind: u8, depth: u32) -> Option<()> {
        let depth = depth.checked_sub(1)?;
        let len = match of_kind {
            kind::TRUE | kind::FALSE => 0,
            kind::BYTE => 1,
            kind::DOUBLE => 8,
            kind::UUID => 16,
            kind::I16..=kind::I64 => self.varint().map(|_| 0)?,
            kind::BINARY => self.varint()?.try_into().ok()?,
            kind::LIST | kind::SET => {
                return self.items(|reader, item| reader.skip_nested(item, depth));
            }
            kind::MAP => return self.skip_map(depth),
            kind::STRUCT => {
                return self.fields(|reader, _, of_kind| reader.skip_nested(of_kind, depth));
            }
            _ => return None,
        };
        self.0.split_off(..len).map(drop)
    }
}
