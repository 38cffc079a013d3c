"""Runs a reader on a path of a case, where a crash of the reader cannot end the test run."""

import multiprocessing
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from dataclasses import dataclass
from pathlib import Path

from cases import Case
from readers import READERS
from readers.base import READER_ERRORS, QueryColumn
from snapshot import Snapshot

FORK_SERVER = multiprocessing.get_context("forkserver")
FORK_SERVER.set_forkserver_preload(["reading"])


@dataclass(frozen=True)
class ReadFailure:
    message: str


def read_in_process(
    reader_name: str, path: Path, columns: list[QueryColumn], is_input: bool
) -> Snapshot | ReadFailure:
    reader_class = READERS[reader_name]
    try:
        reader = reader_class.open_input(path) if is_input else reader_class(path)
        return reader.run_queries(columns)
    except READER_ERRORS as error:
        return ReadFailure(f"{type(error).__name__}: {str(error)[:1000]}")


def read_snapshot(
    reader_name: str, case: Case, path: Path, is_input: bool = False
) -> Snapshot | ReadFailure:
    columns = [QueryColumn(name, is_float=False) for name in ("key", *case.query_columns)]
    columns += [QueryColumn(name, is_float=True) for name in case.float_columns]
    if reader_name != "fastparquet":
        return read_in_process(reader_name, path, columns, is_input)
    # fastparquet's decoders check no bounds, so a page that they misread corrupts memory.
    with ProcessPoolExecutor(1, FORK_SERVER) as executor:
        try:
            return executor.submit(read_in_process, reader_name, path, columns, is_input).result()
        except BrokenProcessPool:
            return ReadFailure("the reader's process crashed")
