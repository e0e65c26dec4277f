"""On a real Spark cluster, a job gives the bytes that it gives on one machine."""

import gzip
import json
import os
import shutil
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

import pytest

CLUSTER = "--spark local-cluster[2,1,1024] --spark-conf spark.ui.enabled=false"
SMALL_SPLITS = "--spark-conf spark.spilljoin.splitBytes=150000"


def files(folder):
    return {path.name: path.read_bytes() for path in Path(folder).iterdir()}


def assert_same_on_the_cluster(spilljoin, job, settings=SMALL_SPLITS):
    for name, more in [("one", ""), ("cluster", f"{CLUSTER} {settings}")]:
        Path(f"{name}-side").mkdir()
        options = f"-m 64M -o {name}/ --parts 3 --summary {name}.json {more}"
        spilljoin(f"join {job.replace('SIDE', f'{name}-side')} {options}")
    assert files("cluster") == files("one") and files("cluster-side") == files("one-side")
    one, cluster = (json.loads(Path(f"{name}.json").read_text()) for name in ["one", "cluster"])
    assert (cluster["inputs"], cluster["output"]) == (one["inputs"], one["output"]) and one["output"][
        "rows"
    ] > 0
    assert not list(Path().glob(".spilljoin-*"))


@pytest.mark.parametrize("how", ["inner", "left", "right", "full", "semi", "anti", "cross"])
def test_every_join_kind(spilljoin, how):
    spilljoin(f"gen . --users {5 if how == 'cross' else 4000} --orders 10k --orphans 5% --hot 10% --quoted")
    assert_same_on_the_cluster(
        spilljoin, f"users.csv orders.csv --how {how} {'' if how == 'cross' else '--on user_id'}"
    )


@pytest.mark.parametrize(
    ("preset", "inputs"),
    [("customer-orders", "customers.txt orders.txt"), ("product-location", "transactions.txt users.txt")],
)
def test_presets(spilljoin, preset, inputs):
    spilljoin(f"gen . --users 4000 --orders 10k --orphans 5% --preset {preset}")
    assert_same_on_the_cluster(spilljoin, f"--preset {preset} {inputs}")


def test_splits_inside_quoted_cells_with_side_files(spilljoin):
    # Each cell looks like rows, and some are longer than two splits.
    rows = [
        f'{key},"' + f'{key},""x\n' * (key * 37 % 90 if key % 100 else 9000) + '"\n' for key in range(300)
    ]
    Path("a.csv").write_text("k,x\n" + "".join(rows[:250]) + "short\n" + "".join(rows[250:]))
    Path("b.csv").write_text("k\n" + "".join(f"{key}\n" for key in range(0, 300, 2)))
    job = "a.csv b.csv --on k --rejects SIDE/rejects.csv --left-unmatched SIDE/left.csv"
    assert_same_on_the_cluster(spilljoin, job, "--spark-conf spark.spilljoin.splitBytes=25000")


def test_folders_of_gzip_and_of_parquet_from_spark(spilljoin):
    spilljoin("gen . --users 4000 --orders 10k")
    for day in range(3):
        Path(f"orders/day={day}").mkdir(parents=True)
        Path(f"orders/day={day}/a.csv.gz").write_bytes(gzip.compress(Path("orders.csv").read_bytes()))
    write = (
        "from pyspark.sql import SparkSession as S; s = S.builder.master('local[1]').getOrCreate();"
        "s.read.csv('users.csv', header=True, inferSchema=True)"
        ".selectExpr('*', 'now() t').repartition(3).write.parquet('users')"
    )
    subprocess.run([sys.executable, "-c", write], check=True)
    assert_same_on_the_cluster(spilljoin, "users orders --on user_id")


def test_an_executor_is_killed_in_mid_job(spilljoin):
    spilljoin("gen . --users 100k --orders 500k")
    here, killed = Path.cwd(), []

    def command_and_parent(pid):
        status = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
        return Path(f"/proc/{pid}/cmdline").read_bytes(), int(status[1])

    def kill_the_executor_of_our_first_reduce_task():
        deadline = time.monotonic() + 120
        while not killed and time.monotonic() < deadline:
            for pid in filter(str.isdigit, os.listdir("/proc")):
                try:
                    command, parent = command_and_parent(pid)
                    if b"spark-task\0reduce\0" + bytes(here) in command:
                        while b"CoarseGrainedExecutorBackend" not in command:
                            pid, (command, parent) = parent, command_and_parent(parent)
                        os.kill(pid, signal.SIGKILL)
                        return killed.append(pid)
                except OSError:
                    continue
            time.sleep(0.005)

    threading.Thread(target=kill_the_executor_of_our_first_reduce_task, daemon=True).start()
    settings = "--spark-conf spark.shuffle.readHostLocalDisk=false --spark-conf spark.shuffle.io.maxRetries=0"
    assert_same_on_the_cluster(spilljoin, "users.csv orders.csv --on user_id", settings)
    assert killed


def test_a_bad_row_fails_with_our_own_words(spilljoin):
    Path("a.csv").write_text("k,x\n" + '1,"two\nlines"\n' * 30000 + "short\n" * 30000)
    expected = spilljoin("join a.csv a.csv --on k -o out/", status=1)
    assert spilljoin(f"join a.csv a.csv --on k -o out/ {CLUSTER} {SMALL_SPLITS}", status=1) == expected
    assert "line 60002" in expected and os.listdir() == ["a.csv"]


def test_an_input_that_the_workers_cannot_see_is_named_before_the_work(spilljoin, monkeypatch):
    Path("a.csv").write_text("k\n1\n")
    # The file goes between the plan and the first task, as if only the command's machine had it.
    submit = Path("bin/spark-submit").absolute()
    submit.parent.mkdir()
    submit.write_text(f'#!/bin/sh\nrm a.csv\nexec "{shutil.which("spark-submit")}" "$@"\n')
    submit.chmod(0o755)
    monkeypatch.setenv("PATH", str(submit.parent), prepend=os.pathsep)
    message = spilljoin(f"join a.csv a.csv --on k -o out/ {CLUSTER}", status=1)
    assert "a worker does not see a.csv" in message and os.listdir() == ["bin"]


def test_what_cannot_work_is_refused_at_the_start(spilljoin, monkeypatch):
    Path("a.csv").write_text("k\n1\n")
    for options in ["-o out.csv", "-o out/ --order input", "-o out/ --cache c", "-o out/ --sorted"]:
        assert "--spark" in spilljoin(f"join a.csv a.csv --on k {CLUSTER} {options}", status=2)
    monkeypatch.setenv("PATH", str(Path(shutil.which("spilljoin")).parent))
    monkeypatch.delenv("SPARK_HOME", raising=False)
    assert "pip install pyspark" in spilljoin(f"join a.csv a.csv --on k -o out/ {CLUSTER}", status=2)
