"""What each reader cannot do with an input, and so is not compared on.

`test_readers.py` fails if a reader has a limitation that is not listed here, or no longer has one
that is.
"""

#: The readers that fail on the input of each case, with the reason.
UNREADABLE_INPUTS: dict[str, dict[str, str]] = {
    "duckdb_infinite_dates": {"pandas": "year out of range"},
    "duckdb_intervals_and_times": {
        "polars": "no INTERVAL",
        "fastparquet": "no nullable INTERVAL",
        "spark": "no INTERVAL",
    },
    "duckdb_uuid": {"spark": "no UUID"},
    "duckdb_v2_encodings": {"fastparquet": "no DELTA_LENGTH_BYTE_ARRAY"},
    "duckdb_v2_wide_deltas": {
        "pyarrow": "deltas wider than the column",
        "pandas": "deltas wider than the column",
        "datafusion": "deltas wider than the column",
        "fastparquet": "deltas wider than the column, and no DELTA_LENGTH_BYTE_ARRAY",
    },
    "duckdb_variant": {"polars": "no VARIANT", "spark": "fails on DuckDB's shredding"},
    "fastparquet_boolean_categories": dict.fromkeys(
        ["pyarrow", "pandas", "polars", "spark"], "no dictionary of booleans"
    ),
    "fastparquet_int96": {"polars": "rejects the size of the page"},
    "fastparquet_timedeltas": {
        "pyarrow": "TIME beyond 24 hours",
        "pandas": "TIME beyond 24 hours",
        "duckdb": "TIME beyond 24 hours",
        "spark": "no TIME adjusted to UTC",
    },
    "pandas_arrow_dtypes": {"fastparquet": "no Arrow-backed dtypes"},
    "polars_hive_partitions": dict.fromkeys(
        ["pyarrow", "pandas"], "no partition column that the files also store"
    ),
    "polars_int128": {
        "pyarrow": "128-bit integer in ARROW:schema",
        "pandas": "128-bit integer in ARROW:schema",
        "datafusion": "128-bit integer in ARROW:schema",
    },
    "pyarrow_brotli": {"spark": "has no Brotli codec"},
    "pyarrow_decimal256": {"polars": "precision above 38", "spark": "precision above 38"},
    "pyarrow_delta_encodings": {"fastparquet": "no DELTA_BYTE_ARRAY"},
    "pyarrow_extension_types": {"fastparquet": "lists in version 2 pages", "spark": "no UUID"},
    "pyarrow_fixed_offset_zone": {"polars": "no zone that is a fraction of an hour"},
    "pyarrow_float16": {"spark": "no FLOAT16"},
    "pyarrow_nanoseconds_and_times": {"spark": "no nanoseconds"},
    "spark_legacy_calendar": {"pandas": "year out of range"},
    "spark_lz4_large_pages": {
        "polars": "no LZ4 block of several chunks",
        "datafusion": "no LZ4 block of several chunks",
        "fastparquet": "no Hadoop LZ4 framing",
    },
    "spark_null_and_escaped_partitions": {"pandas": "no null partition value"},
    "spark_variant": {"polars": "no VARIANT"},
}

#: The readers that return wrong values for the input of a case, without an error.
MISREAD_INPUTS: dict[tuple[str, str], str] = {
    ("fastparquet_boolean_categories", "fastparquet"): "misreads its own dictionary of booleans",
}

#: The columns that a reader returns but cannot filter or aggregate, by case and reader.
UNQUERYABLE_COLUMNS: dict[tuple[str, str], set[str]] = {
    ("duckdb_uuid", "pyarrow"): {"identifier"},
    ("pyarrow_float16", "fastparquet"): {"half"},
    ("pyarrow_float16", "pyarrow"): {"half"},
    ("pyarrow_views", "pandas"): {"key"},
    ("pyarrow_views", "pyarrow"): {"key"},
    ("spark_legacy_calendar", "fastparquet"): {"day"},
}


def is_readable(case_name: str, reader_name: str) -> bool:
    return reader_name not in UNREADABLE_INPUTS.get(case_name, {})
