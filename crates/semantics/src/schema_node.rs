//! A Parquet schema as a tree of encoded `SchemaElement`s. Fields that this version does not know
//! keep their bytes, so schemas can be compared and combined without loss.

use parqtune_dataset::thrift::ids::{file_meta_data, schema_element};
use parqtune_dataset::thrift::{Reader, kind, push_binary, push_int, push_struct};
use parqtune_dataset::{Footer, Problem};
use parquet::basic::{Repetition, Type as PhysicalType};
use parquet::schema::types::Type;

#[derive(Clone, Debug)]
struct ThriftField {
    id: i64,
    thrift_type: u8,
    encoded_value: Vec<u8>,
}

/// One `SchemaElement` and its descendants.
#[derive(Clone, Debug, Default)]
pub struct SchemaNode {
    fields: Vec<ThriftField>,
    /// The child nodes. Empty for a leaf column.
    pub children: Vec<SchemaNode>,
}

impl SchemaNode {
    /// Parses the encoded element list of a footer that [`Footer::decode`] has accepted, which
    /// limits its depth. Returns the root, or `None` if the list is malformed.
    pub fn parse(encoded_list: &[u8]) -> Option<Self> {
        let mut elements = Vec::new();
        Reader(encoded_list).items(|reader, _| {
            let mut fields = Vec::new();
            reader.fields(|reader, id, thrift_type| {
                let encoded_value = reader.raw(thrift_type)?.to_vec();
                fields.push(ThriftField { id, thrift_type, encoded_value });
                Some(())
            })?;
            elements.push(Self { fields, children: Vec::new() });
            Some(())
        })?;
        Self::take_subtree(&mut elements.into_iter())
    }

    fn take_subtree(elements: &mut impl Iterator<Item = Self>) -> Option<Self> {
        let mut node = elements.next()?;
        for _ in 0..node.integer(schema_element::NUM_CHILDREN).unwrap_or(0) {
            node.children.push(Self::take_subtree(elements)?);
        }
        Some(node)
    }

    /// An optional INT64 column without an annotation.
    pub(crate) fn optional_int64(name: &str) -> Self {
        let mut node = Self::default();
        node.set_integer(schema_element::TYPE, PhysicalType::INT64 as i64);
        node.set_optional();
        let mut encoded_value = Vec::new();
        push_binary(&mut encoded_value, name.as_bytes());
        node.set_field(ThriftField {
            id: schema_element::NAME,
            thrift_type: kind::BINARY,
            encoded_value,
        });
        node
    }

    pub(crate) fn encoded_field(&self, id: i64) -> Option<&[u8]> {
        let field = self.fields.iter().find(|field| field.id == id)?;
        Some(&field.encoded_value)
    }

    pub(crate) fn integer(&self, id: i64) -> Option<i64> {
        Reader(self.encoded_field(id)?).int()
    }

    fn set_field(&mut self, field: ThriftField) {
        self.fields.retain(|other| other.id != field.id);
        let index = self.fields.partition_point(|other| other.id < field.id);
        self.fields.insert(index, field);
    }

    fn set_integer(&mut self, id: i64, value: i64) {
        let mut encoded_value = Vec::new();
        push_int(&mut encoded_value, value);
        self.set_field(ThriftField { id, thrift_type: kind::I32, encoded_value });
    }

    /// Sets the repetition to OPTIONAL.
    pub fn set_optional(&mut self) {
        self.set_integer(schema_element::REPETITION_TYPE, Repetition::OPTIONAL as i64);
    }

    /// Returns this element with other `children`.
    pub fn with_children(&self, children: Vec<Self>) -> Self {
        let mut node = Self { fields: self.fields.clone(), children };
        if !node.children.is_empty() {
            node.set_integer(schema_element::NUM_CHILDREN, node.children.len() as i64);
        }
        node
    }

    fn collect_preorder<'a>(&'a self, elements: &mut Vec<&'a Self>) {
        elements.push(self);
        for child in &self.children {
            child.collect_preorder(elements);
        }
    }

    /// Returns the encoded element list of the schema whose root this is.
    pub fn encode(&self) -> Vec<u8> {
        let mut elements = Vec::new();
        self.collect_preorder(&mut elements);
        let mut wrapper = Vec::new();
        push_struct(&mut wrapper, |wrapper| {
            wrapper.structs(1, elements, |fields, element| {
                for field in &element.fields {
                    fields.raw(field.id, field.thrift_type, &field.encoded_value);
                }
            });
        });
        // The first byte is the wrapper's field header, and the last its stop byte.
        wrapper[1..wrapper.len() - 1].to_vec()
    }
}

/// Returns a footer that has the encoded element list as its schema, and no rows or metadata.
///
/// # Errors
///
/// If the schema is malformed.
pub fn decode_schema(encoded_list: &[u8]) -> Result<Footer, Problem> {
    let mut footer = Vec::new();
    push_struct(&mut footer, |file| {
        file.i32(file_meta_data::VERSION, 1);
        file.raw(file_meta_data::SCHEMA, kind::LIST, encoded_list);
        file.count(file_meta_data::NUM_ROWS, 0);
        file.structs(file_meta_data::ROW_GROUPS, 0..0, |_, _| {});
    });
    Footer::decode(&footer)
}

/// Whether two fields differ at most in their own names and in what may be null.
pub(crate) fn has_same_type(field: &Type, other: &Type) -> bool {
    let info = field.get_basic_info();
    let other_info = other.get_basic_info();
    let has_same_storage = match (field.is_group(), other.is_group()) {
        (false, false) => field.get_physical_type() == other.get_physical_type(),
        (true, true) => {
            let mut children = field.get_fields().iter().zip(other.get_fields());
            field.get_fields().len() == other.get_fields().len()
                && children.all(|(a, b)| a.name() == b.name() && has_same_type(a, b))
        }
        _ => false,
    };
    has_same_storage
        && info.converted_type() == other_info.converted_type()
        && info.logical_type_ref() == other_info.logical_type_ref()
}
