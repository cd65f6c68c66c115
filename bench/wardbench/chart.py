"""A comparison as an SVG chart: a row for each job, a mark for each filesystem."""

import math
from html import escape

from .results import Results
from .shell import expect

_COLOURS = {
    "ext4": "#999999",
    "gocryptfs": "#e69f00",
    "securefs": "#009e73",
    "cryfs": "#cc79a7",
    "fuse-overlayfs": "#56b4e9",
    "wardfs": "#0b3d91",
}
_WIDTH, _LEFT, _RIGHT, _TOP, _ROW = 720, 130, 690, 68, 20


def _text(x: float, y: float, words: str, anchor: str = "start") -> str:
    return f'<text x="{x:.1f}" y="{y + 4:.1f}" text-anchor="{anchor}">{escape(words)}</text>'


def _line(x1: float, y1: float, x2: float, y2: float, colour: str) -> str:
    return f'<path d="M{x1:.1f} {y1:.1f}L{x2:.1f} {y2:.1f}" stroke="{colour}"/>'


def _mark(x: float, y: float, filesystem: str) -> str:
    radius = 6 if filesystem == "wardfs" else 4
    return f'<circle cx="{x:.1f}" cy="{y:.1f}" r="{radius}" fill="{_COLOURS[filesystem]}"/>'


def svg(results: Results) -> str:
    powers = {
        (row, name): math.log2(speedup)
        for row, job in enumerate(results.jobs)
        for name in results.versions
        if (speedup := results.speedup(name, job))
    }
    expect(bool(powers), "a chart needs the times of gocryptfs, securefs or CryFS")
    low, high = math.floor(min(powers.values())), max(1, math.ceil(max(powers.values())))
    bottom = _TOP + _ROW * len(results.jobs)

    def x_of(power: float) -> float:
        return _LEFT + (power - low) / (high - low) * (_RIGHT - _LEFT)

    parts = [
        _text(_LEFT, 16, "Speed against the fastest encrypted peer on each job; further right is faster")
    ]
    x = _LEFT
    for name in results.versions:
        parts += [_mark(x + 4, 40, name), _text(x + 14, 40, name)]
        x += 36 + 7 * len(name)
    for power in range(low, high + 1):
        parts.append(_line(x_of(power), _TOP - 10, x_of(power), bottom - 10, "#ddd" if power else "#555"))
        parts.append(_text(x_of(power), bottom + 2, f"{2.0**power:g}x", "middle"))
    for row, job in enumerate(results.jobs):
        y = _TOP + row * _ROW
        parts += [_text(_LEFT - 12, y, job, "end"), _line(_LEFT, y, _RIGHT, y, "#eee")]
    parts += [_mark(x_of(power), _TOP + row * _ROW, name) for (row, name), power in powers.items()]
    opening = (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{_WIDTH}" height="{bottom + 20}" '
        'font-family="sans-serif" font-size="12"><rect width="100%" height="100%" fill="white"/>'
    )
    return "\n".join([opening, *parts, "</svg>\n"])
