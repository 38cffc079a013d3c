//! What is to be read from one file. Making a plan reads nothing.

use std::cell::{LazyCell, OnceCell};
use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

use arrow_schema::{DataType, Field, FieldRef, Metadata, Schema, SchemaRef};
use parqtune_dataset::{Leaf, identify_fields};
use parqtune_prune::{
    ColumnName, Comparison, Filter, Matches, Node, Predicate, PruneError, Term, Verdicts,
};
use parqtune_semantics::merge_scan_metadata;

use crate::calendar::LegacyCalendar;
use crate::categories::{CategoryReader, ColumnDictionaries, has_dictionary};
use crate::partition::Presence;
use crate::table::{OpenFile, Table, for_file, value_of};
use crate::types::make_output_field;
use crate::{Int96, MakeCache, Options, ScanError, Strings};

/// What is the same for all files of a scan.
pub(crate) struct Query {
    pub table: Table,
    pub predicate: Predicate,
    /// Each output column's field in the table's schema, and the names below it.
    selected: Vec<(usize, Vec<String>)>,
    pub schema: SchemaRef,
    /// For each output column.
    pub dictionaries: Vec<ColumnDictionaries>,
    pub prunes: bool,
    /// Whether the caller asked for INT96 timestamps to lose their nanoseconds.
    pub truncates_int96: bool,
    reads_folders: bool,
    pub cache: MakeCache,
}

/// A condition whose leaves are numbered, so that each row group can drop those that it proves.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Expr {
    Constant(bool),
    /// An index into [`FilePlan::terms`].
    Term(usize),
    /// Two indexes into [`FilePlan::columns`].
    Columns(usize, Comparison, usize),
    And(Vec<Expr>),
    Or(Vec<Expr>),
}

impl Expr {
    /// This condition, with each term that `judge` decides folded in. `judge` is not asked about
    /// terms that no longer matter.
    pub fn decide<E>(
        &self,
        judge: &mut impl FnMut(usize) -> Result<Matches, E>,
    ) -> Result<Self, E> {
        let (parts, neutral, join): (_, _, fn(_) -> _) = match self {
            Self::Term(term) => {
                return Ok(match judge(*term)? {
                    Matches::SomeRows => self.clone(),
                    proven => Self::Constant(proven == Matches::EveryRow),
                });
            }
            Self::And(parts) => (parts, true, Self::And),
            Self::Or(parts) => (parts, false, Self::Or),
            Self::Constant(_) | Self::Columns(..) => return Ok(self.clone()),
        };
        let mut open = Vec::new();
        for part in parts {
            match part.decide(judge)? {
                Self::Constant(value) if value == neutral => {}
                decided @ Self::Constant(_) => return Ok(decided),
                other => open.push(other),
            }
        }
        Ok(if open.len() > 1 { join(open) } else { open.pop().unwrap_or(Self::Constant(neutral)) })
    }

    /// The columns that this condition reads.
    pub fn columns(&self, plan: &FilePlan, found: &mut Vec<usize>) {
        match self {
            Self::Constant(_) => {}
            Self::Term(term) => found.push(plan.terms[*term].column()),
            Self::Columns(left, _, right) => found.extend([left, right]),
            Self::And(parts) | Self::Or(parts) => {
                parts.iter().for_each(|part| part.columns(plan, found))
            }
        }
    }
}

/// A column that is read from a file.
#[derive(Debug)]
pub(crate) struct Column {
    /// The index of its field at each level of the file's schema.
    pub path: Vec<usize>,
    /// `None` if it is read through the `parquet` crate's Arrow reader.
    pub leaf: Option<Leaf>,
    /// Its field in the file's schema.
    pub field: FieldRef,
}

/// Where an output column comes from.
pub(crate) enum Origin {
    /// An index into [`FilePlan::columns`].
    Stored(usize),
    /// A partition's text, or null.
    Constant(Option<String>),
}

pub(crate) struct FilePlan {
    pub file: OpenFile,
    pub filter: Arc<Filter>,
    /// The filter's columns in its own order, and then those that only the output needs.
    pub columns: Vec<Column>,
    pub terms: Vec<Term>,
    pub expr: Expr,
    /// Each term's verdict on each row group. Empty if nothing is pruned.
    verdicts: Vec<Verdicts>,
    pub outputs: Vec<Origin>,
    pub calendar: LegacyCalendar,
    /// The terms that must be tested on decoded values, because the calendar changes their result.
    pub rebased_terms: Vec<usize>,
    /// Whether statistics, indexes and dictionaries may rule rows out.
    pub prunes: bool,
}

impl Query {
    pub fn open(paths: &[impl AsRef<Path>], options: &Options) -> Result<Self, ScanError> {
        let table = Table::open(paths, options, options.predicate.as_ref())?;
        let has_unread_footers = table.files.len() < table.found.len();
        match Self::new(table, options) {
            // Only the files that their folders rule out may have the column.
            Err(ScanError::Predicate(PruneError::UnknownColumn { .. })) if has_unread_footers => {
                Self::new(Table::open(paths, options, None)?, options)
            }
            query => query,
        }
    }

