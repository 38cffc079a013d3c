"""Inputs whose writer departs from the format in a way that only its own reader expects."""

import pickle
from pathlib import Path

import fastparquet
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from command import run_parqtune


def test_fastparquet_reads_its_lz4_after_a_rewrite(tmp_path: Path) -> None:
    frame = pd.DataFrame({"key": [3, 1, 2] * 100})
    source = tmp_path / "input.parquet"
    output = tmp_path / "output.parquet"
    fastparquet.write(str(source), frame, compression="LZ4")
    run_parqtune("rewrite", source, "-o", output)
    pd.testing.assert_frame_equal(fastparquet.ParquetFile(str(output)).to_pandas(), frame)


def test_binary_metadata_survives_a_change_of_the_embedded_schema(tmp_path: Path) -> None:
    payload = pickle.dumps({"unit": "kg"})
    frame = pd.DataFrame({"key": [3, 1, 2, 0]}, index=pd.RangeIndex(2020, 2024, name="year"))
    sources = [tmp_path / "first.parquet", tmp_path / "second.parquet"]
    for source, rows in zip(sources, [frame[:3], frame[3:]], strict=True):
        table = pa.Table.from_pandas(rows)
        pq.write_table(
            table.replace_schema_metadata({**table.schema.metadata, b"model": payload}), source
        )
    output = tmp_path / "output.parquet"
    run_parqtune("rewrite", *sources, "-o", output, "--sort", "key", "--verify")
    assert pq.read_schema(output).metadata[b"model"] == payload
    pd.testing.assert_frame_equal(pd.read_parquet(output), frame.sort_values("key"))
