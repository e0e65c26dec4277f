"""How long it takes just to move a row's bytes, with no join at all."""

import mmap
import os
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

from measure import MIB, files, size, warm_up

# Large enough for one thread to keep the disk's queue full.
DISK_BLOCK_BYTES = 16 * MIB


def copy_floor(folder: Path, byte_count: int) -> float:
    """The seconds that one thread takes to write this many bytes to the page cache."""
    block = os.urandom(MIB)
    warm_up([], byte_count)
    with tempfile.TemporaryFile(dir=folder, buffering=0) as file:
        start = time.perf_counter()
        for offset in range(0, byte_count, MIB):
            file.write(block[: byte_count - offset])
        return time.perf_counter() - start


def disk_floor(folder: Path, inputs: Sequence[Path]) -> float:
    """The seconds that the disk takes to read the inputs, to write as much again, and to read that back."""
    spill = folder / "floor"
    # Direct I/O bypasses the page cache. It needs a buffer that starts on a page, as a mapping does.
    with mmap.mmap(-1, DISK_BLOCK_BYTES, flags=mmap.MAP_PRIVATE) as block:
        # spilljoin's buffers are huge pages too, which a disk can fill several times as fast.
        block.madvise(mmap.MADV_HUGEPAGE)
        start = time.perf_counter()
        for path in files(inputs):
            read_directly(path, block)
        block[:] = os.urandom(MIB) * (DISK_BLOCK_BYTES // MIB)
        with open(spill, "wb", buffering=0, opener=open_directly) as file:
            for _ in range(0, size(inputs), DISK_BLOCK_BYTES):
                file.write(block)
        read_directly(spill, block)
        seconds = time.perf_counter() - start
    spill.unlink()
    return seconds


def read_directly(path: Path, block: mmap.mmap) -> None:
    with open(path, "rb", buffering=0, opener=open_directly) as file:
        while file.readinto(block) == len(block):
            pass


def open_directly(path: str, flags: int) -> int:
    return os.open(path, flags | os.O_DIRECT, 0o600)