    fn new(table: Table, options: &Options) -> Result<Self, ScanError> {
        let mut selected: Vec<_> =
            (0..table.schema.fields().len()).map(|index| (index, Vec::new())).collect();
        let mut fields = table.schema.fields().to_vec();
        if let Some(names) = &options.select {
            (selected, fields) = (Vec::new(), Vec::new());
            for name in names {
                let path = name.resolve(&table.schema)?;
                let names: Vec<_> = path.iter().map(|(_, field)| field.name().clone()).collect();
                let is_nullable = path.iter().any(|(_, field)| field.is_nullable());
                fields.push(Arc::new(
                    Field::clone(path[path.len() - 1].1)
                        .with_name(names.join("."))
                        .with_nullable(is_nullable),
                ));
                selected.push((path[0].0, names[1..].to_vec()));
            }
        }
        if let Some(conflict) = selected.iter().find_map(|(index, _)| table.conflicts.get(index)) {
            return Err(conflict.to_error());
        }
        let mut output_fields: Vec<FieldRef> = fields
            .iter()
            .map(|field| make_output_field(field, table.int96, options.strings))
            .collect();
        let mut dictionaries: Vec<_> =
            fields.iter().map(|_| ColumnDictionaries::default()).collect();
        let mut metadata = Metadata::default();
        if options.strings == Strings::Declared {
            let has_all_rows = options.predicate.is_none() && options.limit.is_none();
            let footers: Vec<_> = table.files.iter().map(|file| &*file.footer).collect();
            metadata = merge_scan_metadata(&footers, has_all_rows);
            let reader =
                LazyCell::new(|| CategoryReader::new(&table.files, has_all_rows, &options.reads));
            let roots: Vec<_> = identify_fields(table.schema.fields()).collect();
            for (index, field) in
                fields.iter().enumerate().filter(|(_, f)| has_dictionary(f.data_type()))
            {
                let (root, below) = &selected[index];
                let (name, occurrence) = roots[*root];
                let mut path = vec![(name.to_owned(), occurrence)];
                path.extend(below.iter().map(|name| (name.clone(), 0)));
                dictionaries[index] = reader.read_column(field, path, &mut output_fields[index])?;
            }
        }
        let query = Self {
            predicate: options.predicate.clone().unwrap_or(Predicate::Constant(Some(true))),
            schema: Arc::new(Schema::new_with_metadata(output_fields, metadata)),
            dictionaries,
            prunes: !options.no_prune,
            truncates_int96: options.int96 == Int96::Microseconds,
            reads_folders: !options.ignore_partitions,
            cache: options.cache.unwrap_or(crate::cache::frontier),
            table,
            selected,
        };
        // A misspelt column is an error even if no file is left to bind it to.
        let first_conflict = OnceCell::new();
        for_file(&query.predicate, "".as_ref(), |name| {
            let root = name.resolve(&query.table.schema)?[0].0;
            if let Some(conflict) = query.table.conflicts.get(&root) {
                first_conflict.get_or_init(|| conflict.to_error());
            }
            Ok(Presence::Constant(None))
        })?;
        first_conflict.into_inner().map_or(Ok(query), Err)
    }

    /// `name` as the table spells it.
    fn canonical(&self, name: &ColumnName) -> Result<ColumnName, PruneError> {
        Ok(ColumnName(
            name.resolve(&self.table.schema)?
                .iter()
                .map(|(_, field)| field.name().clone())
                .collect(),
        ))
    }

