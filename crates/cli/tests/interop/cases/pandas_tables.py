"""Tables that pandas writes through pyarrow."""

from typing import Any

import pandas as pd

from cases.base import ROW_COUNT, Part, register_case

#: In neither lexical order nor order of first use. No row is "trace" or "fatal".
LEVELS = ["trace", "low", "medium", "high", "fatal"]
#: fastparquet fails on categoricals and nullable dtypes in pyarrow's default version 2 data pages.
VERSION_1_PAGES = {"data_page_version": "1.0"}


def build_frame(part: Part, **columns: Any) -> pd.DataFrame:
    return pd.DataFrame({**part.generate_keys(), **columns})


def build_levels(part: Part) -> pd.Categorical:
    values = part.distribute_values(["high", None, "low", "medium"])
    return pd.Categorical(values, LEVELS, ordered=True)


def build_colors(part: Part) -> pd.Categorical:
    """Returns an unordered categorical whose categories differ between the files."""
    categories = [["red", "unused", "green", "blue"], ["teal", "blue", "spare", "red"]][part.number]
    return pd.Categorical(part.distribute_values([categories[3], categories[0], None]), categories)


def build_labels(part: Part) -> pd.Categorical:
    """Returns 100 categories for each file: int8 indexes one file, but not two."""
    categories = [f"label-{part.number}-{index * 37 % 100}" for index in range(100)]
    return pd.Categorical(part.distribute_values(sorted(categories)), categories)


def build_timestamps(part: Part, dtype: str) -> pd.Series:
    texts = ["1969-12-31 23:59:59", "2024-03-10 12:00:00", None, "2038-07-01 00:00:01"]
    return pd.Series(part.distribute_values(texts), dtype=dtype)


@register_case(query_columns=("text", "flag"), float_columns=("ratio",))
def write_pandas_defaults(part: Part) -> None:
    frame = build_frame(
        part,
        text=part.distribute_values(["", "pear", None, "äpfel", 'a,"b"\nc']),
        flag=part.distribute_values([True, False]),
        ratio=part.distribute_values([1.5, None, -2.25, 7.0]),
    )
    frame.attrs = {"source": "sensor", "calibration": {"offset": 1.5}}
    frame.columns.name = "measure"
    frame.to_parquet(part.path)


@register_case(query_columns=("level", "color"))
def write_pandas_string_categories(part: Part) -> None:
    frame = build_frame(
        part,
        level=build_levels(part),
        color=build_colors(part),
        missing=pd.Categorical([None] * ROW_COUNT, ["b", "a"], ordered=True),
    )
    frame.to_parquet(part.path, row_group_size=200, **VERSION_1_PAGES)


@register_case(query_columns=("size",))
def write_pandas_number_categories(part: Part) -> None:
    """Only fastparquet reads these as categoricals."""
    frame = build_frame(
        part,
        size=pd.Categorical(part.distribute_values([10, 30, 20]), [30, 5, 20, 10]),
        weight=pd.Categorical(part.distribute_values([0.5, None, 2.5]), [2.5, 9.0, 0.5]),
    )
    frame.to_parquet(part.path, **VERSION_1_PAGES)


@register_case(query_columns=("label",), overflows_dictionary_index=True)
def write_pandas_category_overflow(part: Part) -> None:
    build_frame(part, label=build_labels(part)).to_parquet(part.path, **VERSION_1_PAGES)


@register_case(has_index_labels=True, range_index_column="year")
def write_pandas_named_range_index(part: Part) -> None:
    """The range of the second file continues that of the first."""
    start = 1800 + part.number * ROW_COUNT
    index = pd.RangeIndex(start, start + ROW_COUNT, name="year")
    build_frame(part).set_axis(index).to_parquet(part.path)


@register_case(has_index_labels=True, range_index_column="__index_level_0__")
def write_pandas_stepped_range_index(part: Part) -> None:
    """The ranges descend, and have a gap between them."""
    start = 50 + part.number * 9000
    index = pd.RangeIndex(start, start - 3 * ROW_COUNT, -3)
    build_frame(part).set_axis(index).to_parquet(part.path)


@register_case(has_index_labels=True)
def write_pandas_stored_index(part: Part) -> None:
    index = pd.Index([f"row-{rank}" for rank in part.generate_ranks()])
    build_frame(part).set_axis(index).to_parquet(part.path)


@register_case(has_index_labels=True)
def write_pandas_multi_index(part: Part) -> None:
    times = build_timestamps(part, "datetime64[us, Europe/Paris]").ffill().bfill()
    frame = build_frame(part, level=build_levels(part).fillna("low"), time=times)
    frame.set_index(["level", "time"]).to_parquet(part.path, **VERSION_1_PAGES)


@register_case(query_columns=("small", "unsigned"))
def write_pandas_nullable_dtypes(part: Part) -> None:
    frame = build_frame(
        part,
        small=pd.array(part.distribute_values([-128, None, 127]), "Int8"),
        unsigned=pd.array(part.distribute_values([2**32 - 1, None, 0, 2**31]), "UInt32"),
        flag=pd.array(part.distribute_values([True, None, False]), "boolean"),
        ratio=pd.array(part.distribute_values([None, 0.25]), "Float32"),
        text=pd.array(part.distribute_values(["a", None, ""]), "string"),
    )
    frame.to_parquet(part.path, **VERSION_1_PAGES)


@register_case()
def write_pandas_arrow_dtypes(part: Part) -> None:
    frame = build_frame(
        part,
        small=pd.array(part.distribute_values([1, None]), "int16[pyarrow]"),
        time=build_timestamps(part, "datetime64[s]").astype("timestamp[s][pyarrow]"),
    )
    frame.to_parquet(part.path)


@register_case(query_columns=("zoned", "elapsed"))
def write_pandas_times(part: Part) -> None:
    frame = build_frame(
        part,
        zoned=build_timestamps(part, "datetime64[us, America/New_York]"),
        seconds=build_timestamps(part, "datetime64[s, Asia/Kolkata]"),
        naive=build_timestamps(part, "datetime64[ms]"),
        elapsed=pd.to_timedelta(part.distribute_values(["-1s", None, "49h", "1us"])),
    )
    frame.to_parquet(part.path)


@register_case()
def write_pandas_periods_and_intervals(part: Part) -> None:
    frame = build_frame(
        part,
        month=pd.PeriodIndex(part.distribute_values(["2024-02", None, "1969-12"]), freq="M"),
        span=pd.arrays.IntervalArray.from_tuples(
            part.distribute_values([(0, 1), (-5, 5)]), closed="left"
        ),
    )
    frame.to_parquet(part.path)


@register_case(query_columns=("region",), is_partitioned=True)
def write_pandas_hive_partitions(part: Part) -> None:
    regions = part.distribute_values(["north", "south east"])
    frame = build_frame(part, level=build_levels(part), region=regions)
    frame.to_parquet(
        part.directory,
        partition_cols=["region"],
        basename_template=f"part-{part.number}-{{i}}.parquet",
        **VERSION_1_PAGES,
    )
