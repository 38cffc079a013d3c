"""Fixtures, and the rules for skipping: only Spark may be missing, and not with `--no-skip`."""

import functools
import os
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import ThreadPoolExecutor

import pytest

pytest.register_assert_rewrite("comparison", "snapshot")

from cases import CASES
from engines import HAS_SPARK
from workspace import CaseWorkspace


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--no-skip", action="store_true", help="treat a skipped test as a failure")


def pytest_configure() -> None:
    command = os.environ.get("PARQTUNE")
    if command is None or not os.access(command, os.X_OK):
        raise pytest.UsageError(f"PARQTUNE must be the path of the parqtune command, got {command}")


def pytest_runtest_setup(item: pytest.Item) -> None:
    if item.get_closest_marker("spark") and not HAS_SPARK:
        pytest.skip("Spark as a writer or reader: pyspark is not installed")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(
    item: pytest.Item,
) -> Generator[None, pytest.TestReport, pytest.TestReport]:
    report = yield
    if report.skipped and item.config.getoption("--no-skip"):
        report.outcome = "failed"
        report.longrepr = f"skipped despite --no-skip: {report.longrepr}"
    return report


@pytest.fixture(scope="session")
def get_workspace(
    tmp_path_factory: pytest.TempPathFactory,
) -> Iterator[Callable[[str], CaseWorkspace]]:
    spark_executor = ThreadPoolExecutor(1)

    @functools.cache
    def create_workspace(case_name: str) -> CaseWorkspace:
        return CaseWorkspace(CASES[case_name], tmp_path_factory.mktemp(case_name), spark_executor)

    yield create_workspace
    spark_executor.shutdown(cancel_futures=True)


@pytest.fixture
def workspace(get_workspace: Callable[[str], CaseWorkspace], case_name: str) -> CaseWorkspace:
    return get_workspace(case_name)
