//! How `rewrite --memory` divides rows whose sizes their footer does not show.

use std::sync::Arc;

use arrow_array::types::Int64Type;
use arrow_array::{ArrayRef, Int64Array, ListArray, RecordBatch, StringArray};
use parquet::file::properties::{EnabledStatistics, WriterProperties, WriterPropertiesBuilder};

use crate::support::Folder;

const ROWS: i64 = 20_000;

/// An eighth of what is left of 16 MiB for rows, and a little for levels and headers.
const WAVE_BYTES: i64 = 600_000;

fn keys() -> impl Iterator<Item = i64> {
    (0..ROWS).map(|row| row * 7919 % ROWS)
}

fn texts(text: impl Fn(i64, i64) -> String) -> ArrayRef {
    Arc::new(StringArray::from_iter_values(keys().zip(0..).map(|(key, row)| text(key, row))))
}

fn large_if(is_large: bool, key: i64) -> String {
    format!("{key:08}").repeat(if is_large { 500 } else { 0 })
}

fn with_input(values: ArrayRef, properties: WriterPropertiesBuilder) -> Folder {
    let (folder, keys) = (Folder::new(), Arc::new(Int64Array::from_iter_values(keys())));
    let table = RecordBatch::try_from_iter([("k", keys as ArrayRef), ("v", values)]).unwrap();
    folder.parquet("in", &table, Some(properties.set_write_batch_size(16).build()));
    folder
}

#[test]
fn large_rows_that_the_sort_brings_together_get_smaller_row_groups_at_any_thread_count() {
    // The first is sorted in memory, and the second in runs.
    for large_rows in [300, 1000] {
        let values = texts(|key, _| large_if(key < large_rows, key));
        let folder = with_input(values, WriterProperties::builder());
        let [one, three] = ["1", "3"].map(|threads| {
            let flags = format!("--sort k --memory 16MiB --verify --threads {threads}");
            folder.run(&format!("rewrite in -o {threads} {flags}")).expect(0, "");
            std::fs::read(folder.path(threads)).unwrap()
        });
        assert!(one == three);
        let largest = folder.footer("1").row_groups().iter().map(|g| g.total_byte_size()).max();
        assert!(largest < Some(WAVE_BYTES), "{large_rows}: {largest:?}");
    }
}

#[test]
fn large_rows_at_one_end_of_a_row_group_are_found_in_its_pages() {
    let list = |row| Some(Vec::from_iter((0..if row < 1000 { 500 } else { 0 }).map(Some)));
    let lists = || Arc::new(ListArray::from_iter_primitive::<Int64Type, _, _>((0..ROWS).map(list)));
    let plain = || {
        WriterProperties::builder().set_dictionary_enabled(false).set_data_page_size_limit(1 << 16)
    };
    let unindexed =
        plain().set_statistics_enabled(EnabledStatistics::Chunk).set_offset_index_disabled(true);
    let strings = texts(|key, row| large_if(row < 1000, key));
    for (values, properties) in [(strings, plain()), (lists(), plain()), (lists(), unindexed)] {
        let folder = with_input(values, properties);
        let plan = folder.run("rewrite in -o out --memory 16MiB --dry-run --json").json();
        // They have 4 kB each, and the average row has a twentieth of that.
        let group_rows = plan["jobs"][0]["row_group_rows"].as_i64().unwrap();
        assert!((WAVE_BYTES / 4..WAVE_BYTES).contains(&(4000 * group_rows)), "{group_rows}");
        folder.run("rewrite in -o out --sort k --memory 16MiB --verify").expect(0, "");
    }
}

#[test]
fn long_values_that_repeat_keep_a_dictionary_however_large() {
    let values = texts(|key, _| large_if(true, key % 2400));
    let properties = WriterProperties::builder().set_dictionary_page_size_limit(1 << 24);
    let folder = with_input(values, properties);
    folder.run("rewrite in -o out --sort k --memory 1GiB --verify").expect(0, "");
    let [before, after] = ["in", "out"].map(|name| folder.path(name).metadata().unwrap().len());
    assert!(before > 9_000_000 && after < before + before / 20, "{before} {after}");
}

#[test]
fn a_z_order_of_long_keys_still_clusters_both_keys_when_its_sample_is_thinned() {
    // Its 8,192 samples would take 8 MB, and have room for a fiftieth of that.
    let values = texts(|_, row| format!("{row:08}").repeat(125));
    let folder = with_input(values, WriterProperties::builder());
    folder.run("rewrite in -o out --zorder k,v --memory 16MiB --verify").expect(0, "");
    let all = folder.footer("out").num_row_groups();
    for condition in ["k < 1000", "v < '00001000'"] {
        let stats = folder.run(&format!("scan out --where \"{condition}\" --count --stats --json"));
        let stats: serde_json::Value = serde_json::from_str(&stats.err).unwrap();
        let kept = stats["row_groups_read"].as_u64().unwrap() as usize;
        assert!(all > 30 && kept < all / 2, "{condition}: {kept} of {all}");
    }
}

#[test]
fn a_huge_page_takes_its_room_from_the_rows_and_a_note_says_if_there_is_too_little() {
    let plan = |page_bytes, memory: &str| {
        let properties = WriterProperties::builder()
            .set_dictionary_enabled(false)
            .set_data_page_size_limit(page_bytes);
        let folder = with_input(texts(|key, _| format!("{key:08}").repeat(150)), properties);
        folder.run(&format!("rewrite in -o out --sort k --memory {memory} --dry-run --json")).json()
    };
    // The rows take 24 MB, and one page of them as much again twice.
    let (usual, huge) = (plan(1 << 20, "112MiB"), plan(1 << 30, "112MiB"));
    assert_eq!([&usual, &huge].map(|plan| &plan["jobs"][0]["method"]), ["sort", "sort-in-runs"]);
    assert!(
        huge["notes"] == usual["notes"]
            && huge["jobs"][0]["memory_bytes"].as_u64() <= Some(112 << 20)
    );
    assert!(plan(1 << 30, "64MiB")["notes"].to_string().contains("pages are so large"));
}
