"""What was measured, and the JSON files that keep it between runs, one for each scale."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Literal

OURS = "spilljoin"
OURS_SYNCED = "spilljoin, syncing"
# The two sides of a row that compares spilljoin with itself.
SUBJECT = "subject"
REFERENCE = "reference"


@dataclass
class Timing:
    outcome: Literal["ok", "cut off", "failed", "wrong rows"] = "ok"
    error: str = ""
    wall: float = 0
    cpu: float = 0
    peak_mib: float = 0
    tmp_bytes: int = 0
    walls: list[float] = field(default_factory=list)


@dataclass
class Result:
    """One row of the comparison."""

    size: str
    input_bytes: int
    timings: dict[str, Timing]
    reference_bytes: int = 0
    copy_floor: float = 0
    digests: dict[str, str] = field(default_factory=dict)
    versions: dict[str, str] = field(default_factory=dict)
    machine: str = ""


def fastest_peer(timings: dict[str, Timing]) -> str | None:
    peers = [name for name in timings if name not in (OURS, OURS_SYNCED) and timings[name].outcome == "ok"]
    return min(peers, key=lambda name: timings[name].wall, default=None)


def path_for(work: Path, scale: float) -> Path:
    return work / f"results-x{scale:g}.json"


def load_other_scales(work: Path) -> dict[float, dict[str, Result]]:
    scales = sorted(float(path.stem.removeprefix("results-x")) for path in work.glob("results-x*.json"))
    return {scale: load(path_for(work, scale)) for scale in scales if scale != 1}


def load(path: Path) -> dict[str, Result]:
    rows = json.loads(path.read_text()) if path.exists() else {}
    for row in rows.values():
        row["timings"] = {name: Timing(**timing) for name, timing in row["timings"].items()}
    return {name: Result(**row) for name, row in rows.items()}


def save(path: Path, name: str, result: Result) -> None:
    rows = load(path) | {name: result}
    staged = path.with_suffix(".new")
    staged.write_text(json.dumps({name: asdict(row) for name, row in rows.items()}, indent=1))
    staged.replace(path)
