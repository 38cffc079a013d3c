//! From the queries that people save to what each reads of one table.

mod condition;
mod select;

use arrow_schema::SchemaRef;
use parqtune_prune::{ColumnName, Filter, Predicate};
use serde::Serialize;
use sqlparser::dialect::GenericDialect;
use sqlparser::keywords::Keyword;
use sqlparser::tokenizer::{Token, TokenWithSpan, Tokenizer};

use self::select::Found;
use crate::{AdviseError, Result};

/// Beyond this many different queries, a sample stands for them.
const MAX_QUERIES: usize = 256;

/// The parser's tree is as deep as a chain of operators is long, and is walked recursively.
const MAX_STATEMENT_WORDS: usize = 4000;

/// The table that queries are about.
#[derive(Clone, Debug)]
pub struct Table {
    /// Its stored columns.
    pub schema: SchemaRef,
    /// What queries may call it. If none does, it is known by its columns.
    pub names: Vec<String>,
    /// The keys of its partition folders.
    pub partition_keys: Vec<String>,
}

/// One read of the table.
#[derive(Clone, Debug, PartialEq)]
pub struct Query {
    /// Where it first appears, such as `line 12`.
    pub place: String,
    /// How often it appears.
    pub weight: u64,
    /// The columns that it needs of the matching rows.
    pub select: Vec<ColumnName>,
    /// As much of its condition as a reader can be given.
    pub predicate: Predicate,
}

/// A statement or a condition that plays no part in the advice.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[expect(missing_docs, reason = "the names say it")]
pub struct Unused {
    pub place: String,
    pub sql: String,
    pub reason: String,
}

/// Some queries, and what could not be used of them.
#[derive(Clone, Debug, Default)]
#[expect(missing_docs, reason = "the type's comment covers both")]
pub struct Workload {
    pub queries: Vec<Query>,
    pub unused: Vec<Unused>,
}

fn is_keyword(token: &Token, keyword: Keyword) -> bool {
    matches!(token, Token::Word(word) if word.keyword == keyword)
}

/// The tokens that mean something. Quotes inside text stay doubled, so each prints as it was typed.
fn tokens_of(sql: &str) -> Result<Vec<TokenWithSpan>, String> {
    let tokens = Tokenizer::new(&GenericDialect, sql).with_unescape(false).tokenize_with_location();
    Ok(tokens
        .map_err(|error| error.to_string())?
        .into_iter()
        .filter(|token| !matches!(token.token, Token::Whitespace(_)))
        .collect())
}

fn text_of<'a>(tokens: impl IntoIterator<Item = &'a Token>) -> String {
    let words: Vec<_> = tokens.into_iter().map(ToString::to_string).collect();
    words.join(" ")
}

impl Table {
    fn all_columns(&self) -> Vec<ColumnName> {
        self.schema.fields().iter().map(|field| field.name().as_str().into()).collect()
    }
}

impl Workload {
    /// One query of all columns for each condition.
    ///
    /// # Errors
    ///
    /// If a condition does not parse, or does not fit the table.
    pub fn from_conditions(conditions: &[impl AsRef<str>], table: &Table) -> Result<Self> {
        let mut workload = Self::default();
        for (condition, number) in conditions.iter().zip(1..) {
            let (place, mut kept) = (format!("condition {number}"), Vec::new());
            let parts = match condition.as_ref().parse()? {
                Predicate::And(parts) => parts,
                only => vec![only],
            };
            for part in parts {
                match Filter::bind(&part, &table.schema) {
                    Ok(_) => kept.push(part),
                    Err(error) => {
                        let sql = part.to_string();
                        let reason = condition::partition_reason(&sql, table).ok_or(error)?;
                        workload.skip(&place, &sql, reason);
                    }
                }
            }
            workload.add(place, table.all_columns(), kept);
        }
        workload.finish()
    }

