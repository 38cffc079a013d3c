//! The dictionary page of a categorical column, which lists every category in its order.

use std::io;

use parqtune_semantics::Categories;

use super::dictionary::Dictionary;
use super::plain;
use crate::table::form::{Form, span, spanned};

#[derive(Debug)]
pub(crate) struct CategoryDictionary {
    categories: Categories,
    /// The body of the dictionary page.
    pub(super) page: Vec<u8>,
    /// Each category as a word. Spans refer to `page`.
    words: Vec<u64>,
}

impl CategoryDictionary {
    pub fn new(categories: Categories, form: Form) -> Self {
        let mut heap = Vec::new();
        let mut words = Vec::new();
        for value in categories.iter() {
            words.push(span(heap.len()..heap.len() + value.len()));
            heap.extend_from_slice(value);
        }
        if let Form::Inline(inline) = form {
            inline.read(&heap, &mut words);
        }
        let mut page = Vec::new();
        plain::write(form, &heap, &mut words, &mut page);
        Self { categories, page, words }
    }

    pub fn categories(&self) -> &Categories {
        &self.categories
    }

    /// The size of the dictionary page before compression.
    pub fn page_bytes(&self) -> usize {
        self.page.len()
    }

    /// Replaces the values of `dictionary`, whose spans refer to `heap`, by all the categories.
    pub(super) fn substitute(
        &self,
        dictionary: &mut Dictionary,
        form: Form,
        heap: &[u8],
    ) -> io::Result<()> {
        let mut inline_bytes = Vec::new();
        let mut new_indices = Vec::with_capacity(dictionary.entries.len());
        for &word in &dictionary.entries {
            let value = match form {
                Form::Spanned { .. } => &heap[spanned(word)],
                Form::Inline(inline) => {
                    inline_bytes.clear();
                    inline.write(&[word], &mut inline_bytes);
                    &inline_bytes
                }
            };
            let index = self.categories.index_of(value).ok_or_else(|| {
                io::Error::other("an input has a value that is not in its dictionary page")
            })?;
            new_indices.push(index as u32);
        }
        for code in &mut dictionary.codes {
            *code = new_indices[*code as usize];
        }
        dictionary.entries.clone_from(&self.words);
        Ok(())
    }
}
