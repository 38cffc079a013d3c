"""Tables that Spark writes, with its `_SUCCESS` and `.crc` files beside them."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING

from cases.base import Part, distribute_sql_values, register_case
from engines import get_spark_session

if TYPE_CHECKING:
    from pyspark.sql import DataFrame

RANDOM_FILE_STEM = re.compile(r"part-00000-[0-9a-f-]{36}")


def build_column(sql_type: str, *texts: str | None) -> str:
    literals = ["null" if text is None else f"'{text}'" for text in texts]
    return f"cast({distribute_sql_values(*literals)} as {sql_type})"


def build_frame(part: Part, **columns: str) -> "DataFrame":
    keys = part.generate_keys()
    rows = ", ".join(f"({row_id}L, {key}L)" for row_id, key in zip(*keys.values(), strict=True))
    select_list = ", ".join(f"{expression} as {name}" for name, expression in columns.items())
    query = f"select id, key, {select_list} from values {rows} as keys(id, key)"
    return get_spark_session().sql(query).coalesce(1)


def rename_new_files(part: Part) -> None:
    """Replaces the random UUID in the names of files and checksums, which decides their order."""
    for path in part.directory.rglob("*part-00000-*"):
        path.rename(path.with_name(RANDOM_FILE_STEM.sub(part.path.stem, path.name)))


def append_frame(part: Part, frame: "DataFrame", *partition_columns: str, **options: str) -> None:
    writer = frame.write.partitionBy(*partition_columns).options(**options)
    writer.parquet(str(part.directory), mode="append")
    rename_new_files(part)


@contextmanager
def override_settings(settings: Mapping[str, str]) -> Iterator[None]:
    configuration = get_spark_session().conf
    for key, value in settings.items():
        configuration.set(key, value)
    try:
        yield
    finally:
        for key in settings:
            configuration.unset(key)


@register_case(query_columns=("instant", "local", "amount"))
def write_spark_defaults(part: Part) -> None:
    """`instant` is stored as INT96."""
    times = ("1969-12-31 23:59:59.999999", None, "2024-03-10 02:30:00")
    frame = build_frame(
        part,
        instant=build_column("timestamp", *times),
        local=build_column("timestamp_ntz", *times),
        amount=build_column("decimal(25, 4)", "-1.5", None, "12345678901234567890.1234"),
        text=build_column("string", "", None, "pear"),
        tiny=build_column("tinyint", "-128", None, "127"),
    )
    append_frame(part, frame)


@register_case(query_columns=("code",))
def write_spark_char_and_varchar(part: Part) -> None:
    """The lengths, the comment and the interval types exist only in Spark's schema key."""
    session = get_spark_session()
    session.sql(
        "create table padded (id bigint, key bigint, code char(4), name varchar(9) comment 'given',"
        " months interval year to month, elapsed interval day to second)"
        f" using parquet location '{part.directory}'"
    )
    frame = build_frame(
        part,
        code=build_column("string", "ab", None, "wxyz"),
        name=build_column("string", "Ada", "", None),
        months="make_ym_interval(0, cast(key as int))",
        elapsed="make_dt_interval(0, cast(key as int))",
    )
    frame.write.insertInto("padded")
    session.sql("drop table padded")
    rename_new_files(part)


@register_case(query_columns=("day", "instant"))
def write_spark_legacy_calendar(part: Part) -> None:
    frame = build_frame(
        part,
        day=build_column("date", "0001-01-01", "1500-03-01", None, "2024-02-29"),
        instant=build_column("timestamp", "1000-01-01 12:00:00", None, "2024-02-29 00:00:00"),
    )
    settings = {
        "spark.sql.parquet.datetimeRebaseModeInWrite": "LEGACY",
        "spark.sql.parquet.int96RebaseModeInWrite": "LEGACY",
    }
    with override_settings(settings):
        append_frame(part, frame)


@register_case()
def write_spark_lz4_large_pages(part: Part) -> None:
    """64 values of 5 kB exceed the 256 KiB buffer of Hadoop's LZ4 codec."""
    frame = build_frame(part, text="repeat(sha2(cast(id as string), 256), 80)")
    append_frame(part, frame, compression="lz4")


@register_case(float_columns=("with_nan",))
def write_spark_nan_and_bloom_filters(part: Part) -> None:
    frame = build_frame(part, with_nan=build_column("double", "1.5", "NaN", "1.5", None, "0.0"))
    options = {"parquet.bloom.filter.enabled#key": "true", "parquet.bloom.filter.max.bytes": "1024"}
    append_frame(part, frame, **options)


@register_case()
def write_spark_legacy_nested(part: Part) -> None:
    frame = build_frame(
        part,
        numbers=distribute_sql_values("array(1, 2)", "array()", "null"),
        records=distribute_sql_values("array(named_struct('a', 1.5), null)", "null"),
        lookup=distribute_sql_values("map('b', 1, 'a', null)", "null"),
    )
    with override_settings({"spark.sql.parquet.writeLegacyFormat": "true"}):
        append_frame(part, frame)


@register_case(query_columns=("day",), is_partitioned=True)
def write_spark_hive_partitions(part: Part) -> None:
    frame = build_frame(part, day=build_column("date", "2024-02-29", "2024-03-01"))
    append_frame(part, frame, "day")


@register_case(query_columns=("shop",), is_partitioned=True)
def write_spark_null_and_escaped_partitions(part: Part) -> None:
    frame = build_frame(part, shop=build_column("string", "a/b=c:d%", None))
    append_frame(part, frame, "shop")


@register_case()
def write_spark_variant(part: Part) -> None:
    documents = build_column("string", '{"a": 1}', '{"a": 2, "b": [true]}', None)
    append_frame(part, build_frame(part, anything=f"parse_json({documents})"))


@register_case(query_columns=("name",))
def write_spark_collation(part: Part) -> None:
    """The collation, which exists only in Spark's schema key, makes "ada" equal to "ADA"."""
    names = build_column("string", "ada", "ADA", "Bob", None)
    append_frame(part, build_frame(part, name=f"collate({names}, 'UTF8_LCASE')"))
