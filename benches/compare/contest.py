"""Runs one row: who runs when, for how long, and whether their rows agree."""

import shutil
import statistics
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import estimate
import floors
import measure
import tools
from digest import digest
from measure import Command
from query import Columns, Query
from results import OURS, OURS_SYNCED, REFERENCE, SUBJECT, Result, Timing
from rows import AgainstItself, AgainstPeers, Job, is_cold
from store import Store

# A peer this far behind the fastest can't be the one that we are compared with, so it is cut off.
BEHIND_FASTEST_PEER = 1.2
# A peer this far behind spilljoin is cut off too, and the speed-up is reported as a lower bound.
BEHIND_OURS = 10
# Stopping a peer sooner than this saves too little to give up its exact time.
MIN_LIMIT_SECONDS = 3
# A run takes fresh memory for its spill, its output and itself: about this much for each byte of CSV.
FRESH_BYTES_PER_BYTE = 4
# Compressed and Parquet inputs stand for about this many times their size in CSV.
PACKING_RATIO = 3
# A run of a few milliseconds is noisy and costs nothing, so it is repeated this many times as often.
SHORT_RUN_FACTOR = 7


@dataclass
class Entrant:
    """One tool's part in a row."""

    query: Query
    command: Callable[[Query], Command]
    repeats: int