    /// Plans `predicate` for one file. `earlier` may spare binding it again.
    pub fn plan(
        &self,
        file: &OpenFile,
        predicate: &Predicate,
        earlier: Option<&FilePlan>,
    ) -> Result<FilePlan, ScanError> {
        let (schema, partition) = (file.footer.schema(), file.found.partition());
        // Other files may store a column that this one has only as a folder.
        let folder = |name: &str| {
            let keys = || partition.iter().map(|(key, _)| key).filter(|_| self.reads_folders);
            let key = keys()
                .find(|key| *key == name)
                .or_else(|| keys().find(|key| key.eq_ignore_ascii_case(name)));
            value_of(&partition, key?)
        };
        let presence = |name: &ColumnName| {
            let name = self.canonical(name)?;
            Ok(match schema.fields().find(&name.0[0]) {
                Some((root, _)) if find_path(schema, root, &name.0[1..]).is_some() => {
                    Presence::Stored(name)
                }
                Some(_) => Presence::Constant(None),
                None => Presence::Constant(folder(&name.0[0])),
            })
        };
        let is_alike = |plan: &&FilePlan| {
            plan.file.footer.schema().fields() == schema.fields()
                && plan.file.found.partition() == partition
        };
        let filter = match earlier.filter(is_alike) {
            Some(plan) => Arc::clone(&plan.filter),
            None => {
                let predicate = for_file(predicate, &file.found.path, presence)?;
                Arc::new(Filter::bind_within(&predicate, schema, &self.table.schema)?)
            }
        };

        let (mut columns, mut places) = (Vec::new(), HashMap::new());
        let mut column_at = |path: Vec<usize>| {
            *places.entry(path.clone()).or_insert_with(|| {
                let field = path[1..].iter().fold(&schema.fields()[path[0]], |field, &index| {
                    match field.data_type() {
                        DataType::Struct(fields) => &fields[index],
                        _ => unreachable!("only structs have fields"),
                    }
                });
                let leaf = file.footer.leaf(&path).filter(|_| *field.data_type() != DataType::Null);
                columns.push(Column { path, leaf, field: Arc::clone(field) });
                columns.len() - 1
            })
        };
        for column in filter.columns() {
            column_at(column.path.clone());
        }
        let stored: HashMap<_, _> = identify_fields(schema.fields()).zip(0..).collect();
        let identities: Vec<_> = identify_fields(self.table.schema.fields()).collect();
        let mut outputs = Vec::new();
        for (index, below) in &self.selected {
            outputs.push(match stored.get(&identities[*index]) {
                Some(&root) => match find_path(schema, root, below) {
                    Some(path) => Origin::Stored(column_at(path)),
                    None => Origin::Constant(None),
                },
                None => Origin::Constant(folder(identities[*index].0).map(str::to_owned)),
            });
        }

        let mut terms = Vec::new();
        let expr = number(filter.root(), &mut terms);
        let mut plan = FilePlan {
            file: file.clone(),
            filter,
            columns,
            terms,
            expr,
            verdicts: Vec::new(),
            outputs,
            calendar: LegacyCalendar::from_metadata(file.footer.metadata().file_metadata()),
            rebased_terms: Vec::new(),
            prunes: self.prunes,
        };
        plan.rebased_terms =
            (0..plan.terms.len()).filter(|&term| plan.needs_rebase(term)).collect();
        plan.prunes &= plan.rebased_terms.is_empty();
        if plan.prunes {
            let bounds: Vec<_> = plan
                .filter
                .columns()
                .iter()
                .map(|column| file.footer.row_group_bounds(column))
                .collect();
            plan.verdicts =
                plan.terms.iter().map(|term| term.prune(&bounds[term.column()])).collect();
        }
        Ok(plan)
    }
}

/// Returns the index at each level of the field `names` below the top-level field `root`, or `None`
/// if this file's struct lacks it.
fn find_path(schema: &Schema, root: usize, names: &[String]) -> Option<Vec<usize>> {
    let mut path = vec![root];
    let mut field = &schema.fields()[root];
    for name in names {
        let DataType::Struct(fields) = field.data_type() else { return None };
        let (index, child) = fields.find(name)?;
        path.push(index);
        field = child;
    }
    Some(path)
}

fn number(node: &Node, terms: &mut Vec<Term>) -> Expr {
    match node {
        Node::Constant(passes) => Expr::Constant(*passes),
        Node::Term(term) => {
            terms.push(term.clone());
            Expr::Term(terms.len() - 1)
        }
        Node::Columns(left, operator, right) => Expr::Columns(*left, *operator, *right),
        Node::And(parts) => Expr::And(parts.iter().map(|part| number(part, terms)).collect()),
        Node::Or(parts) => Expr::Or(parts.iter().map(|part| number(part, terms)).collect()),
    }
}

impl FilePlan {
    /// Returns whether a term has an early literal, and its column may have early values to rebase.
    fn needs_rebase(&self, term: usize) -> bool {
        let term = &self.terms[term];
        let column = &self.columns[term.column()];
        let (Some(leaf), Some(rebase)) = (&column.leaf, self.calendar.find_rebase(&column.field))
        else {
            return false;
        };
        let is_modern =
            |row_group| leaf.summary(row_group).min.is_some_and(|min| rebase.is_modern(min));
        let row_groups = self.file.footer.metadata().row_groups();
        rebase.affects(term) && !(self.prunes && row_groups.iter().all(is_modern))
    }

    /// What the statistics of a row group leave of the condition.
    pub fn after_statistics(&self, group: usize) -> Expr {
        if self.file.footer.metadata().row_group(group).num_rows() == 0 {
            return Expr::Constant(false);
        }
        let verdict = |term: usize| {
            self.verdicts.get(term).map_or(Matches::SomeRows, |verdicts| verdicts.get(group))
        };
        let Ok(expr) =
            self.expr.decide(&mut |term| Ok::<_, std::convert::Infallible>(verdict(term)));
        expr
    }

    pub fn stored_outputs(&self) -> impl Iterator<Item = usize> {
        self.outputs.iter().filter_map(|origin| {
            if let Origin::Stored(column) = origin { Some(*column) } else { None }
        })
    }

    /// The leaves that are read for `expr` and the output.
    pub fn leaves_for(&self, expr: &Expr) -> Vec<usize> {
        let mut columns: Vec<_> = self.stored_outputs().collect();
        expr.columns(self, &mut columns);
        let leaves_of = |column: usize| match &self.columns[column] {
            Column { leaf: Some(leaf), .. } => vec![leaf.index],
            Column { path, .. } => self.file.footer.leaves_of_root(path[0]).collect(),
        };
        let mut leaves: Vec<_> = columns.into_iter().flat_map(leaves_of).collect();
        leaves.sort_unstable();
        leaves.dedup();
        leaves
    }
}
