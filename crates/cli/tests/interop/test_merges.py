"""Merges of files that differ: each keeps what readers see, or is refused before it writes."""

import datetime
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from cases.spark_tables import override_settings
from command import EXIT_DIFFERENCE, EXIT_ERROR, run_parqtune
from engines import get_spark_session

Writer = Callable[[Path], Any]


def write_inputs(directory: Path, *writers: Writer) -> list[Path]:
    paths = [directory / f"input-{index}.parquet" for index in range(len(writers))]
    for write, path in zip(writers, paths, strict=True):
        write(path)
    return paths


def merge_inputs(directory: Path, *writers: Writer, flags: tuple[str, ...] = ()) -> Path:
    output = directory / "output.parquet"
    run_parqtune("rewrite", *write_inputs(directory, *writers), "-o", output, *flags)
    return output


def build_pandas_writer(index: pd.Index | None = None, **columns: Any) -> Writer:
    return pd.DataFrame(columns, index=index).to_parquet


def build_arrow_writer(metadata: dict[str, str] | None = None, **columns: Any) -> Writer:
    return lambda path: pq.write_table(pa.table(columns, metadata=metadata), path)


def build_ordered_writer(categories: list[Any], engine: str = "pyarrow") -> Writer:
    frame = pd.DataFrame({"level": pd.Categorical(categories, categories, ordered=True)})
    return lambda path: frame.to_parquet(path, engine=engine)


def build_enum_writer(categories: list[str]) -> Writer:
    return pl.DataFrame({"level": pl.Series(categories, dtype=pl.Enum(categories))}).write_parquet


def build_attrs_writer(attrs: dict[str, str]) -> Writer:
    frame = pd.DataFrame({"length": [1]})
    frame.attrs = attrs
    return frame.to_parquet


#: Pairs of inputs that have no correct merge, with text that the error must contain.
CONFLICTS: dict[str, tuple[Writer, Writer, str]] = {
    "ordered_strings": (
        build_ordered_writer(["low", "high"]),
        build_ordered_writer(["high", "low"]),
        "level",
    ),
    "ordered_numbers": (
        build_ordered_writer([1, 2], "fastparquet"),
        build_ordered_writer([2, 1], "fastparquet"),
        "level",
    ),
    "ordered_and_unordered": (
        build_ordered_writer(["low", "high"]),
        build_pandas_writer(level=pd.Categorical(["high", "low"], ["high", "low"])),
        "level",
    ),
    "polars_enums": (build_enum_writer(["a", "b"]), build_enum_writer(["b", "a"]), "level"),
    "key_in_first_input": (
        build_arrow_writer({"currency": "EUR"}, price=[1]),
        build_arrow_writer(price=[2]),
        "currency",
    ),
    "key_in_second_input": (
        build_arrow_writer(price=[1]),
        build_arrow_writer({"currency": "EUR"}, price=[2]),
        "currency",
    ),
    "attrs": (build_attrs_writer({"unit": "m"}), build_attrs_writer({"unit": "ft"}), "attrs"),
    "zones": (
        build_arrow_writer(time=pa.array([0], pa.timestamp("us", "Asia/Tokyo"))),
        build_arrow_writer(time=pa.array([0], pa.timestamp("us", "Europe/Rome"))),
        "time",
    ),
    "duration_units": (
        build_arrow_writer(elapsed=pa.array([1], pa.duration("s"))),
        build_arrow_writer(elapsed=pa.array([1], pa.duration("ms"))),
        "elapsed",
    ),
    "period_frequencies": (
        build_pandas_writer(period=pd.PeriodIndex(["2024-01-01"], freq="M")),
        build_pandas_writer(period=pd.PeriodIndex(["2024-01-01"], freq="D")),
        "period",
    ),
    "vector_lengths": (
        build_arrow_writer(vector=pa.array([[1, 2]], pa.list_(pa.int32(), 2))),
        build_arrow_writer(vector=pa.array([[1, 2, 3]], pa.list_(pa.int32(), 3))),
        "vector",
    ),
}


