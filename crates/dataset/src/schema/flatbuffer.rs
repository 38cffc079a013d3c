//! Bounds-checked access to FlatBuffers tables.
//!
//! The `flatbuffers` verifier rejects a whole message for one string that is not UTF-8, and pyarrow
//! writes such strings as metadata values. Here each field is checked when it is read.

/// The size of an offset, and of the length that precedes a vector or a string.
const OFFSET_BYTES: usize = 4;

/// A table in a buffer. A `slot` is a byte offset into its vtable, such as `Field::VT_NAME`.
#[derive(Clone, Copy)]
pub(super) struct Table<'a> {
    buffer: &'a [u8],
    position: usize,
}

fn read_array<const N: usize>(buffer: &[u8], position: usize) -> Option<[u8; N]> {
    buffer.get(position..)?.first_chunk().copied()
}

fn read_u32(buffer: &[u8], position: usize) -> Option<usize> {
    Some(u32::from_le_bytes(read_array(buffer, position)?) as usize)
}

fn follow_offset(buffer: &[u8], position: usize) -> Option<usize> {
    position.checked_add(read_u32(buffer, position)?)
}

impl<'a> Table<'a> {
    pub fn from_root(buffer: &'a [u8]) -> Option<Self> {
        Some(Self { buffer, position: follow_offset(buffer, 0)? })
    }

    /// Returns the position of a field's value, or `None` if the field is absent.
    fn find_field(self, slot: u16) -> Option<usize> {
        let distance = i32::from_le_bytes(read_array(self.buffer, self.position)?);
        let vtable = self.position.checked_sub_signed(distance as isize)?;
        let vtable_bytes = u16::from_le_bytes(read_array(self.buffer, vtable)?);
        if slot >= vtable_bytes {
            return None;
        }
        match u16::from_le_bytes(read_array(self.buffer, vtable + usize::from(slot))?) {
            0 => None,
            offset => Some(self.position + usize::from(offset)),
        }
    }

    pub fn read_u8(self, slot: u16) -> Option<u8> {
        self.buffer.get(self.find_field(slot)?).copied()
    }

    pub fn read_bool(self, slot: u16) -> bool {
        self.read_u8(slot).is_some_and(|byte| byte != 0)
    }

    pub fn read_i16(self, slot: u16) -> Option<i16> {
        read_array(self.buffer, self.find_field(slot)?).map(i16::from_le_bytes)
    }

    pub fn read_i32(self, slot: u16) -> Option<i32> {
        read_array(self.buffer, self.find_field(slot)?).map(i32::from_le_bytes)
    }

    pub fn read_table(self, slot: u16) -> Option<Self> {
        let position = follow_offset(self.buffer, self.find_field(slot)?)?;
        Some(Self { buffer: self.buffer, position })
    }

    pub fn read_bytes(self, slot: u16) -> Option<&'a [u8]> {
        let position = follow_offset(self.buffer, self.find_field(slot)?)?;
        let length = read_u32(self.buffer, position)?;
        self.buffer[position + OFFSET_BYTES..].get(..length)
    }

    /// Reads a vector of tables. An absent vector is empty, and one out of bounds is `None`.
    pub fn read_tables(self, slot: u16) -> Option<Vec<Self>> {
        let Some(field) = self.find_field(slot) else { return Some(Vec::new()) };
        let vector = follow_offset(self.buffer, field)?;
        let mut tables = Vec::new();
        for index in 0..read_u32(self.buffer, vector)? {
            let position = follow_offset(self.buffer, vector + OFFSET_BYTES * (index + 1))?;
            tables.push(Self { buffer: self.buffer, position });
        }
        Some(tables)
    }
}
