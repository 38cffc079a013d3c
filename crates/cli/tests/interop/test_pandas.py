"""Frames and directories of pandas that do not have the shape of a case."""

from pathlib import Path

import fastparquet
import pandas as pd
import pyarrow as pa
import pyarrow.dataset as ds
import pytest
from pandas.testing import assert_frame_equal

from command import run_parqtune

KEYS = [3, 0, 4, 1, 2]
YEARS = pd.RangeIndex(2020, 2025, name="year")
MANY_CATEGORIES = [f"category-{index * 7919 % 40_000:05}" for index in range(40_000)]


def build_frame(index: pd.Index | None = None, **columns: object) -> pd.DataFrame:
    return pd.DataFrame({"key": KEYS, **columns}, index=index)


#: In each frame, the first column holds `KEYS`.
FRAMES = {
    "index_named_like_a_column": build_frame(YEARS.rename("key")),
    "index_named_with_a_number": build_frame(YEARS.rename(7)),
    "index_named_with_a_dot": build_frame(YEARS.rename("fiscal.year")),
    "index_named_from_zero": build_frame(pd.RangeIndex(5, name="row")),
    "column_named_like_an_index": build_frame(pd.RangeIndex(5, 10), __index_level_0__=KEYS),
    "integer_column_labels": build_frame(YEARS, other=KEYS).set_axis([10, 20], axis=1),
    "two_column_levels": build_frame(YEARS, other=KEYS).set_axis(
        pd.MultiIndex.from_tuples([("a", "x"), ("a", "y")], names=["outer", "inner"]), axis=1
    ),
    "categorical_index": build_frame(
        pd.CategoricalIndex(list("babab"), ["c", "b", "a"], ordered=True, name="grade")
    ),
    "datetime_index": build_frame(pd.date_range("2024-03-09", periods=5, tz="America/Denver")),
    "period_index": build_frame(pd.period_range("2024-01", periods=5, freq="Q", name="quarter")),
    "empty_string_category": build_frame(c=pd.Categorical([""] * 5, ["x", ""], ordered=True)),
    "bytes_categories": build_frame(c=pd.Categorical([b"\xff"] * 5, [b"z", b"\xff", b"a"])),
    "no_categories": build_frame(c=pd.Categorical([None] * 5, pd.Index([], dtype="str"))),
    "many_categories": build_frame(c=pd.Categorical(MANY_CATEGORIES[-5:], MANY_CATEGORIES, True)),
    "one_row_for_each_category": build_frame(c=pd.Categorical(list("abcde"), list("edcba"), True)),
}


@pytest.mark.parametrize("frame_name", FRAMES)
def test_sorted_file_equals_the_sorted_frame(frame_name: str, tmp_path: Path) -> None:
    source = tmp_path / "input.parquet"
    output = tmp_path / "output.parquet"
    FRAMES[frame_name].to_parquet(source)
    sort_key = f'"{FRAMES[frame_name].columns[0]}"'
    run_parqtune("rewrite", source, "-o", output, "--sort", sort_key, "--row-group-rows", "2")
    expected = pd.read_parquet(source).iloc[pd.Series(KEYS).argsort()]
    if FRAMES[frame_name].index.identical(pd.RangeIndex(len(KEYS))):
        expected = expected.reset_index(drop=True)
    assert_frame_equal(pd.read_parquet(output), expected)
    run_parqtune("verify", source, output)


def test_copy_of_an_empty_frame_keeps_its_dtypes(tmp_path: Path) -> None:
    source = tmp_path / "input.parquet"
    output = tmp_path / "output.parquet"
    build_frame(YEARS, c=pd.Categorical(list("babab"), ["c", "b", "a"]))[:0].to_parquet(source)
    run_parqtune("rewrite", source, "-o", output)
    assert_frame_equal(pd.read_parquet(output), pd.read_parquet(source))


def test_frame_without_an_index_gets_none(tmp_path: Path) -> None:
    source = tmp_path / "input.parquet"
    output = tmp_path / "output.parquet"
    build_frame(YEARS).to_parquet(source, index=False)
    run_parqtune("rewrite", source, "-o", output, "--sort", "key")
    assert_frame_equal(pd.read_parquet(output), pd.DataFrame({"key": sorted(KEYS)}))


