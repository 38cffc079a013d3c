//! The part of a WHERE clause that an engine would hand to its Parquet reader.

use jiff::Span;
use jiff::civil::Date;
use parqtune_prune::{Filter, Predicate};
use sqlparser::ast::{BinaryOperator, Expr};
use sqlparser::keywords::Keyword;
use sqlparser::tokenizer::Token;

use super::{Table, is_keyword, text_of, tokens_of};

fn split<'a>(expr: &'a Expr, operator: &BinaryOperator) -> Vec<&'a Expr> {
    let (mut pending, mut parts) = (vec![expr], Vec::new());
    while let Some(expr) = pending.pop() {
        match expr {
            Expr::Nested(inner) => pending.push(inner),
            Expr::BinaryOp { left, op, right } if op == operator => {
                pending.extend([&**right, &**left])
            }
            other => parts.push(other),
        }
    }
    parts
}

pub(super) fn conjuncts(expr: &Expr) -> Vec<&Expr> {
    split(expr, &BinaryOperator::And)
}

/// Why a condition is of no use, if that is because it names a partition folder.
pub(super) fn partition_reason(sql: &str, table: &Table) -> Option<String> {
    let is_key = |token: &Token| matches!(token, Token::Word(word) if table.partition_keys.iter().any(|key| key.eq_ignore_ascii_case(&word.value)));
    tokens_of(sql)
        .ok()?
        .iter()
        .any(|token| is_key(&token.token))
        .then(|| "partition folders serve it, whatever the layout".into())
}

/// A predicate that `expr` implies, if any, and why it is not all of `expr`, if it is not.
pub(super) fn usable(
    expr: &Expr,
    alias: &str,
    table: &Table,
) -> (Option<Predicate>, Option<String>) {
    let sql = expr.to_string();
    let tokens: Vec<_> =
        tokens_of(&sql).unwrap_or_default().into_iter().map(|token| token.token).collect();
    let parsed = text_of(&simplified(&tokens, alias)).parse();
    let error = match parsed
        .and_then(|predicate| Filter::bind(&predicate, &table.schema).map(|_| predicate))
    {
        Ok(predicate) => return (Some(predicate), None),
        Err(error) => error,
    };
    let reason =
        match tokens.iter().any(|token| matches!(token, Token::Placeholder(_) | Token::Colon)) {
            true => "it has a placeholder; put a typical value in its place".into(),
            false => partition_reason(&sql, table).unwrap_or_else(|| error.to_string()),
        };
    // If each branch of an OR implies something, the whole implies one of those.
    let branches = split(expr, &BinaryOperator::Or);
    let implied = |branch: &&Expr| {
        let parts: Vec<_> =
            conjuncts(branch).into_iter().filter_map(|part| usable(part, alias, table).0).collect();
        (!parts.is_empty()).then_some(Predicate::And(parts))
    };
    let weaker =
        (branches.len() > 1).then(|| branches.iter().map(implied).collect::<Option<_>>()).flatten();
    (weaker.map(Predicate::Or), Some(reason))
}

/// `tokens` without the qualifier `alias`, and with sums of constants worked out.
fn simplified(mut tokens: &[Token], alias: &str) -> Vec<Token> {
    let mut out: Vec<Token> = Vec::new();
    while let [first, rest @ ..] = tokens {
        let starts_operand = !matches!(
            out.last(),
            Some(Token::Plus | Token::Minus | Token::Mul | Token::Div | Token::Period)
        );
        match (first, rest, folded(tokens).filter(|_| starts_operand)) {
            (Token::Word(word), [Token::Period, rest @ ..], _)
                if starts_operand && word.value.eq_ignore_ascii_case(alias) =>
            {
                tokens = rest
            }
            (.., Some((constant, rest))) => {
                out.extend(constant);
                tokens = rest;
            }
            _ => {
                out.push(first.clone());
                tokens = rest;
            }
        }
    }
    out
}

/// The value of a leading `0.06 - 0.01` or `DATE '1995-01-01' + INTERVAL '3' MONTH`, and what follows it.
fn folded(tokens: &[Token]) -> Option<(Vec<Token>, &[Token])> {
    use Token::{Div, Minus, Mul, Number, Plus, SingleQuotedString as Text};
    match tokens {
        [Number(a, _), sign @ (Plus | Minus), Number(b, _), rest @ ..]
            if !matches!(rest.first(), Some(Mul | Div)) =>
        {
            let places =
                [a, b].map(|text| text.split_once('.').map_or(0, |(_, fraction)| fraction.len()));
            // Up to 15 digits, a float's sum rounds back to the exact one.
            let exact = |text: &String| {
                let digits = text.find('.').unwrap_or(text.len()) + places[0].max(places[1]);
                text.parse::<f64>().ok().filter(|_| digits < 15 && !text.contains(['e', 'E']))
            };
            let sum = exact(a)? + exact(b)? * if *sign == Plus { 1.0 } else { -1.0 };
            Some((vec![Number(format!("{sum:.*}", places[0].max(places[1])), false)], rest))
        }
        [
            date,
            Text(day),
            sign @ (Plus | Minus),
            interval,
            Text(amount) | Number(amount, _),
            rest @ ..,
        ] if is_keyword(date, Keyword::DATE) && is_keyword(interval, Keyword::INTERVAL) => {
            let (amount, unit, rest) = match amount.split_once(' ') {
                Some((amount, unit)) => (amount, unit.to_owned(), rest),
                None => (&amount[..], rest.first()?.to_string(), &rest[1..]),
            };
            let day: Date = day.parse().ok()?;
            let amount = i64::from(amount.parse::<u32>().ok()?);
            let amount = if *sign == Plus { amount } else { -amount };
            let span = match unit.to_lowercase().trim_end_matches('s') {
                "day" => Span::new().try_days(amount),
                "week" => Span::new().try_weeks(amount),
                "month" => Span::new().try_months(amount),
                "year" => Span::new().try_years(amount),
                _ => return None,
            };
            let moved = day.checked_add(span.ok()?).ok()?;
            // As in `INTERVAL '90' DAY (3)`.
            let rest = if let [Token::LParen, Number(..), Token::RParen, rest @ ..] = rest {
                rest
            } else {
                rest
            };
            Some((vec![date.clone(), Text(moved.to_string())], rest))
        }
        _ => None,
    }
}
