"""Runs one job in DuckDB, Polars, DataFusion or pyarrow, and prints what it used as JSON.

Start-up and imports are not timed. A scan runs once to warm up, and its time includes reading the
footer and collecting the result in Arrow's memory format. A rewrite runs once, as a command would, unless it
is so short that the engine's own start-up would decide it.
"""

import contextlib
import json
import os
import socket
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import date
from decimal import Decimal
from pathlib import Path
from typing import Any


@dataclass
class Job:
    action: str
    engine: str
    threads: int
    path: str
    out: str
    query: str = ""
    select: str = ""
    where: str = ""
    other: str = ""
    order: list[str] = field(default_factory=list)
    codec: str = ""
    memory_mib: int | None = None
    is_presorted: bool = False
    is_interleaved: bool = False


Usage = dict[str, float]
UNTIMED: Usage = {"wall_seconds": 0, "cpu_seconds": 0, "peak_rss_bytes": 0}

# Each does the scan and returns its result, which the second function turns into a pyarrow table.
Scan = tuple[Callable[[], Any], Callable[[Any], Any]]


def duckdb_scans(job: Job) -> list[Scan]:
    import duckdb

    connection = duckdb.connect(config={"threads": job.threads})
    sql = f"select {job.select} from read_parquet(?) where {job.where}"
    return [(lambda: connection.execute(sql, [job.path]).to_arrow_table(), lambda table: table)]


def polars_scans(job: Job) -> list[Scan]:
    import polars as pl

    # Its SQL front end would compare decimals as floats, which no Polars user would write.
    if job.query == "q6":
        predicate = (
            pl.col("l_shipdate").is_between(date(1994, 1, 1), date(1995, 1, 1), closed="left")
            & pl.col("l_discount").is_between(Decimal("0.05"), Decimal("0.07"))
            & (pl.col("l_quantity") < 24)
        )
    else:
        predicate = pl.sql_expr(job.where)
    columns = [name.strip() for name in job.select.split(",")]

    def scan() -> Any:
        return pl.scan_parquet(job.path).filter(predicate).select(columns).collect()

    return [(scan, lambda frame: frame.to_arrow())]


def datafusion_scans(job: Job) -> list[Scan]:
    import pyarrow as pa
    from datafusion import SessionConfig, SessionContext

    def with_pushdown(setting: str) -> Scan:
        config = SessionConfig().with_target_partitions(job.threads)
        for option in ("pushdown_filters", "reorder_filters"):
            config = config.set(f"datafusion.execution.parquet.{option}", setting)
        context = SessionContext(config)
        context.register_parquet("t", job.path)
        # No other side keeps footers between scans.
        context.sql("set datafusion.runtime.metadata_cache_limit = '0K'").collect()
        sql = f"select {job.select} from t where {job.where}"
        return lambda: context.sql(sql).collect(), pa.Table.from_batches

    return [with_pushdown("true"), with_pushdown("false")]


def time_once(run: Callable[[], Any]) -> tuple[Usage, Any]:
    cpu_start, start = time.process_time(), time.perf_counter()
    result = run()
    wall_seconds, cpu_seconds = time.perf_counter() - start, time.process_time() - cpu_start
    # `ru_maxrss` will not do: a child inherits its parent's peak.
    peak = Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]
    usage = {"wall_seconds": wall_seconds, "cpu_seconds": cpu_seconds}
    return {**usage, "peak_rss_bytes": 1024 * int(peak)}, result


