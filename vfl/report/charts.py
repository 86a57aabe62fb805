"""Charts as inline SVG. Users' names stay outside it, in HTML, where they can wrap."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from markupsafe import Markup

from vfl.report.markup import chip, joined

_WIDTH, _HEIGHT, _LEFT, _TOP = 280, 170, 52, 8


@dataclass(frozen=True)
class Bar:
    name: str
    value: float
    label: str
    colour: str


@dataclass(frozen=True)
class Curve:
    name: str
    x: np.ndarray  # Both in 0..1.
    y: np.ndarray
    colour: str


def bars(items: Sequence[Bar]) -> Markup:
    longest = max([1e-12, *(bar.value for bar in items)])
    row = Markup(
        '<span>{0.name}</span><svg height="14" aria-hidden="true">'
        '<rect width="{1:.1%}" height="14" rx="3" fill="{0.colour}"/></svg><b>{0.label}</b>'
    )
    rows = joined(row.format(bar, max(0.0, bar.value) / longest) for bar in items)
    return Markup('<div class="bars">{}</div>').format(rows)


def shares(curves: Sequence[Curve], x_title: str, y_title: str) -> Markup:
    """One share against another, with the diagonal of chance."""
    right, bottom = _LEFT + _WIDTH, _TOP + _HEIGHT
    line = Markup('<line x1="{}" y1="{}" x2="{}" y2="{}" class="{}"/>')
    label = Markup('<text x="{}" y="{}" text-anchor="{}">{}</text>')
    parts = [line.format(_LEFT, bottom, right, _TOP, "chance")]
    for tick in (0, 0.25, 0.5, 0.75, 1):
        x, y = _LEFT + tick * _WIDTH, bottom - tick * _HEIGHT
        parts += [line.format(_LEFT, y, right, y, "grid"), label.format(_LEFT - 6, y + 4, "end", f"{tick:.0%}")]
        parts.append(label.format(x, bottom + 16, "middle", f"{tick:.0%}"))
    parts.append(label.format(_LEFT + _WIDTH / 2, bottom + 33, "middle", x_title))
    parts.append(
        Markup('<g transform="rotate(-90)">{}</g>').format(label.format(-_TOP - _HEIGHT / 2, 11, "middle", y_title))
    )
    for curve in curves:
        points = zip(_LEFT + curve.x * _WIDTH, bottom - curve.y * _HEIGHT, strict=True)
        path = " ".join(f"{x:.1f},{y:.1f}" for x, y in points)
        parts.append(Markup('<polyline points="{}" stroke="{}"/>').format(path, curve.colour))
    legend = joined(chip(curve.name, curve.colour) for curve in curves)
    frame = Markup(
        '<div class="legend">{}</div><svg class="plot" viewBox="0 0 {} {}" role="img" aria-label="{}">{}</svg>'
    )
    return frame.format(legend, right + 16, bottom + 40, f"{y_title} against {x_title.lower()}", joined(parts))
