"""Tables that fastparquet writes."""

from typing import Any

import fastparquet
import pandas as pd

from cases.base import ROW_COUNT, Part, register_case
from cases.pandas_tables import (
    build_colors,
    build_frame,
    build_labels,
    build_levels,
    build_timestamps,
)


def write_frame(part: Part, frame: pd.DataFrame, **options: Any) -> None:
    fastparquet.write(str(part.path), frame, **options)


@register_case(query_columns=("text", "zoned"), float_columns=("ratio",))
def write_fastparquet_defaults(part: Part) -> None:
    frame = build_frame(
        part,
        text=part.distribute_values(["", "pear", None, "äpfel"]),
        flag=part.distribute_values([True, False]),
        ratio=part.distribute_values([1.5, None, -2.25]),
        count=pd.array(part.distribute_values([7, None, -1]), "Int32"),
        zoned=build_timestamps(part, "datetime64[us, Europe/Berlin]"),
    )
    frame.attrs = {"source": "sensor"}
    write_frame(part, frame)


@register_case(query_columns=("level", "color", "size"))
def write_fastparquet_categories(part: Part) -> None:
    frame = build_frame(
        part,
        level=build_levels(part),
        color=build_colors(part),
        size=pd.Categorical(part.distribute_values([10, 30, 20]), [30, 5, 20, 10], ordered=True),
    )
    write_frame(part, frame, row_group_offsets=200)


@register_case(query_columns=("label",))
def write_fastparquet_category_overflow(part: Part) -> None:
    write_frame(part, build_frame(part, label=build_labels(part)))


@register_case(has_index_labels=True, range_index_column="tick")
def write_fastparquet_range_index(part: Part) -> None:
    start = 10 + part.number * 5000
    index = pd.RangeIndex(start, start + 5 * ROW_COUNT, 5, name="tick")
    write_frame(part, build_frame(part).set_axis(index))


@register_case(has_index_labels=True)
def write_fastparquet_multi_index(part: Part) -> None:
    frame = build_frame(
        part,
        site=part.distribute_values(["west", "east", "north"]),
        floor=part.distribute_values([3, 1, 2, 1]),
    )
    write_frame(part, frame.set_index(["site", "floor"]))


@register_case()
def write_fastparquet_timedeltas(part: Part) -> None:
    """fastparquet stores a timedelta as a time of day, even beyond 24 hours."""
    elapsed = pd.to_timedelta(part.distribute_values(["1s", None, "49h"]))
    write_frame(part, build_frame(part, elapsed=elapsed))


@register_case()
def write_fastparquet_json(part: Part) -> None:
    frame = build_frame(part, document=part.distribute_values([{"a": [1, 2]}, None, {"b": "c"}]))
    write_frame(part, frame, object_encoding={"document": "json"})


@register_case()
def write_fastparquet_int96(part: Part) -> None:
    frame = build_frame(part, time=build_timestamps(part, "datetime64[ns]"))
    write_frame(part, frame, times="int96")


@register_case(query_columns=("year",), is_partitioned=True)
def write_fastparquet_hive_partitions(part: Part) -> None:
    """The directory has `_metadata`, and the pandas key has the dtype of the partition column."""
    frame = build_frame(part, level=build_levels(part), year=part.distribute_values([2023, 2024]))
    fastparquet.write(
        str(part.directory),
        frame,
        file_scheme="hive",
        partition_on=["year"],
        append=part.number > 0,
    )


@register_case(query_columns=("month",))
def write_fastparquet_timestamp_categories(part: Part) -> None:
    months = pd.to_datetime(["2024-03-01", "2024-01-01", "2024-02-01"])
    month = pd.Categorical(part.distribute_values([months[2], months[0]]), months, ordered=True)
    write_frame(part, build_frame(part, month=month))


@register_case()
def write_fastparquet_boolean_categories(part: Part) -> None:
    answer = pd.Categorical(part.distribute_values([False, True]), [True, False])
    write_frame(part, build_frame(part, answer=answer))
