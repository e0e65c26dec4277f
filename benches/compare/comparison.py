"""Runs the chosen rows one after another, saving each result as it comes."""

import functools
import os
import platform
import re
import shutil
import time
from argparse import Namespace
from collections.abc import Collection
from pathlib import Path

import install
import measure
import results
import tables
import tools
from contest import Contest
from datasets import Store
from publish import publish
from workloads import ROWS, AgainstPeers, Row


def compare(args: Namespace) -> int:
    """Returns the exit status: 1 if spilljoin failed a row, or any two tools' rows differed."""
    if args.list:
        print("\n".join(f"{row.name:18}{row.title}" for row in ROWS))
        return 0
    known = {row.name: row for row in ROWS}
    rows = [] if args.rows == "none" else [known[name] for name in chosen(args.rows, known, "row")]
    path = results.path_for(args.work, args.scale)
    faulty = run_rows(rows, args, path) if rows else []
    print(f"\n{tables.markdown(results.load(path))}")
    if faulty:
        print(f"\nspilljoin failed, or the tools' rows differed, in: {', '.join(faulty)}. See {path}")
    if args.publish:
        publish(results.load(results.path_for(args.work, 1)), results.load_other_scales(args.work), args.docs)
    return 1 if faulty else 0


def run_rows(rows: list[Row], args: Namespace, path: Path) -> list[str]:
    if not shutil.which("time"):
        raise SystemExit("GNU time is needed to measure peak memory; install the `time` package")
    peers = chosen(args.peers, tools.PEERS, "peer") if args.peers != "none" else []
    binary = args.binary or install.build("bin", "spilljoin")
    tpch = functools.cache(lambda: args.tpch or install.build("example", "tpch"))
    store = Store(args.work / "data", args.scale, binary, tpch)
    contest = Contest(store, args.work / "scratch", peers, args.repeats, args.time_limit)
    faulty, start = [], time.monotonic()
    for index, row in enumerate(rows):
        print(f"{row.name}: {row.title} ({time.monotonic() - start:.0f} s in)", flush=True)
        try:
            result = (
                contest.against_peers(row) if isinstance(row, AgainstPeers) else contest.against_itself(row)
            )
        finally:
            shutil.rmtree(contest.scratch, ignore_errors=True)
        result.machine = machine()
        result.versions = {results.OURS: tools.version_of(binary)} | result.versions
        results.save(path, row.name, result)
        outcomes = {name: timing.outcome for name, timing in result.timings.items()}
        if "wrong rows" in outcomes.values() or any(
            outcomes[name] != "ok" for name in outcomes.keys() - tools.PEERS
        ):
            faulty.append(row.name)
        if not args.keep_data:
            store.keep_only([data for later in rows[index + 1 :] for data in later.data])
    return faulty


def chosen(names: str | None, known: Collection[str], what: str) -> list[str]:
    wanted = names.split(",") if names else list(known)
    if unknown := [name for name in wanted if name not in known]:
        raise SystemExit(f"no {what} is called {unknown[0]}; there are: {', '.join(known)}")
    return wanted


def machine() -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    cores = f"{len(os.sched_getaffinity(0))} cores of {model[1] if model else platform.machine()}"
    kernel = platform.release().partition("-")[0]
    return f"{cores}, {measure.memory_bytes() / (1 << 30):.0f} GiB of memory, Linux {kernel}"
