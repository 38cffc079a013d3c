"""`parqtune scan` writes the table that pyarrow reads from the same file."""

import base64
import csv
import datetime
from pathlib import Path

import polars as pl
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
import pytest

from cases import CASES
from cases.base import FILE_COUNT, ROW_COUNT
from command import EXIT_ERROR, run_parqtune
from engines import get_duckdb_connection
from limitations import is_readable
from parameters import parametrize_cases
from snapshot import assert_same_entries, assert_same_values, snapshot_arrow_table
from workspace import CaseWorkspace

#: pyarrow returns the stored values of these cases, so their own writers are the references.
UNCONVERTED_CASES = {"duckdb_intervals_and_times", "spark_legacy_calendar"}
SCAN_CASES = [
    name
    for name, case in CASES.items()
    if is_readable(name, "pyarrow") and not case.is_partitioned and name not in UNCONVERTED_CASES
]
CSV_CASES = [
    "duckdb_defaults",
    "duckdb_nan_and_zeros",
    "fastparquet_defaults",
    "pandas_defaults",
    "pandas_nullable_dtypes",
    "pandas_string_categories",
    "pandas_times",
    "polars_defaults",
    "polars_enum_and_categorical",
    "pyarrow_decimal256",
    "pyarrow_decimals",
    "pyarrow_fixed_offset_zone",
    "pyarrow_int96",
    "pyarrow_nan_and_zeros",
    "pyarrow_primitives",
    "pyarrow_rare_primitives",
    "pyarrow_zones_and_units",
    "spark_defaults",
]


def describe_type(data_type: pa.DataType) -> str:
    """Describes `data_type` without the names of list and map children, which have no meaning."""
    if isinstance(data_type, pa.BaseExtensionType):
        return f"{data_type.extension_name}<{describe_type(data_type.storage_type)}>"
    if pa.types.is_struct(data_type):
        children = [f"{child.name}: {describe_type(child.type)}" for child in data_type]
        return f"struct<{', '.join(children)}>"
    if pa.types.is_map(data_type):
        return f"map<{describe_type(data_type.key_type)}, {describe_type(data_type.item_type)}>"
    if pa.types.is_nested(data_type):
        size = getattr(data_type, "list_size", "")
        return f"{type(data_type).__name__}<{describe_type(data_type.value_type)}>{size}"
    return str(data_type)


def describe_schema(schema: pa.Schema) -> dict[str, tuple[str, bool]]:
    return {field.name: (describe_type(field.type), field.nullable) for field in schema}


def read_declared_types(path: Path) -> dict[str, pa.DataType]:
    encoded_schema = (pq.read_metadata(path).metadata or {}).get(b"ARROW:schema")
    if encoded_schema is None:
        return {}
    schema = pa.ipc.read_schema(pa.py_buffer(base64.b64decode(encoded_schema)))
    return {field.name: field.type for field in schema}


def read_reference(workspace: CaseWorkspace) -> pa.Table:
    # Spark's INT96 values have microseconds, and may lie outside the range of nanoseconds.
    int96_unit = "us" if workspace.case.writer == "spark" else None
    table = pq.read_table(workspace.first_file, coerce_int96_timestamp_unit=int96_unit)
    # pyarrow drops the declared zone of an INT96 column.
    for name, declared_type in read_declared_types(workspace.first_file).items():
        if getattr(declared_type, "tz", None) and table[name].type.tz is None:
            index = table.schema.get_field_index(name)
            table = table.set_column(index, name, table[name].cast(declared_type))
    return table


def cast_declared_types(actual: pa.Table, expected: pa.Schema, path: Path) -> pa.Table:
    """Casts each column that has exactly the writer's declared type to the type in `expected`.

    pyarrow does not restore every declared type: it reads date64 as date32, for example.
    """
    for name, declared_type in read_declared_types(path).items():
        field = actual.schema.field(name)
        expected_type = expected.field(name).type
        if (
            describe_type(expected_type)
            != describe_type(field.type)
            == describe_type(declared_type)
        ):
            column = actual[name].cast(expected_type)
            index = actual.schema.get_field_index(name)
            actual = actual.set_column(index, field.with_type(expected_type), column)
    return actual


@pytest.mark.parametrize("extension", ["arrow", "arrows"])
@parametrize_cases(SCAN_CASES)
def test_arrow_output_equals_what_pyarrow_reads(
    workspace: CaseWorkspace, extension: str, tmp_path: Path
) -> None:
    output = tmp_path / f"output.{extension}"
    run_parqtune("scan", workspace.first_file, "-o", output)
    open_reader = pa.ipc.open_file if extension == "arrow" else pa.ipc.open_stream
    actual = open_reader(output).read_all()
    actual.validate(full=True)
    expected = read_reference(workspace)

    assert actual.schema.names == expected.schema.names
    actual = cast_declared_types(actual, expected.schema, workspace.first_file)
    assert_same_entries("types", describe_schema(actual.schema), describe_schema(expected.schema))
    actual_snapshot = snapshot_arrow_table(actual)
    expected_snapshot = snapshot_arrow_table(expected)
    assert actual_snapshot.get_ids() == expected_snapshot.get_ids()
    assert_same_values(actual_snapshot, expected_snapshot)
    assert_same_entries("categories", actual_snapshot.categories, expected_snapshot.categories)
    assert_same_entries("metadata", actual.schema.metadata or {}, expected.schema.metadata or {})
    for field in expected.schema:
        actual_metadata = dict(actual.schema.field(field.name).metadata or {})
        # This key names a Parquet annotation that has no Arrow type, which pyarrow drops.
        actual_metadata.pop(b"parqtune:annotation", None)
        assert_same_entries(f"metadata of {field.name}", actual_metadata, field.metadata or {})