@dataclass
class Contest:
    store: Store
    scratch: Path
    peers: list[str]
    repeats: int
    peer_repeats: int
    time_limit: float
    quick: bool

    def against_peers(self, row: AgainstPeers) -> Result:
        """Everyone runs once; then spilljoin and the fastest peer take turns."""
        ours = self.ours(row.job)
        entrants = {OURS: ours} | self.rivals(row, ours.query)
        inputs = input_paths(ours.query)
        result = Result(self.size(row.job), measure.size(inputs), clock=row.clock)
        runs: dict[str, list[Timing]] = defaultdict(list)

        def take_turn(name: str, limit: float) -> None:
            runs[name].append(self.run(name, entrants[name], limit, cold=is_cold(row)))
            result.timings[name] = measure.median(runs[name])

        output_bytes = 0
        for name in entrants:
            take_turn(name, self.time_limit if name == OURS else self.peer_limit(row, result))
            if result.timings[OURS].outcome != "ok":
                return result
            if result.timings[name].outcome == "ok" and ours.query.output:
                output_bytes = measure.size([ours.query.output])
                result.digests[name] = digest(ours.query.output, column_types(row.job) | row.computed)
        mark_wrong_rows(result, suspect=OURS)

        # Whoever is fastest by the median must have had all its runs, so the lead may pass to another peer.
        while due := [
            name
            for name in (OURS, result.fastest_peer())
            if name and result.timings[name].outcome == "ok" and len(runs[name]) < entrants[name].repeats
        ]:
            for name in due:
                take_turn(name, self.time_limit)

        self.clear()
        if is_cold(row):
            result.floor = floors.disk_floor(self.scratch, inputs)
        elif not (self.quick or row.on_cluster or row.job.in_python):
            result.floor = floors.copy_floor(self.scratch, result.input_bytes + output_bytes)
            syncing = replace(ours, command=partial(tools.spilljoin, self.store.binary, sync=True))
            result.timings[OURS_SYNCED] = self.run(OURS_SYNCED, syncing, self.time_limit)
        return result

    def against_itself(self, row: AgainstItself) -> Result:
        # The reference goes first: a cold cache's run leaves the warm one.
        jobs = {name: job for name, job in [(REFERENCE, row.reference), (SUBJECT, row.job)] if job}
        entrants = {name: self.ours(job) for name, job in jobs.items()}
        input_bytes = {name: measure.size(input_paths(each.query)) for name, each in entrants.items()}
        result = Result(self.size(row.job), input_bytes[SUBJECT])
        result.reference_bytes = input_bytes.get(REFERENCE, 0)
        turns = {"temp space": 1, "milliseconds": SHORT_RUN_FACTOR * self.repeats}.get(
            row.figure, self.repeats
        )
        runs: dict[str, list[Timing]] = defaultdict(list)
        for turn in range(turns):
            for name, job in jobs.items():
                if job.empties_cache:
                    shutil.rmtree(self.scratch / "cache", ignore_errors=True)
                timing = self.run(name, entrants[name], self.time_limit, watch_tmp=row.figure == "temp space")
                if row.figure == "estimate" and timing.outcome == "ok":
                    timing.estimates = estimate.speed_ups(self.scratch / estimate.SUMMARY)
                output = entrants[name].query.output
                if turn == 0 and timing.outcome == "ok" and row.reference and row.same_rows and output:
                    result.digests[name] = digest(output, column_types(job))
                runs[name].append(timing)
                result.timings[name] = measure.median(runs[name])
            mark_wrong_rows(result, suspect=SUBJECT)
            if result.is_faulty():
                break
        return result

    def ours(self, job: Job) -> Entrant:
        query = Query(
            text=job.command,
            inputs={table.name: self.store.input(table) for table in job.tables},
            output=self.scratch / "output" / job.output if job.output else None,
            tmp=self.scratch / "tmp",
            memory_mib=job.memory_mib,
        )
        tool = tools.python_package if job.in_python else tools.spilljoin
        return Entrant(query, partial(tool, self.store.binary), self.repeats)

    def rivals(self, row: AgainstPeers, ours: Query) -> dict[str, Entrant]:
        """The peers that will run, with the likely fastest first."""
        names = [name for name in row.queries if name in self.peers and tools.PEERS[name].is_installed()]
        if self.quick:
            names = [name for name in names if name in (row.likely_fastest, row.close_second)]
        names.sort(key=lambda name: name != row.likely_fastest)
        memory_mib = measure.memory_bytes() // measure.MIB if row.all_memory else ours.memory_mib
        rivals = {}
        for name in names:
            query = replace(ours, text=row.queries[name], memory_mib=memory_mib)
            rivals[name] = Entrant(query, tools.PEERS[name].command, self.peer_repeats)
        return rivals

    def peer_limit(self, row: AgainstPeers, result: Result) -> float:
        """The wall time after which the next peer is cut off."""
        # A run that is cut off leaves no CPU time, not even a lower bound.
        if row.to_the_end or row.clock == "CPU":
            return self.time_limit
        limit = BEHIND_OURS * result.timings[OURS].wall
        if leader := result.fastest_peer():
            limit = min(limit, BEHIND_FASTEST_PEER * result.timings[leader].wall)
        return min(max(limit, MIN_LIMIT_SECONDS), self.time_limit)

    def size(self, job: Job) -> str:
        return ", ".join(abbreviated(self.store.count(table.rows)) for table in job.tables)

    def clear(self) -> None:
        for folder in (self.scratch / "output", self.scratch / "tmp"):
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir(parents=True)

    def run(
        self, name: str, entrant: Entrant, limit: float, cold: bool = False, watch_tmp: bool = False
    ) -> Timing:
        self.clear()
        inputs = input_paths(entrant.query)
        is_packed = inputs[0].suffix in (".gz", ".zst", ".parquet")
        fresh_bytes = measure.size(inputs) * FRESH_BYTES_PER_BYTE * (PACKING_RATIO if is_packed else 1)
        get_ready = partial(measure.evict, inputs) if cold else partial(measure.warm_up, inputs, fresh_bytes)
        timing = measure.run(entrant.command(entrant.query), get_ready, entrant.query.tmp, limit, watch_tmp)
        figures = f"{timing.cpu:7.2f} s CPU {timing.peak_mib:6.0f} MiB"
        note = figures if timing.outcome == "ok" else f"{timing.outcome} {timing.error}"
        print(f"  {name:20}{timing.wall:8.3f} s {note}", flush=True)
        return timing


def input_paths(query: Query) -> list[Path]:
    return [table.path for table in query.inputs.values()]


def column_types(job: Job) -> Columns:
    return {name: kind for table in job.tables for name, kind in table.columns.items()}


def abbreviated(count: int) -> str:
    return f"{count / 1e6:g}M" if count >= 1e6 else f"{count / 1e3:g}k" if count >= 1e3 else str(count)


def mark_wrong_rows(result: Result, suspect: str) -> None:
    """Marks the tools whose rows differ from those of most tools. A tie goes against `suspect`."""
    votes = [result.digests[name] for name in sorted(result.digests, key=lambda name: name == suspect)]
    for name, rows in result.digests.items():
        expected = statistics.mode(votes)
        if rows != expected or rows.startswith("unreadable"):
            timing = result.timings[name]
            timing.outcome = "wrong rows"
            timing.error = f"its digest is {rows}, not {expected}"
            print(f"  {name}: WRONG ROWS: {timing.error}", flush=True)
