//! Normalises a schema: annotations that are unknown or do not fit, and legacy lists and maps.

use std::vec;

use parquet::arrow::parquet_to_arrow_schema;
use parquet::basic::{ConvertedType, Repetition, Type as Physical};
use parquet::file::metadata::ParquetMetaDataReader;
use parquet::schema::types::ColumnPath;

use super::{Repairs, escape_invalid_utf8};
use crate::footer::MAX_NESTING;
use crate::thrift::ids::{decimal_type, file_meta_data, logical_type, schema_element};
use crate::thrift::{Fields, RawStruct, kind, push_struct};

/// The converted type that early parquet-cpp wrote for a column of nulls.
const CONVERTED_TYPE_NA: i32 = 24;

/// The encoding of the logical type UNKNOWN, which marks a column of nulls.
const LOGICAL_TYPE_NULL: &[u8] = &[11 << 4 | kind::STRUCT, 0, 0];

/// A node of the schema tree.
#[derive(Clone)]
struct Node<'a> {
    name: String,
    repetition: Repetition,
    field_id: Option<i32>,
    /// `None` for a group.
    physical_type: Option<Physical>,
    type_length: Option<i32>,
    annotation: Annotation<'a>,
    children: Vec<Node<'a>>,
    /// Whether it is a group that the file does not declare.
    is_inserted: bool,
    /// Whether it is a leaf whose declared annotation was not understood.
    is_unordered: bool,
}

#[derive(Clone, Copy, Default)]
struct Annotation<'a> {
    converted_type: Option<i32>,
    scale: Option<i32>,
    precision: Option<i32>,
    /// The encoded union.
    logical_type: Option<&'a [u8]>,
}

impl Annotation<'_> {
    fn from_converted_type(converted_type: ConvertedType) -> Self {
        Self { converted_type: Some(converted_type as i32), ..Self::default() }
    }

    fn is(&self, converted_type: ConvertedType) -> bool {
        self.converted_type == Some(converted_type as i32)
    }
}

pub(super) struct RepairedSchema<'a> {
    root: Node<'a>,
    pub leaf_types: Vec<Physical>,
}

impl<'a> RepairedSchema<'a> {
    /// Returns `None` unless `elements` form one tree whose leaves have known physical types.
    pub fn new(elements: Vec<RawStruct<'a>>, repairs: &mut Repairs) -> Option<Self> {
        let mut elements = elements.into_iter();
        let root = Node::parse(&mut elements, 0)?;
        if elements.next().is_some() {
            return None;
        }
        let mut root = Node::new_group(root.name, Repetition::REQUIRED, root.children);
        let mut leaf_types = Vec::new();
        for field in &mut root.children {
            field.repair_nesting(None);
            field.collect_leaves(&mut Vec::new(), false, &mut leaf_types, repairs);
        }
        Some(Self { root, leaf_types })
    }

    /// Writes the `schema` field of a footer.
    pub fn write(&self, out: &mut Fields) {
        self.root.write_schema(out);
    }
}

impl<'a> Node<'a> {
    fn new_group(name: String, repetition: Repetition, children: Vec<Self>) -> Self {
        Self {
            name,
            repetition,
            field_id: None,
            physical_type: None,
            type_length: None,
            annotation: Annotation::default(),
            children,
            is_inserted: false,
            is_unordered: false,
        }
    }

    /// Takes one subtree from `elements`, and repairs the annotation of each of its nodes alone.
    fn parse(elements: &mut vec::IntoIter<RawStruct<'a>>, depth: usize) -> Option<Self> {
        use schema_element::*;
        if depth > MAX_NESTING {
            return None;
        }
        let element = elements.next()?;
        let repetition = match element.get_i32(REPETITION_TYPE) {
            Some(number) if depth > 0 => {
                *Repetition::VARIANTS.iter().find(|&&known| known as i32 == number)?
            }
            _ => Repetition::REQUIRED,
        };
        let mut children = Vec::new();
        for _ in 0..element.get_i32(NUM_CHILDREN).unwrap_or(0) {
            children.push(Self::parse(elements, depth + 1)?);
        }
        let name = escape_invalid_utf8(element.get_binary(NAME)?);
        let mut node = Self::new_group(name, repetition, children);
        node.field_id = element.get_i32(FIELD_ID);
        match element.get_i32(TYPE) {
            Some(number) if depth > 0 && node.children.is_empty() => {
                let physical_type =
                    Physical::VARIANTS.iter().find(|&&known| known as i32 == number);
                node.physical_type = Some(*physical_type?);
                node.type_length = element.get_i32(TYPE_LENGTH);
                node.choose_leaf_annotation(&element);
            }
            _ => node.annotation = parse_group_annotation(&element),
        }
        Some(node)
    }

