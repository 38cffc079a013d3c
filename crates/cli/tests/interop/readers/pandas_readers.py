"""The readers that return a pandas DataFrame: pandas with pyarrow, and fastparquet."""

import math
from abc import abstractmethod
from pathlib import Path
from typing import Any

import fastparquet
import numpy as np
import pandas as pd
from pandas.api.types import union_categoricals

from command import list_data_files
from readers.base import QueryColumn, Reader, is_partitioned
from snapshot import Snapshot

Filters = list[tuple[str, str, Any]]


def describe_dtype(dtype: Any) -> str:
    if isinstance(dtype, pd.CategoricalDtype):
        return f"category[{dtype.categories.dtype!r}, ordered={dtype.ordered}]"
    return repr(dtype)


def convert_nested_value(value: Any) -> Any:
    """Makes nested numbers comparable: pandas gives floats for integers in a batch with nulls."""
    if isinstance(value, dict):
        return {key: convert_nested_value(item) for key, item in value.items()}
    if isinstance(value, list | tuple | np.ndarray):
        return [convert_nested_value(item) for item in value]
    if isinstance(value, float | np.floating):
        return None if math.isnan(value) else float(value)
    return value


def convert_value(value: Any) -> Any:
    is_nested = isinstance(value, dict | list | np.ndarray)
    return convert_nested_value(value) if is_nested else repr(value)


def convert_values(values: pd.Series | pd.Index) -> list[Any]:
    return [
        None if is_missing else convert_value(value)
        for value, is_missing in zip(values.tolist(), values.isna().tolist(), strict=True)
    ]


def snapshot_frame(frame: pd.DataFrame) -> Snapshot:
    snapshot = Snapshot(types={}, values={})
    for label, series in frame.items():
        name = str(label)
        snapshot.types[name] = describe_dtype(series.dtype)
        snapshot.values[name] = convert_values(series)
        if isinstance(series.dtype, pd.CategoricalDtype):
            snapshot.categories[name] = convert_values(series.cat.categories)
    levels = [frame.index.get_level_values(level) for level in range(frame.index.nlevels)]
    for level in levels:
        if isinstance(level.dtype, pd.CategoricalDtype):
            snapshot.categories[f"index {level.name}"] = convert_values(level.categories)
    snapshot.index = list(zip(*map(convert_values, levels), strict=True))
    snapshot.metadata = {
        "attrs": frame.attrs,
        "index": [(level.name, describe_dtype(level.dtype)) for level in levels],
        "column index": (list(frame.columns.names), describe_dtype(frame.columns.dtype)),
    }
    return snapshot


def concatenate_frames(frames: list[pd.DataFrame]) -> pd.DataFrame:
    """Concatenates `frames`, with categories in order of first appearance."""
    result = pd.concat(frames)
    for name, dtype in frames[0].dtypes.items():
        if isinstance(dtype, pd.CategoricalDtype):
            result[name] = union_categoricals([frame[name] for frame in frames])
    return result


def cast_strings_to_objects(frame: pd.DataFrame) -> pd.DataFrame:
    result = frame.copy()
    if frame.index.dtype == "str":
        result.index = frame.index.astype(object)
    for name, dtype in frame.dtypes.items():
        if dtype == "str":
            result[name] = frame[name].astype(object)
    return result


def find_equal_rows(frame: pd.DataFrame, name: str, value: Any) -> list[int]:
    return frame["id"][(frame[name] == value).fillna(False)].tolist()


class FrameReader(Reader):
    def __init__(self, path: Path, frame: pd.DataFrame | None = None) -> None:
        super().__init__(path)
        self.frame = self.read_frame(path) if frame is None else frame
        self.is_concatenated = frame is not None
        self.snapshot = snapshot_frame(self.frame)

    @staticmethod
    @abstractmethod
    def read_frame(path: Path, filters: Filters | None = None) -> pd.DataFrame:
        """Returns at least the rows that match `filters`."""

    @classmethod
    def open_input(cls, path: Path) -> Reader:
        """Reads the files of a directory one at a time.

        Given the directory, both libraries apply the range index of one file to all rows, and
        fastparquet does the same with the categories. Neither result is what the files hold.
        """
        if path.is_file() or is_partitioned(path):
            return cls(path)
        frames = [cls.read_frame(file) for file in list_data_files(path)]
        return cls(path, concatenate_frames(frames))

    def query_column(self, column: QueryColumn, probe_row: int) -> dict[str, Any]:
        series = self.frame[column.name]
        is_categorical = isinstance(series.dtype, pd.CategoricalDtype)
        results: dict[str, Any] = {}
        probe = series.iloc[probe_row]
        if is_categorical and series.cat.ordered:
            results["min, max"] = (series.min(), series.max())
            results["greater"] = sorted(self.frame["id"][series > probe])
        if self.is_filtered_by(column):
            paths = list_data_files(self.path) if self.is_concatenated else [self.path]
            matching_ids = []
            for path in paths:
                candidates = self.read_frame(path, [(column.name, "==", probe)])
                matching_ids += find_equal_rows(candidates, column.name, probe)
            results["equal"] = sorted(matching_ids)
            if results["equal"] != sorted(find_equal_rows(self.frame, column.name, probe)):
                raise ValueError(f"the filter {column.name} == {probe!r} skipped matching rows")
        return results

    def is_filtered_by(self, column: QueryColumn) -> bool:
        return True


class PandasReader(FrameReader):
    @staticmethod
    def read_frame(path: Path, filters: Filters | None = None) -> pd.DataFrame:
        return pd.read_parquet(path, engine="pyarrow", filters=filters)

    def is_filtered_by(self, column: QueryColumn) -> bool:
        # pandas passes filters to pyarrow, whose reader covers the other columns.
        return column.name == "key"


class FastparquetReader(FrameReader):
    def __init__(self, path: Path, frame: pd.DataFrame | None = None) -> None:
        super().__init__(path, frame)
        # fastparquet returns strings as `str` from PLAIN pages and as `object` from dictionary
        # pages. That difference follows the encoding, which a rewrite chooses.
        self.snapshot = snapshot_frame(cast_strings_to_objects(self.frame))

    @staticmethod
    def read_frame(path: Path, filters: Filters | None = None) -> pd.DataFrame:
        # fastparquet's statistics have no zone, so it compares them only with naive UTC times.
        naive_filters = [
            (name, operator, value.tz_convert(None) if getattr(value, "tz", None) else value)
            for name, operator, value in filters or []
        ]
        return fastparquet.ParquetFile(str(path)).to_pandas(filters=naive_filters)
