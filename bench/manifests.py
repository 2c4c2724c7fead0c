"""Lists a table's current files with fastavro, so that checking a result relies on no engine."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import fastavro

DATA, POSITIONS, KEYS = range(3)
DELETED = 2


@dataclass(frozen=True)
class LiveFile:
    content: int
    recorded: str
    local: str
    seq: int


def local_path(location: str) -> Path:
    return Path(location.removeprefix("file://").removeprefix("file:"))


def _records(location: str) -> list[Any]:
    with local_path(location).open("rb") as file:
        return list(fastavro.reader(file))


def live_files(metadata_file: Path) -> Iterator[LiveFile]:
    metadata = json.loads(metadata_file.read_bytes())
    (snapshot,) = (s for s in metadata["snapshots"] if s["snapshot-id"] == metadata["current-snapshot-id"])
    for manifest in _records(snapshot["manifest-list"]):
        for entry in _records(manifest["manifest_path"]):
            if entry["status"] != DELETED:
                file, own = entry["data_file"], entry["sequence_number"]
                sequence = manifest["sequence_number"] if own is None else own
                yield LiveFile(
                    file["content"], file["file_path"], str(local_path(file["file_path"])), sequence
                )
