"""Runs one query on one of the engines that are Python packages, each with its fastest known settings.

Usage: `engines.py ENGINE QUERY.pickle`. Each function imports its engine, yields, then does the work; only
what follows the `yield` is timed. The pause is a handshake with `measure.py`.
"""

import json
import os
import pickle
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from query import Query

MIB = 1 << 20


def duckdb(query: Query) -> Iterator[None]:
    import duckdb

    from digest import duckdb_table

    db = duckdb.connect()
    db.execute(f"SET memory_limit = '{query.memory_mib}MiB'; SET temp_directory = '{query.tmp}'")
    db.execute("SET preserve_insertion_order = false; SET enable_progress_bar = false")
    yield
    tables = [duckdb_table(path, query.schema(index)) for index, path in enumerate(query.inputs)]
    db.execute(f"COPY ({query.sql(tables)}) TO '{query.output}'")


def polars(query: Query) -> Iterator[None]:
    os.environ["POLARS_OOC_MEMORY_BUDGET_MB"] = str(query.memory_mib)
    os.environ["POLARS_OOC_SPILL_DIR"] = str(query.tmp)
    import polars as pl

    types = {"int": pl.Int32(), "decimal": pl.Float64(), "text": pl.String(), "time": pl.Datetime()}

    def scan(index: int) -> pl.LazyFrame:
        if query.is_parquet:
            return pl.scan_parquet(query.inputs[index])
        schema = {name: types[kind] for name, kind in query.schema(index).items()}
        frame = pl.scan_csv(query.inputs[index], schema=schema)
        return frame.set_sorted(query.keys[0]) if query.presorted else frame

    yield
    if query.as_of:
        left, right = query.as_of
        pairs = (
            scan(0)
            .sort(left)
            .join_asof(
                scan(1).sort(right), left_on=left, right_on=right, by=query.keys, check_sortedness=False
            )
        )
        frame = pairs.drop_nulls(right)
    else:
        frame, *held = map(scan, query.largest_first())
        for other in held:
            frame = frame.join(other, on=query.keys, maintain_order="none", build_side="force_right")
    frame = frame.select(query.output_columns)
    if query.is_parquet:
        frame.sink_parquet(query.output, compression="snappy", maintain_order=False, engine="streaming")
    else:
        frame.sink_csv(query.output, maintain_order=False, engine="streaming")


def datafusion(query: Query) -> Iterator[None]:
    import datafusion as df
    import pyarrow as pa

    types = {"int": pa.int32(), "decimal": pa.float64(), "text": pa.string(), "time": pa.timestamp("s")}
    # Its hash join can't spill, so it serves only where the smaller inputs are sure to fit.
    held_bytes = sum(query.inputs[index].stat().st_size for index in query.largest_first()[1:])
    hashed = held_bytes * 4 < query.memory_mib * MIB and query.inputs[0].suffix == ".csv"
    config = df.SessionConfig().set("datafusion.optimizer.prefer_hash_join", str(hashed).lower())
    config = config.set("datafusion.optimizer.prefer_existing_sort", "true")
    runtime = df.RuntimeEnvBuilder().with_disk_manager_specified(query.tmp)
    context = df.SessionContext(config, runtime.with_fair_spill_pool(query.memory_mib * MIB))
    yield
    tables = [f"input{index}" for index in range(len(query.inputs))]
    for index, (table, path) in enumerate(zip(tables, query.inputs, strict=True)):
        if query.is_parquet:
            context.register_parquet(table, path)
            continue
        options = df.CsvReadOptions(
            schema=pa.schema({name: types[kind] for name, kind in query.schema(index).items()}),
            file_extension=path.suffix,
            file_compression_type={".gz": "gzip", ".zst": "zstd"}.get(path.suffix, ""),
            file_sort_order=[[df.col(key).sort() for key in query.keys]] if query.presorted else None,
            newlines_in_values=query.multiline,
        )
        context.register_csv(table, path, options=options)
    stored = "PARQUET OPTIONS ('format.compression' 'snappy')" if query.is_parquet else "CSV"
    select = query.sql(tables, holds_first=True)
    context.sql(f"COPY ({select}) TO '{query.output}' STORED AS {stored}").collect()


def clickhouse(query: Query) -> Iterator[None]:
    from chdb import session

    types = {"int": "Int32", "decimal": "Decimal(9, 2)", "text": "String", "time": "DateTime"}
    form = "Parquet" if query.is_parquet else "CSVWithNames"
    settings = {
        "max_bytes_before_external_join": query.memory_mib * MIB,
        "max_bytes_before_external_sort": query.memory_mib * MIB,
        "temporary_files_codec": "NONE",
        "output_format_parquet_compression_method": "snappy",
    }
    db = session.Session(str(query.tmp))
    for name, value in settings.items():
        db.query(f"SET {name} = {value!r}")

    def table(index: int) -> str:
        structure = ", ".join(f"{name} {types[kind]}" for name, kind in query.schema(index).items())
        return f"file('{query.inputs[index]}', {form}, '{structure}')"

    yield
    select = query.sql([table(index) for index in range(len(query.inputs))])
    db.query(f"INSERT INTO FUNCTION file('{query.output}', {form}) {select}")


ENGINES: dict[str, Callable[[Query], Iterator[None]]] = {
    engine.__name__: engine for engine in (duckdb, polars, datafusion, clickhouse)
}


def main() -> None:
    steps = ENGINES[sys.argv[1]](pickle.loads(Path(sys.argv[2]).read_bytes()))
    next(steps)
    print("ready", flush=True)
    input()
    wall, cpu = time.perf_counter(), time.process_time()
    next(steps, None)
    print(json.dumps([time.perf_counter() - wall, time.process_time() - cpu]), flush=True)


if __name__ == "__main__":
    main()
