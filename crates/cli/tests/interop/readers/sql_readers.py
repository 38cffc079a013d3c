"""The readers that are queried in SQL, and that return values as text: DuckDB and Spark."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from engines import get_duckdb_connection, get_spark_session
from readers.base import TOP_ROW_COUNT, QueryColumn, Reader, get_glob
from snapshot import Snapshot


def transpose_rows(names: Sequence[str], rows: Sequence[Sequence[Any]]) -> dict[str, list[Any]]:
    return {name: [row[index] for row in rows] for index, name in enumerate(names)}


class DuckdbReader(Reader):
    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self.source = f"read_parquet('{get_glob(path)}')"
        types = {row[0]: row[1] for row in self.fetch_rows(f"describe from {self.source}")}
        rows = self.fetch_rows(f"select columns(*)::varchar from {self.source}")
        self.snapshot = Snapshot(types, transpose_rows(list(types), rows))

    @staticmethod
    def fetch_rows(query: str) -> list[tuple[Any, ...]]:
        return get_duckdb_connection().execute(query).fetchall()

    def query_column(self, column: QueryColumn, probe_row: int) -> dict[str, Any]:
        name = f'"{column.name}"'
        text = self.snapshot.values[column.name][probe_row]
        quoted = "null" if text is None else "'" + text.replace("'", "''") + "'"
        probe = f"{quoted}::{self.snapshot.types[column.name]}"
        queries = {
            "min, max": f"select min({name})::varchar, max({name})::varchar from {self.source}",
            "count": f"select count({name}) from {self.source}",
        }
        for index, (operator, literal) in enumerate(column.list_predicates(probe, str)):
            queries[f"predicate {index} ({operator})"] = (
                f"select id from {self.source} where {name} {operator} {literal} order by id"
            )
        queries["top rows"] = (
            f"select id from {self.source} order by {name} desc, id limit {TOP_ROW_COUNT}"
        )
        return {description: self.fetch_rows(query) for description, query in queries.items()}


class SparkReader(Reader):
    VIEW_NAME = "snapshot_source"

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self.frame = get_spark_session().read.parquet(str(path))
        fields = self.frame.schema.fields
        self.sql_types = {field.name: field.dataType.simpleString() for field in fields}
        rows = self.frame.selectExpr(*map(self.format_as_text, self.sql_types)).collect()
        types = {field.name: field.json() for field in fields}
        self.snapshot = Snapshot(types, transpose_rows(list(types), rows))

    def format_as_text(self, name: str) -> str:
        if self.sql_types[name] == "binary":
            return f"hex(`{name}`)"
        return f"cast(`{name}` as string)"

    def query_column(self, column: QueryColumn, probe_row: int) -> dict[str, Any]:
        """Returns the text of the predicates, which `run_queries` replaces with their results."""
        text = self.snapshot.values[column.name][probe_row]
        sql_type = self.sql_types[column.name]
        if text is None:
            probe = "null"
        elif sql_type == "binary":
            probe = f"x'{text}'"
        else:
            probe = f"cast(cast(x'{text.encode().hex()}' as string) as {sql_type})"
        predicates = column.list_predicates(probe, lambda value: f"cast({value} as {sql_type})")
        return {
            f"predicate {index} ({operator})": f"`{column.name}` {operator} {literal}"
            for index, (operator, literal) in enumerate(predicates)
        }

    def run_queries(self, columns: Sequence[QueryColumn]) -> Snapshot:
        """Runs all predicates as one job, with one scan for each.

        Spark answers neither aggregates nor ORDER BY from statistics, so they are not run.
        """
        snapshot = super().run_queries(columns)
        descriptions = list(snapshot.query_results)
        self.frame.createOrReplaceTempView(self.VIEW_NAME)
        scans = [
            f"select {index}, id from {self.VIEW_NAME} where {predicate}"
            for index, predicate in enumerate(snapshot.query_results.values())
        ]
        rows = get_spark_session().sql(" union all ".join(scans)).coalesce(1).collect()
        snapshot.query_results = {description: [] for description in descriptions}
        for index, row_id in sorted(rows):
            snapshot.query_results[descriptions[index]].append(row_id)
        return snapshot
