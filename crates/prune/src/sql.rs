//! Predicates, column lists and sort keys from SQL text.

use std::str::FromStr;

use parqtune_compare::KeyOrder;
use sqlparser::ast::{BinaryOperator, CastKind, DataType, Expr, InTarget, UnaryOperator, Value};
use sqlparser::dialect::GenericDialect;
use sqlparser::keywords::Keyword;
use sqlparser::parser::{Parser, ParserError};
use sqlparser::tokenizer::{Token, TokenWithSpan, Tokenizer};

use crate::names::RESERVED_WORDS;
use crate::{ColumnName, Comparison, Literal, Operand, Predicate, PruneError, col};

/// The parser's tree is as deep as a chain of operators is long, and is dropped recursively.
/// The values of an IN list do not count.
const MAX_WORDS: usize = 12_000;

impl From<ParserError> for PruneError {
    fn from(error: ParserError) -> Self {
        match error {
            ParserError::TokenizerError(reason) | ParserError::ParserError(reason) => {
                Self::Syntax { reason }
            }
            ParserError::RecursionLimitExceeded => {
                Self::TooLarge { limit: "50 levels of nesting".into() }
            }
        }
    }
}

/// Runs `parse` on `sql`, which it must use up.
fn parse_all<T>(
    sql: &str,
    parse: impl FnOnce(&mut Parser) -> Result<T, ParserError>,
) -> Result<T, PruneError> {
    if let Some(quote) =
        sql.chars().take_while(|c| !matches!(c, '\'' | '"')).find(|c| "‘’“”".contains(*c))
    {
        let reason = format!("{quote} is a typographic quote; use ' for text and \" for names");
        return Err(PruneError::Syntax { reason });
    }
    let mut tokens =
        Tokenizer::new(&GenericDialect, sql).tokenize_with_location().map_err(ParserError::from)?;
    let mut words = 0;
    let mut after_comma = false;
    for token in tokens
        .iter()
        .map(|token| &token.token)
        .filter(|token| !matches!(token, Token::Whitespace(_)))
    {
        let is_value =
            matches!(token, Token::Number(..) | Token::SingleQuotedString(_) | Token::Comma);
        words += usize::from(!is_value && !after_comma);
        after_comma = *token == Token::Comma;
    }
    if words > MAX_WORDS {
        return Err(PruneError::TooLarge {
            limit: format!("{MAX_WORDS} names and operators; use IN for long lists"),
        });
    }
    quote_keyword_columns(&mut tokens);
    let mut parser = Parser::new(&GenericDialect).with_tokens_with_locations(tokens);
    let parsed = parse(&mut parser)?;
    let _ = parser.consume_token(&Token::SemiColon);
    if parser.peek_token_ref().token != Token::EOF {
        parser.expected::<()>("the end", parser.peek_token())?;
    }
    Ok(parsed)
}

/// Quotes each keyword that stands where only a column can, such as `user` in `user = 'bob'`.
/// The parser would take it for a function or for the start of a clause.
fn quote_keyword_columns(tokens: &mut [TokenWithSpan]) {
    let mut significant: Vec<&mut Token> = tokens
        .iter_mut()
        .map(|token| &mut token.token)
        .filter(|token| !matches!(token, Token::Whitespace(_)))
        .collect();
    let mut expects_operand = true;
    for index in 0..significant.len() {
        let (current, following) = significant[index..].split_first_mut().expect("it is in range");
        if expects_operand
            && let Token::Word(word) = current
            && word.keyword != Keyword::NoKeyword
            && !RESERVED_WORDS.iter().any(|reserved| reserved.eq_ignore_ascii_case(&word.value))
            && is_operand_end(following)
        {
            word.keyword = Keyword::NoKeyword;
            word.quote_style = Some('"');
        }
        expects_operand = match get_keyword(current) {
            Keyword::AND | Keyword::OR | Keyword::BETWEEN | Keyword::WHERE => true,
            // A prefix NOT precedes an operand, and the NOT of `IS NOT` and `NOT IN` does not.
            Keyword::NOT => expects_operand,
            _ => matches!(current, Token::LParen | Token::Period) || is_comparison(current),
        };
    }
}

fn get_keyword(token: &Token) -> Keyword {
    match token {
        Token::Word(word) => word.keyword,
        _ => Keyword::NoKeyword,
    }
}

fn is_comparison(token: &Token) -> bool {
    use Token::{DoubleEq, Eq, Gt, GtEq, Lt, LtEq, Neq};
    matches!(token, Eq | DoubleEq | Neq | Lt | LtEq | Gt | GtEq)
}

/// Returns whether `following` can come after a column name in a predicate.
fn is_operand_end(following: &[&mut Token]) -> bool {
    use Keyword::{AND, AS, BETWEEN, ILIKE, IN, IS, LIKE, NOT, OR};
    match following {
        [] | [Token::RParen | Token::Period | Token::DoubleColon | Token::SemiColon, ..] => true,
        [next, after, ..] if get_keyword(next) == NOT => {
            matches!(get_keyword(after), IN | BETWEEN | LIKE | ILIKE)
        }
        [next, ..] => {
            is_comparison(next)
                || matches!(get_keyword(next), AND | OR | IS | IN | BETWEEN | LIKE | ILIKE | AS)
        }
    }
}

