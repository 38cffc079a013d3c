//! One schema for files whose schemas differ, if no value has to change.
//!
//! Top-level columns and the fields of structs match by name, and list items and map entries by
//! position. Each field takes the definition of one input that holds every value of the others.

use std::collections::HashMap;

use parqtune_dataset::describe_field;
use parqtune_prune::ColumnName;
use parqtune_semantics::{SchemaNode, describe_annotations, opaque_annotation};
use parquet::basic::{ConvertedType, Repetition};
use parquet::schema::types::Type;

use super::leaf_type::{TypedLeaf, find_conversion};
use super::{Conversion, DistinctSchema, Origin};
use crate::Result;
use crate::error::refuse;
use crate::table::form::Form;

pub(super) struct SchemaUnion {
    pub root: SchemaNode,
    /// For each schema, the origin of each of the union's leaves.
    pub origins: Vec<Vec<Option<Origin>>>,
}

/// One schema's definition of a field.
#[derive(Clone)]
struct Definition<'a> {
    schema_index: usize,
    node: &'a SchemaNode,
    field: &'a Type,
    first_leaf: usize,
    /// The union's definition level for each of this schema's levels above the field.
    definition_levels: Vec<u8>,
    /// Whether this is an enclosing field of the null type, which stands in for all below it.
    is_null_ancestor: bool,
}

/// How the children of a group match between schemas.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Role {
    Field,
    /// The repeated group of a list or a map, whose children match by position.
    RepeatedWrapper,
}

fn repetition(field: &Type) -> Repetition {
    field.get_basic_info().repetition()
}

fn leaf_count(field: &Type) -> usize {
    if field.is_primitive() { 1 } else { field.get_fields().iter().map(|f| leaf_count(f)).sum() }
}

/// Whether decoding added or removed no group, so that `node` and `field` can be walked together.
fn has_same_shape(node: &SchemaNode, field: &Type) -> bool {
    let children = if field.is_group() { field.get_fields() } else { &[] };
    node.children.len() == children.len()
        && node.children.iter().zip(children).all(|(node, field)| has_same_shape(node, field))
}

fn is_list_or_map(field: &Type) -> bool {
    matches!(
        field.get_basic_info().converted_type(),
        ConvertedType::LIST | ConvertedType::MAP | ConvertedType::MAP_KEY_VALUE
    )
}

/// Returns the role of the children of `parent`. In a legacy list the repeated group is the item.
fn child_role(parent: &Type, parent_role: Role) -> Role {
    let [child] = parent.get_fields() else { return Role::Field };
    if parent_role == Role::RepeatedWrapper || !is_list_or_map(parent) || child.is_primitive() {
        return Role::Field;
    }
    let is_legacy_item = child.get_fields().len() != 1
        || child.name() == "array"
        || child.name() == format!("{}_tuple", parent.name());
    match parent.get_basic_info().converted_type() {
        ConvertedType::LIST if is_legacy_item => Role::Field,
        _ => Role::RepeatedWrapper,
    }
}

impl<'a> Definition<'a> {
    fn children(&self) -> Vec<Self> {
        let mut children = Vec::new();
        let mut first_leaf = self.first_leaf;
        for (node, field) in self.node.children.iter().zip(self.field.get_fields()) {
            children.push(Self { node, field, first_leaf, ..self.clone() });
            first_leaf += leaf_count(field);
        }
        children
    }

    fn describe(&self) -> String {
        describe_field(self.field) + &describe_annotations(self.node, self.field)
    }
}

struct Unifier<'a> {
    schemas: &'a [DistinctSchema<'a>],
    leaves: Vec<Vec<TypedLeaf>>,
    origins: Vec<Vec<Option<Origin>>>,
    /// Whether a definition was replaced by a wider one since this was last cleared.
    has_widened: bool,
}

impl<'a> Unifier<'a> {
    fn leaf(&self, definition: &Definition) -> &TypedLeaf {
        &self.leaves[definition.schema_index][definition.first_leaf]
    }

