"""Reads any tool's output with DuckDB, to tell whether two outputs hold the same rows."""

from pathlib import Path

import duckdb

from query import Query, Type

TYPES = {"int": "INTEGER", "decimal": "DECIMAL(9, 2)", "text": "VARCHAR", "time": "TIMESTAMP"}


def duckdb_table(path: Path, schema: dict[str, Type]) -> str:
    if path.suffix == ".parquet":
        return f"read_parquet('{path}')"
    files = path / "part-*" if path.is_dir() else path
    columns = {name: TYPES[kind] for name, kind in schema.items()}
    return f"read_csv('{files}', header = true, auto_detect = false, columns = {columns})"


def digest(query: Query) -> str:
    """The count and the sum of the rows' hashes: blind to order, quoting and a typed cell's spelling."""
    names = query.output_columns if query.is_parquet else header(query.output)
    # Some tools write each side's key, under the same name.
    unique = [f"{name}_again" if name in names[:index] else name for index, name in enumerate(names)]
    table = duckdb_table(query.output, {name: query.types.get(name, "text") for name in unique})
    cells = ", ".join(f"{name}::{TYPES[query.types.get(name, 'text')]}" for name in query.output_columns)
    with connect() as db:
        [(rows, total)] = db.sql(f"SELECT count(*), coalesce(sum(hash({cells})), 0) FROM {table}").fetchall()
    return f"{rows}:{total % (1 << 64):016x}"


def header(output: Path) -> list[str]:
    with (min(output.glob("part-*")) if output.is_dir() else output).open() as file:
        return file.readline().strip().replace('"', "").split(",")


def connect() -> duckdb.DuckDBPyConnection:
    db = duckdb.connect()
    db.execute("SET enable_progress_bar = false")
    return db
