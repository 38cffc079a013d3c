"""The readers that return Arrow data: pyarrow, Polars and DataFusion."""

from pathlib import Path
from typing import Any

import datafusion
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.dataset as ds
import pyarrow.parquet as pq
from datafusion import functions

from readers.base import OPERATORS, TOP_ROW_COUNT, QueryColumn, Reader, get_glob, is_partitioned
from snapshot import Snapshot, snapshot_arrow_table

#: These keys describe the rows of one file, so their text changes. Other tests check their meaning.
ROW_DEPENDENT_KEYS = {b"pandas", b"geo"}


class PyarrowReader(Reader):
    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self.table = pq.read_table(path)
        self.table.validate(full=True)
        self.snapshot = snapshot_arrow_table(self.table)
        for key, value in (self.table.schema.metadata or {}).items():
            self.snapshot.metadata[repr(key)] = "present" if key in ROW_DEPENDENT_KEYS else value

    def query_column(self, column: QueryColumn, probe_row: int) -> dict[str, Any]:
        dataset = ds.dataset(self.path, partitioning="hive")
        probe = self.table[column.name][probe_row]
        if isinstance(probe, pa.DictionaryScalar):
            probe = probe.value
        field = pc.field(column.name)
        filters = {"is null": field.is_null()}
        if column.is_float:
            filters["is nan"] = field.is_nan()
        for index, (operator, literal) in enumerate(column.list_predicates(probe, float)):
            filters[f"predicate {index} ({operator})"] = OPERATORS[operator](field, literal)
        return {
            name: sorted(dataset.to_table(["id"], expression, use_threads=False)["id"].to_pylist())
            for name, expression in filters.items()
        }


def snapshot_polars(frame: pl.DataFrame) -> Snapshot:
    """Has no categories: an Enum has them in its type, and a Categorical is ordered lexically."""
    # Arrow has no 128-bit integers.
    table = frame.cast({pl.Int128: pl.String}).to_arrow()
    types = {name: repr(dtype) for name, dtype in frame.schema.items()}
    return Snapshot(types, snapshot_arrow_table(table).values)


class PolarsReader(Reader):
    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self.scan = pl.scan_parquet(get_glob(path), hive_partitioning=is_partitioned(path))
        self.frame = self.scan.collect()
        self.snapshot = snapshot_polars(self.frame)

    def query_column(self, column: QueryColumn, probe_row: int) -> dict[str, Any]:
        field = pl.col(column.name)
        series = self.frame[column.name]
        # Python's date and time types hold neither nanoseconds nor infinite dates.
        literals = series.to_physical() if series.dtype.is_temporal() else series
        probe = pl.lit(literals[probe_row], dtype=literals.dtype).cast(series.dtype)
        queries = {"min, max": self.scan.select(min=field.min(), max=field.max())}
        for index, (operator, literal) in enumerate(column.list_predicates(probe, float)):
            matches = self.scan.filter(OPERATORS[operator](field, literal))
            queries[f"predicate {index} ({operator})"] = matches.select("id").sort("id")
        for is_descending in (False, True):
            ordered = self.scan.select(field).sort(field, descending=is_descending, nulls_last=True)
            queries[f"top rows, descending={is_descending}"] = ordered.head(TOP_ROW_COUNT)
        counts = self.scan.group_by(field).agg(pl.len(), first_id=pl.col("id").min())
        queries["group sizes"] = counts.select("first_id", "len").sort("first_id")
        # A collected column carries a flag that Polars sets from `sorting_columns`.
        queries["collected min, max"] = self.frame.lazy().select(min=field.min(), max=field.max())
        return {name: snapshot_polars(query.collect()).values for name, query in queries.items()}


class DatafusionReader(Reader):
    def __init__(self, path: Path) -> None:
        super().__init__(path)
        context = datafusion.SessionContext(datafusion.SessionConfig().with_target_partitions(1))
        partition_names = sorted({child.name.split("=")[0] for child in path.glob("*=*")})
        self.frame = context.read_parquet(
            str(path), table_partition_cols=[(name, pa.string()) for name in partition_names]
        )
        self.table = self.frame.to_arrow_table()
        self.snapshot = snapshot_arrow_table(self.table)
        # DataFusion orders a dictionary by its values, and rebuilds it for each batch.
        self.snapshot.categories = {}

    def query_column(self, column: QueryColumn, probe_row: int) -> dict[str, Any]:
        field = datafusion.col(f'"{column.name}"')
        probe = datafusion.lit(self.table[column.name][probe_row])
        bounds = [functions.min(field).alias("min"), functions.max(field).alias("max")]
        results: dict[str, Any] = {}
        extremes = collect_values(self.frame.aggregate([], bounds))
        if column.is_float:
            # The format widens a zero minimum to -0.0 and a zero maximum to +0.0. DataFusion
            # returns those bounds even if they are flagged inexact, so their sign is not compared.
            for values in extremes.values():
                values[:] = ["0.0" if value == "-0.0" else value for value in values]
        results["min, max"] = extremes
        for index, (operator, literal) in enumerate(column.list_predicates(probe, datafusion.lit)):
            matches = self.frame.filter(OPERATORS[operator](field, literal)).select("id")
            results[f"predicate {index} ({operator})"] = sorted(matches.to_pydict()["id"])
        if column.is_float:
            matches = self.frame.filter(functions.isnan(field)).select("id")
            results["is nan"] = sorted(matches.to_pydict()["id"])
        for is_ascending in (True, False):
            ordered = self.frame.select(field).sort(field.sort(is_ascending, nulls_first=False))
            top_rows = collect_values(ordered.limit(TOP_ROW_COUNT))
            results[f"top rows, ascending={is_ascending}"] = top_rows
        return results


def collect_values(frame: datafusion.DataFrame) -> dict[str, list[Any]]:
    return snapshot_arrow_table(frame.to_arrow_table()).values
