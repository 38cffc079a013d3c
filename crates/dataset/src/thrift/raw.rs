//! A struct with its fields located but not decoded, for reading them in any order.

use super::{Reader, kind};

/// A getter returns `None` if the field is absent or has another type, which is how Apache Thrift's
/// readers treat it.
#[derive(Clone, Default)]
pub(crate) struct RawStruct<'a> {
    fields: Vec<RawField<'a>>,
}

#[derive(Clone, Copy)]
struct RawField<'a> {
    id: i64,
    kind: u8,
    encoded: &'a [u8],
}

impl<'a> RawStruct<'a> {
    pub fn read(reader: &mut Reader<'a>) -> Option<Self> {
        let mut fields = Vec::new();
        reader.fields(|reader, id, kind| {
            fields.push(RawField { id, kind, encoded: reader.raw(kind)? });
            Some(())
        })?;
        Some(Self { fields })
    }

    fn find_field(&self, id: i64) -> Option<RawField<'a>> {
        self.fields.iter().rev().find(|field| field.id == id).copied()
    }

    /// Returns the encoding of the field `id`, if it is of `expected_kind`.
    pub fn get_encoded(&self, id: i64, expected_kind: u8) -> Option<&'a [u8]> {
        let field = self.find_field(id)?;
        (field.kind == expected_kind).then_some(field.encoded)
    }

    /// Returns the id of a union's member, if it has exactly one.
    pub fn get_member_id(&self) -> Option<i64> {
        match self.fields[..] {
            [member] => Some(member.id),
            _ => None,
        }
    }

    /// Accepts an integer of any width, because all have one encoding.
    pub fn get_i64(&self, id: i64) -> Option<i64> {
        let field = self.find_field(id)?;
        match field.kind {
            kind::I16 | kind::I32 | kind::I64 => Reader(field.encoded).int(),
            _ => None,
        }
    }

    pub fn get_i32(&self, id: i64) -> Option<i32> {
        self.get_i64(id)?.try_into().ok()
    }

    /// Returns an integer that is not negative.
    pub fn get_count(&self, id: i64) -> Option<u64> {
        self.get_i64(id)?.try_into().ok()
    }

    pub fn get_bool(&self, id: i64) -> Option<bool> {
        match self.find_field(id)?.kind {
            kind::TRUE => Some(true),
            kind::FALSE => Some(false),
            _ => None,
        }
    }

    pub fn get_binary(&self, id: i64) -> Option<&'a [u8]> {
        Reader(self.get_encoded(id, kind::BINARY)?).binary()
    }

    pub fn get_struct(&self, id: i64) -> Option<Self> {
        Self::read(&mut Reader(self.get_encoded(id, kind::STRUCT)?))
    }

    pub fn get_structs(&self, id: i64) -> Option<Vec<Self>> {
        self.get_list(id, |reader, item_kind| match item_kind {
            kind::STRUCT => Self::read(reader),
            _ => None,
        })
    }

    pub fn get_integers(&self, id: i64) -> Option<Vec<i64>> {
        self.get_list(id, |reader, item_kind| match item_kind {
            kind::I16 | kind::I32 | kind::I64 => reader.int(),
            _ => None,
        })
    }

    fn get_list<T>(
        &self,
        id: i64,
        read_item: impl Fn(&mut Reader<'a>, u8) -> Option<T>,
    ) -> Option<Vec<T>> {
        let mut items = Vec::new();
        Reader(self.get_encoded(id, kind::LIST)?).items(|reader, item_kind| {
            items.push(read_item(reader, item_kind)?);
            Some(())
        })?;
        Some(items)
    }
}
