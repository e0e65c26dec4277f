"""Runs one row: who runs when, for how long, and whether their rows agree."""

import shutil
import statistics
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import duckdb

import measure
import tools
from datasets import Store
from digest import digest
from measure import Command
from query import Query
from results import OURS, OURS_SYNCED, REFERENCE, SUBJECT, Result, Timing, fastest_peer
from workloads import AgainstItself, AgainstPeers, Job

# A peer this far behind the fastest can't be the one that we are compared with, so it is cut off.
CUT_OFF_FACTOR = 1.5
# Below this, stopping a peer saves nothing.
MIN_LIMIT_SECONDS = 2
# A run takes fresh memory for its spill, its output and itself: about this much for each byte of CSV.
FRESH_BYTES_PER_BYTE = 4
# Compressed and Parquet inputs stand for about this many times their size in CSV.
PACKING_RATIO = 3


@dataclass
class Contest:
    store: Store
    scratch: Path
    peers: list[str]
    repeats: int
    limit: float

    def against_peers(self, row: AgainstPeers) -> Result:
        """Everyone runs once; then spilljoin and the fastest peer take turns."""
        query = self.query(row.job)
        theirs = replace(query, memory_mib=measure.memory_bytes() >> 20) if row.all_memory else query
        commands: dict[str, Callable[[], Command]] = {
            OURS: partial(self.ours, row.job, "--no-sync"),
            **{
                name: partial(tools.PEERS[name].command, theirs)
                for name in row.peers
                if name in self.peers and tools.PEERS[name].is_installed()
            },
        }
        result = Result(self.store.size(row.job.data), measure.size(query.inputs), {})
        runs: dict[str, list[Timing]] = defaultdict(list)
        for name, command in commands.items():
            limit = self.limit
            if not row.to_the_end and (leader := fastest_peer(result.timings)):
                limit = max(CUT_OFF_FACTOR * result.timings[leader].wall, MIN_LIMIT_SECONDS)
            timing = result.timings[name] = self.run(name, command, query, limit)
            runs[name].append(timing)
            if timing.outcome == "ok":
                written = result.input_bytes + measure.size([query.output])
                result.digests[name] = readable_digest(query)
                if not result.copy_floor:
                    self.clear()
                    result.copy_floor = measure.copy_floor(self.scratch, written)
        mark_wrong_rows(result, suspect=OURS)

        # Whoever is fastest by the median must have had all its runs, so the lead may pass to another peer.
        wanted = 1 if row.on_cluster else self.repeats
        while due := [
            name
            for name in (OURS, fastest_peer(result.timings))
            if name and result.timings[name].outcome == "ok" and len(runs[name]) < wanted
        ]:
            for name in due:
                runs[name].append(self.run(name, commands[name], query, self.limit))
                result.timings[name] = measure.median(runs[name])
        if result.timings[OURS].outcome == "ok" and not row.on_cluster:
            result.timings[OURS_SYNCED] = self.run(
                OURS_SYNCED, partial(self.ours, row.job), query, self.limit
            )
        result.versions = {name: tools.PEERS[name].version() for name in commands if name != OURS}
        return result

    def against_itself(self, row: AgainstItself) -> Result:
        # The reference goes first: a cold cache's run leaves the warm one.
        jobs = {name: job for name, job in [(REFERENCE, row.reference), (SUBJECT, row.job)] if job}
        queries = {name: self.query(job) for name, job in jobs.items()}
        result = Result(self.store.size(row.job.data), measure.size(queries[SUBJECT].inputs), {})
        if row.reference:
            result.reference_bytes = measure.size(queries[REFERENCE].inputs)
        runs: dict[str, list[Timing]] = defaultdict(list)
        for turn in range({"temp space": 1, "milliseconds": 7 * self.repeats}.get(row.figure, self.repeats)):
            for name, job in jobs.items():
                if job.cold_cache:
                    shutil.rmtree(self.scratch / "cache", ignore_errors=True)
                command = partial(self.ours, job, "--no-sync")
                timing = self.run(name, command, queries[name], self.limit, row.figure == "temp space")
                if turn == 0 and timing.outcome == "ok" and row.reference and row.same_rows:
                    result.digests[name] = readable_digest(queries[name])
                runs[name].append(timing)
                result.timings[name] = measure.median(runs[name])
            mark_wrong_rows(result, suspect=SUBJECT)
            if any(timing.outcome != "ok" for timing in result.timings.values()):
                break
        return result

    def query(self, job: Job) -> Query:
        return Query(
            inputs=self.store.paths(job.data),
            keys=list(job.keys),
            columns=self.store.columns(job.data),
            output=self.scratch / "output" / job.output,
            tmp=self.scratch / "tmp",
            memory_mib=job.memory_mib,
            types=job.data.types,
            as_of=job.as_of,
            presorted=job.presorted,
            multiline=job.multiline,
        )

    def ours(self, job: Job, *options: str) -> Command:
        return tools.spilljoin(self.store.binary, self.query(job), [*job.options, *options])

    def clear(self) -> None:
        for folder in (self.scratch / "output", self.scratch / "tmp"):
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir(parents=True)

    def run(
        self, name: str, command: Callable[[], Command], query: Query, limit: float, watch_tmp: bool = False
    ) -> Timing:
        self.clear()
        packed = query.inputs[0].suffix in (".gz", ".zst", ".parquet")
        fresh_bytes = measure.size(query.inputs) * FRESH_BYTES_PER_BYTE * (PACKING_RATIO if packed else 1)
        timing = measure.run(command(), query.inputs, fresh_bytes, query.tmp, limit, watch_tmp)
        figures = f"{timing.cpu:7.2f} s CPU {timing.peak_mib:6.0f} MiB"
        note = figures if timing.outcome == "ok" else f"{timing.outcome} {timing.error}"
        print(f"  {name:20}{timing.wall:8.3f} s {note}", flush=True)
        return timing


def readable_digest(query: Query) -> str:
    try:
        return digest(query)
    except (duckdb.Error, OSError, ValueError) as error:
        return f"unreadable: {error}"[:300]


def mark_wrong_rows(result: Result, suspect: str) -> None:
    """Marks the tools whose rows differ from those of most tools. A tie goes against `suspect`."""
    votes = [result.digests[name] for name in sorted(result.digests, key=lambda name: name == suspect)]
    for name, rows in result.digests.items():
        expected = statistics.mode(votes)
        if rows != expected or rows.startswith("unreadable"):
            timing = result.timings[name]
            timing.outcome, timing.error = "wrong rows", f"its digest is {rows}, not {expected}"
            print(f"  {name}: WRONG ROWS: {timing.error}", flush=True)
