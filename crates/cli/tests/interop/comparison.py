"""Compares what a reader returns for an output with what it returned for the input."""

import re

from cases import Case
from snapshot import Snapshot, assert_same_entries, assert_same_values


def list_types(snapshot: Snapshot, ignores_index_width: bool) -> list[tuple[str, str]]:
    if not ignores_index_width:
        return list(snapshot.types.items())
    return [(name, re.sub(r"indices=\w+", "", text)) for name, text in snapshot.types.items()]


def assert_same_types(case: Case, actual: Snapshot, expected: Snapshot, is_merge: bool) -> None:
    ignores_index_width = is_merge and case.overflows_dictionary_index
    actual_types = list_types(actual, ignores_index_width)
    # A reader without an index sees a stored range index as one more column.
    if actual.index is None and actual_types[-1][0] == case.range_index_column:
        actual_types.pop()
    expected_types = list_types(expected, ignores_index_width)
    assert_same_entries("types", dict(actual_types), dict(expected_types))
    assert actual_types == expected_types


def assert_same_index(case: Case, actual: Snapshot, expected: Snapshot) -> None:
    if actual.index is None or expected.index is None:
        assert actual.index == expected.index
    elif case.has_index_labels:
        assert_same_entries(
            "index by id", actual.key_by_id(actual.index), expected.key_by_id(expected.index)
        )
    else:
        assert actual.index == [(str(row),) for row in range(len(expected.index))]


def assert_same_table(case: Case, actual: Snapshot, expected: Snapshot, is_merge: bool) -> None:
    assert_same_types(case, actual, expected, is_merge)
    assert_same_values(actual, expected)
    assert_same_entries("categories", actual.categories, expected.categories)
    assert_same_index(case, actual, expected)
    assert_same_entries("metadata", actual.metadata, expected.metadata)
    assert actual.query_errors.keys() <= expected.query_errors.keys(), actual.query_errors
    actual_results = {query: actual.query_results.get(query) for query in expected.query_results}
    assert_same_entries("query results", actual_results, expected.query_results)
