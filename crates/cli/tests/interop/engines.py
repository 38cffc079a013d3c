"""The DuckDB connection and the Spark session. Neither opens a connection beyond loopback."""

import atexit
import functools
import importlib.util
import os
import shutil
import sys
import tempfile
from typing import TYPE_CHECKING

import duckdb

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

HAS_SPARK = importlib.util.find_spec("pyspark") is not None


@functools.cache
def get_duckdb_connection() -> duckdb.DuckDBPyConnection:
    connection = duckdb.connect(
        config={
            "autoinstall_known_extensions": False,
            "autoload_known_extensions": False,
            "threads": 1,
        }
    )
    connection.execute("set TimeZone = 'UTC'")
    return connection


@functools.cache
def get_spark_session() -> "SparkSession":
    """Starts the one session of the run, with all its files in a temporary directory."""
    from pyspark.sql import SparkSession

    directory = tempfile.mkdtemp(prefix="parqtune-spark-")
    atexit.register(shutil.rmtree, directory, ignore_errors=True)
    os.environ["SPARK_LOCAL_IP"] = "127.0.0.1"
    os.environ["SPARK_LOCAL_HOSTNAME"] = "localhost"
    os.environ["PYSPARK_PYTHON"] = sys.executable
    java_options = f"-XX:TieredStopAtLevel=1 -XX:+UseSerialGC -Djava.io.tmpdir={directory}"
    settings = {
        "spark.driver.host": "127.0.0.1",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.log.level": "OFF",
        "spark.local.dir": directory,
        "spark.sql.warehouse.dir": f"{directory}/warehouse",
        "spark.sql.session.timeZone": "UTC",
        # The tables are small, so compilation and scheduling take more time than execution.
        "spark.driver.extraJavaOptions": java_options,
        "spark.sql.adaptive.enabled": "false",
        "spark.sql.codegen.wholeStage": "false",
        "spark.sql.codegen.factoryMode": "NO_CODEGEN",
        "spark.sql.shuffle.partitions": "1",
        "spark.sql.files.openCostInBytes": "1",
        "spark.sql.ui.explainMode": "simple",
        "spark.broadcast.compress": "false",
        "spark.python.sql.dataFrameDebugging.enabled": "false",
    }
    session = SparkSession.builder.master("local[1]").config(map=settings).getOrCreate()
    atexit.register(session.stop)
    return session