    fn path(&self, definition: &Definition) -> std::path::Display<'a> {
        self.schemas[definition.schema_index].file.path().display()
    }

    fn is_null_type(&self, definition: &Definition) -> bool {
        definition.field.is_primitive() && self.leaf(definition).1.is_null()
    }

    /// Whether `wide` can stand for `narrow`, apart from nullability and the children's types.
    fn holds(&self, wide: &Definition, narrow: &Definition, role: Role) -> bool {
        if narrow.is_null_ancestor {
            return true;
        }
        let info = wide.field.get_basic_info();
        let narrow_info = narrow.field.get_basic_info();
        let keeps_id = !narrow_info.has_id() || (info.has_id() && info.id() == narrow_info.id());
        let is_repeated =
            |definition: &Definition| repetition(definition.field) == Repetition::REPEATED;
        if wide.is_null_ancestor || !keeps_id || is_repeated(wide) != is_repeated(narrow) {
            return false;
        }
        if self.is_null_type(narrow) {
            return true;
        }
        if opaque_annotation(wide.node, wide.field) != opaque_annotation(narrow.node, narrow.field)
        {
            return false;
        }
        match (wide.field.is_group(), narrow.field.is_group()) {
            (false, false) => find_conversion(self.leaf(wide), self.leaf(narrow)).is_some(),
            (true, true) => {
                let keeps_annotation = info.converted_type() == narrow_info.converted_type()
                    && narrow_info
                        .logical_type_ref()
                        .is_none_or(|t| info.logical_type_ref() == Some(t));
                (keeps_annotation || role == Role::RepeatedWrapper)
                    && child_role(wide.field, role) == child_role(narrow.field, role)
                    && (0..wide.field.get_fields().len())
                        .all(|index| match_child(wide.field, index, narrow.field, role).is_some())
                    && wide.field.get_fields().len() == narrow.field.get_fields().len()
            }
            _ => false,
        }
    }

    /// Returns the definition that holds all of `definitions`.
    fn choose_widest(
        &self,
        name: &ColumnName,
        definitions: &[Definition<'a>],
        role: Role,
    ) -> Result<Definition<'a>> {
        let mut widest = &definitions[0];
        for other in definitions {
            if !self.holds(widest, other, role) && self.holds(other, widest, role) {
                widest = other;
            }
        }
        if let Some(other) = definitions.iter().find(|other| !self.holds(widest, other, role)) {
            refuse!(
                "{name} is `{}` in {} and `{}` in {}, and neither holds every value of the other; convert one first",
                widest.describe(),
                self.path(widest),
                other.describe(),
                self.path(other)
            );
        }
        Ok(widest.clone())
    }

    /// Unifies one field, and appends the origins of its leaves. `parent_level` is the union's
    /// definition level of its parent. `is_missing` says that some schema lacks the field.
    fn unify_field(
        &mut self,
        name: &ColumnName,
        mut definitions: Vec<Definition<'a>>,
        parent_level: u8,
        is_missing: bool,
        role: Role,
    ) -> Result<SchemaNode> {
        let widest = self.choose_widest(name, &definitions, role)?;
        let mut is_required = !is_missing;
        for definition in definitions.iter_mut().filter(|other| !other.is_null_ancestor) {
            if repetition(definition.field) != Repetition::REQUIRED {
                is_required = false;
                definition.definition_levels.push(parent_level);
            }
        }
        let level = parent_level + u8::from(!is_required);
        let children = if widest.field.is_primitive() {
            self.push_origins(&widest, &definitions, level);
            Vec::new()
        } else {
            self.unify_children(name, &widest, &definitions, level, role)?
        };
        let mut node = widest.node.with_children(children);
        if !is_required && repetition(widest.field) == Repetition::REQUIRED {
            node.set_optional();
        }
        Ok(node)
    }

    fn unify_children(
        &mut self,
        name: &ColumnName,
        widest: &Definition<'a>,
        definitions: &[Definition<'a>],
        level: u8,
        role: Role,
    ) -> Result<Vec<SchemaNode>> {
        let children_of = |other: &Definition<'a>| match other.field.is_group() {
            true => other.children(),
            false => Vec::new(),
        };
        let children: Vec<_> = definitions.iter().map(children_of).collect();
        let mut nodes = Vec::new();
        for (index, child) in widest.field.get_fields().iter().enumerate() {
            let mut child_definitions = Vec::new();
            for (other, children) in definitions.iter().zip(&children) {
                child_definitions.push(if other.field.is_group() {
                    let matched = match_child(widest.field, index, other.field, role);
                    children[matched.expect("the widest definition holds it")].clone()
                } else {
                    Definition { is_null_ancestor: true, ..other.clone() }
                });
            }
            let child_name = ColumnName([&name.0[..], &[child.name().to_owned()]].concat());
            let child_role = child_role(widest.field, role);
            nodes.push(self.unify_field(
                &child_name,
                child_definitions,
                level,
                false,
                child_role,
            )?);
        }
        Ok(nodes)
    }

    /// Appends every schema's origin of a leaf whose values have the definition level `level`.
    fn push_origins(&mut self, widest: &Definition, definitions: &[Definition], level: u8) {
        for origins in &mut self.origins {
            origins.push(None);
        }
        for definition in definitions {
            let leaf = self.leaf(definition);
            let mut definition_levels = definition.definition_levels.clone();
            let conversion = if self.is_null_type(definition) {
                definition_levels.push(definition_levels.last().copied().unwrap_or(0));
                Conversion::Nulls
            } else {
                definition_levels.push(level);
                find_conversion(self.leaf(widest), leaf).expect("the widest definition holds it")
            };
            let is_identity = definition_levels.iter().copied().eq(0..=level);
            let origin = Origin {
                leaf: definition.first_leaf,
                form: Form::of(&leaf.0),
                conversion,
                definition_levels: (!is_identity).then(|| definition_levels.into()),
            };
            self.has_widened |= !is_identity || leaf.1 != self.leaf(widest).1;
            let slot =
                self.origins[definition.schema_index].last_mut().expect("it was just pushed");
            *slot = Some(origin);
        }
    }
}

