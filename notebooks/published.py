"""Opens a lake's published Parquet files in DuckDB. vulnlake itself is not needed."""

import os

import duckdb
from matplotlib import pyplot

SEVERITY_COLOURS = {"critical": "#a3192e", "high": "#e2672f", "medium": "#efbd55", "low": "#8fb0cf"}
pyplot.rcParams.update({"figure.figsize": (7.5, 3.2), "axes.spines.top": False, "axes.spines.right": False})
pyplot.rcParams["date.converter"] = "concise"


def connect(*tables: str) -> duckdb.DuckDBPyConnection:
    """These tables of the lake at $VULNLAKE_LAKE, or else of the one beside this folder."""
    lake, connection = os.environ.get("VULNLAKE_LAKE", "../lake"), duckdb.connect()
    connection.execute("set TimeZone = 'UTC'")
    for table in tables:
        connection.read_parquet(f"{lake}/published/{table}/data.parquet").create_view(table)
    return connection
