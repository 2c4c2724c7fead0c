"""Sets measurements against the targets. Times are compared only within one run."""

from dataclasses import dataclass, field

from bench.workloads import FASTEST, SIZE_LIMIT, Workload


@dataclass
class Measurement:
    seconds: list[float] = field(default_factory=list)
    peak_bytes: int | None = None
    new_bytes: int | None = None
    floor: float | None = None
    failure: str | None = None

    @property
    def best(self) -> float | None:
        return None if self.failure else min(self.seconds)


def _verdict(met: bool) -> str:
    return "met" if met else "MISSED"


def _speed(workload: Workload, results: dict[str, Measurement]) -> str:
    times = {name: result.best for name, result in results.items() if result.best}
    rivals = workload.peers if workload.rival == FASTEST else (workload.rival,)
    if not {"calve", *rivals} <= times.keys():
        return f"(target {workload.speedup:g}x {workload.rival})"
    rival = min(rivals, key=times.__getitem__)
    ratio = times[rival] / times["calve"]
    return f"{ratio:.2f}x {rival}, target {workload.speedup:g}x: {_verdict(ratio >= workload.speedup)}"


def _row(
    workload: Workload, engines: list[str], results: dict[str, Measurement], spark_bytes: int | None
) -> list[str]:
    times = [
        "-" if name not in results else "FAILED" if results[name].failure else f"{results[name].best:.3f}"
        for name in engines
    ]
    floor = peak = size = "-"
    if (calve := results.get("calve")) and not calve.failure:
        if calve.floor:
            floor = f"{calve.floor:.3f}"
        if calve.peak_bytes:
            peak = f"{calve.peak_bytes / 1e6:.0f}"
        if calve.new_bytes and spark_bytes:
            ratio = calve.new_bytes / spark_bytes
            size = f"{ratio:.3f}: {_verdict(ratio <= SIZE_LIMIT)}"
    return [workload.name, *times, floor, peak, size, _speed(workload, results)]


def markdown(
    results: dict[Workload, dict[str, Measurement]], engines: list[str], spark_bytes: dict[str, int]
) -> str:
    rows = [
        [
            "workload",
            *(f"{name} (s)" for name in engines),
            "floor (s)",
            "peak (MB)",
            "size / Spark's",
            "speed",
        ]
    ]
    rows += [_row(each, engines, found, spark_bytes.get(each.name)) for each, found in results.items()]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    rows.insert(1, ["-" * width for width in widths])
    return "\n".join("| " + " | ".join(map(str.ljust, row, widths)) + " |" for row in rows)
