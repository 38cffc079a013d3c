//! Figures, tables and untrusted text, as people read them.
//!
//! ```
//! use parqtune_text::{escape_markdown, printable, units};
//!
//! assert_eq!(printable("a\u{1b}[2J"), r"a\u{1b}[2J");
//! assert_eq!(escape_markdown("\tuser_id | _x_"), r"\\tuser_id \| \_x\_");
//! assert_eq!([0.004, 0.25, 12.34].map(units::rounded), ["0.0040", "0.25", "12.3"]);
//! ```

pub mod units;

use comfy_table::{CellAlignment, presets};

/// `text` with control characters spelled out, so that it cannot steer a terminal.
pub fn printable(text: &str) -> String {
    let is_hidden =
        |c: char| c.is_control() || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    let mut shown = String::with_capacity(text.len());
    text.chars()
        .for_each(|c| if is_hidden(c) { shown.extend(c.escape_default()) } else { shown.push(c) });
    shown
}

/// A plain table whose first `text_columns` are aligned left, and the others right.
pub fn text_table(
    header: &[impl AsRef<str>],
    rows: impl IntoIterator<Item = Vec<String>>,
    text_columns: usize,
) -> String {
    let mut table = comfy_table::Table::new();
    table
        .load_style(presets::NOTHING)
        .set_header(header.iter().map(|name| printable(name.as_ref())));
    table.add_rows(
        rows.into_iter().map(|row| row.iter().map(|cell| printable(cell)).collect::<Vec<_>>()),
    );
    for (index, column) in table.column_iter_mut().enumerate() {
        column.set_padding((0, 2));
        column.set_cell_alignment(if index < text_columns {
            CellAlignment::Left
        } else {
            CellAlignment::Right
        });
    }
    table.trim_fmt()
}

/// `text` as Markdown that shows it as it is, also in a table's cell.
pub fn escape_markdown(text: &str) -> String {
    let (text, mut escaped) = (printable(text), String::new());
    for (index, char) in text.char_indices() {
        // Within a word an underscore is plain, and escaping it would clutter most names.
        let in_word = || {
            escaped.ends_with(char::is_alphanumeric)
                && text[index + 1..].starts_with(char::is_alphanumeric)
        };
        if "\\`*[]<>|&~$@!".contains(char) || (char == '_' && !in_word()) {
            escaped.push('\\');
        }
        escaped.push(char);
    }
    escaped
}
