//! One round over more rows than fit in cache.
//!
//! Each chunk of rows is packed and split into buckets on its own, so its scatter stays in cache
//! and threads share nothing. A bucket is then gathered from all chunks and finished in cache. The
//! words cross main memory once in each direction.

use fearless_simd::dispatch;
use parqtune_compare::Keys;
use parqtune_compare::pack::{self, Cursor, Digit, Field, Packer, RowSet, Tally};

use crate::Threads;
use crate::rounds::{Scratch, Sort, Source, Tie};
use crate::words::Pass;

/// A chunk's words, before and after its scatter, share the L2 cache.
const CHUNK_ROWS: usize = 1 << 15;

/// Digits are read this many at a time, which stays in the L1 cache.
const BLOCK_ROWS: usize = 1 << 10;

/// The size that buckets are aimed at. Re-derive it with `sort/i64/random`.
const BUCKET_ROWS: usize = 1 << 13;

/// With more buckets, a chunk's share of each is too short to gather efficiently.
const MAX_BUCKET_BITS: u32 = 10;

/// Some rows' words, grouped by bucket.
struct Chunk {
    words: Vec<u64>,
    bucket_ends: Vec<u32>,
}

impl Chunk {
    fn bucket(&self, bucket: usize) -> &[u64] {
        let start = bucket.checked_sub(1).map_or(0, |before| self.bucket_ends[before]);
        &self.words[start as usize..self.bucket_ends[bucket] as usize]
    }
}

impl Sort<'_> {
    /// Sorts `order`, except for the parts that it returns: buckets of more than `max_bucket_rows`,
    /// which need a round of their own once this one's memory is free.
    pub(crate) fn partition(
        self,
        order: &mut [u32],
        source: Source,
        cursor: Cursor,
        max_bucket_rows: usize,
        threads: Threads,
    ) -> Vec<Tie> {
        let rows = source.rows(order);
        let mut survey = Survey { keys: self.keys, rows: &rows, threads, fields: Vec::new() };
        let packed = pack::plan(self.keys, &rows, cursor, self.row_bits, &mut survey);
        let key_bits = 64 - packed.free_bits;
        if key_bits == 0 {
            self.sort_unpacked(order, source, packed);
            return Vec::new();
        }
        let bits = match key_bits {
            // So few keys are counted, not sorted.
            ..=MAX_BUCKET_BITS => key_bits,
            _ => (order.len() / BUCKET_ROWS).next_power_of_two().ilog2().clamp(6, MAX_BUCKET_BITS),
        };
        let pass = Pass { base: 0, shift: 64 - bits, bits };
        let chunks = threads.map(rows.parts(CHUNK_ROWS), |scratch, rows| {
            self.chunk(&rows, &survey.fields, pass, scratch)
        });

        let mut sizes = vec![0; 1 << bits];
        for chunk in &chunks {
            sizes
                .iter_mut()
                .enumerate()
                .for_each(|(bucket, size)| *size += chunk.bucket(bucket).len());
        }
        // Where a bucket's rows go on from, if it is not finished here.
        let resume = if bits == key_bits { packed.rest } else { Some(cursor) };
        let (mut rest, mut end) = (order, 0);
        let buckets = sizes.into_iter().enumerate().map(|(bucket, size)| {
            end += size;
            (bucket, end - size..end, rest.split_off_mut(..size).expect("the buckets add up"))
        });
        let unfinished =
            threads.map(buckets, |scratch: &mut Scratch, (bucket, positions, order)| {
                let pieces = chunks.iter().map(|chunk| chunk.bucket(bucket));
                if resume.is_none() || order.len() > max_bucket_rows {
                    lay_out(pieces, order, |piece, rows| self.unpack(piece, rows));
                    return resume.map(|cursor| Tie { positions, cursor });
                }
                lay_out(pieces, scratch.words(order.len()).0, |piece, words| {
                    words.copy_from_slice(piece)
                });
                self.finish(order, packed, scratch);
                None
            });
        unfinished.into_iter().flatten().collect()
    }

    fn chunk(self, rows: &RowSet, fields: &[Field], pass: Pass, scratch: &mut Scratch) -> Chunk {
        let level = self.keys.level();
        let (packed, digits) = scratch.words(rows.row_count());
        for (rows, words) in rows.parts(BLOCK_ROWS).zip(packed.chunks_mut(BLOCK_ROWS)) {
            let digits = &mut digits[..words.len()];
            pack::number_rows(level, &rows, words);
            for field in fields {
                self.keys.load(&field.digit, &rows, digits);
                field.add(level, digits, words);
            }
        }
        let mut chunk = Chunk { words: vec![0; packed.len()], bucket_ends: Vec::new() };
        dispatch!(level, _simd => pass.distribute(packed, &mut chunk.words, &mut chunk.bucket_ends));
        chunk
    }
}

/// Writes `pieces` to `out`, one after another.
fn lay_out<'a, T>(
    pieces: impl Iterator<Item = &'a [u64]>,
    mut out: &mut [T],
    write: impl Fn(&[u64], &mut [T]),
) {
    for piece in pieces {
        write(piece, out.split_off_mut(..piece.len()).expect("the pieces add up"));
    }
}

/// Plans a round without keeping any digit, so that planning needs no memory.
struct Survey<'a> {
    keys: &'a Keys,
    rows: &'a RowSet<'a>,
    threads: Threads,
    fields: Vec<Field>,
}

impl Packer for Survey<'_> {
    fn measure(&mut self, digit: &Digit) -> Tally {
        let level = self.keys.level();
        let tallies = self.threads.map(self.rows.parts(4 * CHUNK_ROWS), |_: &mut (), chunk| {
            let (mut tally, mut block) = (Tally::default(), [0; BLOCK_ROWS]);
            for rows in chunk.parts(BLOCK_ROWS) {
                let digits = &mut block[..rows.row_count()];
                self.keys.load(digit, &rows, digits);
                tally.add(level, digits);
            }
            tally
        });
        let mut whole = Tally::default();
        tallies.into_iter().for_each(|tally| whole.merge(level, tally));
        whole
    }

    fn accept(&mut self, field: Field) {
        self.fields.push(field);
    }
}
