"""The results as Markdown."""

from collections.abc import Iterable, Sequence

from results import OURS, OURS_SYNCED, REFERENCE, SUBJECT, Result, Timing, fastest_peer
from tools import PEERS
from workloads import ROWS, AgainstItself, AgainstPeers, Row

HEADLINE = "int"


def markdown(results: dict[str, Result]) -> str:
    measured = [(row, results[row.name]) for row in ROWS if row.name in results]
    peer_rows = [(row, result) for row, result in measured if isinstance(row, AgainstPeers)]
    own_rows = [(row, result) for row, result in measured if isinstance(row, AgainstItself)]
    sections = [setting(results.values())]
    if HEADLINE in results:
        sections += headline(results[HEADLINE])
    if peer_rows:
        names = ["workload", "rows", "input", "spilljoin", "with sync", "peak", "copy floor"]
        names += ["fastest peer", "its time", "its peak", "speed-up", "target"]
        sections += ["### Against the fastest peer", table(names, (peer_line(*pair) for pair in peer_rows))]
        lines = ([row.title, every_peer(result)] for row, result in peer_rows)
        sections += ["### Every peer", table(["workload", "times"], lines)]
    if own_rows:
        names = ["what", "rows", "measured", "against", "result", "target"]
        sections += ["### Against itself", table(names, (own_line(*pair) for pair in own_rows))]
    return "\n\n".join(sections)


def other_sizes(scaled: dict[float, dict[str, Result]]) -> str:
    """A further section with just the outcome of each row at each scale, if there are any."""

    def outcome(row: Row, result: Result | None) -> str:
        if result is None:
            return ""
        if isinstance(row, AgainstItself):
            return f"{result.size}: {own_line(row, result)[4]}"
        name, ratio = fastest_peer(result.timings), speed_up(result)
        against = f", **{ratio:.2f}x** {title(name)}" if name and ratio else ""
        return f"{result.size}: {seconds(result.timings[OURS])}{against}"

    lines = [[row.title, *(outcome(row, each.get(row.name)) for each in scaled.values())] for row in ROWS]
    names = ["workload", *(f"`--scale {scale:g}`" for scale in scaled)]
    return (
        f"\n\n### At other sizes\n\n{table(names, (line for line in lines if any(line[1:])))}"
        if scaled
        else ""
    )


def setting(results: Iterable[Result]) -> str:
    machines, versions = set[str](), dict[str, None]()
    for result in results:
        machines.add(result.machine)
        versions |= {f"{title(name)} {version}": None for name, version in result.versions.items()}
    return f"Machine: {'; '.join(sorted(machines))}.\n\nVersions: {', '.join(versions)}."


def headline(result: Result) -> list[str]:
    lines = (
        [title(name), seconds(timing), f"{timing.cpu:.1f} s" if timing.cpu else "", peak(timing)]
        for name, timing in ranked(result)
    )
    heading = f"### Integer keys, {result.size} rows, {megabytes(result.input_bytes)}, a limit of 256 MiB"
    return [heading, table(["tool", "wall time", "CPU time", "peak RSS"], lines)]


def peer_line(row: AgainstPeers, result: Result) -> list[str]:
    # On a cluster the work is done by other processes than the one that was measured.
    memory = (lambda _: "") if row.on_cluster else peak
    ours, synced = result.timings[OURS], result.timings.get(OURS_SYNCED)
    line = [row.title, result.size, megabytes(result.input_bytes), seconds(ours)]
    line += [seconds(synced) if synced else "", memory(ours), f"{result.copy_floor:.2f} s"]
    target = f"≥ {row.target:g}x"
    if (name := fastest_peer(result.timings)) is None:
        return [*line, "none", "", "", "", target]
    peer = result.timings[name]
    line += [title(name), seconds(peer), memory(peer)]
    if (ratio := speed_up(result)) is None:
        return [*line, "", target]
    return [*line, f"**{ratio:.2f}x**", verdict(target, ratio >= row.target)]


def every_peer(result: Result) -> str:
    return ", ".join(f"{title(name)} {seconds(timing)}" for name, timing in ranked(result) if name in PEERS)


def own_line(row: AgainstItself, result: Result) -> list[str]:
    ours, reference = result.timings[SUBJECT], result.timings.get(REFERENCE)
    cells = [f"{seconds(each)}, {peak(each)}".rstrip(", ") if each else "" for each in (ours, reference)]
    unit = " ms" if row.figure == "milliseconds" else "x"
    target = f"{'≥' if row.figure == 'speed-up' else '≤'} {row.target:g}{unit}"
    if any(timing.outcome != "ok" for timing in result.timings.values()):
        return [row.title, result.size, *cells, "", target]
    against = reference.wall if reference else 0
    match row.figure:
        case "speed-up":
            value, what = against / ours.wall, "as fast"
        case "time":
            value, what = ours.wall / against, "the time"
        case "time per byte":
            value, what = (
                ours.wall / against * result.reference_bytes / result.input_bytes,
                "the time per byte",
            )
        case "milliseconds":
            value, what = ours.wall * 1000, ""
        case "temp space":
            value, what = ours.tmp_bytes / result.input_bytes, "the input"
            cells = [megabytes(ours.tmp_bytes), megabytes(result.input_bytes)]
    met = value >= row.target if row.figure == "speed-up" else value <= row.target
    return [row.title, result.size, *cells, f"**{value:.2f}{unit}** {what}".rstrip(), verdict(target, met)]


def speed_up(result: Result) -> float | None:
    name, ours = fastest_peer(result.timings), result.timings[OURS]
    return result.timings[name].wall / ours.wall if name and ours.outcome == "ok" else None


def ranked(result: Result) -> list[tuple[str, Timing]]:
    return sorted(result.timings.items(), key=lambda item: (item[1].outcome != "ok", item[1].wall or 1e9))


def title(name: str) -> str:
    return PEERS[name].title if name in PEERS else name


def seconds(timing: Timing) -> str:
    if timing.outcome == "cut off":
        return f"> {timing.wall:.1f} s"
    if timing.outcome != "ok":
        return timing.outcome
    return f"{timing.wall * 1000:.1f} ms" if timing.wall < 0.1 else f"{timing.wall:.2f} s"


def peak(timing: Timing) -> str:
    return f"{timing.peak_mib:,.0f} MiB" if timing.peak_mib else ""


def megabytes(count: int) -> str:
    return f"{count / 1e6:,.0f} MB"


def verdict(target: str, met: bool) -> str:
    return f"{target}, {'met' if met else 'missed'}"


def table(names: Sequence[str], lines: Iterable[Sequence[str]]) -> str:
    return "\n".join(f"| {' | '.join(line)} |" for line in [names, ["---"] * len(names), *lines])
