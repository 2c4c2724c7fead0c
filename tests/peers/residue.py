"""Searches a folder for values: in names, in bytes, and in whatever decompresses. It uses no Parquet reader,
which would not show a dictionary entry that no row uses."""

import gzip
import io
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

import fastavro
import zstandard

ZSTD_FRAME = re.compile(re.escape(b"\x28\xb5\x2f\xfd"))


def _layers(content: bytes) -> Iterator[bytes]:
    yield content
    if content.startswith(b"\x1f\x8b"):
        yield gzip.decompress(content)
    if content.startswith(b"Obj\x01"):
        for block in fastavro.block_reader(io.BytesIO(content)):
            yield block.bytes_.getvalue()  # type: ignore[attr-defined]
    for frame in ZSTD_FRAME.finditer(content):
        with suppress(zstandard.ZstdError):  # the four bytes may be chance
            yield zstandard.ZstdDecompressor().decompressobj().decompress(content[frame.start() :])


def residue(folder: Path, values: Sequence[bytes]) -> list[Path]:
    """The files and folders that hold one of the values. Parquet pages must be plain or in zstd."""

    def holds(path: Path) -> bool:
        layers = [path.name.encode(), *(_layers(path.read_bytes()) if path.is_file() else [])]
        return any(value in layer for layer in layers for value in values)

    return sorted(filter(holds, folder.rglob("*")))
