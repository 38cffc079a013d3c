"""The inputs and outputs of each case, written on first use and shared by all tests."""

import functools
from concurrent.futures import Future, ThreadPoolExecutor
from enum import StrEnum
from pathlib import Path

import pytest

from cases import Case
from command import list_data_files, run_parqtune
from reading import ReadFailure, read_snapshot
from snapshot import Snapshot

#: Gives several row groups and a short last one, with boundaries inside the runs of values.
SMALL_ROW_GROUPS = ("--row-group-rows", "64")
#: Gives readers a page index to skip pages with.
SMALL_PAGES = ("--page-rows", "24")
MIN_FILE_SIZE = 4096


class Operation(StrEnum):
    COPY = "copy"
    SORT = "sort"
    SPLIT = "split"
    MERGE = "merge"


class CaseWorkspace:
    def __init__(self, case: Case, directory: Path, spark_executor: ThreadPoolExecutor) -> None:
        self.case = case
        self.directory = directory
        self.input_directory = directory / "input"
        self.spark_executor = spark_executor
        self.outputs: dict[Operation, Path | AssertionError] = {}
        self.snapshots: dict[tuple[str, Path], Future[Snapshot | ReadFailure]] = {}
        case.write_directory(self.input_directory)

    @functools.cached_property
    def first_file(self) -> Path:
        return list_data_files(self.input_directory)[0]

    def get_input(self, operation: Operation) -> Path:
        if operation == Operation.MERGE or self.case.is_partitioned:
            return self.input_directory
        return self.first_file

    def get_output(self, operation: Operation) -> Path:
        """Returns the output of `operation`, or raises the error of its rewrite."""
        __tracebackhide__ = True
        output = self.try_rewrite(operation)
        if isinstance(output, AssertionError):
            raise output.with_traceback(None)
        return output

    def try_rewrite(self, operation: Operation) -> Path | AssertionError:
        if operation not in self.outputs:
            try:
                self.outputs[operation] = self.run_rewrite(operation)
            except AssertionError as error:
                self.outputs[operation] = error
        return self.outputs[operation]

    def run_rewrite(self, operation: Operation) -> Path:
        flags: list[str] = []
        if operation == Operation.SORT:
            flags = ["--sort", "key", *SMALL_ROW_GROUPS, *SMALL_PAGES]
        elif operation == Operation.SPLIT:
            sorted_files = list_data_files(self.get_output(Operation.SORT))
            file_size = min(file.stat().st_size for file in sorted_files) * 3 // 5
            flags = ["--file-size", str(max(file_size, MIN_FILE_SIZE)), *SMALL_ROW_GROUPS]
        if operation == Operation.SPLIT or self.case.is_partitioned:
            output = self.directory / operation
            output.mkdir()
        else:
            output = self.directory / f"{operation}.parquet"
        run_parqtune("rewrite", self.get_input(operation), "-o", output, *flags)
        return output

    def start_reading(self, reader_name: str, path: Path) -> Future[Snapshot | ReadFailure]:
        """Reads `path` once for each reader. Spark reads in the background, on the other core."""
        if (reader_name, path) not in self.snapshots:
            arguments = (reader_name, self.case, path, path.is_relative_to(self.input_directory))
            future: Future[Snapshot | ReadFailure]
            if reader_name == "spark":
                future = self.spark_executor.submit(read_snapshot, *arguments)
            else:
                future = Future()
                future.set_result(read_snapshot(*arguments))
            self.snapshots[reader_name, path] = future
        return self.snapshots[reader_name, path]

    def get_snapshot(self, reader_name: str, path: Path) -> Snapshot:
        __tracebackhide__ = True
        result = self.start_reading(reader_name, path).result()
        if isinstance(result, ReadFailure):
            pytest.fail(f"{reader_name} cannot read {path}: {result.message}", pytrace=False)
        return result