@parametrize_cases(["polars_defaults", "polars_enum_and_categorical", "polars_nested"])
def test_polars_reads_its_own_types_from_arrow_output(
    workspace: CaseWorkspace, tmp_path: Path
) -> None:
    output = tmp_path / "output.arrow"
    run_parqtune("scan", workspace.input_directory, "-o", output)
    actual = pl.read_ipc(output)
    expected = pl.read_parquet(workspace.input_directory)
    assert actual.schema == expected.schema
    assert actual.equals(expected)


@pytest.mark.parametrize("extension", ["arrow", "arrows"])
@parametrize_cases(["pandas_string_categories", "pandas_category_overflow"])
def test_arrow_output_of_a_directory_has_the_merged_categories(
    workspace: CaseWorkspace, extension: str, tmp_path: Path
) -> None:
    output = tmp_path / f"output.{extension}"
    run_parqtune("scan", workspace.input_directory, "-o", output)
    open_reader = pa.ipc.open_file if extension == "arrow" else pa.ipc.open_stream
    actual = snapshot_arrow_table(open_reader(output).read_all())
    expected = workspace.get_snapshot("pyarrow", workspace.input_directory)
    assert_same_values(actual, expected)
    assert_same_entries("categories", actual.categories, expected.categories)


def parse_csv_column(texts: pa.ChunkedArray, data_type: pa.DataType) -> pa.ChunkedArray | pa.Array:
    if pa.types.is_dictionary(data_type) or isinstance(data_type, pa.JsonType):
        return texts
    if pa.types.is_binary(data_type) or pa.types.is_fixed_size_binary(data_type):
        values = [None if text is None else bytes.fromhex(text) for text in texts.to_pylist()]
        return pa.array(values, data_type)
    return texts.cast(data_type)


@parametrize_cases(CSV_CASES)
def test_csv_output_reads_back_to_what_pyarrow_reads(
    workspace: CaseWorkspace, tmp_path: Path
) -> None:
    expected = read_reference(workspace)
    # pyarrow parses no text as a duration or as the null type.
    expected = expected.select(
        [
            field.name
            for field in expected.schema
            if not pa.types.is_duration(field.type) and not pa.types.is_null(field.type)
        ]
    )
    output = tmp_path / "output.csv"
    run_parqtune("scan", workspace.first_file, "-o", output)
    texts = pyarrow.csv.read_csv(
        output,
        parse_options=pyarrow.csv.ParseOptions(newlines_in_values=True),
        convert_options=pyarrow.csv.ConvertOptions(
            column_types=dict.fromkeys(expected.schema.names, pa.string()),
            null_values=[""],
            strings_can_be_null=True,
            quoted_strings_can_be_null=False,
        ),
    )
    actual = pa.table(
        {field.name: parse_csv_column(texts[field.name], field.type) for field in expected.schema}
    )
    assert_same_values(snapshot_arrow_table(actual), snapshot_arrow_table(expected))


@parametrize_cases(
    ["pandas_times", "pyarrow_fixed_offset_zone", "pyarrow_int96", "pyarrow_zones_and_units"]
)
def test_csv_timestamps_have_the_offset_of_their_zone(workspace: CaseWorkspace) -> None:
    expected = read_reference(workspace)
    output = run_parqtune("scan", workspace.first_file, "--format", "csv").stdout
    rows = list(csv.DictReader(output.splitlines()))
    for field in expected.schema:
        if not pa.types.is_timestamp(field.type):
            continue
        for row, value in zip(rows, expected[field.name].to_pylist(), strict=True):
            if value is not None:
                offset = datetime.datetime.fromisoformat(row[field.name]).utcoffset()
                assert offset == value.utcoffset(), f"{field.name}: {row[field.name]}"


@parametrize_cases(["duckdb_intervals_and_times"])
def test_intervals_in_arrow_output_are_what_duckdb_reads(
    workspace: CaseWorkspace, tmp_path: Path
) -> None:
    output = tmp_path / "output.arrow"
    run_parqtune("scan", workspace.first_file, "-o", output)
    expected = get_duckdb_connection().read_parquet(str(workspace.first_file)).to_arrow_table()
    assert pa.ipc.open_file(output).read_all()["span"] == expected["span"]


@parametrize_cases(["spark_legacy_calendar"])
def test_legacy_calendar_dates_are_what_spark_reads_or_an_error(workspace: CaseWorkspace) -> None:
    expected = workspace.get_snapshot("spark", workspace.first_file).values["day"]
    result = run_parqtune(
        "scan",
        workspace.first_file,
        "--select",
        "id, day",
        "--format",
        "csv",
        exit_codes=(0, EXIT_ERROR),
    )
    if result.returncode == 0:
        rows = csv.DictReader(result.stdout.splitlines())
        assert [row["day"] or None for row in rows] == expected
    else:
        assert "org.apache.spark.legacyDateTime" in result.stderr


@parametrize_cases()
def test_scan_reads_every_input(workspace: CaseWorkspace) -> None:
    output = run_parqtune("scan", workspace.input_directory, "--format", "jsonl").stdout
    assert len(output.splitlines()) == FILE_COUNT * ROW_COUNT
