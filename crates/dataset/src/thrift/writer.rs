//! Writes Thrift's compact protocol.

use super::kind;

/// Appends an unsigned LEB128 number.
#[inline]
pub fn push_varint(out: &mut Vec<u8>, mut value: u64) {
    while value >= 0x80 {
        out.push(value as u8 | 0x80);
        value >>= 7;
    }
    out.push(value as u8);
}

/// Appends an `i16`, `i32` or `i64`.
pub fn push_int(out: &mut Vec<u8>, value: i64) {
    push_varint(out, ((value << 1) ^ (value >> 63)).cast_unsigned());
}

/// Appends a string or a binary value.
pub fn push_binary(out: &mut Vec<u8>, bytes: &[u8]) {
    push_varint(out, bytes.len() as u64);
    out.extend_from_slice(bytes);
}

/// Appends a struct, whose fields `fill` writes.
pub fn push_struct(out: &mut Vec<u8>, fill: impl FnOnce(&mut Fields)) {
    fill(&mut Fields { out, last_id: 0 });
    out.push(0);
}

/// The fields of a struct that is being written. Each method takes the field's id first.
pub struct Fields<'a> {
    out: &'a mut Vec<u8>,
    last_id: i64,
}

impl Fields<'_> {
    /// A value that is encoded already.
    pub fn raw(&mut self, id: i64, of_kind: u8, encoded: &[u8]) {
        match id - std::mem::replace(&mut self.last_id, id) {
            step @ 1..=15 => self.out.push((step as u8) << 4 | of_kind),
            _ => {
                self.out.push(of_kind);
                push_int(self.out, id);
            }
        }
        self.out.extend_from_slice(encoded);
    }

    /// An `i32` or an enum.
    pub fn i32(&mut self, id: i64, value: i32) {
        self.raw(id, kind::I32, &[]);
        push_int(self.out, value.into());
    }

    /// An `i64` that is a count or an offset.
    pub fn count(&mut self, id: i64, value: u64) {
        self.raw(id, kind::I64, &[]);
        push_int(self.out, value.cast_signed());
    }

    /// A boolean.
    pub fn bool(&mut self, id: i64, value: bool) {
        self.raw(id, if value { kind::TRUE } else { kind::FALSE }, &[]);
    }

    /// A string or a binary value.
    pub fn binary(&mut self, id: i64, bytes: &[u8]) {
        self.raw(id, kind::BINARY, &[]);
        push_binary(self.out, bytes);
    }

    /// A struct or a union.
    pub fn nested(&mut self, id: i64, fill: impl FnOnce(&mut Fields)) {
        self.raw(id, kind::STRUCT, &[]);
        push_struct(self.out, fill);
    }

    /// A list, whose items `push` appends.
    pub fn list<I: IntoIterator<IntoIter: ExactSizeIterator>>(
        &mut self,
        id: i64,
        item_kind: u8,
        items: I,
        mut push: impl FnMut(&mut Vec<u8>, I::Item),
    ) {
        let items = items.into_iter();
        self.raw(id, kind::LIST, &[(items.len().min(15) as u8) << 4 | item_kind]);
        if items.len() >= 15 {
            push_varint(self.out, items.len() as u64);
        }
        items.for_each(|item| push(self.out, item));
    }

    /// A list of structs.
    pub fn structs<I: IntoIterator<IntoIter: ExactSizeIterator>>(
        &mut self,
        id: i64,
        items: I,
        mut fill: impl FnMut(&mut Fields, I::Item),
    ) {
        self.list(id, kind::STRUCT, items, |out, item| {
            push_struct(out, |fields| fill(fields, item))
        });
    }
}
