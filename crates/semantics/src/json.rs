//! JSON as Python writes it, which allows `NaN`, `Infinity` and `-Infinity`.

use serde_json::Value;

const NON_FINITE_TOKENS: [&str; 3] = ["NaN", "Infinity", "-Infinity"];

/// Returns the JSON string that stands for a non-finite `token` while the value is parsed.
fn placeholder(token: &str) -> String {
    format!("\"\\u0000{token}\"")
}

/// Parses a metadata value. Returns `None` if it is not JSON.
pub(crate) fn parse_json(bytes: &[u8]) -> Option<Value> {
    match serde_json::from_slice(bytes) {
        Ok(value) => Some(value),
        Err(_) => serde_json::from_str(&quote_non_finite(str::from_utf8(bytes).ok()?)).ok(),
    }
}

/// The inverse of [`parse_json`].
pub(crate) fn serialize_json(value: &Value) -> Vec<u8> {
    let mut text = value.to_string();
    for token in NON_FINITE_TOKENS {
        text = text.replace(&placeholder(token), token);
    }
    text.into_bytes()
}

fn quote_non_finite(mut text: &str) -> String {
    let mut quoted = String::with_capacity(text.len());
    let mut is_in_string = false;
    let mut is_escaped = false;
    while let Some(character) = text.chars().next() {
        let token = NON_FINITE_TOKENS.iter().find(|token| text.starts_with(**token));
        if !is_in_string && let Some(token) = token {
            quoted.push_str(&placeholder(token));
            text = &text[token.len()..];
            continue;
        }
        if character == '"' && !is_escaped {
            is_in_string = !is_in_string;
        }
        is_escaped = character == '\\' && !is_escaped;
        quoted.push(character);
        text = &text[character.len_utf8()..];
    }
    quoted
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn non_finite_numbers_round_trip_and_strings_are_untouched() {
        let text = br#"{"a":[NaN,-Infinity,Infinity],"b":"\"NaN\\"}"#;
        let value = parse_json(text).unwrap();
        assert_eq!(value["b"], "\"NaN\\");
        assert_eq!(serialize_json(&value), text);
    }
}