    /// Sets the first annotation that the `parquet` crate accepts: the declared one, its logical
    /// type alone, its converted type alone, or none.
    fn choose_leaf_annotation(&mut self, element: &RawStruct<'a>) {
        use schema_element::*;
        let declared = Annotation {
            converted_type: element.get_i32(CONVERTED_TYPE),
            scale: element.get_i32(SCALE),
            precision: element.get_i32(PRECISION),
            logical_type: element.get_encoded(LOGICAL_TYPE, kind::STRUCT),
        };
        if self.try_annotation(declared) {
            return;
        }

        let mut logical = Annotation { logical_type: declared.logical_type, ..Default::default() };
        let union = element.get_struct(LOGICAL_TYPE).unwrap_or_default();
        if let Some(decimal) = union.get_struct(logical_type::DECIMAL) {
            logical.scale = decimal.get_i32(decimal_type::SCALE);
            logical.precision = decimal.get_i32(decimal_type::PRECISION);
        }
        if declared.converted_type == Some(CONVERTED_TYPE_NA) {
            logical.logical_type.get_or_insert(LOGICAL_TYPE_NULL);
        }
        // INTERVAL has no logical type, and parquet-mr writes UNKNOWN in its place.
        if logical.logical_type.is_some()
            && !declared.is(ConvertedType::INTERVAL)
            && self.try_annotation(logical)
        {
            return;
        }

        let converted =
            Annotation { scale: declared.scale.or(Some(0)), logical_type: None, ..declared };
        if self.try_annotation(converted) {
            // Bounds follow the order of the logical type, if there is one.
            self.is_unordered = declared.logical_type.is_some();
        } else {
            self.annotation = Annotation::default();
            self.is_unordered = true;
        }
    }

    /// Sets the annotation of a leaf, and returns whether the leaf then has an Arrow type.
    fn try_annotation(&mut self, annotation: Annotation<'a>) -> bool {
        self.annotation = annotation;
        let root = Self::new_group(String::new(), Repetition::REQUIRED, vec![self.clone()]);
        let mut footer = Vec::new();
        push_struct(&mut footer, |out| root.write_schema(out));
        ParquetMetaDataReader::decode_schema(&footer)
            .and_then(|schema| parquet_to_arrow_schema(&schema, None))
            .is_ok()
    }

    /// Gives lists and maps the shapes that the `parquet` crate converts. `container` is LIST or MAP
    /// if this node is the repeated child of one.
    fn repair_nesting(&mut self, container: Option<ConvertedType>) {
        if self.physical_type.is_some() {
            return;
        }
        let is_annotated = self.annotation.converted_type.is_some();
        let own_type = match &self.children[..] {
            _ if !is_annotated || container == Some(ConvertedType::MAP) => None,
            [child] if child.repetition == Repetition::REPEATED => {
                let is_map = self.annotation.is(ConvertedType::MAP)
                    && matches!(child.children.len(), 1 | 2)
                    && child.children.iter().all(|field| field.repetition != Repetition::REPEATED);
                Some(if is_map { ConvertedType::MAP } else { ConvertedType::LIST })
            }
            _ => None,
        };
        if is_annotated {
            self.annotation = own_type.map(Annotation::from_converted_type).unwrap_or_default();
        }
        for child in &mut self.children {
            child.repair_nesting(own_type);
        }
        if own_type.is_some() && self.repetition == Repetition::REPEATED {
            self.wrap_in_list(container.is_some());
        }
    }

