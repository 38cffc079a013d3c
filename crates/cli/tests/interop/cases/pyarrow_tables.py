"""Tables that pyarrow writes."""

import datetime
import json
import math
import struct
import uuid
from collections.abc import Sequence
from decimal import Decimal
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from cases.base import Part, register_case

DICTIONARY = ["zinc", "unused", "iron", "gold"]


def build_array(part: Part, data_type: pa.DataType, values: Sequence[Any]) -> pa.Array:
    return pa.array(part.distribute_values(values), data_type)


def build_table(part: Part, **columns: Any) -> pa.Table:
    return pa.table({**part.generate_keys(), **columns})


def build_dictionary(part: Part, index_type: pa.DataType, is_ordered: bool) -> pa.Array:
    indices = build_array(part, index_type, [3, None, 0, 2])
    return pa.DictionaryArray.from_arrays(indices, DICTIONARY, ordered=is_ordered)


@register_case(query_columns=("unsigned", "long_text", "bytes"))
def write_pyarrow_primitives(part: Part) -> None:
    prefix = "é" * 40
    table = build_table(
        part,
        tiny=build_array(part, pa.int8(), [-128, None, 127]),
        unsigned=build_array(part, pa.uint32(), [2**31, 0, None, 2**32 - 1]),
        long_text=build_array(part, pa.string(), [prefix + "b", prefix + "\U0010ffff", prefix]),
        bytes=build_array(part, pa.binary(), [b"\xff" * 70, b"", None, b"\x80\x01"]),
        large_text=build_array(part, pa.large_string(), ["", None, "x"]),
    )
    annotated = pa.field("id", pa.int64(), False, {"unit": "row", "PARQUET:field_id": "7"})
    schema = table.schema.set(0, annotated).with_metadata({"owner": "analytics", "empty": ""})
    pq.write_table(table.cast(schema), part.path, write_page_index=True, write_page_checksum=True)


@register_case(query_columns=("unsigned", "fixed"))
def write_pyarrow_rare_primitives(part: Part) -> None:
    table = build_table(
        part,
        unsigned=build_array(part, pa.uint64(), [2**63, 0, None, 2**64 - 1]),
        fixed=build_array(part, pa.binary(3), [b"\xff\x01\x01", None, b"abc"]),
        nothing=build_array(part, pa.null(), [None]),
    )
    pq.write_table(table, part.path)


@register_case()
def write_pyarrow_views(part: Part) -> None:
    table = build_table(
        part,
        text=build_array(part, pa.string_view(), ["longer than twelve bytes", None, ""]),
        bytes=build_array(part, pa.binary_view(), [b"\xff" * 13, None, b"a"]),
    )
    pq.write_table(table, part.path)


@register_case()
def write_pyarrow_brotli(part: Part) -> None:
    pq.write_table(build_table(part), part.path, compression="brotli")


@register_case(query_columns=("time",))
def write_pyarrow_fixed_offset_zone(part: Part) -> None:
    times = build_array(part, pa.timestamp("ms", "-03:30"), [-1, None, 1_710_054_000_123])
    pq.write_table(build_table(part, time=times), part.path)


@register_case(query_columns=("millis", "day"))
def write_pyarrow_zones_and_units(part: Part) -> None:
    ticks = [-1, None, 1_710_054_000, 1_730_611_800]
    table = build_table(
        part,
        seconds=build_array(part, pa.timestamp("s", "America/New_York"), ticks),
        millis=build_array(part, pa.timestamp("ms", "Asia/Kathmandu"), ticks),
        micros=build_array(part, pa.timestamp("us"), ticks),
        day=build_array(part, pa.date32(), [-1, None, 19_782]),
        day_millis=build_array(part, pa.date64(), [0, 86_400_000, None]),
        elapsed=build_array(part, pa.duration("s"), ticks),
    )
    pq.write_table(table, part.path)


@register_case(query_columns=("nanos",))
def write_pyarrow_nanoseconds_and_times(part: Part) -> None:
    table = build_table(
        part,
        nanos=build_array(part, pa.timestamp("ns", "Asia/Tokyo"), [2**60 + 1, None, -1]),
        time_seconds=build_array(part, pa.time32("s"), [0, None, 86_399]),
        time_nanos=build_array(part, pa.time64("ns"), [1000, None, 86_399_999_999_000]),
    )
    pq.write_table(table, part.path)


@register_case(query_columns=("zoned",))
def write_pyarrow_int96(part: Part) -> None:
    ticks = [1_704_110_400_123_456_000, None, -1000]
    table = build_table(part, zoned=build_array(part, pa.timestamp("ns", "Asia/Tokyo"), ticks))
    pq.write_table(table, part.path, use_deprecated_int96_timestamps=True)


@register_case(query_columns=("narrow", "wide"))
def write_pyarrow_decimals(part: Part) -> None:
    amounts = [Decimal("-999.99"), None, Decimal("0.01"), Decimal("-0.01"), Decimal("512.00")]
    table = build_table(
        part,
        narrow=build_array(part, pa.decimal128(5, 2), amounts),
        wide=build_array(part, pa.decimal128(38, 10), amounts),
        compact=build_array(part, pa.decimal64(12, 2), amounts),
    )
    pq.write_table(table, part.path)


@register_case(query_columns=("beyond_38_digits",))
def write_pyarrow_decimal256(part: Part) -> None:
    amounts = [Decimal("-" + "9" * 50), None, Decimal("0.5")]
    table = build_table(part, beyond_38_digits=build_array(part, pa.decimal256(60, 4), amounts))
    pq.write_table(table, part.path)


@register_case(float_columns=("half",))
def write_pyarrow_float16(part: Part) -> None:
    halves = build_array(part, pa.float32(), [1.5, None, -2.0, 0.0, 2048.0]).cast(pa.float16())
    pq.write_table(build_table(part, half=halves), part.path)


