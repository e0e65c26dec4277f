"""Compares spilljoin with its peers, and with itself.

Needs Linux, Python 3.11, cargo, GNU time, zstd and about 25 GB of disk; Java 17 for the Spark row; and
micromamba for xsv, qsv and Miller. It installs the other peers in the work folder. Each row's result replaces
that row's at that scale there, so rows can be run again one at a time.
"""

import argparse
import signal
import sys
from pathlib import Path

import install


def absolute(text: str) -> Path:
    return Path(text).resolve()


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--list", action="store_true", help="name the rows and stop")
    add("--rows", metavar="A,B", help="run only these rows, or `none`")
    add("--peers", metavar="A,B", help="run only these peers, or `none`")
    add("--scale", type=float, default=1, help="multiply every row's size (default 1)")
    add("--repeats", type=int, default=3, metavar="N", help="runs that a median is taken of (default 3)")
    add("--time-limit", type=float, default=300, metavar="SECONDS", help="for any one run (default 300)")
    add("--keep-data", action="store_true", help="leave the generated inputs for the next run")
    add("--publish", action="store_true", help="write all saved results to performance.md and .svg")
    add("--docs", type=absolute, default=install.ROOT / "docs", metavar="DIR", help="where those two are")
    add(
        "--work",
        type=absolute,
        default=install.ROOT / "target/compare",
        metavar="DIR",
        help="the work folder",
    )
    add("--binary", type=absolute, metavar="PATH", help="a spilljoin to use instead of building one")
    add("--tpch", type=absolute, metavar="PATH", help="the same for the tpch example")
    args = parser.parse_args()
    if args.scale <= 0 or args.repeats < 1:
        parser.error("--scale and --repeats must be above zero")

    args.work = args.work.resolve()
    install.enter_environment(args.work)
    # Unwinding is what stops the tool that is being timed.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    from comparison import compare  # It needs the packages that were just installed.

    return compare(args)


if __name__ == "__main__":
    sys.exit(main())