    /// Turns a repeated list or map into the required element of a three-level list, which has the
    /// same levels.
    fn wrap_in_list(&mut self, has_list_parent: bool) {
        let mut repeated = Self::new_group("list".to_owned(), Repetition::REPEATED, Vec::new());
        repeated.is_inserted = true;
        let mut element = std::mem::replace(self, repeated);
        element.repetition = Repetition::REQUIRED;
        let name = element.name.clone();
        self.children.push(element);
        if !has_list_parent {
            let list = Self::new_group(name, Repetition::REQUIRED, Vec::new());
            let repeated = std::mem::replace(self, list);
            self.children.push(repeated);
            self.annotation = Annotation::from_converted_type(ConvertedType::LIST);
            self.is_inserted = true;
        }
    }

    /// Appends the type of each leaf to `leaf_types`, and records its repairs. `path` has the
    /// declared ancestors.
    fn collect_leaves(
        &self,
        path: &mut Vec<String>,
        has_inserted_ancestor: bool,
        leaf_types: &mut Vec<Physical>,
        repairs: &mut Repairs,
    ) {
        let depth = path.len();
        if !self.is_inserted {
            path.push(self.name.clone());
        }
        if let Some(physical_type) = self.physical_type {
            if self.is_unordered {
                repairs.unordered_leaves.insert(leaf_types.len());
            }
            if has_inserted_ancestor {
                repairs.declared_paths.insert(leaf_types.len(), ColumnPath::new(path.clone()));
            }
            leaf_types.push(physical_type);
        }
        for child in &self.children {
            child.collect_leaves(
                path,
                has_inserted_ancestor || self.is_inserted,
                leaf_types,
                repairs,
            );
        }
        path.truncate(depth);
    }

    /// Writes the tree with this root as the `schema` field of a footer.
    fn write_schema(&self, out: &mut Fields) {
        let mut preorder = Vec::new();
        let mut pending = vec![self];
        while let Some(node) = pending.pop() {
            preorder.push(node);
            pending.extend(node.children.iter().rev());
        }
        out.structs(file_meta_data::SCHEMA, preorder, |out, node| node.write_element(out));
    }

    fn write_element(&self, out: &mut Fields) {
        use schema_element::*;
        out.binary(NAME, self.name.as_bytes());
        for (id, value) in [
            (TYPE, self.physical_type.map(|physical_type| physical_type as i32)),
            (TYPE_LENGTH, self.type_length),
            (REPETITION_TYPE, Some(self.repetition as i32)),
            (NUM_CHILDREN, Some(self.children.len() as i32)),
            (CONVERTED_TYPE, self.annotation.converted_type),
            (SCALE, self.annotation.scale),
            (PRECISION, self.annotation.precision),
            (FIELD_ID, self.field_id),
        ] {
            if let Some(value) = value {
                out.i32(id, value);
            }
        }
        if let Some(encoded) = self.annotation.logical_type {
            out.raw(LOGICAL_TYPE, kind::STRUCT, encoded);
        }
    }
}

/// Returns LIST, MAP or VARIANT. A group with any other annotation is read as a struct.
fn parse_group_annotation<'a>(element: &RawStruct<'a>) -> Annotation<'a> {
    use schema_element::*;
    let declared =
        Annotation { converted_type: element.get_i32(CONVERTED_TYPE), ..Default::default() };
    match element.get_struct(LOGICAL_TYPE).and_then(|union| union.get_member_id()) {
        Some(logical_type::LIST) => Annotation::from_converted_type(ConvertedType::LIST),
        Some(logical_type::MAP) => Annotation::from_converted_type(ConvertedType::MAP),
        Some(logical_type::VARIANT) => Annotation {
            logical_type: element.get_encoded(LOGICAL_TYPE, kind::STRUCT),
            ..Default::default()
        },
        _ if declared.is(ConvertedType::LIST) || declared.is(ConvertedType::MAP) => declared,
        _ if declared.is(ConvertedType::MAP_KEY_VALUE) => {
            Annotation::from_converted_type(ConvertedType::MAP)
        }
        _ => Annotation::default(),
    }
}