@register_case(float_columns=("with_nan", "positive_zero", "negative_zero"))
def write_pyarrow_nan_and_zeros(part: Part) -> None:
    """Without bounds on the floats, every reader gives the right answers on the input."""
    table = build_table(
        part,
        with_nan=build_array(part, pa.float64(), [1.5, math.nan, 1.5, None, -math.inf]),
        positive_zero=build_array(part, pa.float64(), [0.0, 3.0]),
        negative_zero=build_array(part, pa.float32(), [-3.0, -0.0]),
    )
    pq.write_table(table, part.path, write_statistics=["id", "key"])


@register_case()
def write_pyarrow_extension_types(part: Part) -> None:
    identifiers = [uuid.UUID(int=1).bytes, None, uuid.UUID(int=2**127 + 5).bytes]
    tensor_type = pa.fixed_shape_tensor(pa.int32(), [2, 2])
    tensors = build_array(part, tensor_type.storage_type, [[1, 2, 3, 4], [5, 6, 7, 8]])
    table = build_table(
        part,
        identifier=build_array(part, pa.uuid(), identifiers),
        document=build_array(part, pa.json_(), ['{"a": 1}', None, "[]"]),
        flag=pa.bool8().wrap_array(build_array(part, pa.int8(), [1, 0, None])),
        tensor=tensor_type.wrap_array(tensors),
    )
    pq.write_table(table, part.path)


@register_case()
def write_pyarrow_nested(part: Part) -> None:
    point_type = pa.struct([("x", pa.float64()), ("time", pa.timestamp("ms", "Europe/Rome"))])
    points = [{"x": -0.0, "time": 5}, None, {"x": None, "time": None}]
    table = build_table(
        part,
        point=build_array(part, point_type, points),
        matrix=build_array(part, pa.list_(pa.list_(pa.int32())), [[[1], [], None], None, []]),
        track=build_array(part, pa.large_list(point_type), [points, [], None]),
        vector=build_array(part, pa.list_(pa.float32(), 3), [[1, 2, 3], [0.5, None, -1]]),
        lookup=build_array(
            part, pa.map_(pa.string(), point_type), [[("b", points[0]), ("a", None)], None, []]
        ),
    )
    pq.write_table(table, part.path)


@register_case(query_columns=("ordered",))
def write_pyarrow_dictionaries(part: Part) -> None:
    table = build_table(
        part,
        ordered=build_dictionary(part, pa.int16(), is_ordered=True),
        unordered=build_dictionary(part, pa.uint8(), is_ordered=False),
    )
    pq.write_table(table, part.path)


@register_case()
def write_pyarrow_nested_dictionaries(part: Part) -> None:
    metals = build_dictionary(part, pa.int32(), is_ordered=True)
    table = build_table(
        part,
        record=pa.StructArray.from_arrays([metals], ["metal"]),
        metals=pa.ListArray.from_arrays(list(range(len(metals) + 1)), metals),
    )
    pq.write_table(table, part.path)


@register_case(query_columns=("counter", "url"))
def write_pyarrow_delta_encodings(part: Part) -> None:
    ids = part.generate_keys()["id"]
    table = build_table(
        part,
        counter=[1_700_000_000_000 + 1_000_003 * row_id for row_id in ids],
        url=[f"https://example.com/items/{row_id:08}" for row_id in ids],
        word=["x" * (row_id % 9) for row_id in ids],
        reading=[20 + row_id / 64 for row_id in ids],
    )
    encodings = {
        "counter": "DELTA_BINARY_PACKED",
        "url": "DELTA_BYTE_ARRAY",
        "word": "DELTA_LENGTH_BYTE_ARRAY",
        "reading": "BYTE_STREAM_SPLIT",
    }
    pq.write_table(
        table,
        part.path,
        use_dictionary=False,
        column_encoding=encodings,
        data_page_version="2.0",
        compression="zstd",
    )


@register_case()
def write_pyarrow_sorting_columns(part: Part) -> None:
    """Each file is sorted by `key`, and their concatenation is not."""
    table = build_table(part).sort_by("key")
    pq.write_table(table, part.path, sorting_columns=[pq.SortingColumn(1)], compression="lz4")


@register_case(query_columns=("text", "small", "day"), float_columns=("ratio",))
def write_pyarrow_bloom_filters(part: Part) -> None:
    table = build_table(
        part,
        text=[f"user-{rank}" for rank in part.generate_ranks()],
        small=build_array(part, pa.int16(), [-7, 300, None]),
        day=part.distribute_values([datetime.date(1960, 1, 1), datetime.date(2024, 2, 29)]),
        ratio=part.distribute_values([-1.0, 0.0, 1.5]),
    )
    options = {name: {"ndv": table.num_rows} for name in table.column_names}
    pq.write_table(table, part.path, bloom_filter_options=options, compression="gzip")


def generate_points(part: Part) -> list[tuple[float, float]]:
    return [(rank / 4 + 100 * part.number, -rank / 8) for rank in part.generate_ranks()]


@register_case()
def write_pyarrow_geoparquet(part: Part) -> None:
    points = generate_points(part)
    xs, ys = zip(*points, strict=True)
    column = {
        "encoding": "WKB",
        "geometry_types": ["Point"],
        "bbox": [min(xs), min(ys), max(xs), max(ys)],
    }
    geo = {"version": "1.1.0", "primary_column": "geometry", "columns": {"geometry": column}}
    table = build_table(part, geometry=[struct.pack("<BIdd", 1, 1, x, y) for x, y in points])
    pq.write_table(table.replace_schema_metadata({"geo": json.dumps(geo)}), part.path)
