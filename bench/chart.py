"""Draws each workload's speed-up over its fastest peer, on a logarithmic scale, as SVG."""

import math
from html import escape

from bench.report import Measurement
from bench.workloads import Workload

ROW, LEFT, DECADE, WIDTH = 24, 170, 230, 760


def svg(results: dict[Workload, dict[str, Measurement]]) -> str:
    marks: list[str] = []
    for workload, found in results.items():
        times = {name: result.best for name, result in found.items() if result.best}
        ours = times.pop("calve", None)
        if not ours or not times:
            continue
        rival = min(times, key=times.__getitem__)
        ratio, y = times[rival] / ours, 40 + ROW * len(marks)
        length = math.log10(ratio) * DECADE
        marks.append(
            f'<text x="10" y="{y + 13}">{escape(workload.name)}</text>'
            f'<rect x="{LEFT + min(length, 0):.0f}" y="{y}" width="{abs(length):.0f}" height="17" '
            f'fill="{"#2a7ab0" if ratio >= 1 else "#c0392b"}"/>'
            f'<text x="{LEFT + max(length, 0) + 6:.0f}" y="{y + 13}">{ratio:.1f}x {escape(rival)}</text>'
        )
    height = 50 + ROW * len(marks)
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height}" '
            'font-family="sans-serif" font-size="13">',
            '<rect width="100%" height="100%" fill="white"/>',
            '<text x="10" y="22" font-weight="bold">Speed against the fastest peer (logarithmic)</text>',
            *marks,
            f'<line x1="{LEFT}" x2="{LEFT}" y1="34" y2="{height - 10}" stroke="black"/>',
            "</svg>\n",
        ]
    )
