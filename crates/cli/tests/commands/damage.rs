//! Seeded truncations and bit flips of small files, through every command, under limits.
//!
//! `DAMAGE_CASES` sets how many, and `DAMAGE_FILES` names a folder of further files to start from.

use std::fs;
use std::sync::Arc;

use arrow_array::types::Int32Type;
use arrow_array::{
    ArrayRef, BooleanArray, Decimal128Array, Float64Array, Int64Array, ListArray, RecordBatch,
    StringArray, StructArray,
};
use fastrand::Rng;
use parqtune_dataset::thrift::{kind, push_struct};
use parqtune_dataset::{ParquetFile, files_under};
use parqtune_pages::{Content, PageWriter};
use parqtune_prune::ColumnName;
use parquet::basic::Encoding;
use parquet::file::metadata::{
    ColumnChunkMetaData, FileMetaData, ParquetMetaData, ParquetMetaDataWriter, RowGroupMetaData,
};
use parquet::file::properties::{WriterProperties, WriterVersion};
use parquet::schema::parser::parse_message_type;
use parquet::schema::types::SchemaDescriptor;

use crate::support::Folder;

/// 4 GiB of address space, of which the allocator reserves one, and 20 seconds of CPU.
const LIMITS: &str = "ulimit -v 4194304 && ulimit -t 20";

const COMMANDS: [&str; 9] = [
    "inspect damaged --row-groups --pages --profile --html out",
    "explain damaged --where 'KEY is not null' --analyze",
    "scan damaged -o out --format arrow",
    "scan damaged --where 'KEY is null or TEST' --format jsonl",
    "verify damaged",
    "verify damaged sound",
    "rewrite damaged -o out --sort 'KEY desc' --verify",
    "advise damaged --where 'KEY is null or TEST' -o out",
    "bench --before 'cp damaged {out}' --after 'cp damaged {out}' --input damaged --warmups 0 --repeats 1",
];

fn table() -> RecordBatch {
    let rows = || (0..300i64).map(|row| (row % 7 > 0).then_some(row * row % 101));
    let texts: ArrayRef =
        Arc::new(StringArray::from_iter(rows().map(|n| Some(format!("text {}", n?)))));
    let columns: [(&str, ArrayRef); 6] = [
        ("k", Arc::new(Int64Array::from_iter(rows()))),
        ("x", Arc::new(Float64Array::from_iter(rows().map(|n| Some(n? as f64))))),
        ("flag", Arc::new(BooleanArray::from_iter(rows().map(|n| Some(n? % 2 == 0))))),
        ("price", Arc::new(Decimal128Array::from_iter(rows().map(|n| Some(n?.into()))))),
        (
            "list",
            Arc::new(ListArray::from_iter_primitive::<Int32Type, _, _>(
                rows().map(|n| Some(vec![Some(1); n? as usize % 3])),
            )),
        ),
        ("nested", Arc::new(StructArray::try_from(vec![("s", texts)]).unwrap())),
    ];
    RecordBatch::try_from_iter(columns).unwrap()
}

/// Each sound file's bytes, a column that it can be sorted by, and a condition.
fn originals() -> Vec<(Vec<u8>, String, &'static str)> {
    let (folder, mut all) = (Folder::new(), Vec::new());
    for (at, codec) in [
        "uncompressed",
        "uncompressed",
        "uncompressed",
        "snappy",
        "zstd(1)",
        "gzip(1)",
        "lz4_raw",
        "brotli(1)",
    ]
    .iter()
    .enumerate()
    {
        let properties = WriterProperties::builder()
            .set_compression(codec.parse().unwrap())
            .set_writer_version([WriterVersion::PARQUET_1_0, WriterVersion::PARQUET_2_0][at % 2])
            .set_dictionary_enabled(at % 3 == 0)
            .set_column_bloom_filter_enabled("k".into(), true)
            .set_max_row_group_row_count(Some(200))
            .set_write_batch_size(64)
            .set_data_page_row_count_limit(64);
        folder.parquet("sound", &table(), Some(properties.build()));
        all.push((
            fs::read(folder.path("sound")).unwrap(),
            "k".to_owned(),
            "k = 4 or x > 90 or nested.s like \"'%1\"'",
        ));
    }
    for path in std::env::var_os("DAMAGE_FILES")
        .iter()
        .flat_map(|folder| files_under(folder.as_ref()).unwrap())
    {
        let Some(file) = ParquetFile::open(&path).ok().filter(|file| file.source().size() < 50_000)
        else {
            continue;
        };
        let key = file
            .schema()
            .fields()
            .iter()
            .find(|field| !field.data_type().is_nested() && !field.name().contains('\''));
        all.extend(key.map(|key| {
            (fs::read(&path).unwrap(), ColumnName::from(&key.name()[..]).to_string(), "false")
        }));
    }
    all
}

