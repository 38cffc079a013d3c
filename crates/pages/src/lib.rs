//! Parquet pages as they are stored: physical values, levels and dictionary codes.
//!
//! A [`Chunk`] finds a column chunk's pages without reading their bodies, and decompresses the ones
//! that are asked for. A [`Page`] stays encoded, so a caller can test or take just the values that
//! it needs. Other encodings become PLAIN on loading, which leaves callers two forms: [`Plain`] values
//! and [`Runs`] of dictionary codes.
//!
//! A [`PageWriter`], [`ValueEncoding`] and [`encode_runs`] go the other way.
//!
//! Every length and count comes from the file, and is checked before it is used.

mod bloom;
mod checked;
mod chunk;
mod codec;
mod compress;
mod decode;
mod delta;
mod encode;
mod entries;
mod hadoop_lz4;
mod header;
mod pack;
mod page;
mod plain;
mod runs;
mod unpack;
mod write;

pub use bloom::{BloomFilter, bloom_hash};
pub use checked::CheckedPages;
pub use chunk::{Chunk, Located, is_all_coded, or_encrypted};
pub use compress::Compression;
pub use encode::ValueEncoding;
pub use entries::{Entries, Unpacked};
pub use pack::{bit_width, encode_runs};
pub use page::{Page, Values};
pub use plain::Plain;
pub use runs::{Runs, check_codes};
pub use write::{Content, PageWriter};

use parqtune_dataset::Problem;

type Result<T> = std::result::Result<T, Problem>;

#[cold]
fn damaged(what: impl ToString) -> Problem {
    Problem::Damaged(what.to_string())
}