def get_median(usages: list[Usage]) -> Usage:
    return sorted(usages, key=lambda usage: usage["wall_seconds"])[len(usages) // 2]


def time_warm(run: Callable[[], Any], out: str | None = None, runs: int = 1) -> tuple[Usage, Any]:
    """The median of `runs` or a tenth of a second, after one to warm up. Each finds no `out`."""
    result = run()
    usages: list[Usage] = []
    while len(usages) < runs or sum(usage["wall_seconds"] for usage in usages) < 0.1:
        del result
        if out:
            Path(out).unlink()
        usage, result = time_once(run)
        usages.append(usage)
    return get_median(usages), result


def time_slice(run: Callable[[], Any], duration_seconds: float) -> Usage:
    """Returns the median usage of the runs in `duration_seconds`, or of one that is longer."""
    usages = [time_once(run)[0]]
    while sum(usage["wall_seconds"] for usage in usages) < duration_seconds:
        usages.append(time_once(run)[0])
    return get_median(usages)


def serve_slices(run: Callable[[], Any]) -> Usage:
    """Times a slice for each line from the socket on standard input, and returns the median.

    `Request::is_interleaved` in `parqtune_measure::protocol` describes the exchange.
    """
    usages = []
    with socket.socket(fileno=os.dup(sys.stdin.fileno())) as connection:
        connection.sendall(b"ready\n")
        for line in connection.makefile():
            usages.append(time_slice(run, float(line)))
            connection.sendall(f"{usages[-1]['wall_seconds']}\n".encode())
    return {**get_median(usages), "peak_rss_bytes": usages[-1]["peak_rss_bytes"]}


def save(table: Any, path: str | Path) -> None:
    import pyarrow as pa

    # A view would drag all of its page into every batch of the file.
    plain = [
        f.with_type(pa.large_string()) if f.type == pa.string_view() else f for f in table.schema
    ]
    table = table.cast(pa.schema(plain))
    with pa.ipc.new_stream(str(path), table.schema) as writer:
        writer.write_table(table, max_chunksize=65536)


def scan(job: Job) -> Usage:
    """Times each way that the engine has, and reports the fastest."""
    engines = {"duckdb": duckdb_scans, "polars": polars_scans, "datafusion": datafusion_scans}
    runs = [(*time_warm(run), run, to_arrow) for run, to_arrow in engines[job.engine](job)]
    usage, result, run, to_arrow = min(runs, key=lambda run: run[0]["wall_seconds"])
    save(to_arrow(result), job.out)
    del runs, result
    return serve_slices(run) if job.is_interleaved else usage


def files(path: str) -> list[str]:
    return sorted(str(file) for file in Path(path).iterdir()) if Path(path).is_dir() else [path]


def quoted(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def identifier(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def order_by(job: Job) -> str:
    return f"order by {', '.join(map(identifier, job.order))}" if job.order else ""


def duckdb_rewrite(job: Job, codec: str, level: str) -> Callable[[], Any]:
    import duckdb

    connection = duckdb.connect(config={"threads": job.threads, "temp_directory": job.out + ".tmp"})
    if job.memory_mib:
        connection.execute(f"set memory_limit = '{job.memory_mib}MiB'")
    options = f"compression {codec}" + (f", compression_level {level}" if level else "")
    sql = f"copy (select * from read_parquet(?) {order_by(job)}) to {quoted(job.out)} ({options})"
    return lambda: connection.execute(sql, [files(job.path)])


def polars_rewrite(job: Job, codec: Any, level: str) -> Callable[[], Any]:
    import polars as pl

    def run() -> None:
        frame = pl.scan_parquet(files(job.path))
        if job.order:
            frame = frame.sort(job.order, nulls_last=True)
        frame.sink_parquet(job.out, compression=codec, compression_level=int(level or 0) or None)

    return run


def datafusion_rewrite(job: Job, codec: str, level: str) -> Callable[[], Any]:
    from datafusion import SessionConfig, SessionContext, col

    # Told that its files are sorted, and given a partition for each, it merges them.
    merges = job.is_presorted and bool(job.order)
    partitions = len(files(job.path)) if merges else job.threads
    context = SessionContext(SessionConfig().with_target_partitions(partitions))
    claim = [[col(identifier(key)).sort(nulls_first=False) for key in job.order]]
    compression = codec + (f"({level})" if level else "")

    def run() -> None:
        context.register_parquet("t", job.path, file_sort_order=claim if merges else None)
        target = f"{quoted(job.out)} stored as parquet options (compression '{compression}')"
        context.sql(f"copy (select * from t {order_by(job)}) to {target}").collect()
        context.deregister_table("t")

    return run


def time_command(run: Callable[[], Any], out: str | None = None) -> tuple[Usage, Any]:
    usage, result = time_once(run)
    return (usage, result) if usage["wall_seconds"] > 0.2 else time_warm(run, out, runs=9)


def rewrite(job: Job) -> Usage:
    engines = {"duckdb": duckdb_rewrite, "polars": polars_rewrite, "datafusion": datafusion_rewrite}
    codec, _, level = job.codec.partition(":")
    return time_command(engines[job.engine](job, codec, level), job.out)[0]


def export(job: Job) -> Usage:
    """Writes every row in the format that `codec` names."""
    import duckdb
    import polars as pl
    import pyarrow as pa

    connection = duckdb.connect(config={"threads": job.threads})

    def in_duckdb() -> None:
        if job.codec == "arrow":
            sql = f"from read_parquet(?) where {job.where or 'true'}"
            rows = connection.execute(sql, [files(job.path)]).to_arrow_reader()
            with pa.ipc.new_stream(job.out, rows.schema) as writer:
                for batch in rows:
                    writer.write_batch(batch)
        else:
            sql = f"copy (from read_parquet(?)) to {quoted(job.out)} (format {job.codec[:4]})"
            connection.execute(sql, [files(job.path)])

    def in_polars() -> None:
        frame = pl.scan_parquet(files(job.path))
        if job.where:
            frame = frame.filter(pl.sql_expr(job.where))
        if job.codec == "arrow":
            frame.sink_ipc(job.out, compression="uncompressed")
        elif job.codec == "csv":
            frame.sink_csv(job.out)
        else:
            frame.sink_ndjson(job.out)

    return time_command({"duckdb": in_duckdb, "polars": in_polars}[job.engine], job.out)[0]


def footers(job: Job) -> Usage:
    import duckdb

    connection = duckdb.connect(config={"threads": job.threads})
    sql = "select path_in_schema, sum(total_compressed_size) from parquet_metadata(?) group by 1"
    usage, rows = time_command(lambda: connection.execute(sql, [files(job.path)]).fetchall())
    Path(job.out).write_text(str(sum(size for _, size in rows)))
    return usage


def verify(job: Job) -> Usage:
    import duckdb
    import pyarrow as pa

    connection = duckdb.connect(config={"threads": job.threads})
    sql = "select sum(hash(t)) from read_parquet(?) t"

    def run() -> list[Any]:
        return [connection.execute(sql, [files(path)]).fetchall() for path in (job.path, job.other)]

    usage, sums = time_warm(run)
    save(pa.table({"result": [sums[0] == sums[1]]}), job.out)
    return serve_slices(run) if job.is_interleaved else usage


def summarize(job: Job) -> Usage:
    import duckdb
    import pyarrow as pa

    connection = duckdb.connect(config={"threads": job.threads})
    sql = f"summarize from read_parquet([{', '.join(map(quoted, files(job.path)))}])"
    usage, table = time_command(lambda: connection.execute(sql).to_arrow_table())
    counts = [f"{column['column_name']} {column['count']}" for column in table.to_pylist()]
    save(pa.table({"result": counts}), job.out)
    return usage


def lookups(job: Job) -> Usage:
    """Runs each query with nothing cached, and saves the bytes read and the rows found in all."""
    import datafusion
    import duckdb

    def in_duckdb(sql: str) -> int:
        connection = duckdb.connect(config={"threads": job.threads})
        sql = sql.replace("from events", f"from {quoted(job.path)}")
        return len(connection.execute(sql).to_arrow_table())

    def in_datafusion(sql: str) -> int:
        config = datafusion.SessionConfig().with_target_partitions(job.threads)
        context = datafusion.SessionContext(config)
        context.register_parquet("events", job.path)
        return sum(len(batch) for batch in context.sql(sql).collect())

    def bytes_read() -> int:
        return int(Path("/proc/self/io").read_text().split()[1])

    run = {"duckdb": in_duckdb, "datafusion": in_datafusion}[job.engine]
    queries = job.query.split(";")
    run(queries[0])
    before = bytes_read()
    usage, rows = time_once(lambda: sum(run(sql) for sql in queries))
    Path(job.out).write_text(json.dumps([bytes_read() - before, rows]))
    return usage


def read(job: Job) -> Usage:
    """Saves what the engine reads from each file in a list, by its number, if it can read it."""
    import duckdb
    import polars as pl
    import pyarrow.parquet as pq

    def in_duckdb(path: str) -> Any:
        sql = "select * from read_parquet(?, hive_partitioning = false)"
        return duckdb.connect().execute(sql, [path]).to_arrow_table()

    readers: dict[str, Callable[[str], Any]] = {
        "pyarrow": lambda path: pq.ParquetFile(path).read(),
        "duckdb": in_duckdb,
        "polars": lambda path: pl.read_parquet(path, hive_partitioning=False).to_arrow(),
    }
    Path(job.out).mkdir()
    for number, path in enumerate(json.loads(Path(job.path).read_text())):
        with contextlib.suppress(Exception, pl.exceptions.PanicException):
            save(readers[job.engine](path), Path(job.out, str(number)))
    return UNTIMED


def copy(job: Job) -> Usage:
    """Writes the file again with the engine's default layout, nullable columns and Snappy."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    table = pq.read_table(job.path)
    types = [(f.name, pa.string() if f.type == pa.string_view() else f.type) for f in table.schema]
    table = table.cast(pa.schema(types))
    if job.engine == "duckdb":
        import duckdb

        duckdb.from_arrow(table).write_parquet(job.out, compression="snappy")
    elif job.engine == "polars":
        import polars as pl

        pl.DataFrame(table).write_parquet(job.out, compression="snappy")
    else:
        pq.write_table(table, job.out, compression="snappy")
    return UNTIMED


def main() -> None:
    job = Job(**json.loads(sys.argv[1]))
    os.environ["POLARS_MAX_THREADS"] = os.environ["TOKIO_WORKER_THREADS"] = str(job.threads)
    actions = (scan, copy, rewrite, export, footers, verify, summarize, lookups, read)
    print(json.dumps({action.__name__: action for action in actions}[job.action](job)))


if __name__ == "__main__":
    main()
