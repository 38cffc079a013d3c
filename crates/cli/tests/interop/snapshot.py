"""What one reader returns for one file or directory, in a form that can be compared."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

MAX_VALUE_LENGTH = 300


@dataclass
class Snapshot:
    #: Each column's type in the reader's own terms, in column order.
    types: dict[str, str]
    #: Each column's values, in the order in which the reader returned the rows.
    values: dict[str, list[Any]]
    #: The categories of each dictionary-encoded column or nested field, in order.
    categories: dict[str, list[Any]] = field(default_factory=dict)
    #: Table-level properties, such as schema metadata or `DataFrame.attrs`.
    metadata: dict[str, Any] = field(default_factory=dict)
    #: The label of each row, for a reader that has an index.
    index: list[Any] | None = None
    #: The result of each query, by its description.
    query_results: dict[str, Any] = field(default_factory=dict)
    #: The error of each column that the reader could not query.
    query_errors: dict[str, str] = field(default_factory=dict)

    def get_ids(self) -> list[int]:
        return [int(value) for value in self.values["id"]]

    def key_by_id(self, values: Sequence[Any]) -> dict[int, Any]:
        """Returns `values`, which has one element for each row, keyed by the column `id`."""
        return dict(zip(self.get_ids(), values, strict=True))

    def find_probe_row(self, column: str) -> int | None:
        """Returns the index of the row with the smallest `id` whose `column` is not null."""
        ids = self.get_ids()
        rows = [row for row, value in enumerate(self.values[column]) if value is not None]
        return min(rows, key=ids.__getitem__, default=None)


def assert_same_entries(
    subject: str, actual: Mapping[Any, Any], expected: Mapping[Any, Any]
) -> None:
    """Asserts that two mappings are equal, and reports only the first differences."""
    __tracebackhide__ = True
    differences = []
    for key in {**expected, **actual}:
        expected_value = expected.get(key, "<absent>")
        actual_value = actual.get(key, "<absent>")
        if actual_value != expected_value:
            differences.append(
                f"{key!r}: expected {repr(expected_value)[:MAX_VALUE_LENGTH]}, "
                f"got {repr(actual_value)[:MAX_VALUE_LENGTH]}"
            )
    if differences:
        raise AssertionError(
            f"{subject}: {len(differences)} differences: " + "\n".join(differences[:3])
        )


def assert_same_values(actual: Snapshot, expected: Snapshot) -> None:
    """Asserts that `actual` has the rows of `expected` in its columns, in any row order."""
    __tracebackhide__ = True
    assert sorted(actual.get_ids()) == sorted(expected.get_ids())
    for column, values in expected.values.items():
        assert_same_entries(
            f"values of column {column!r} by id",
            actual.key_by_id(actual.values[column]),
            expected.key_by_id(values),
        )


def convert_array(array: pa.Array, path: str, categories: dict[str, list[Any]]) -> list[Any]:
    """Converts `array` to Python values that are equal only if the Arrow values are identical.

    Temporal values become integers, and floats become text, which distinguishes the zeros and
    makes NaN equal to itself. New dictionary values are appended to `categories[path]`.
    """
    data_type = array.type
    if isinstance(data_type, pa.BaseExtensionType):
        return convert_array(array.storage, path, categories)
    if pa.types.is_dictionary(data_type):
        dictionary = convert_array(array.dictionary, path, categories)
        categories[path] = list(dict.fromkeys(categories.get(path, []) + dictionary))
        return [None if index is None else dictionary[index] for index in array.indices.to_pylist()]
    if pa.types.is_struct(data_type):
        names = [child.name for child in data_type]
        children = [
            convert_array(child, f"{path}.{name}", categories)
            for name, child in zip(names, array.flatten(), strict=True)
        ]
        return [
            dict(zip(names, row, strict=True)) if is_valid else None
            for is_valid, *row in zip(array.is_valid().to_pylist(), *children, strict=True)
        ]
    if pa.types.is_map(data_type):
        entry_type = pa.struct([data_type.key_field, data_type.item_field])
        list_type = pa.list_(pa.field("entries", entry_type, nullable=False))
        return convert_array(array.cast(list_type), path, categories)
    if pa.types.is_nested(data_type):
        elements = iter(convert_array(array.flatten(), f"{path}[]", categories))
        return [
            None if length is None else [next(elements) for _ in range(length)]
            for length in pc.list_value_length(array).to_pylist()
        ]
    if pa.types.is_floating(data_type):
        return [None if value is None else repr(value) for value in array.to_pylist()]
    if pa.types.is_temporal(data_type) and not pa.types.is_interval(data_type):
        return array.view(pa.int32() if data_type.bit_width == 32 else pa.int64()).to_pylist()
    return array.to_pylist()


def snapshot_arrow_table(table: pa.Table) -> Snapshot:
    snapshot = Snapshot(types={}, values={})
    for column_field, column in zip(table.schema, table.columns, strict=True):
        name = column_field.name
        nullability = "" if column_field.nullable else " not null"
        field_metadata = sorted((column_field.metadata or {}).items())
        snapshot.types[name] = f"{column_field.type}{nullability} {field_metadata}"
        snapshot.values[name] = []
        for chunk in column.chunks:
            snapshot.values[name] += convert_array(chunk, name, snapshot.categories)
    return snapshot
