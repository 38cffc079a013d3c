"""The input tables. Importing a writer's module registers its cases in `CASES`."""

from cases import (
    duckdb_tables,
    fastparquet_tables,
    pandas_tables,
    polars_tables,
    pyarrow_tables,
    spark_tables,
)
from cases.base import CASES, Case

__all__ = [
    "CASES",
    "Case",
    "duckdb_tables",
    "fastparquet_tables",
    "pandas_tables",
    "polars_tables",
    "pyarrow_tables",
    "spark_tables",
]
