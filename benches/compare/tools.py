"""The tools under comparison, and the command line that makes each run a query."""

import importlib.metadata
import pickle
import re
import shlex
import shutil
import subprocess
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from install import HERE
from measure import Command
from query import Query

SPARK_MASTER = "local-cluster[2,1,1024]"


@dataclass(frozen=True)
class Peer:
    title: str
    command: Callable[[Query], Command]
    program: str
    """What must be on the PATH."""
    package: str | None = None

    def is_installed(self) -> bool:
        return shutil.which(self.program) is not None

    def version(self) -> str:
        return importlib.metadata.version(self.package) if self.package else version_of(self.program)


def version_of(program: str | Path) -> str:
    text = subprocess.run([program, "--version"], capture_output=True, text=True, check=False).stdout
    match = re.search(r"\d+(\.\d+)+", text)
    return match[0] if match else "unknown"


def spilljoin(binary: Path, query: Query, options: Sequence[str]) -> Command:
    argv = [binary, "sort" if query.is_sort else "join", *query.inputs, "-q", "-o"]
    argv.append(f"{query.output}/" if "--spark" in options else query.output)
    argv += ["--memory", f"{query.memory_mib}M", "--tmp-dir", query.tmp, *options]
    if query.keys:
        argv += ["--on", ",".join(query.keys)]
    if query.as_of:
        argv += ["--left-as-of", query.as_of[0], "--right-as-of", query.as_of[1]]
    if query.presorted:
        argv.append("--sorted")
    return Command(argv)


def pickled(query: Query) -> Path:
    path = query.tmp.parent / "query.pickle"
    path.write_bytes(pickle.dumps(query))
    return path


def engine(name: str) -> Callable[[Query], Command]:
    return lambda query: Command([sys.executable, HERE / "engines.py", name, pickled(query)], self_timed=True)


def spark(query: Query) -> Command:
    settings = ["--master", SPARK_MASTER, "--conf", "spark.ui.enabled=false"]
    return Command(["spark-submit", *settings, HERE / "spark_sql.py", pickled(query)])


def gnu(query: Query) -> Command:
    # Whole lines sort faster than `-k1,1`, and in the same order: a comma is less than any byte of a key.
    # `sort` alone must give our order, though: by value, and stable.
    order = "-s -t, -k1,1n" if query.is_sort else ""
    total = sum(path.stat().st_size for path in query.inputs)

    def sort(path: Path) -> str:
        share = max(1, query.memory_mib * path.stat().st_size // total)
        return f"{{ head -n 1; sort {order} -S {share}M; }} < {shlex.quote(str(path))}"

    sorts = [sort(path) for path in query.inputs]
    script = sorts[0] if query.is_sort else f"join -t, --header --nocheck-order <({sorts[0]}) <({sorts[1]})"
    # Without the `wait`, the sorts' CPU time and memory might not be counted.
    return Command(["env", "LC_ALL=C", "bash", "-c", f"{script} > {shlex.quote(str(query.output))} && wait"])


def xsv_or_qsv(program: str) -> Callable[[Query], Command]:
    def command(query: Query) -> Command:
        # Both index the second input in memory.
        large, small = (query.inputs[index] for index in query.largest_first())
        keys = ",".join(query.keys)
        return Command([program, "join", keys, large, keys, small, "-o", query.output])

    return command


def miller(query: Query) -> Command:
    large, small = (query.inputs[index] for index in query.largest_first())
    join = shlex.join(["mlr", "--csv", "join", "-j", ",".join(query.keys), "-f", str(small), str(large)])
    return Command(["bash", "-c", f"exec {join} > {shlex.quote(str(query.output))}"])


PEERS = {
    "datafusion": Peer("DataFusion", engine("datafusion"), sys.executable, "datafusion"),
    "clickhouse": Peer("ClickHouse", engine("clickhouse"), sys.executable, "chdb-core"),
    "polars": Peer("Polars", engine("polars"), sys.executable, "polars"),
    "duckdb": Peer("DuckDB", engine("duckdb"), sys.executable, "duckdb"),
    "gnu": Peer("GNU coreutils", gnu, "join"),
    "xsv": Peer("xsv", xsv_or_qsv("xsv"), "xsv"),
    "qsv": Peer("qsv", xsv_or_qsv("qsv"), "qsv"),
    "miller": Peer("Miller", miller, "mlr"),
    "spark": Peer("Spark SQL", spark, "java", "pyspark"),
}
