"""The least time that a workload could take here: zstd on the pages that it needs, and writing its files."""

import ctypes
import ctypes.util
import os
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import pyarrow.parquet as pq

from bench import tables
from bench.workloads import KEY, Workload

FRAME_MAGIC = b"\x28\xb5\x2f\xfd"
LEVEL = 3
PAGES = 8 * 38  # of one column
SUMMED = ("l_quantity", "l_extendedprice")


@dataclass(frozen=True)
class Work:
    searched: tuple[str, ...] = ()  # columns that are decompressed whole
    changed: tuple[str, ...] = ()  # and those that are compressed again
    read: float = 0  # the share of the other columns that is decompressed
    written: float = 0  # and compressed


WORK = {
    "point-clean": Work(read=1 / PAGES, written=1 / PAGES),
    "sparse-clean": Work(("l_partkey",), read=27 / PAGES, written=27 / PAGES),
    "scatter-clean": Work(read=1, written=0.99),
    "point": Work(read=1 / 8, written=0.98 / 8),
    "scatter": Work(read=1, written=0.97),
    "update": Work(("l_suppkey",), ("l_discount",)),
    "mor-delete": Work(("l_suppkey",)),
    "merge-cow": Work(read=1, written=1.01),
    "merge-mor": Work(KEY, written=0.11),
    "scan": Work(read=1),
    "sum": Work(SUMMED),
    "sum-mixed": Work(SUMMED + KEY),
    "sum-cdc": Work(SUMMED + KEY),
    "compact": Work(read=1, written=5 / 6),
}


class Floors:
    """Times the library that Calve links, on one thread, over every page of the table without deletes."""

    def __init__(self, runs: int) -> None:
        self.runs = runs
        self.zstd = ctypes.CDLL(ctypes.util.find_library("zstd"))
        size, pointer = ctypes.c_size_t, ctypes.c_void_p
        for name, result, arguments in (
            ("createCCtx", pointer, ()),
            ("createDCtx", pointer, ()),
            ("findFrameCompressedSize", size, (pointer, size)),
            ("decompressDCtx", size, (pointer, pointer, size, pointer, size)),
            ("compressCCtx", size, (pointer, pointer, size, pointer, size, ctypes.c_int)),
        ):
            function = getattr(self.zstd, f"ZSTD_{name}")
            function.restype, function.argtypes = result, arguments
        self.packer, self.unpacker = self.zstd.ZSTD_createCCtx(), self.zstd.ZSTD_createDCtx()
        self.plain, self.packed = (ctypes.create_string_buffer(16 << 20) for _ in range(2))
        self.decompress: Counter[str] = Counter()
        self.compress: Counter[str] = Counter()
        for path in (tables.ORIGINALS / "bench" / "clean" / "data").glob("*.parquet"):
            for column, frame in self._frames(path):
                unpacking, packing = zip(*(self._time(frame) for _ in range(runs)), strict=True)
                self.decompress[column] += min(unpacking)
                self.compress[column] += min(packing)

    def _frames(self, path: Path) -> Iterator[tuple[str, bytes]]:
        """Each page is a short header and one frame."""
        data, footer = path.read_bytes(), pq.read_metadata(path)
        for group in map(footer.row_group, range(footer.num_row_groups)):
            for chunk in map(group.column, range(group.num_columns)):
                start = chunk.dictionary_page_offset or chunk.data_page_offset
                rest = data[start : start + chunk.total_compressed_size]
                while rest:
                    rest = rest[rest.index(FRAME_MAGIC) :]
                    size = self.zstd.ZSTD_findFrameCompressedSize(rest, len(rest))
                    yield chunk.path_in_schema, rest[:size]
                    rest = rest[size:]

    def _time(self, frame: bytes) -> tuple[int, int]:
        started = time.perf_counter_ns()
        size = self.zstd.ZSTD_decompressDCtx(self.unpacker, self.plain, len(self.plain), frame, len(frame))
        between = time.perf_counter_ns()
        if size > len(self.plain):
            raise RuntimeError("a page of the table is not a zstd frame")
        self.zstd.ZSTD_compressCCtx(self.packer, self.packed, len(self.packed), self.plain, size, LEVEL)
        return between - started, time.perf_counter_ns() - between

    def _write(self, data: bytes) -> float:
        with tempfile.TemporaryFile(dir=tables.CACHE, buffering=0) as file:
            started = time.perf_counter()
            file.write(data)
            os.fsync(file.fileno())
            return time.perf_counter() - started

    def seconds(self, workload: Workload, new_bytes: int | None) -> float:
        """The codec's work shared evenly among the cores, and then the writing."""
        work = WORK[workload.name]
        codec = sum(
            self.decompress[column] * (1 if column in work.searched + work.changed else work.read)
            + self.compress[column] * (1 if column in work.changed else work.written)
            for column in self.decompress
        )
        data = os.urandom(new_bytes or 0)
        writing = min(self._write(data) for _ in range(self.runs)) if data else 0
        return codec / 1e9 / len(os.sched_getaffinity(0)) + writing
