//! One SELECT: which of its tables is ours, and what it needs of that.

use std::collections::BTreeSet;

use parqtune_prune::ColumnName;
use sqlparser::ast::{Select, SelectItem, TableFactor};
use sqlparser::dialect::GenericDialect;
use sqlparser::keywords::Keyword;
use sqlparser::parser::Parser;
use sqlparser::tokenizer::{Token, TokenWithSpan};

use super::condition::{conjuncts, usable};
use super::{Table, Workload, is_keyword, text_of, tokens_of};

pub(super) struct Found {
    /// Without its WHERE clause.
    select: Select,
    condition: Option<sqlparser::ast::Expr>,
    /// Its ORDER BY and the like.
    tail: String,
    /// `EXISTS (SELECT * ...)` reads no column for its star.
    is_existence_test: bool,
    /// The names that a WITH clause of its statement may have given to other queries.
    defined: Vec<String>,
}

struct Relation {
    /// The last part of its name, or for a path or a function such as `read_parquet`, its text.
    name: String,
    alias: String,
}

/// The names in `sql` that may be columns, each with its qualifiers. Subqueries are passed over.
fn references(sql: &str) -> Vec<Vec<String>> {
    let tokens: Vec<_> =
        tokens_of(sql).unwrap_or_default().into_iter().map(|token| token.token).collect();
    let (mut found, mut subquery_depth) = (Vec::<Vec<String>>::new(), 0);
    for (at, token) in tokens.iter().enumerate() {
        let (before, after) = (tokens.get(at.wrapping_sub(1)), tokens.get(at + 1));
        match token {
            Token::LParen
                if subquery_depth > 0
                    || after.is_some_and(|next| is_keyword(next, Keyword::SELECT)) =>
            {
                subquery_depth += 1
            }
            Token::RParen if subquery_depth > 0 => subquery_depth -= 1,
            Token::Word(word) if subquery_depth == 0 => match (before, after, found.last_mut()) {
                (Some(Token::Period), _, Some(path)) => path.push(word.value.clone()),
                (_, Some(Token::LParen | Token::SingleQuotedString(_)), _) => {}
                (Some(before), ..) if is_keyword(before, Keyword::AS) => {}
                _ => found.push(vec![word.value.clone()]),
            },
            _ => {}
        }
    }
    found
}

impl Relation {
    fn is(&self, table: &Table) -> bool {
        let words: Vec<_> =
            self.name.split(|c: char| !(c.is_alphanumeric() || "_-".contains(c))).collect();
        table.names.iter().any(|name| words.iter().any(|word| word.eq_ignore_ascii_case(name)))
    }

    /// The top-level column that `path` means, if it is one of this relation's.
    fn root(&self, path: &[String], table: &Table) -> Option<usize> {
        let name =
            path.get(usize::from(path.len() > 1 && path[0].eq_ignore_ascii_case(&self.alias)))?;
        Some(ColumnName::from(&name[..]).resolve(&table.schema).ok()?[0].0)
    }
}

impl Found {
    /// The SELECT whose keyword is at `start` of `statement`.
    pub fn parse(statement: &[TokenWithSpan], start: usize) -> Result<Self, String> {
        let mut parser =
            Parser::new(&GenericDialect).with_tokens_with_locations(statement[start..].to_vec());
        let mut select = parser.parse_select().map_err(|error| error.to_string())?;
        let rest = statement.iter().skip(start + parser.index()).map(|token| &token.token);
        let before = &statement[..start];
        let is_recursive = before.iter().any(|token| is_keyword(&token.token, Keyword::RECURSIVE));
        // Within its own definition a name still means the table, unless that recurses.
        let is_definition = |&at: &usize| {
            let mut depths = before[at + 2..].iter().scan(0, |depth, token| {
                *depth += i32::from(token.token == Token::LParen)
                    - i32::from(token.token == Token::RParen);
                Some(*depth)
            });
            is_keyword(&before[at + 1].token, Keyword::AS)
                && before[at + 2].token == Token::LParen
                && (is_recursive || depths.any(|depth| depth == 0))
        };
        Ok(Self {
            condition: select.selection.take(),
            select,
            tail: text_of(rest.take_while(|token| {
                **token != Token::RParen && !is_keyword(token, Keyword::SELECT)
            })),
            is_existence_test: start >= 2
                && is_keyword(&statement[start - 2].token, Keyword::EXISTS),
            defined: (0..start.saturating_sub(2))
                .filter(is_definition)
                .map(|at| before[at].token.to_string().to_lowercase())
                .collect(),
        })
    }

