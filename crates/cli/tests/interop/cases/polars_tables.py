"""Tables that Polars writes."""

import datetime
from collections.abc import Sequence
from decimal import Decimal
from typing import Any

import polars as pl

from cases.base import Part, register_case

PRIORITY = pl.Enum(["unused", "low", "medium", "high"])


def build_series(part: Part, dtype: Any, values: Sequence[Any]) -> pl.Series:
    return pl.Series(part.distribute_values(values), dtype=dtype)


def write_columns(part: Part, **columns: pl.Series) -> None:
    pl.DataFrame({**part.generate_keys(), **columns}).write_parquet(part.path)


@register_case(query_columns=("text", "amount", "zoned"))
def write_polars_defaults(part: Part) -> None:
    amounts = [Decimal("-512.25"), None, Decimal("3.50"), Decimal("-0.01")]
    write_columns(
        part,
        text=build_series(part, pl.String, ["", None, "pear", "äpfel"]),
        amount=build_series(part, pl.Decimal(20, 2), amounts),
        zoned=build_series(part, pl.Datetime("us", "Australia/Lord_Howe"), [-1, None, 2**50]),
        elapsed=build_series(part, pl.Duration("ms"), [-5, None, 2**33]),
        day=build_series(part, pl.Date, [datetime.date(2024, 2, 29), None]),
    )


@register_case(query_columns=("priority", "city"))
def write_polars_enum_and_categorical(part: Part) -> None:
    cities = [["Oslo", None, "Lima", "Bern"], ["Riga", "Bern", None]][part.number]
    write_columns(
        part,
        priority=build_series(part, PRIORITY, ["high", None, "low", "medium"]),
        city=build_series(part, pl.Categorical, cities),
    )


@register_case()
def write_polars_nested(part: Part) -> None:
    record_type = pl.Struct({"priority": PRIORITY, "count": pl.UInt16})
    write_columns(
        part,
        vector=build_series(part, pl.Array(pl.Float32, 2), [[1.0, -0.0], [None, 2.5]]),
        priorities=build_series(part, pl.List(PRIORITY), [["high", "low"], [], None, ["medium"]]),
        record=build_series(part, record_type, [{"priority": "medium", "count": 65535}, None]),
    )


@register_case(query_columns=("huge",))
def write_polars_int128(part: Part) -> None:
    write_columns(part, huge=build_series(part, pl.Int128, [-(2**100), None, 1, 2**126]))


@register_case(query_columns=("region",), is_partitioned=True)
def write_polars_hive_partitions(part: Part) -> None:
    """Polars also stores the partition column in the files."""
    frame = pl.DataFrame({**part.generate_keys(), "region": part.distribute_values(["n", "s"])})
    frame.write_parquet(part.directory, partition_by="region")
    for path in part.directory.glob("*/0*.parquet"):
        path.rename(path.with_name(part.path.name))