@pytest.mark.parametrize("flags", [(), ("--union-schemas",)], ids=["merge", "union"])
@pytest.mark.parametrize("conflict", CONFLICTS)
def test_conflict_is_refused(conflict: str, flags: tuple[str, ...], tmp_path: Path) -> None:
    first_writer, second_writer, expected_text = CONFLICTS[conflict]
    inputs = write_inputs(tmp_path, first_writer, second_writer)
    output = tmp_path / "output.parquet"
    result = run_parqtune("rewrite", *inputs, "-o", output, *flags, exit_codes=(EXIT_ERROR,))
    assert expected_text in result.stderr.replace(str(tmp_path), "").lower()
    assert sorted(tmp_path.iterdir()) == inputs


@pytest.mark.parametrize(
    "writers",
    [
        (
            build_pandas_writer(level=pd.Categorical(["a", "b"], ["a", "b"], ordered=True)),
            build_pandas_writer(level=pd.Categorical(["a", "b"], ["b", "a"], ordered=True)),
        ),
        (
            build_pandas_writer(level=pd.Categorical(["a"], ["a", "unused"])),
            build_pandas_writer(level=pd.Categorical(["a"], ["a"])),
        ),
        (
            build_pandas_writer(pd.RangeIndex(2020, 2022, name="year"), sales=[1, 2]),
            build_pandas_writer(pd.RangeIndex(1990, 1992, name="year"), sales=[1, 2]),
        ),
    ],
    ids=["category_order", "unused_category", "index_labels"],
)
def test_verify_reports_what_pandas_sees(writers: tuple[Writer, Writer], tmp_path: Path) -> None:
    run_parqtune("verify", *write_inputs(tmp_path, *writers), exit_codes=(EXIT_DIFFERENCE,))


@pytest.mark.parametrize("engine", ["pyarrow", "fastparquet"])
def test_dedup_keeps_the_labels_of_a_range_index(engine: str, tmp_path: Path) -> None:
    frame = pd.DataFrame({"key": [2, 1, 2, 1]}, index=pd.RangeIndex(10, 18, 2, name="label"))
    output = merge_inputs(tmp_path, frame.to_parquet, flags=("--sort", "key", "--dedup", "last"))
    expected = frame.drop_duplicates("key", keep="last").sort_values("key")
    pd.testing.assert_frame_equal(pd.read_parquet(output, engine=engine), expected)


def test_slices_of_one_frame_merge_into_that_frame(tmp_path: Path) -> None:
    """Only the first slice has a default index, so the ranges are labels."""
    frame = pd.DataFrame({"key": [5, 3, 4, 1, 2, 0]})
    writers = [frame[start : start + 2].to_parquet for start in (0, 2, 4)]
    output = merge_inputs(tmp_path, *writers, flags=("--sort", "key"))
    pd.testing.assert_frame_equal(pd.read_parquet(output), frame.sort_values("key"))


def test_ordered_numbers_from_pyarrow_merge_despite_their_dictionary_order(tmp_path: Path) -> None:
    """pyarrow writes a dictionary of numbers in order of first use, and reads plain numbers."""
    sizes = pd.CategoricalDtype([30, 20, 10], ordered=True)
    output = merge_inputs(
        tmp_path,
        build_pandas_writer(size=pd.Series([10, 20], dtype=sizes)),
        build_pandas_writer(size=pd.Series([20, 30, 10], dtype=sizes)),
    )
    expected = pd.DataFrame({"size": [10, 20, 20, 30, 10]})
    pd.testing.assert_frame_equal(pd.read_parquet(output), expected)


def test_empty_frame_merges_with_others(tmp_path: Path) -> None:
    frame = pd.DataFrame({"level": pd.Categorical(["b"], ["c", "b", "a"], ordered=True), "x": [1]})
    output = merge_inputs(tmp_path, frame[:0].to_parquet, frame.to_parquet)
    pd.testing.assert_frame_equal(pd.read_parquet(output), frame)