/// Parses what follows `WHERE` in a query. The keyword itself may be there too.
impl FromStr for Predicate {
    type Err = PruneError;

    fn from_str(sql: &str) -> Result<Self, PruneError> {
        predicate(parse_all(sql, |parser| {
            let _ = parser.parse_keyword(Keyword::WHERE);
            parser.parse_expr()
        })?)
    }
}

fn parse_name(parser: &mut Parser) -> Result<ColumnName, ParserError> {
    let mut path = vec![parser.parse_identifier()?.value];
    while parser.consume_token(&Token::Period) {
        path.push(parser.parse_identifier()?.value);
    }
    Ok(ColumnName(path))
}

impl ColumnName {
    /// Parses a list such as `id, "unit price", address.zip`.
    ///
    /// # Errors
    ///
    /// If the text is anything else.
    pub fn parse_list(sql: &str) -> Result<Vec<Self>, PruneError> {
        parse_all(sql, |parser| parser.parse_comma_separated(parse_name))
    }

    /// Parses sort keys such as `day, price desc nulls first`. Nulls come last by default.
    ///
    /// # Errors
    ///
    /// If the text is anything else.
    pub fn parse_sort_keys(sql: &str) -> Result<Vec<(Self, KeyOrder)>, PruneError> {
        let key = |parser: &mut Parser| {
            let name = parse_name(parser)?;
            let mut order = match parser.parse_one_of_keywords(&[Keyword::ASC, Keyword::DESC]) {
                Some(Keyword::DESC) => KeyOrder::DESCENDING,
                _ => KeyOrder::ASCENDING,
            };
            if parser.parse_keyword(Keyword::NULLS)
                && parser.expect_one_of_keywords(&[Keyword::FIRST, Keyword::LAST])?
                    == Keyword::FIRST
            {
                order = order.nulls_first();
            }
            Ok((name, order))
        };
        parse_all(sql, |parser| parser.parse_comma_separated(key))
    }
}

fn unsupported(expr: &Expr) -> PruneError {
    let what = match expr {
        Expr::Function(function) => format!("the function {}", function.name),
        Expr::BinaryOp { op: BinaryOperator::Minus, .. } => {
            "the operator - (a date needs quotes: '2024-01-31')".to_owned()
        }
        Expr::BinaryOp { op, .. } => format!("the operator {op}"),
        Expr::Cast { data_type, .. } => format!("a cast to {data_type}"),
        Expr::ILike { .. } => "ILIKE".to_owned(),
        other => format!("`{}`", other.to_string().chars().take(80).collect::<String>()),
    };
    PruneError::Unsupported { what }
}

fn predicate(expr: Expr) -> Result<Predicate, PruneError> {
    let negate_if = |negated: bool, inner: Predicate| if negated { !inner } else { inner };
    let is = |expr: Expr, value: bool| {
        let operand = operand(&expr)?;
        Ok::<_, PruneError>((!operand.is_null()).and(operand.eq(value)))
    };
    Ok(match expr {
        Expr::Nested(inner) => predicate(*inner)?,
        Expr::BinaryOp { op: BinaryOperator::And, .. } => {
            Predicate::And(chain(expr, &BinaryOperator::And)?)
        }
        Expr::BinaryOp { op: BinaryOperator::Or, .. } => {
            Predicate::Or(chain(expr, &BinaryOperator::Or)?)
        }
        Expr::BinaryOp { ref left, ref op, ref right } => {
            compare(left, comparison(op).ok_or_else(|| unsupported(&expr))?, right)?
        }
        Expr::UnaryOp { op: UnaryOperator::Not, expr } => !predicate(*expr)?,
        Expr::Between { expr, negated, low, high } => negate_if(
            negated,
            compare(&expr, Comparison::GtEq, &low)?.and(compare(&expr, Comparison::LtEq, &high)?),
        ),
        Expr::In { expr, target: InTarget::List(list), negated, global: false } => {
            let values = list.iter().map(literal).collect::<Result<_, _>>()?;
            negate_if(negated, Predicate::In(operand(&expr)?, values))
        }
        Expr::IsNull(expr) => operand(&expr)?.is_null(),
        Expr::IsNotNull(expr) => !operand(&expr)?.is_null(),
        Expr::IsTrue(expr) => is(*expr, true)?,
        Expr::IsNotTrue(expr) => !is(*expr, true)?,
        Expr::IsFalse(expr) => is(*expr, false)?,
        Expr::IsNotFalse(expr) => !is(*expr, false)?,
        Expr::Like { negated, any: false, expr, pattern, escape_char } => {
            negate_if(negated, like(&expr, &pattern, escape_char.as_deref())?)
        }
        _ => match literal(&expr) {
            Ok(Literal::Bool(value)) => Predicate::Constant(Some(value)),
            Ok(Literal::Null) => Predicate::Constant(None),
            _ => operand(&expr)?.eq(true),
        },
    })
}

