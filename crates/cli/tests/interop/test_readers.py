"""Every reader sees the same table in the output of a rewrite as in its input."""

from collections.abc import Callable

import pytest

from cases.base import Part
from comparison import assert_same_table
from engines import HAS_SPARK
from limitations import UNQUERYABLE_COLUMNS, UNREADABLE_INPUTS
from parameters import parametrize_cases, parametrize_cases_and_readers
from reading import ReadFailure
from workspace import CaseWorkspace, Operation


@pytest.fixture(scope="module", autouse=True)
def start_spark_reads(
    request: pytest.FixtureRequest, get_workspace: Callable[[str], CaseWorkspace]
) -> None:
    """Queues Spark's reads, which take the most time, so that they overlap the other readers'."""
    if not HAS_SPARK:
        return
    for item in request.session.items:
        parameters = item.callspec.params if hasattr(item, "callspec") else {}
        if parameters.get("reader_name") == "spark" and "operation" in parameters:
            workspace = get_workspace(parameters["case_name"])
            workspace.start_reading("spark", workspace.get_input(parameters["operation"]))
            output = workspace.try_rewrite(parameters["operation"])
            if not isinstance(output, AssertionError):
                workspace.start_reading("spark", output)


@pytest.mark.parametrize("operation", Operation)
@parametrize_cases_and_readers(readable=True)
def test_reader_sees_the_same_table(
    workspace: CaseWorkspace, reader_name: str, operation: Operation
) -> None:
    expected = workspace.get_snapshot(reader_name, workspace.get_input(operation))
    unqueryable_columns = UNQUERYABLE_COLUMNS.get((workspace.case.name, reader_name), set())
    assert set(expected.query_errors) == unqueryable_columns, expected.query_errors
    assert expected.get_ids(), "the reader returned no rows of the input"

    actual = workspace.get_snapshot(reader_name, workspace.get_output(operation))
    assert_same_table(workspace.case, actual, expected, operation == Operation.MERGE)


@parametrize_cases_and_readers(readable=False)
def test_input_listed_as_unreadable_is_unreadable(
    workspace: CaseWorkspace, reader_name: str
) -> None:
    result = workspace.start_reading(reader_name, workspace.input_directory).result()
    reason = UNREADABLE_INPUTS[workspace.case.name][reader_name]
    assert isinstance(result, ReadFailure), f"remove the limitation {reason!r}"


@pytest.mark.parametrize("operation", [Operation.COPY, Operation.SORT, Operation.SPLIT])
@parametrize_cases(["fastparquet_boolean_categories"])
def test_fastparquet_reads_the_written_booleans_from_the_output_only(
    workspace: CaseWorkspace, operation: Operation
) -> None:
    """The input is in `MISREAD_INPUTS`, so the reference is the list that was written."""
    written = Part(0, workspace.input_directory).distribute_values([False, True])
    expected = dict(enumerate(map(repr, written)))
    misread = workspace.get_snapshot("fastparquet", workspace.first_file)
    assert misread.key_by_id(misread.values["answer"]) != expected
    actual = workspace.get_snapshot("fastparquet", workspace.get_output(operation))
    assert actual.key_by_id(actual.values["answer"]) == expected