    fn factors(&self) -> impl Iterator<Item = &TableFactor> {
        self.select.from.iter().flat_map(|from| {
            [&from.relation].into_iter().chain(from.joins.iter().map(|join| &join.relation))
        })
    }

    fn relations(&self) -> Vec<Relation> {
        let relation = |factor: &TableFactor| {
            let TableFactor::Table { name, alias, args, .. } = factor else { return None };
            let last = name.0.last()?.as_ident()?.value.clone();
            let alias = alias.as_ref().map_or(last.clone(), |alias| alias.name.value.clone());
            let is_defined = self.defined.contains(&name.to_string().to_lowercase());
            (!is_defined).then(|| Relation {
                name: if args.is_some() { factor.to_string() } else { last },
                alias,
            })
        };
        self.factors().filter_map(relation).collect()
    }

    /// Whether it reads a table that has one of `table`'s names.
    pub fn names(&self, table: &Table) -> bool {
        self.relations().iter().any(|relation| relation.is(table))
    }

    /// The relations that are `table`, going by the columns that are asked of them.
    fn likely(&self, table: &Table) -> Vec<Relation> {
        let condition = self.condition.as_ref().map(ToString::to_string).unwrap_or_default();
        let (paths, relations) =
            (references(&format!("{} {condition} {}", self.select, self.tail)), self.relations());
        let is_qualified = |path: &[String], relation: &Relation| {
            path.len() > 1 && path[0].eq_ignore_ascii_case(&relation.alias)
        };
        let fits = |relation: &Relation| {
            let own: Vec<_> = paths.iter().filter(|path| is_qualified(path, relation)).collect();
            (!own.is_empty()).then(|| {
                2 * own.iter().filter(|path| relation.root(path, table).is_some()).count()
                    > own.len()
            })
        };
        if relations.iter().any(|relation| fits(relation) == Some(true)) {
            return relations.into_iter().filter(|relation| fits(relation) == Some(true)).collect();
        }
        let is_bare_star = self.condition.is_none()
            && self.select.projection.iter().all(|item| matches!(item, SelectItem::Wildcard(_)));
        let has_column = |relation: &Relation| {
            is_bare_star || paths.iter().any(|path| relation.root(path, table).is_some())
        };
        relations
            .into_iter()
            .filter(|relation| fits(relation).is_none() && has_column(relation))
            .take(1)
            .collect()
    }

    /// Adds a query for each time that it reads `table`. `is_named` says whether any SELECT names that.
    pub fn add_to(&self, workload: &mut Workload, place: &str, table: &Table, is_named: bool) {
        let ours = if is_named {
            self.relations().into_iter().filter(|relation| relation.is(table)).collect()
        } else {
            self.likely(table)
        };
        match (&ours[..], &self.condition, self.relations().is_empty()) {
            ([], Some(condition), true) => workload.skip(
                place,
                &condition.to_string(),
                "it is not applied to the table itself",
            ),
            ([], _, false) => {
                workload.skip(place, &self.select.to_string(), "it reads another table")
            }
            _ => {}
        }
        for relation in &ours {
            let (mut needed, mut kept) = (format!("{} {}", self.select, self.tail), Vec::new());
            for conjunct in self.condition.iter().flat_map(conjuncts) {
                let (predicate, shortfall) = usable(conjunct, &relation.alias, table);
                kept.extend(predicate);
                if let Some(reason) = shortfall {
                    let sql = conjunct.to_string();
                    let paths = references(&sql);
                    // In a join, the other tables' conditions are no loss.
                    if self.factors().count() == 1
                        || paths.iter().any(|path| relation.root(path, table).is_some())
                    {
                        workload.skip(
                            place,
                            &sql,
                            if self.factors().count() > 1 && reason.contains("no column") {
                                "it involves another table".into()
                            } else {
                                reason
                            },
                        );
                    }
                    needed = format!("{needed}, {sql}");
                }
            }
            let has_star = self.select.projection.iter().any(|item| match item {
                SelectItem::QualifiedWildcard(of, _) => {
                    of.to_string().trim_end_matches(".*").eq_ignore_ascii_case(&relation.alias)
                }
                other => matches!(other, SelectItem::Wildcard(_)) && !self.is_existence_test,
            });
            let roots: BTreeSet<_> =
                references(&needed).iter().filter_map(|path| relation.root(path, table)).collect();
            let columns = table
                .all_columns()
                .into_iter()
                .enumerate()
                .filter(|(root, _)| has_star || roots.contains(root));
            workload.add(place.to_owned(), columns.map(|(_, name)| name).collect(), kept);
        }
    }
}