/// The terms of `a AND b AND ...`, which the parser nests to the left, without recursing.
fn chain(mut expr: Expr, operator: &BinaryOperator) -> Result<Vec<Predicate>, PruneError> {
    let mut terms = Vec::new();
    loop {
        match expr {
            Expr::BinaryOp { left, op, right } if op == *operator => {
                terms.push(*right);
                expr = *left;
            }
            first => {
                return [first].into_iter().chain(terms.into_iter().rev()).map(predicate).collect();
            }
        }
    }
}

fn comparison(operator: &BinaryOperator) -> Option<Comparison> {
    Some(match operator {
        BinaryOperator::Eq => Comparison::Eq,
        BinaryOperator::NotEq => Comparison::NotEq,
        BinaryOperator::Lt => Comparison::Lt,
        BinaryOperator::LtEq => Comparison::LtEq,
        BinaryOperator::Gt => Comparison::Gt,
        BinaryOperator::GtEq => Comparison::GtEq,
        _ => return None,
    })
}

fn compare(left: &Expr, operator: Comparison, right: &Expr) -> Result<Predicate, PruneError> {
    Ok(match (literal(left), literal(right)) {
        (Ok(Literal::Int(a)), Ok(Literal::Int(b))) => {
            Predicate::Constant(Some(operator.holds(a.cmp(&b))))
        }
        (Ok(a), Ok(b)) => {
            let what = format!("comparing {a} with {b} (a column's name takes \" quotes, not ')");
            return Err(PruneError::Unsupported { what });
        }
        (_, Ok(value)) => Predicate::Compare(operand(left)?, operator, value),
        (Ok(value), _) => Predicate::Compare(operand(right)?, operator.swapped(), value),
        _ => Predicate::CompareColumns(column(left)?, operator, column(right)?),
    })
}

fn like(expr: &Expr, pattern: &Expr, escape: Option<&Expr>) -> Result<Predicate, PruneError> {
    let text = |expr: &Expr| match literal(expr)? {
        Literal::Text(text) => Ok(text),
        _ => Err(unsupported(expr)),
    };
    let escape = escape.map(text).transpose()?.filter(|escape| !escape.is_empty());
    let one_char = |_| PruneError::Syntax { reason: "ESCAPE takes one character".into() };
    let escape = escape.map(|escape| escape.parse().map_err(one_char)).transpose()?;
    Ok(Predicate::Like(column(expr)?, text(pattern)?, escape))
}

fn column(expr: &Expr) -> Result<ColumnName, PruneError> {
    match expr {
        Expr::Nested(inner) => column(inner),
        Expr::Identifier(name) => Ok(name.value.as_str().into()),
        Expr::CompoundIdentifier(path) => {
            Ok(ColumnName(path.iter().map(|name| name.value.clone()).collect()))
        }
        _ => Err(unsupported(expr)),
    }
}

fn operand(expr: &Expr) -> Result<Operand, PruneError> {
    match expr {
        Expr::Nested(inner) => operand(inner),
        Expr::Cast {
            kind: CastKind::Cast | CastKind::DoubleColon,
            expr,
            data_type: DataType::Date,
            ..
        } => Ok(Operand { column: column(expr)?, as_date: true }),
        _ => column(expr).map(col),
    }
}

fn literal(expr: &Expr) -> Result<Literal, PruneError> {
    let number = |text: String| text.parse().map_or(Literal::Number(text), Literal::Int);
    // The column's type decides how such a text is read. A date with a time of day would need
    // cutting, so it is refused.
    let typed = |data_type: &DataType, value: Literal| match (data_type, value) {
        (DataType::Date, Literal::Text(text)) if !text.contains(':') => {
            Some(Literal::Instant(text))
        }
        (DataType::Timestamp(..) | DataType::Datetime(_), Literal::Text(text)) => {
            Some(Literal::Instant(text))
        }
        (DataType::Time(..) | DataType::Uuid, text @ Literal::Text(_)) => Some(text),
        _ => None,
    };
    let value = |value: &Value| match value {
        Value::Null => Some(Literal::Null),
        Value::Boolean(value) => Some(Literal::Bool(*value)),
        Value::Number(text, _) => Some(number(text.clone())),
        Value::SingleQuotedString(text) => Some(Literal::Text(text.clone())),
        Value::HexStringLiteral(text) => hex::decode(text).ok().map(Literal::Bytes),
        _ => None,
    };
    let found = match expr {
        Expr::Nested(inner) => return literal(inner),
        Expr::Value(plain) => value(&plain.value),
        Expr::TypedString(text) => {
            value(&text.value.value).and_then(|value| typed(&text.data_type, value))
        }
        Expr::Cast { expr, data_type, .. } if matches!(**expr, Expr::Value(_)) => {
            typed(data_type, literal(expr)?)
        }
        Expr::UnaryOp { op: sign @ (UnaryOperator::Minus | UnaryOperator::Plus), expr } => {
            match &**expr {
                Expr::Value(plain) if matches!(plain.value, Value::Number(..)) => {
                    Some(number(format!("{sign}{plain}")))
                }
                _ => None,
            }
        }
        _ => None,
    };
    found.ok_or_else(|| unsupported(expr))
}