    /// One query for each time that a SELECT in `sql` reads the table, subqueries included.
    ///
    /// # Errors
    ///
    /// If a quote or a comment is left open, or no statement can be used.
    pub fn from_sql(sql: &str, table: &Table) -> Result<Self> {
        // To the tokenizer a lone carriage return would not end a comment.
        let sql = sql.replace("\r\n", "\n").replace('\r', "\n");
        let tokens = tokens_of(&sql).map_err(AdviseError::Workload)?;
        let (mut workload, mut selects) = (Self::default(), Vec::new());
        let place = |token: &TokenWithSpan| format!("line {}", token.span.start.line);
        // Without semicolons, a SELECT at the start of a line and outside parentheses starts a statement.
        let mut depth = 0usize;
        let statements = tokens.split(|token| token.token == Token::SemiColon).flat_map(|tokens| {
            let mut starts = vec![0];
            depth = 0;
            for (at, token) in tokens.iter().enumerate() {
                depth = (depth + usize::from(token.token == Token::LParen))
                    .saturating_sub(usize::from(token.token == Token::RParen));
                let follows_one =
                    is_keyword(&tokens[starts[starts.len() - 1]].token, Keyword::SELECT);
                starts.extend(
                    (at > 0
                        && depth == 0
                        && follows_one
                        && is_keyword(&token.token, Keyword::SELECT))
                    .then_some(at),
                );
            }
            starts.push(tokens.len());
            Vec::from_iter(
                starts
                    .windows(2)
                    .map(|ends| &tokens[ends[0]..ends[1]])
                    .filter(|tokens| !tokens.is_empty()),
            )
        });
        for statement in statements {
            let text = || text_of(statement.iter().take(40).map(|token| &token.token));
            let is_value = |token: &&TokenWithSpan| {
                matches!(
                    token.token,
                    Token::Number(..) | Token::SingleQuotedString(_) | Token::Comma
                )
            };
            let starts: Vec<_> = (0..statement.len())
                .filter(|&at| is_keyword(&statement[at].token, Keyword::SELECT))
                .collect();
            if starts.is_empty() {
                workload.skip(&place(&statement[0]), &text(), "it is not a SELECT");
            } else if statement.len() - statement.iter().filter(is_value).count()
                > MAX_STATEMENT_WORDS
            {
                workload.skip(
                    &place(&statement[0]),
                    &text(),
                    format!("it has more than {MAX_STATEMENT_WORDS} names and operators"),
                );
                continue;
            }
            for start in starts {
                match Found::parse(statement, start) {
                    Ok(select) => selects.push((place(&statement[start]), select)),
                    Err(reason) => workload.skip(&place(&statement[start]), &text(), reason),
                }
            }
        }
        let is_named = selects.iter().any(|(_, select)| select.names(table));
        selects
            .iter()
            .for_each(|(place, select)| select.add_to(&mut workload, place, table, is_named));
        workload.finish()
    }

    fn skip(&mut self, place: &str, sql: &str, reason: impl Into<String>) {
        const SHOWN_CHARS: usize = 100;
        let shown: String = sql.chars().take(SHOWN_CHARS).collect();
        let sql = if shown.len() < sql.len() { shown + "…" } else { shown };
        self.unused.push(Unused { place: place.to_owned(), sql, reason: reason.into() });
    }

    fn add(&mut self, place: String, select: Vec<ColumnName>, mut conditions: Vec<Predicate>) {
        let predicate = match conditions.len() {
            0 | 1 => conditions.pop().unwrap_or(Predicate::Constant(Some(true))),
            _ => Predicate::And(conditions),
        };
        self.queries.push(Query { place, weight: 1, select, predicate });
    }

    /// Turns repeats into weights.
    fn finish(mut self) -> Result<Self> {
        let (mut places, mut seen) =
            (std::collections::HashMap::new(), std::collections::HashSet::new());
        for query in std::mem::take(&mut self.queries) {
            let at = *places
                .entry((query.select.clone(), query.predicate.to_string()))
                .or_insert(self.queries.len());
            match self.queries.get_mut(at) {
                Some(known) => known.weight += 1,
                None => self.queries.push(query),
            }
        }
        self.unused.retain(|unused| seen.insert((unused.sql.clone(), unused.reason.clone())));
        if self.queries.len() > MAX_QUERIES {
            self.thin();
        }
        if self.queries.is_empty() {
            let why = |unused: &Unused| format!("{}: {}", unused.place, unused.reason);
            return Err(AdviseError::Workload(
                self.unused.first().map_or("it has no statement".into(), why),
            ));
        }
        Ok(self)
    }

    /// Keeps queries at even steps of the total weight, each with the weight of its steps.
    fn thin(&mut self) {
        let (total, all) =
            (self.queries.iter().map(|query| query.weight).sum::<u64>(), self.queries.len());
        let (step, mut passed) = (total.div_ceil(MAX_QUERIES as u64), 0);
        self.queries.retain_mut(|query| {
            let before = passed / step;
            passed += query.weight;
            query.weight = (passed / step - before) * step;
            query.weight > 0
        });
        let sql = format!("{} of {all} different queries", all - self.queries.len());
        self.skip("throughout", &sql, "an even sample by weight stands for them");
    }
}
