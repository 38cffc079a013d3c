"""The definition of a case, and the seeded rows that every case starts from."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

SEED = 20240229
FILE_COUNT = 2
#: The rows of each input file.
ROW_COUNT = 450

T = TypeVar("T")


@dataclass(frozen=True)
class Part:
    """One of the input files of a case."""

    number: int
    directory: Path

    @property
    def path(self) -> Path:
        return self.directory / f"part-{self.number}.parquet"

    def generate_ranks(self) -> list[int]:
        """Returns the position of each row of this file after a sort by `key`."""
        return np.random.default_rng([SEED, self.number]).permutation(ROW_COUNT).tolist()

    def generate_keys(self) -> dict[str, list[int]]:
        """Returns `id`, which ascends across the files, and `key`, which is unique and shuffled."""
        return {
            "id": list(range(self.number * ROW_COUNT, (self.number + 1) * ROW_COUNT)),
            "key": [rank * FILE_COUNT + self.number for rank in self.generate_ranks()],
        }

    def distribute_values(self, values: Sequence[T]) -> list[T]:
        """Returns a column of `values` in which a sort by `key` makes one run of each value.

        The row groups of a sorted output then have narrow bounds, few of the categories, and in
        some cases nothing but nulls or NaN.
        """
        return [values[rank * len(values) // ROW_COUNT] for rank in self.generate_ranks()]


def distribute_sql_values(*expressions: str) -> str:
    """Returns the SQL equivalent of `Part.distribute_values`, for DuckDB and Spark."""
    run_index = f"floor(key * {len(expressions)} / {ROW_COUNT * FILE_COUNT})"
    branches = [f"when {index} then {value}" for index, value in enumerate(expressions)]
    return f"case {run_index} {' '.join(branches)} end"


@dataclass(frozen=True)
class Case:
    """A table, as one writer stores it in a directory."""

    name: str
    write_part: Callable[[Part], None]
    #: The columns that readers filter and aggregate, besides `key`.
    query_columns: tuple[str, ...] = ()
    #: The same for floating-point columns, which get more queries.
    float_columns: tuple[str, ...] = ()
    #: Whether the pandas index holds labels. Otherwise it is the row number.
    has_index_labels: bool = False
    #: The name of the column in which a rewrite may store a pandas range index.
    range_index_column: str | None = None
    #: Whether the merged categories overflow the dictionary index type of the inputs.
    overflows_dictionary_index: bool = False
    #: Whether the files are in Hive partitions, so that inputs and outputs are directories.
    is_partitioned: bool = False

    @property
    def writer(self) -> str:
        return self.name.partition("_")[0]

    def write_directory(self, directory: Path) -> None:
        directory.mkdir(parents=True)
        for number in range(FILE_COUNT):
            self.write_part(Part(number, directory))


CASES: dict[str, Case] = {}


def register_case(**properties: Any) -> Callable[[Callable[[Part], None]], Callable[[Part], None]]:
    """Registers a function `write_WRITER_SUBJECT` as the case `WRITER_SUBJECT`."""

    def register(write_part: Callable[[Part], None]) -> Callable[[Part], None]:
        name = write_part.__name__.removeprefix("write_")
        CASES[name] = Case(name, write_part, **properties)
        return write_part

    return register
