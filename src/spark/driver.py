"""Runs a planned spilljoin job on Spark. The command embeds this script and starts it with spark-submit.

Every task starts the spilljoin binary. Python only carries its blocks, of about a megabyte each, to and from
Spark's shuffle. RDD.pipe would not do: it is made for lines of text, and ignores a failure of its child.
"""

from __future__ import annotations

import json
import os
import re
import struct
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from pyspark import SparkContext, SparkFiles

# A block's header starts with its part and the bytes that follow the header.
HEADER = "<II16x"
HEADER_BYTES = struct.calcsize(HEADER)
# partitionBy looks at its memory only once in 1,000 records, and until then keeps them all. Empty records
# between the blocks make that once in about 32 blocks.
PADDING = 31
# A failed task's words pass through the JVM inside an exception's text, so they travel as hex.
FAILURE = re.compile(r"spilljoin-failure:([0-9a-f]+)")


class TaskError(Exception):
    """The binary failed."""


@dataclass(frozen=True)
class Binary:
    """The binary as a worker has it, and the folders of the job."""

    name: str
    folder: str
    scratch: str

    @contextmanager
    def start(self, kind: str) -> Iterator[tuple[IO[bytes], IO[bytes]]]:
        """Gives the input and output of a task, and raises afterwards unless it succeeded."""
        command = [SparkFiles.get(self.name), "spark-task", kind, self.scratch]
        # Without the command's folder, relative paths fail in the binary, which says why.
        folder = self.folder if os.path.isdir(self.folder) else None
        with tempfile.TemporaryFile() as errors:
            child = subprocess.Popen(
                command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=errors, cwd=folder
            )
            assert child.stdin is not None and child.stdout is not None
            try:
                with suppress(BrokenPipeError), child.stdout, child.stdin:
                    yield child.stdin, child.stdout
                status = child.wait()
            finally:
                child.kill()
                child.wait()
            if status != 0:
                errors.seek(0)
                message = (
                    errors.read(4000).decode(errors="replace").strip().removeprefix("spilljoin: error: ")
                )
                failure = {
                    "status": status if status in (1, 2) else 4,
                    "message": message or f"a task ended with {status}",
                }
                raise TaskError("spilljoin-failure:" + json.dumps(failure).encode().hex())

    def ask(self, kind: str, request: str, blocks: Iterable[bytes] = ()) -> str:
        """Runs a task that answers with JSON once it has all its input."""
        answer = b""
        with self.start(kind) as (requests, answers):
            requests.write(request.encode() + b"\n")
            requests.writelines(blocks)
            requests.close()
            answer = answers.read()
        return answer.decode()

    def survey(self, split: str) -> str:
        return self.ask("survey", split)

    def map(self, splits: Iterable[str]) -> Iterator[tuple[int, bytes]]:
        for split in splits:
            with self.start("map") as (requests, blocks):
                requests.write(split.encode() + b"\n")
                requests.close()
                while len(header := blocks.read(HEADER_BYTES)) == HEADER_BYTES:
                    part, size = struct.unpack(HEADER, header)
                    yield part, header + blocks.read(size)
                    yield from [(part, b"")] * (PADDING * size >> 20)

    def reduce(self, part: int, blocks: Iterable[tuple[int, bytes]]) -> list[str]:
        return [self.ask("reduce", str(part), (block for _, block in blocks))]


def run(spark: SparkContext, own: Path) -> list[str]:
    """Surveys, maps, shuffles and reduces, and returns what each part's successful attempt reported."""
    job = json.loads((own / "job.json").read_text())
    path = Path(job["binary"])
    spark.addFile(path.as_uri())
    binary = Binary(path.name, job["folder"], job["scratch"])

    splits = [json.dumps(split) for split in job["splits"]]
    surveys = (
        spark.parallelize(splits, min(len(splits), max(spark.defaultParallelism, 2)))
        .map(binary.survey)
        .collect()
    )
    splits = [json.dumps(split) for split in json.loads(binary.ask("settle", f"[{','.join(surveys)}]"))]

    blocks = spark.parallelize(splits, len(splits)).mapPartitions(binary.map)
    return blocks.partitionBy(job["parts"], int).mapPartitionsWithIndex(binary.reduce).collect()


def explain(error: Exception) -> str:
    """The failure as JSON: a task's own words if it had any, and else Spark's without their stack trace."""
    text = str(error)
    if found := FAILURE.search(text):
        return bytes.fromhex(found[1]).decode()
    lines = [line.removeprefix(": ") for line in text.splitlines() if line and not line[0].isspace()]
    causes = [line for line in lines if "An error occurred while calling" not in line]
    python = [line for line in causes if re.match(r"[\w.]*Error: ", line)]
    return json.dumps({"status": 4, "message": (python or causes or [repr(error)])[0][:500]})


def main() -> None:
    own = Path(sys.argv[1])
    with SparkContext() as spark:
        try:
            attempts = run(spark, own)
        except Exception as error:
            (own / "failure").write_text(explain(error))
            return
    (own / "attempts.partial").write_text("".join(f"{attempt}\n" for attempt in attempts))
    (own / "attempts.partial").rename(own / "attempts")


if __name__ == "__main__":
    main()
