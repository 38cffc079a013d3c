//! Types as their writer meant them: in one file, across files, in predicates and in text.

mod across_files;
mod embedded_schema;
mod long_strings;
mod spark;
mod support;
mod time_zones;
