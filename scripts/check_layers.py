"""Checks that the C sources include only what their layer may. Usage: check_layers.py [ROOT]"""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

# Each layer may include itself, the layers before it and the public headers.
LAYERS = [
    "base", "column", "storage", "expr", "format", "table", "catalog",
    "scan", "verify", "commit", "ops", "sql", "api",
]  # fmt: skip
INCLUDE = re.compile(r'^[ \t]*#[ \t]*include[ \t]*["<]([^">]+)[">]', re.MULTILINE)

Graph = dict[Path, list[Path]]


def read_includes(root: Path) -> Graph:
    """Maps each source to the project's files that it includes, all relative to `root`."""
    graph: Graph = {}
    for top in ("src", "cli", "include"):
        for source in sorted(path for path in (root / top).rglob("*") if path.suffix in (".c", ".h", ".inc")):
            included = graph[source.relative_to(root)] = []
            for name in INCLUDE.findall(source.read_text(errors="replace")):
                places = (folder / name for folder in (source.parent, root / "include", root / "src"))
                found = next((place.resolve() for place in places if place.is_file()), None)
                if found and found.is_relative_to(root):
                    included.append(found.relative_to(root))
    return graph


def layer_of(path: Path) -> str:
    return path.parts[1] if path.parts[0] == "src" else path.parts[0]


def may_include(layer: str) -> list[str]:
    own = LAYERS[: LAYERS.index(layer) + 1] if layer in LAYERS else [layer]
    return [*own, "include"]


def chain_to_scan(graph: Graph, start: Path) -> list[Path] | None:
    chains, seen = [[start]], {start}
    for chain in chains:
        if layer_of(chain[-1]) == "scan":
            return chain
        fresh = [path for path in graph.get(chain[-1], []) if path not in seen]
        seen.update(fresh)
        chains.extend([*chain, path] for path in fresh)
    return None


def violations(graph: Graph) -> Iterator[str]:
    for source, included in graph.items():
        layer = layer_of(source)
        if source.parts[0] == "src" and layer not in LAYERS:
            yield f"{source}: {layer} is not a known layer"
            continue
        for target in included:
            if layer_of(target) not in may_include(layer):
                yield f"{source}: {layer} may not include {target}"
        # A verifier that shared the scan's delete logic would share its mistakes.
        if layer == "verify" and (chain := chain_to_scan(graph, source)):
            yield f"{source}: verify may not reach scan: {' -> '.join(map(str, chain))}"


def main() -> int:
    root = (Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).parent.parent).resolve()
    graph = read_includes(root)
    problems = list(violations(graph)) if graph else [f"{root}: no C sources"]
    for problem in problems:
        print(problem, file=sys.stderr)
    return 1 if problems else 0


if __name__ == "__main__":
    sys.exit(main())
