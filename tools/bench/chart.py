"""The speed-up over the best peer on each model, as a bar chart in SVG."""

from __future__ import annotations

import math
from dataclasses import dataclass
from html import escape

from bench.report import GROUP_TITLES, plain_line
from bench.results import PEERS, TITLES, Result, Run

WIDTH, ROW, BAR = 720, 17, 11
NAMES_END, PLOT_START, PLOT_END, PEERS_START = 170, 220, 575, 625
TOP = 66  # Where the first row starts.
LONGEST_NAME = 24
# A page's colour need not follow the viewer's scheme, so the chart brings its own background.
STYLE = """
text { font: 12px system-ui, sans-serif; fill: #1f2328 } .bold { font-weight: 600 } .faint { fill: #59636e }
.paper { fill: #ffffff } .win { fill: #2a78c4 } .loss { fill: #d9531e }
.grid { stroke: #d8dee4 } .mark { stroke: #59636e }
.value { stroke: #ffffff; stroke-width: 3px; paint-order: stroke }
@media (prefers-color-scheme: dark) {
  text { fill: #e6edf3 } .faint { fill: #9ba5b0 }
  .paper { fill: #0d1117 } .win { fill: #4d9be6 } .loss { fill: #f0793c }
  .grid { stroke: #30363d } .mark { stroke: #9ba5b0 } .value { stroke: #0d1117 }
}
"""


@dataclass
class Axis:
    """Logarithmic, so that half the speed is as long a bar as twice the speed."""

    low: int  # Powers of two.
    high: int

    @staticmethod
    def around(values: list[float]) -> Axis:
        powers = [math.log2(value) for value in (0.5, 4, *values)]
        return Axis(math.floor(min(powers)), math.ceil(max(powers)))

    def x(self, value: float) -> float:
        return PLOT_START + (math.log2(value) - self.low) / (self.high - self.low) * (PLOT_END - PLOT_START)


def text(x: float, y: float, words: str, style: str = "", anchor: str = "start") -> str:
    attributes = f'x="{x:.1f}" y="{y:.1f}" text-anchor="{anchor}"' + (f' class="{style}"' if style else "")
    return f"<text {attributes}>{escape(words)}</text>"


def grid(axis: Axis, bottom: int) -> list[str]:
    parts = []
    for power in range(axis.low, axis.high + 1):
        x, marked = axis.x(2.0**power), power in (0, 1)
        style = f'class="{"mark" if marked else "grid"}"' + (' stroke-dasharray="4 3"' if power == 1 else "")
        parts.append(f'<path d="M{x:.1f} {TOP}V{bottom}" {style}/>')
        label = f"{2**power}x" if power >= 0 else f"1/{2**-power}"
        parts += [text(x, y, label, "bold" if marked else "faint", "middle") for y in (TOP - 5, bottom + 14)]
    return parts


def row(result: Result, ours: str, axis: Axis, top: int) -> list[str]:
    baseline, name = top + ROW - 4.5, plain_line(result.name)
    name = name if len(name) <= LONGEST_NAME else name[: LONGEST_NAME - 1] + "…"
    parts = [text(NAMES_END, baseline, name, anchor="end")]
    speedup, peer = result.speedup(ours, *PEERS), result.fastest(*PEERS)
    if not speedup or not peer:
        return [*parts, text(axis.x(1) + 4, baseline, result.entry(ours).problem or "no peer", "value")]
    start, end = sorted((axis.x(1), axis.x(speedup)))
    style, label_x, anchor = ("win", end + 4, "start") if speedup >= 1 else ("loss", start - 4, "end")
    box = f'x="{start:.1f}" y="{top + (ROW - BAR) / 2}" width="{max(end - start, 1):.1f}" height="{BAR}"'
    return [
        *parts,
        f'<rect {box} class="{style}"/>',
        text(label_x, baseline, f"{speedup:.2f}", "value", anchor),
        text(PEERS_START, baseline, TITLES[peer], "faint"),
    ]


def svg(run: Run, ours: str) -> str:
    def speedup(result: Result) -> float:
        return result.speedup(ours, *PEERS) or 0

    axis = Axis.around(list(filter(None, map(speedup, run.models))))
    rows, top = [], TOP
    for group, results in run.groups().items():
        rows.append(text(NAMES_END, top + ROW, GROUP_TITLES[group], "bold", "end"))
        top += ROW + 5
        for result in sorted(results, key=speedup, reverse=True):
            rows += row(result, ours, axis, top)
            top += ROW
    title = f"Speed-up of the generated {TITLES[ours]} over the best peer"
    size = f'width="{WIDTH}" height="{top + 26}"'
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" {size} viewBox="0 0 {WIDTH} {top + 26}" role="img">',
        f"<title>{escape(title)}</title>",
        f"<style>{STYLE}</style>",
        f'<rect {size} rx="6" class="paper"/>',
        text(12, 20, title, "bold"),
        text(12, 37, "; ".join(run.setup[key] for key in ("CPU", "Timing") if key in run.setup), "faint"),
        text(PEERS_START, TOP - 5, "Best peer", "bold"),
        *grid(axis, top + 3),
        *rows,
        "</svg>",
    ]
    return "\n".join([*parts, ""])