@pytest.mark.parametrize("flags", [(), ("--sort", "key")], ids=["merge", "sort"])
def test_files_that_each_declare_the_range_of_the_directory(
    flags: tuple[str, ...], tmp_path: Path
) -> None:
    """`write_dataset` copies the pandas key of the whole table into each file."""
    source = tmp_path / "input"
    output = tmp_path / "output.parquet"
    frame = build_frame(YEARS)
    table = pa.Table.from_pandas(frame)
    ds.write_dataset(table, source, format="parquet", max_rows_per_file=2, max_rows_per_group=2)
    assert_frame_equal(pd.read_parquet(source), frame)
    run_parqtune("rewrite", source, "-o", output, *flags)
    assert_frame_equal(pd.read_parquet(output), frame.sort_values("key") if flags else frame)


@pytest.mark.parametrize("flags", [(), ("--sort", "key")], ids=["copy", "sort"])
def test_partitions_that_each_declare_the_range_of_the_directory(
    flags: tuple[str, ...], tmp_path: Path
) -> None:
    source = tmp_path / "input"
    output = tmp_path / "output"
    build_frame(YEARS, half=list("aaabb")).to_parquet(source, partition_cols=["half"])
    expected = pd.read_parquet(source)
    assert expected.index.equals(YEARS)
    run_parqtune("rewrite", source, "-o", f"{output}/", *flags)
    assert_frame_equal(pd.read_parquet(output).sort_index(), expected)


def test_output_merges_with_the_next_file_of_its_writer(tmp_path: Path) -> None:
    """The sorted file stores the index as a column, and the new file stores it as a range."""
    old, compacted, new, output = (
        tmp_path / f"{name}.parquet" for name in ("old", "compacted", "new", "output")
    )
    build_frame(YEARS).to_parquet(old)
    build_frame(YEARS + 5).to_parquet(new)
    run_parqtune("rewrite", old, "-o", compacted, "--sort", "key")
    run_parqtune("rewrite", compacted, new, "-o", output)
    expected = pd.concat([build_frame(YEARS).sort_values("key"), build_frame(YEARS + 5)])
    assert_frame_equal(pd.read_parquet(output), expected)


@pytest.mark.parametrize("name", ["year", None])
def test_range_index_merges_with_a_stored_index(name: str | None, tmp_path: Path) -> None:
    """pandas stores an index as a range or as a column, depending on its values."""
    source = tmp_path / "input"
    output = tmp_path / "output.parquet"
    source.mkdir()
    frames = [build_frame(YEARS.rename(name)), build_frame(pd.Index([1, 2, 4, 8, 9], name=name))]
    for number, frame in enumerate(frames):
        frame.to_parquet(source / f"{number}.parquet")
    run_parqtune("rewrite", source, "-o", output)
    assert_frame_equal(pd.read_parquet(output), pd.concat(frames))


def test_union_of_strings_and_a_column_of_none(tmp_path: Path) -> None:
    """pandas gives an object column that holds only None the null type."""
    source = tmp_path / "input"
    output = tmp_path / "output.parquet"
    source.mkdir()
    build_frame(note=[None] * 5).to_parquet(source / "0.parquet")
    build_frame(note=list("abcde")).to_parquet(source / "1.parquet")
    run_parqtune("rewrite", source, "-o", output, "--union-schemas")
    expected = pd.DataFrame({"key": KEYS * 2, "note": [None] * 5 + list("abcde")})
    assert_frame_equal(pd.read_parquet(output), expected)


@pytest.mark.parametrize("distinct_count", [4, 30])
def test_fastparquet_reads_strings_of_every_row_group(distinct_count: int, tmp_path: Path) -> None:
    """fastparquet returns None for the PLAIN chunks of a column that also has dictionary chunks."""
    source = tmp_path / "input.parquet"
    output = tmp_path / "output.parquet"
    texts = ["repeated"] * 64 + [f"text-{index % distinct_count}" for index in range(68)]
    pd.DataFrame({"text": texts}).to_parquet(source, data_page_version="1.0")
    assert fastparquet.ParquetFile(str(source)).to_pandas()["text"].tolist() == texts
    run_parqtune("rewrite", source, "-o", output, "--row-group-rows", "32")
    assert fastparquet.ParquetFile(str(output)).to_pandas()["text"].tolist() == texts