fn footer_start(sound: &[u8]) -> usize {
    let end = sound.len() - 8;
    end - u32::from_le_bytes(*sound[end..].first_chunk().unwrap()) as usize
}

fn damaged(rng: &mut Rng, sound: &[u8]) -> Vec<u8> {
    let (mut bytes, footer) = (sound.to_vec(), footer_start(sound));
    match rng.u8(..10) {
        0 => bytes.truncate(rng.usize(..sound.len())),
        // A cut that leaves the footer gets past the first check.
        1 => drop(bytes.drain(rng.usize(..=footer)..footer)),
        kind => (0..rng.usize(1..4)).for_each(|_| {
            bytes[rng.usize(if kind < 6 { footer } else { 0 }..sound.len())] ^= 1 << rng.u8(..8)
        }),
    }
    bytes
}

/// What went wrong with one case.
fn faults(seed: u64, originals: &[(Vec<u8>, String, &str)]) -> Vec<String> {
    let (rng, folder) = (&mut Rng::with_seed(seed), Folder::new());
    // Half of the cases start from the generated files, whose conditions have literals.
    let (sound, key, test) =
        &originals[rng.usize(..if seed.is_multiple_of(2) { 8 } else { originals.len() })];
    folder.text("sound", sound);
    folder.text("damaged", damaged(rng, sound));
    let fault = |command: &&str| {
        let command = command.replace("KEY", key).replace("TEST", &test.replace("\"'", "'\"'\"'"));
        let ended = folder.run_after(LIMITS, &format!("{command} --threads 1"));
        let _ = fs::remove_file(folder.path("out"))
            .map(|()| assert!(ended.code == 0, "seed {seed}: {command} left output"));
        // A flip in a name or a type makes a sound file that the condition does not fit.
        let is_named = ["error: damaged", "in damaged", "--before wrote out", "column"]
            .iter()
            .any(|part| ended.err.contains(part));
        let is_clean =
            fs::read_dir(folder.path(".")).unwrap().count() == 2 && !ended.err.contains("panicked");
        let is_fine = is_clean && (matches!(ended.code, 0 | 1) || (ended.code == 2 && is_named));
        (!is_fine).then(|| {
            format!(
                "seed {seed}: {command}: exit {}: {}",
                ended.code,
                ended.err.trim().chars().take(300).collect::<String>()
            )
        })
    };
    COMMANDS.iter().filter_map(fault).collect()
}

#[test]
fn every_command_ends_in_a_result_or_in_an_error_that_names_the_file() {
    let (originals, cases) =
        (&originals(), std::env::var("DAMAGE_CASES").map_or(60, |cases| cases.parse().unwrap()));
    let found = std::thread::scope(|scope| {
        let halves = [0..cases / 2, cases / 2..cases].map(|seeds| {
            scope.spawn(move || Vec::from_iter(seeds.flat_map(|seed| faults(seed, originals))))
        });
        halves.map(|half| half.join().unwrap()).concat()
    });
    assert!(found.is_empty(), "{}", found.join("\n"));
}

#[test]
fn a_schema_that_is_nested_too_deeply_is_refused() {
    let folder = Folder::new();
    for (depth, code, message) in
        [(200, 0, ""), (100_000, 2, "deep: its nesting is beyond the limit of 200 levels")]
    {
        let mut footer = Vec::new();
        push_struct(&mut footer, |file| {
            file.i32(1, 1);
            file.structs(2, 0..depth + 1, |element, level| {
                (level == depth).then(|| element.i32(1, 1));
                element.i32(3, 1);
                element.binary(4, b"a");
                (level < depth).then(|| element.i32(5, 1));
            });
            file.count(3, 0);
            file.raw(4, kind::LIST, &[kind::STRUCT]);
        });
        folder.text(
            "deep",
            [b"PAR1", &footer[..], &(footer.len() as u32).to_le_bytes(), b"PAR1"].concat(),
        );
        folder.run("inspect deep").expect(code, message);
        folder.run("rewrite deep -o out --overwrite").expect(code, message);
    }
}

