"""A picture as plain data, which matplotlib and bqplot both draw."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
from matplotlib.ticker import MaxNLocator

from tdaxai.compiled import Floats
from tdaxai.plots.style import INK

Colors = str | Sequence[str]
MAX_LIVE_DOTS = 500


@dataclass(frozen=True, eq=False)
class Dots:
    """Markers at the rows of `xy`, with areas in square pixels. A click reports one of `ids`."""

    xy: Any
    colors: Colors = INK
    sizes: Any = 36
    marker: str = "circle"
    hollow: bool = False
    opacity: float = 1.0
    ids: Any = None
    draggable: bool = False


@dataclass(frozen=True, eq=False)
class Lines:
    """Curves of (x, y) rows, or filled shapes. A row of NaN lifts the pen."""

    curves: Sequence[Any]
    colors: Colors = INK
    width: float = 1.5
    dashed: bool = False
    filled: bool = False
    opacity: float = 1.0


@dataclass(frozen=True, eq=False)
class Texts:
    """Plain text, starting `shift` pixels to the right of each row of `xy`."""

    xy: Any
    texts: Sequence[str]
    colors: Colors = INK
    shift: int = 6


@dataclass(frozen=True, eq=False)
class Picture:
    """RGBA bytes, top row first, that fill the chart."""

    pixels: Any
    smooth: bool = True


Layer = Dots | Lines | Texts | Picture


@dataclass(frozen=True)
class Axis:
    """A range with its ticks. `names` asks for room for tick labels of that many characters."""

    label: str
    low: float
    high: float
    ticks: Mapping[float, str] = field(default_factory=dict)
    names: int = 0

    @classmethod
    def between(cls, label: str, low: float, high: float) -> Self:
        """Exactly this range, with round ticks."""
        ticks = np.array(MaxNLocator(6, steps=[1, 2, 5, 10], min_n_ticks=3).tick_values(low, high))
        step = ticks[1] - ticks[0]
        digits = max(int(np.ceil(np.log10(np.abs(ticks).max() / step))) + 1, 4)
        inside = ticks[(low - step / 1e6 <= ticks) & (ticks <= high + step / 1e6)]
        labels = {float(t): number(round(t / step) * step, digits) for t in inside}
        return cls(label, float(low), float(high), labels)

    @classmethod
    def around(cls, label: str, *values: Any, room: float = 0.0) -> Self:
        """A round range that holds the values and `room` more at its top, and so moves seldom."""
        low, high = extent(*values)
        pad = (high - low) / 40
        ends = MaxNLocator(16).tick_values(low - pad, high + pad + room * (high - low))
        return cls.between(label, ends[0], ends[-1])

    @classmethod
    def logarithmic(cls, label: str, *logs: Any, room: float = 0.0) -> Self:
        """For values that are given as their base-10 logarithms."""
        low, high = extent(*logs)
        low, high = np.floor(4 * low - 0.1) / 4, np.ceil(4 * (high + room * (high - low))) / 4
        decades = np.arange(np.floor(low), high + 1, max((high - low) // 5, 1))
        steps = np.log10([1, 2, 5] if high - low < 1.6 else [1])
        ticks = [t for t in np.add.outer(decades, steps).ravel().tolist() if low <= t <= high]
        return cls(label, float(low), float(high), {t: _power_of_ten(t) for t in ticks})

    @classmethod
    def of_rows(cls, names: Sequence[str], room: int = 0) -> Self:
        """Named rows at 0, -1, -2 and so on."""
        ticks = {-float(row): name for row, name in enumerate(names)}
        return cls("", 0.4 - len(names), 0.6, ticks, max([room, 1, *map(len, names)]))


@dataclass(frozen=True, eq=False)
class Chart:
    """Named layers, bottom first. `limit` adds a bar for a colour scale of credit up to it."""

    title: str
    x: Axis
    y: Axis
    layers: Mapping[str, Layer]
    legend: Mapping[str, str] = field(default_factory=dict)
    limit: float | None = None
    note: str = ""
    square: bool = False


def _power_of_ten(log: float) -> str:
    thousands = int(np.clip(log // 3, 0, 3))
    return number(10 ** (log - 3 * thousands)) + ("", "k", "M", "G")[thousands]


def blank(title: str, note: str) -> Chart:
    """A chart that says why it has nothing to show."""
    return Chart(title, Axis("", 0, 1), Axis("", 0, 1), {}, note=note)


def number(value: float, digits: int = 3, signed: bool = False) -> str:
    """A short number with a true minus sign."""
    digits = max(digits, len(f"{abs(value):.0f}")) if abs(value) < 1e6 else digits
    return f"{value + 0.0:{'+' * bool(signed and value)}.{digits}g}".replace("-", "−")


def extent(*values: Any) -> tuple[float, float]:
    """The least and the greatest finite value, moved apart if they are equal."""
    joined = np.concatenate([np.ravel(part) for part in values]).astype(float)
    joined = joined[np.isfinite(joined)]
    low, high = (joined.min(), joined.max()) if len(joined) else (0.0, 1.0)
    if high - low <= 1e-9 * abs(high):
        low = low - (abs(low) or 1) / 2
        high = high + (abs(high) or 1) / 2
    return float(low), float(high)


def pairs(x: Any, y: Any) -> Floats:
    """Coordinates that broadcast together, as (..., 2)."""
    return np.stack(np.broadcast_arrays(x, y), axis=-1).astype(float)


def one_stroke(curves: Sequence[Any]) -> list[Floats]:
    """Many curves as one, which a browser draws far faster."""
    gap = np.full((1, 2), np.nan)
    return (
        [np.concatenate([part for curve in curves for part in (curve, gap)])] if len(curves) else []
    )


def boxes(left: Any, right: Any, middle: Any, height: float) -> list[Floats]:
    """Horizontal bars as closed shapes."""
    x = np.stack(np.broadcast_arrays(left, right, right, left, middle)[:4], axis=-1)
    return list(pairs(x, np.add.outer(middle, np.array([-1, -1, 1, 1]) * height / 2)))


def spans(left: Any, right: Any, middle: Any) -> list[Floats]:
    """Horizontal segments as one curve."""
    return one_stroke(list(pairs(pairs(left, right), np.asarray(middle)[:, None])))
