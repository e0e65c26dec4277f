"""The headline as an SVG: wall time and peak memory of each tool, side by side."""

from html import escape

from results import OURS, OURS_SYNCED, Result
from tables import megabytes, peak, ranked, title

WIDTH = 760
TOP = 84
PITCH = 30
TIME_LEFT, TIME_WIDTH = 130, 290
MEMORY_LEFT, MEMORY_WIDTH = 510, 160
# The chart brings its own background, so it reads the same on a light page and a dark one.
PAPER, INK, FAINT, OUR_BAR, THEIR_BAR = "#ffffff", "#1f2328", "#59636e", "#0b6bcb", "#aab2bb"


def svg(result: Result) -> str:
    bars = [(name, each) for name, each in ranked(result) if each.outcome == "ok" and name != OURS_SYNCED]
    height = TOP + PITCH * len(bars) + 10
    heading = f"Joining {result.size.replace('⋈', 'users with')} orders"
    heading += f" ({megabytes(result.input_bytes)} of CSV) with a memory limit of 256 MiB"
    shapes = [
        f"<title>{escape(heading)}</title>",
        f'<rect x="0.5" y="0.5" width="{WIDTH - 1}" height="{height - 1}" rx="6" fill="{PAPER}" '
        f'stroke="{THEIR_BAR}"/>',
        text(20, 32, heading, 'font-size="15" font-weight="bold"'),
        text(TIME_LEFT, TOP - 14, "Wall time (less is better)", colour=FAINT),
        text(MEMORY_LEFT, TOP - 14, "Peak memory", colour=FAINT),
    ]
    for index, (name, timing) in enumerate(bars):
        y = TOP + PITCH * index
        colour, weight = (OUR_BAR, 'font-weight="bold"') if name == OURS else (THEIR_BAR, "")
        shapes.append(text(TIME_LEFT - 10, y + 14, title(name), f'text-anchor="end" {weight}'))
        time_length = TIME_WIDTH * timing.wall / max(each.wall for _, each in bars)
        memory_length = MEMORY_WIDTH * timing.peak_mib / max(each.peak_mib for _, each in bars)
        for x, length, label in [
            (TIME_LEFT, time_length, f"{timing.wall:.1f} s"),
            (MEMORY_LEFT, memory_length, peak(timing)),
        ]:
            shapes.append(f'<rect x="{x}" y="{y}" width="{length:.1f}" height="19" rx="2" fill="{colour}"/>')
            shapes.append(text(x + length + 6, y + 14, label, weight))
    opening = (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height}" role="img" '
        f'viewBox="0 0 {WIDTH} {height}" font-family="Helvetica, Arial, sans-serif" font-size="13">'
    )
    return "\n".join([opening, *shapes, "</svg>\n"])


def text(x: float, y: float, words: str, attributes: str = "", colour: str = INK) -> str:
    return f'<text x="{x:.1f}" y="{y}" fill="{colour}" {attributes}>{escape(words)}</text>'
