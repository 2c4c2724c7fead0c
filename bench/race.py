"""Times several engines on one job, and sets Calve against the fastest of the others."""

import os
import resource
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

Works = dict[str, Callable[[], Any]]

RUNS = 3
REPEAT_SECONDS = 3  # an engine that has taken this long in all is not run again
OUT_OF_THE_RACE = 3  # nor is a peer that took this many times as long as another
PEERS = {"pyiceberg": "PyIceberg", "duckdb": "DuckDB", "polars": "Polars"}
HEADING = (
    f"| Case | Calve | {' | '.join(PEERS.values())} | Against the fastest peer | In CPU time |\n"
    f"|---|--:|{'--:|' * len(PEERS)}---|--:|"
)


@dataclass(frozen=True, order=True)
class Cost:
    seconds: float
    cpu_seconds: float


def _cpu_seconds() -> float:
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime


def race(
    works: Works,
    check: Callable[[str, Any], None],
    restore: Callable[[], None] = lambda: None,
) -> dict[str, Cost]:
    """Each engine's best run. They take turns, and `check` gets the name and answer of each one's first."""
    costs: dict[str, list[Cost]] = {name: [] for name in works}

    def worth_repeating(name: str) -> bool:
        leader = min(min(runs).seconds for peer, runs in costs.items() if peer != "calve")
        contends = name == "calve" or min(costs[name]).seconds < OUT_OF_THE_RACE * leader
        return contends and sum(cost.seconds for cost in costs[name]) < REPEAT_SECONDS

    for run in range(RUNS):
        for name in filter(worth_repeating, works) if run else works:
            restore()
            os.sync()  # peers do not sync their files, and the next run should not pay for that
            started, cpu = time.perf_counter(), _cpu_seconds()
            answer = works[name]()
            costs[name].append(Cost(time.perf_counter() - started, _cpu_seconds() - cpu))
            if not run:
                check(name, answer)
            del answer
    restore()
    return {name: min(runs) for name, runs in costs.items()}


def row(case: str, costs: dict[str, Cost]) -> str:
    ours, rival = costs["calve"], min((name for name in PEERS if name in costs), key=costs.__getitem__)
    ratio = costs[rival].seconds / ours.seconds
    verdict = f"{ratio:.2f}x {PEERS[rival]}"
    cells = [f"{costs[name].seconds:.3f}" if name in costs else "-" for name in ("calve", *PEERS)]
    cells += [verdict if ratio > 1 else f"**{verdict}, behind**"]
    cells += [f"{costs[rival].cpu_seconds / ours.cpu_seconds:.2f}x"]
    return f"| {case} | {' | '.join(cells)} |"