def test_union_of_pandas_files_keeps_dtypes_and_categories(tmp_path: Path) -> None:
    levels = pd.CategoricalDtype(["low", "medium", "high"], ordered=True)
    times = pd.Series([0, 1], dtype="datetime64[us, Asia/Tokyo]")
    first = pd.DataFrame({"count": pd.array([1, 2], "Int32"), "time": times})
    second = pd.DataFrame(
        {
            "count": pd.array([2**40, None], "Int64"),
            "level": pd.Categorical(["high", "low"], dtype=levels),
        }
    )
    flags = ("--union-schemas", "--row-group-rows", "2")
    output = merge_inputs(tmp_path, first.to_parquet, second.to_parquet, flags=flags)
    expected = pd.concat([first, second], ignore_index=True)
    pd.testing.assert_frame_equal(pd.read_parquet(output), expected)


def test_union_of_polars_files_keeps_an_enum(tmp_path: Path) -> None:
    first = pl.DataFrame({"count": pl.Series([1], dtype=pl.Int16)})
    levels = pl.Series(["high"], dtype=pl.Enum(["low", "high"]))
    second = pl.DataFrame({"count": [2**40], "level": levels})
    output = merge_inputs(
        tmp_path, first.write_parquet, second.write_parquet, flags=("--union-schemas",)
    )
    expected = pl.concat([first, second], how="diagonal_relaxed")
    actual = pl.read_parquet(output)
    assert actual.schema == expected.schema
    assert actual.equals(expected)


def build_spark_writer(select_list: str) -> Writer:
    return lambda path: get_spark_session().sql(f"select {select_list}").write.parquet(str(path))


@pytest.mark.spark
def test_union_of_spark_directories_has_all_columns_in_spark(tmp_path: Path) -> None:
    output = merge_inputs(
        tmp_path,
        build_spark_writer("1 as count, timestamp_ntz'2024-02-29 01:02:03' as local"),
        build_spark_writer("1099511627776L as count, interval '3' year as age"),
        flags=("--union-schemas",),
    )
    frame = get_spark_session().read.parquet(str(output))
    assert frame.dtypes == [
        ("count", "bigint"),
        ("local", "timestamp_ntz"),
        ("age", "interval year"),
    ]
    assert list(map(tuple, frame.selectExpr("count", "local", "int(age)").collect())) == [
        (1, datetime.datetime.fromisoformat("2024-02-29 01:02:03"), None),
        (2**40, None, 3),
    ]


@pytest.mark.spark
def test_union_of_spark_and_pyarrow_files_has_all_columns_in_spark(tmp_path: Path) -> None:
    output = merge_inputs(
        tmp_path,
        build_spark_writer("1 as count"),
        build_arrow_writer(count=[2**40], name=["x"]),
        flags=("--union-schemas", "--compression", "snappy"),
    )
    frame = get_spark_session().read.parquet(str(output))
    assert frame.dtypes == [("count", "bigint"), ("name", "string")]
    assert list(map(tuple, frame.collect())) == [(1, None), (2**40, "x")]


@pytest.mark.spark
def test_legacy_and_proleptic_calendars_are_not_merged(tmp_path: Path) -> None:
    write_date = build_spark_writer("date'1000-01-01' as day")
    proleptic, legacy = tmp_path / "proleptic", tmp_path / "legacy"
    with override_settings({"spark.sql.parquet.datetimeRebaseModeInWrite": "CORRECTED"}):
        write_date(proleptic)
    with override_settings({"spark.sql.parquet.datetimeRebaseModeInWrite": "LEGACY"}):
        write_date(legacy)
    output = tmp_path / "output.parquet"
    result = run_parqtune("rewrite", proleptic, legacy, "-o", output, exit_codes=(EXIT_ERROR,))
    assert "org.apache.spark.legacyDateTime" in result.stderr
    assert "--drop-metadata" not in result.stderr
    assert not output.exists()


@pytest.mark.spark
def test_spark_files_that_differ_in_nullability_are_merged(tmp_path: Path) -> None:
    """Spark writes a column as required whenever the query that produced it had no nulls."""
    output = merge_inputs(
        tmp_path,
        build_spark_writer("1 as count"),
        build_spark_writer("cast(null as int) as count"),
        flags=("--union-schemas",),
    )
    rows = get_spark_session().read.parquet(str(output)).collect()
    assert list(map(tuple, rows)) == [(1,), (None,)]
