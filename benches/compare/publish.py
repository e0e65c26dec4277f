"""Writes the results into the documentation."""

from pathlib import Path

import chart
import tables
from results import Result

BEGIN, END = "<!-- results -->", "<!-- /results -->"


def publish(results: dict[str, Result], scaled: dict[float, dict[str, Result]], docs: Path) -> None:
    page = docs / "performance.md"
    before, _, rest = (page.read_text() if page.exists() else "").partition(BEGIN)
    _, found, after = rest.partition(END)
    if not found:
        raise SystemExit(f"{page} must hold {BEGIN} and, after it, {END}")
    if not results:
        raise SystemExit("there are no results to publish")
    page.write_text(f"{before}{BEGIN}\n{tables.markdown(results)}{tables.other_sizes(scaled)}\n{END}{after}")
    if tables.HEADLINE in results:
        (docs / "performance.svg").write_text(chart.svg(results[tables.HEADLINE]))