/// Returns the index of the child of `other` that matches child `index` of `group`.
fn match_child(group: &Type, index: usize, other: &Type, role: Role) -> Option<usize> {
    if role == Role::RepeatedWrapper || is_list_or_map(group) {
        return Some(index).filter(|&index| index < other.get_fields().len());
    }
    // Fields with the same name match in order.
    let name = group.get_fields()[index].name();
    let occurrence = group.get_fields()[..index].iter().filter(|f| f.name() == name).count();
    let indices = 0..other.get_fields().len();
    indices.filter(|&index| other.get_fields()[index].name() == name).nth(occurrence)
}

/// Returns the definitions of each top-level column, in order of first appearance.
fn group_columns<'a>(schemas: &'a [DistinctSchema]) -> Result<Vec<Vec<Definition<'a>>>> {
    let mut columns: Vec<Vec<Definition>> = Vec::new();
    let mut index_by_name = HashMap::new();
    for (schema_index, schema) in schemas.iter().enumerate() {
        let root = Definition {
            schema_index,
            node: &schema.root,
            field: schema.file.schema_footer().metadata().file_metadata().schema(),
            first_leaf: 0,
            definition_levels: Vec::new(),
            is_null_ancestor: false,
        };
        if !has_same_shape(root.node, root.field) {
            refuse!(
                "{} has a legacy nested type whose levels cannot be joined with another schema's",
                schema.file.path().display()
            );
        }
        for definition in root.children() {
            let name = definition.field.name();
            let index = *index_by_name.entry(name).or_insert_with(|| {
                columns.push(Vec::new());
                columns.len() - 1
            });
            if columns[index].last().is_some_and(|last| last.schema_index == schema_index) {
                let path = schema.file.path().display();
                refuse!("{path} has two columns called {}", ColumnName::from(name));
            }
            columns[index].push(definition);
        }
    }
    Ok(columns)
}

pub(super) fn unify_schemas(
    schemas: &[DistinctSchema],
    notes: &mut Vec<String>,
) -> Result<SchemaUnion> {
    let mut unifier = Unifier {
        schemas,
        leaves: schemas.iter().map(|schema| schema.file.schema_footer().leaves()).collect(),
        origins: vec![Vec::new(); schemas.len()],
        has_widened: false,
    };
    let file_count: usize = schemas.iter().map(|schema| schema.file_count).sum();
    let mut children = Vec::new();
    for definitions in group_columns(schemas)? {
        let name = ColumnName::from(definitions[0].field.name());
        let present = definitions.iter().map(|other| schemas[other.schema_index].file_count);
        let missing_count = file_count - present.sum::<usize>();
        if missing_count > 0 {
            if repetition(definitions[0].field) == Repetition::REPEATED {
                refuse!(
                    "{missing_count} of the {file_count} files lack {name}, which is repeated in {} and so cannot be null",
                    unifier.path(&definitions[0])
                );
            }
            notes.push(format!(
                "{name} is null in the rows of {missing_count} of the {file_count} files"
            ));
        }
        let node = unifier.unify_field(&name, definitions, 0, missing_count > 0, Role::Field)?;
        if std::mem::take(&mut unifier.has_widened) {
            let alone = schemas[0].root.with_children(vec![node.clone()]).encode();
            let footer = parqtune_semantics::decode_schema(&alone)
                .map_err(|problem| problem.at(schemas[0].file.path()))?;
            let field = &footer.metadata().file_metadata().schema().get_fields()[0];
            notes.push(format!("{name} is widened to `{}`", describe_field(field)));
        }
        children.push(node);
    }
    Ok(SchemaUnion { root: schemas[0].root.with_children(children), origins: unifier.origins })
}