#[test]
fn files_with_nothing_in_them_get_a_result_or_a_clear_message() {
    let folder = Folder::new();
    folder.text("empty.parquet", "");
    folder.text("other/notes.txt", "no Parquet");
    folder.parquet("no rows [é]*.parquet", &table().slice(0, 0), None);
    let commands = [
        "inspect PATH --profile",
        "explain PATH --where 'k = 1'",
        "scan PATH",
        "verify PATH",
        "rewrite PATH -o out --overwrite --zorder k,x --verify",
    ];
    for command in commands.into_iter().chain(["advise PATH --where 'k = 1'"]) {
        let run = |path: &str| folder.run(&command.replace("PATH", path));
        run("empty.parquet").expect(2, "empty.parquet: not a Parquet file");
        run("other").expect(2, "other: no Parquet file is there");
        run("missing").expect(2, "missing: No such file");
        let (code, message) =
            if command.starts_with("advise") { (2, "has no rows") } else { (0, "") };
        run("'no rows [é]*.parquet'").expect(code, message);
    }
}

#[test]
fn a_schema_that_is_labelled_as_another_type_is_not_copied() {
    let folder = Folder::new();
    let mut bytes = originals().swap_remove(0).0;
    // After the version come the schema's field header and its list header.
    let schema = footer_start(&bytes) + 2;
    assert_eq!(bytes[schema] & 0xf, kind::LIST);
    bytes[schema] ^= kind::LIST ^ kind::SET;
    folder.text("in", bytes);
    folder.run("rewrite in -o out").expect(2, "in: the file is damaged");
}

/// One page of two INT32 values with a checksum, which the `parquet` crate cannot write.
fn checksummed() -> Vec<u8> {
    let mut pages = PageWriter::new("none".parse().unwrap(), true);
    let size = pages.push(Content::Plain, 2, b"bbbbaaaa").unwrap() as i64;
    let schema = Arc::new(SchemaDescriptor::new(
        parse_message_type("message m { required int32 k; }").unwrap().into(),
    ));
    let chunk = ColumnChunkMetaData::builder(schema.column(0))
        .set_num_values(2)
        .set_data_page_offset(4)
        .set_total_compressed_size(size);
    let group = RowGroupMetaData::builder(schema.clone())
        .set_num_rows(2)
        .add_column_metadata(chunk.build().unwrap());
    let footer = ParquetMetaData::new(
        FileMetaData::new(1, 2, None, None, schema, None),
        vec![group.build().unwrap()],
    );
    let mut bytes = [b"PAR1", &pages.bytes[..]].concat();
    ParquetMetaDataWriter::new(&mut bytes, &footer).finish().unwrap();
    bytes
}

#[test]
fn checksums_survive_a_rewrite_and_every_command_that_reads_the_page_checks_them() {
    let folder = Folder::new();
    folder.text("in", checksummed());
    folder.run("rewrite in -o sound --sort k").expect(0, "");
    let mut bytes = fs::read(folder.path("sound")).unwrap();
    let body = bytes.windows(8).position(|window| window == b"aaaabbbb").unwrap();
    bytes[body + 3] ^= 1;
    folder.text("damaged", bytes);
    for command in COMMANDS.map(|command| command.replace("KEY", "k").replace("TEST", "k > 0")) {
        let ended = folder.run(&command);
        assert!(
            ended.code > 0 && (ended.out + &ended.err).contains("fails its checksum"),
            "{command}"
        );
    }
}

#[test]
fn a_nested_page_that_claims_countless_lengths_is_an_error() {
    let folder = Folder::new();
    for encoding in [Encoding::DELTA_LENGTH_BYTE_ARRAY, Encoding::DELTA_BYTE_ARRAY] {
        let properties =
            WriterProperties::builder().set_dictionary_enabled(false).set_encoding(encoding);
        folder.parquet("sound", &table().project(&[5]).unwrap(), Some(properties.build()));
        let mut bytes = fs::read(folder.path("sound")).unwrap();
        // The count follows the size of a block, 128, and its 4 miniblocks.
        let count = 3 + bytes.windows(3).position(|start| start == [0x80, 1, 4]).unwrap();
        bytes[count..count + 6].copy_from_slice(&[0xff, 0xff, 0xff, 0xff, 0xff, 0x7f]);
        folder.text("damaged", bytes);
        folder.run_after(LIMITS, "scan sound").expect(0, "");
        folder.run_after(LIMITS, "scan damaged").expect(2, "the lengths of a DELTA_");
    }
}
