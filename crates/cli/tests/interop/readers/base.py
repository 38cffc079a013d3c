"""The interface of a reader, and the queries that every reader runs."""

import operator
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl

from snapshot import Snapshot

#: Polars reports a panic with an exception that is not an `Exception`.
READER_ERRORS = (Exception, pl.exceptions.PanicException)

OPERATORS: dict[str, Callable[[Any, Any], Any]] = {
    "=": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    ">": operator.gt,
}
TOP_ROW_COUNT = 4


@dataclass(frozen=True)
class QueryColumn:
    name: str
    is_float: bool

    def list_predicates(self, probe: Any, convert: Callable[[float], Any]) -> list[tuple[str, Any]]:
        """Returns the operator and literal of each predicate on this column.

        `probe` is a value of the column, and `convert` makes a literal of a float. The float
        predicates are those that bounds answer wrongly if they ignore NaN or the sign of zero.
        """
        predicates = [("=", probe), (">", probe)]
        if self.is_float:
            predicates += [("=", convert(0.0)), ("!=", convert(1.5)), (">", convert(1000.0))]
        return predicates


class Reader(ABC):
    """One library's view of one file or directory. The constructor reads all rows."""

    snapshot: Snapshot

    def __init__(self, path: Path) -> None:
        self.path = path

    @classmethod
    def open_input(cls, path: Path) -> "Reader":
        """Reads `path` as the reference for a rewrite of it."""
        return cls(path)

    @abstractmethod
    def query_column(self, column: QueryColumn, probe_row: int) -> dict[str, Any]:
        """Runs queries against the files, so that statistics and bloom filters apply."""

    def run_queries(self, columns: Sequence[QueryColumn]) -> Snapshot:
        """Returns the snapshot with the query results or the error of each of `columns`."""
        for column in columns:
            try:
                probe_row = self.snapshot.find_probe_row(column.name) or 0
                for query, result in self.query_column(column, probe_row).items():
                    self.snapshot.query_results[f"{column.name}: {query}"] = result
            except READER_ERRORS as error:
                self.snapshot.query_errors[column.name] = repr(error)
        return self.snapshot


def get_glob(path: Path) -> str:
    """Returns a pattern for the data files of `path`, without sidecars such as `_SUCCESS`."""
    return str(path) if path.is_file() else f"{path}/**/*.parquet"


def is_partitioned(path: Path) -> bool:
    return any(path.glob("*=*"))
