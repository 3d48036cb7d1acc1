"""A picture as plain data, which matplotlib and bqplot both draw."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Self

import numpy as np
from matplotlib.ticker import MaxNLocator
from numpy.typing import ArrayLike

from tdaxai.compiled import Floats, Ints
from tdaxai.plots.style import INK, Pixels

Colors = str | Sequence[str]
MAX_LIVE_DOTS = 500


@dataclass(frozen=True, eq=False)
class Dots:
    """Markers at the rows of `xy`, with areas in square pixels. A click reports one of `ids`."""

    xy: Floats
    colors: Colors = INK
    sizes: ArrayLike = 36
    marker: str = "circle"
    hollow: bool = False
    opacity: float = 1.0
    ids: Ints | None = None
    draggable: bool = False


@dataclass(frozen=True, eq=False)
class Lines:
    """Curves of (x, y) rows, or filled shapes. A row of NaN leaves a gap in a curve."""

    curves: Sequence[Floats]
    colors: Colors = INK
    width: float = 1.5
    dashed: bool = False
    filled: bool = False
    opacity: float = 1.0


@dataclass(frozen=True, eq=False)
class Texts:
    """Plain text, starting `shift` pixels to the right of each row of `xy`."""

    xy: Floats
    texts: Sequence[str]
    colors: Colors = INK
    shift: int = 6


@dataclass(frozen=True, eq=False)
class Picture:
    """RGBA bytes, top row first, that fill the chart."""

    pixels: Pixels
    smooth: bool = True


Layer = Dots | Lines | Texts | Picture


@dataclass(frozen=True)
class Axis:
    """A labelled range with its ticks.

    An axis of named rows has no grid lines, and `name_width` characters of room for the names.
    """

    label: str
    low: float
    high: float
    ticks: Mapping[float, str] = field(default_factory=dict)
    name_width: int = 0

    @property
    def span(self) -> float:
        """The length of the range."""
        return self.high - self.low

    @classmethod
    def between(cls, label: str, low: float, high: float) -> Self:
        """Exactly this range, with round ticks."""
        locator = MaxNLocator(6, steps=[1, 2, 5, 10], min_n_ticks=3)
        ticks = np.array(locator.tick_values(low, high))
        step = ticks[1] - ticks[0]
        digits = max(math.ceil(np.log10(np.abs(ticks).max() / step)) + 1, 4)
        slack = step / 1e6
        inside = ticks[(low - slack <= ticks) & (ticks <= high + slack)]
        labels = {float(tick): number(round(tick / step) * step, digits) for tick in inside}
        return cls(label, float(low), float(high), labels)

    @classmethod
    def around(cls, label: str, *values: ArrayLike, room: float = 0.0) -> Self:
        """A range that holds the values, and the share `room` more at its top.

        Its ends are round numbers, so it seldom moves while the values settle.
        """
        low, high = extent(*values)
        pad = (high - low) / 40
        ends = MaxNLocator(16).tick_values(low - pad, high + pad + room * (high - low))
        return cls.between(label, ends[0], ends[-1])

    @classmethod
    def logarithmic(cls, label: str, *logs: ArrayLike, room: float = 0.0) -> Self:
        """A range for values that are given as their base-10 logarithms."""
        least, most = extent(*logs)
        # The ends are rounded outwards to a quarter of a decade.
        low = math.floor(4 * least - 0.1) / 4
        high = math.ceil(4 * (most + room * (most - least))) / 4
        decades = np.arange(math.floor(low), high + 1, max((high - low) // 5, 1))
        steps = np.log10([1, 2, 5] if high - low < 1.6 else [1])
        ticks = np.add.outer(decades, steps).ravel().tolist()
        labels = {tick: _power_of_ten(tick) for tick in ticks if low <= tick <= high}
        return cls(label, low, high, labels)

    @classmethod
    def of_rows(cls, names: Sequence[str], room: int = 0) -> Self:
        """Named rows at 0, -1, -2 and so on, with room for at least `room` characters."""
        ticks = {-float(row): name for row, name in enumerate(names)}
        name_width = max([room, 1, *map(len, names)])
        return cls("", 0.4 - len(names), 0.6, ticks, name_width)


@dataclass(frozen=True, eq=False)
class Chart:
    """Named layers, bottom first. With a `limit`, a bar shows the colours of credit up to it."""

    title: str
    x: Axis
    y: Axis
    layers: Mapping[str, Layer]
    legend: Mapping[str, str] = field(default_factory=dict)
    limit: float | None = None
    note: str = ""
    square: bool = False


def blank(title: str, note: str) -> Chart:
    """A chart that says why it has nothing to show."""
    return Chart(title, Axis("", 0, 1), Axis("", 0, 1), {}, note=note)


def number(value: float, digits: int = 3, signed: bool = False) -> str:
    """A short number with a true minus sign. One under a million gets no exponent for its size."""
    if abs(value) < 1e6:
        digits = max(digits, len(f"{abs(value):.0f}"))
    sign = "+" if signed and value else ""
    # Adding zero turns -0.0 into 0.0.
    return f"{value + 0.0:{sign}.{digits}g}".replace("-", "−")


def count_of(n: int, noun: str) -> str:
    """A count with its noun, such as "1 point" or "1,200 points"."""
    return f"1 {noun}" if n == 1 else f"{n:,} {noun}s"


def extent(*values: ArrayLike) -> tuple[float, float]:
    """The least and the greatest finite value, moved apart if they are equal."""
    joined = np.concatenate([np.ravel(part) for part in values]).astype(float)
    finite = joined[np.isfinite(joined)]
    if not len(finite):
        return 0.0, 1.0
    low = float(finite.min())
    high = float(finite.max())
    if high - low <= 1e-9 * abs(high):
        low -= (abs(low) or 1) / 2
        high += (abs(high) or 1) / 2
    return low, high


def stride(n_items: int, most: int) -> int:
    """The step at which to take items so that at most `most` of them are taken."""
    return max(math.ceil(n_items / most), 1)


def pairs(x: ArrayLike, y: ArrayLike) -> Floats:
    """Coordinates that broadcast together, as an array of shape (..., 2)."""
    return np.stack(np.broadcast_arrays(x, y), axis=-1).astype(float)


def one_stroke(curves: Sequence[Floats] | Floats) -> Floats:
    """Many curves as one with gaps, which a browser draws far faster."""
    gap = np.full((1, 2), np.nan)
    parts = [part for curve in curves for part in (curve, gap)]
    return np.concatenate(parts) if parts else np.empty((0, 2))


def boxes(left: ArrayLike, right: ArrayLike, middle: ArrayLike, height: float) -> list[Floats]:
    """Horizontal bars as closed shapes."""
    left, right, middle = np.broadcast_arrays(left, right, middle)
    x = np.stack([left, right, right, left], axis=-1)
    y = np.add.outer(middle, np.array([-1, -1, 1, 1]) * height / 2)
    return list(pairs(x, y))


def spans(left: Floats, right: Floats, middle: Floats) -> Floats:
    """Horizontal segments as one curve."""
    return one_stroke(pairs(pairs(left, right), middle[:, None]))


def _power_of_ten(log: float) -> str:
    thousands = int(np.clip(log // 3, 0, 3))
    return number(10 ** (log - 3 * thousands)) + ("", "k", "M", "G")[thousands]
