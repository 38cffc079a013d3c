"""Tables that DuckDB writes."""

from pathlib import Path

import pyarrow as pa

from cases.base import Part, distribute_sql_values, register_case
from engines import get_duckdb_connection


def build_column(sql_type: str, *texts: str | None) -> str:
    literals = ["null" if text is None else f"'{text}'" for text in texts]
    return f"({distribute_sql_values(*literals)})::{sql_type}"


def write_columns(
    part: Part, options: str = "", target: Path | None = None, **columns: str
) -> None:
    connection = get_duckdb_connection()
    connection.register("keys", pa.table(part.generate_keys()))
    select_list = ", ".join(f"{expression} as {name}" for name, expression in columns.items())
    query = f"select id, key, {select_list} from keys"
    connection.execute(f"copy ({query}) to '{target or part.path}' (format parquet{options})")


@register_case(query_columns=("mood", "amount", "instant"))
def write_duckdb_defaults(part: Part) -> None:
    write_columns(
        part,
        mood=build_column("enum('sad', 'unused', 'ok', 'happy')", "ok", None, "happy", "sad"),
        amount=build_column("decimal(9, 3)", "-1.5", None, "999999.999"),
        instant=build_column(
            "timestamptz", "1969-12-31 23:59:59.5+00", None, "2024-06-01 12:00:00"
        ),
        huge=build_column("hugeint", "-1267650600228229401496703205376", None, "1"),
        document=build_column("json", '{"a": [1]}', None, "null"),
    )


@register_case(query_columns=("identifier",))
def write_duckdb_uuid(part: Part) -> None:
    low = "00000000-0000-4000-8000-000000000001"
    high = "f0000000-0000-4000-8000-000000000001"
    write_columns(part, identifier=build_column("uuid", high, None, low))


@register_case(query_columns=("span",))
def write_duckdb_intervals_and_times(part: Part) -> None:
    """DuckDB normalizes each of these intervals before it hashes it for a bloom filter."""
    write_columns(
        part,
        span=build_column("interval", "14 months 35 days", None, "25 hours", "40 days"),
        time=build_column("time", "00:00:00", None, "23:59:59.999999"),
        zoned_time=build_column("timetz", "12:00:00+00", None),
    )


@register_case(query_columns=("day", "instant"))
def write_duckdb_infinite_dates(part: Part) -> None:
    write_columns(
        part,
        day=build_column("date", "infinity", "2024-02-29", None, "-infinity"),
        instant=build_column("timestamp", "-infinity", None, "2024-02-29 01:02:03", "infinity"),
    )


@register_case(float_columns=("with_nan", "from_zero"))
def write_duckdb_nan_and_zeros(part: Part) -> None:
    write_columns(
        part,
        with_nan=build_column("double", "1.5", "nan", "1.5", None),
        from_zero=build_column("float", "0.0", "1.0"),
    )


@register_case(query_columns=("text",))
def write_duckdb_v2_encodings(part: Part) -> None:
    options = ", parquet_version v2, compression zstd"
    write_columns(part, options, text="'item-' || key", reading="key / 7")


@register_case(query_columns=("extreme",))
def write_duckdb_v2_wide_deltas(part: Part) -> None:
    """The differences between consecutive values of `extreme` need 33 bits.

    fastparquet decodes them to wrong numbers without an error, so `text` makes it fail instead.
    """
    extreme = "(case id % 2 when 0 then 2147483647 - key else key - 2147483648 end)::integer"
    write_columns(part, ", parquet_version v2", extreme=extreme, text="'item-' || key")


@register_case()
def write_duckdb_nested(part: Part) -> None:
    write_columns(
        part,
        numbers=build_column("integer[]", "[1, null]", "[]", None),
        pair=build_column("double[2]", "[1, 2]", "[0.5, -1]"),
        record=build_column("struct(a integer, b varchar[])", "{a: 1, b: [x]}", None),
        lookup=build_column("map(varchar, integer)", "{b=1, a=null}", "{}", None),
    )


@register_case()
def write_duckdb_variant(part: Part) -> None:
    """Most values are integers, so that DuckDB shreds both files to the same schema."""
    integers = ["1::variant", "2::variant", "3::variant"]
    values = distribute_sql_values(*integers, "'a'::variant", "{'b': 2}::variant", "null")
    write_columns(part, anything=values)


@register_case()
def write_duckdb_geometry(part: Part) -> None:
    write_columns(part, shape="('POINT (' || key || ' ' || id || ')')::geometry")


@register_case(query_columns=("year",), is_partitioned=True)
def write_duckdb_hive_partitions(part: Part) -> None:
    options = f", partition_by year, filename_pattern '{part.path.stem}-{{i}}', overwrite_or_ignore"
    write_columns(part, options, part.directory, year=build_column("integer", "2023", "2024"))
