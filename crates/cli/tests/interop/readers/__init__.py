"""The seven readers, by name."""

from readers.arrow_readers import DatafusionReader, PolarsReader, PyarrowReader
from readers.base import Reader
from readers.pandas_readers import FastparquetReader, PandasReader
from readers.sql_readers import DuckdbReader, SparkReader

READERS: dict[str, type[Reader]] = {
    "pyarrow": PyarrowReader,
    "pandas": PandasReader,
    "polars": PolarsReader,
    "duckdb": DuckdbReader,
    "datafusion": DatafusionReader,
    "fastparquet": FastparquetReader,
    "spark": SparkReader,
}
