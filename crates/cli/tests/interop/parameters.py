"""Test parameters, with the `spark` marker on those that need Spark."""

from collections.abc import Iterable

import pytest

from cases import CASES
from limitations import MISREAD_INPUTS, is_readable
from readers import READERS


def mark_spark(case_name: str, *reader_names: str) -> list[pytest.MarkDecorator]:
    needs_spark = CASES[case_name].writer == "spark" or "spark" in reader_names
    return [pytest.mark.spark] if needs_spark else []


def parametrize_cases(case_names: Iterable[str] = CASES) -> pytest.MarkDecorator:
    parameters = [pytest.param(name, marks=mark_spark(name)) for name in case_names]
    return pytest.mark.parametrize("case_name", parameters)


def parametrize_cases_and_readers(readable: bool) -> pytest.MarkDecorator:
    """Selects the pairs in which the reader can, or cannot, read the input of the case."""
    parameters = [
        pytest.param(case_name, reader_name, marks=mark_spark(case_name, reader_name))
        for reader_name in READERS
        for case_name in CASES
        if is_readable(case_name, reader_name) == readable
        and (case_name, reader_name) not in MISREAD_INPUTS
    ]
    return pytest.mark.parametrize(("case_name", "reader_name"), parameters)
