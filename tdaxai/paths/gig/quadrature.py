"""Integrals of a gradient along straight lines, refined until they match the change in value."""

from typing import NamedTuple, Protocol

import numpy as np
from numpy.polynomial import legendre

from tdaxai.compiled import Floats, Ints

NARROWEST = 2.0**-44
# However narrow, a panel may use this share of its segment's tolerance, or a kink never settles.
LEAST_SHARE = 1 / 12
NARROW = 1 / 24
MOST_SPLITS = 20_000
WAY_OUT = "Use path='interventional', which needs no gradient"


class Field(Protocol):
    """A function of the time on each of some stretches."""

    has_gradient: bool
    n_features: int
    batch_size: int

    def value(self, stretches: Ints, times: Floats) -> Floats:
        """The function itself."""

    def slopes(self, stretches: Ints, times: Floats, steps: Floats) -> Floats:
        """Each feature's part of its derivative, by differences over `steps` if need be."""


class Panels(NamedTuple):
    """Spans of time, each within a piece of a segment, with the function at both ends."""

    piece: Ints
    segment: Ints
    stretch: Ints
    start: Floats
    stop: Floats
    before: Floats
    after: Floats

    def take(self, chosen: slice | np.ndarray) -> "Panels":
        """Some of the panels."""
        return Panels._make(part[chosen] for part in self)

    def halve(self, field: Field) -> "Panels":
        """Both halves of each panel."""
        middle = (self.start + self.stop) / 2
        value = field.value(self.stretch, middle)
        halves = self._replace(stop=middle, after=value), self._replace(start=middle, before=value)
        return Panels(*(np.column_stack(pair).ravel() for pair in zip(*halves, strict=True)))


class GaussRule:
    """The Gauss-Legendre rule on [0, 1], with the matrices that estimate its error."""

    def __init__(self, n_nodes: int) -> None:
        nodes, weights = legendre.leggauss(n_nodes)
        self.nodes = (nodes + 1) / 2
        self.weights = weights / 2
        to_series = np.linalg.inv(legendre.legvander(nodes, n_nodes - 1))
        # The highest terms of the integrand's series, and its integral up to each node.
        self.tail = to_series[-(n_nodes // 3) :]
        self.running = legendre.legval(nodes, legendre.legint(to_series, lbnd=-1)).T / 2


_FINE = GaussRule(7)
_COARSE = GaussRule(3)


def integrate(field: Field, panels: Panels, accuracy: float, is_split: bool) -> Floats:
    """Each panel's credits, which add up to its change in value.

    The error of a segment's credits is about `accuracy` times their absolute sum, or less.
    `is_split` says that the panels are narrow already, or end wherever the function bends.
    """
    short = _COARSE if accuracy >= 1e-6 else _FINE
    rule = short if is_split else _FINE
    n_segments = panels.segment.max() + 1
    change = panels.after - panels.before
    size = np.abs([panels.before, panels.after]).max()
    variation = np.abs(change).sum() / len(np.unique(panels.segment))
    noise = _measure_noise(field, panels, size, variation)
    # The step for differences balances their truncation error against the noise.
    step = float(np.clip(2 * (noise / max(variation, noise)) ** (1 / 3), 1e-5, 0.02))
    floor = 16 * noise * (1 if field.has_gradient else field.n_features**0.5 / step)
    credit, error = _estimate(field, panels, rule, step)
    scale = np.bincount(panels.segment, np.maximum(np.abs(credit).sum(axis=1), np.abs(change)))
    tolerance = accuracy * np.maximum(scale, 0.01 * scale.mean())
    least_jump = tolerance + 32 * noise
    total = np.zeros(credit.shape)
    n_splits = np.zeros(n_segments, dtype=np.int64)
    waiting = []
    batch = panels._replace(piece=np.arange(len(credit)))
    while True:
        width = batch.stop - batch.start
        allowed = tolerance[batch.segment] * np.maximum(width, LEAST_SHARE) + floor
        is_done = (error <= allowed) | (width < NARROWEST)
        np.add.at(total, batch.piece[is_done], credit[is_done])
        missing = np.abs(batch.after - batch.before - credit.sum(axis=1))
        if floor > least_jump.min():
            # Differences magnify noise, so a panel can be done although it holds a plain jump.
            worst = np.argmax(missing / least_jump[batch.segment])
            _refuse_jump(field, batch.take(np.array([worst])), least_jump[batch.segment[worst]])
        if not is_done.all():
            worst = np.argmax(np.where(is_done, 0.0, np.maximum(missing, 1e-3 * error) / allowed))
            _refuse_jump(field, batch.take(np.array([worst])), allowed[worst] / 4)
            n_splits += np.bincount(batch.segment[~is_done], minlength=n_segments)
            if n_splits.max() > MOST_SPLITS:
                raise _unsettled(field)
            halves = batch.take(~is_done).halve(field)
            step_size = field.batch_size // 8 + 1
            waiting += [
                halves.take(slice(at, at + step_size))
                for at in range(0, len(halves.segment), step_size)
            ]
        if not waiting:
            break
        batch = waiting.pop()
        is_narrow = (batch.stop - batch.start).max() < NARROW
        credit, error = _estimate(field, batch, short if is_narrow else rule, step)
    # What the integrals miss of each change must be small, and goes to the credits by their size.
    missing = change - total.sum(axis=1)
    room = (3 + LEAST_SHARE * np.sqrt(n_splits)) * tolerance
    room += floor * (n_splits + np.bincount(panels.segment))
    if (np.abs(np.bincount(panels.segment, missing)) > room).any():
        raise _unsettled(field)
    weight = np.abs(total).sum(axis=1)
    return total + np.abs(total) * (missing / np.where(weight > 0, weight, np.inf))[:, None]


def _estimate(field: Field, panels: Panels, rule: GaussRule, step: float) -> tuple[Floats, Floats]:
    """Each panel's credits, and a generous guess at their error."""
    credit = np.empty((len(panels.segment), field.n_features))
    error = np.empty(len(panels.segment))
    size = field.batch_size // len(rule.nodes) + 1
    for first in range(0, len(error), size):
        some = slice(first, first + size)
        _, _, stretch, start, stop, before, after = panels.take(some)
        width = (stop - start)[:, None]
        stretches = np.repeat(stretch, len(rule.nodes))
        times = (start[:, None] + width * rule.nodes).ravel()
        slopes = field.slopes(stretches, times, np.repeat(step * width, len(rule.nodes)))
        slopes = slopes.reshape(len(stretch), len(rule.nodes), -1) * width[:, None]
        credit[some] = rule.weights @ slopes
        error[some] = np.abs(rule.tail @ slopes).sum(axis=(1, 2)) / 4
        error[some] += np.abs(after - before - credit[some].sum(axis=1))
        if not field.has_gradient:
            # A jump up and one down leave no mark on the ends, nor on the slopes.
            risen = field.value(stretches, times).reshape(len(stretch), -1) - before[:, None]
            error[some] += np.abs(risen - slopes.sum(axis=2) @ rule.running.T).max(axis=1)
    return credit, error


def _measure_noise(field: Field, panels: Panels, size: float, variation: float) -> float:
    """The function's jitter, from sixth differences over steps too short for any real bend."""
    spots = (np.arange(1, 10) * 0.618034) % 0.99
    stretches = np.repeat(panels.stretch[(spots[::-1] * len(panels.stretch)).astype(np.int64)], 10)
    values = field.value(stretches, (spots[:, None] + 1e-4 * np.arange(10)).ravel())
    # A sixth difference of independent noise has 924 times its variance.
    noise = np.median(np.sqrt((np.diff(values.reshape(-1, 10), 6) ** 2).mean(axis=1) / 924))
    if noise > max(1e-6 * size, 1e-4 * variation, 1e-14):
        raise ValueError(
            f"The model's output has noise or many small jumps (about {noise:.1g}), so it cannot "
            f"be integrated along a path. {WAY_OUT}, or switch off what is random in the model."
        )
    return float(max(noise, 2e-16 * max(size, variation), 1e-150))


def _refuse_jump(field: Field, panel: Panels, least_jump: float) -> None:
    """Zoom in on a panel's most unusual step. Only a jump keeps its size."""
    start = panel.start[0]
    stop = panel.stop[0]
    sizes: list[float] = []
    while stop - start > 1e-13:
        times = np.linspace(start, stop, 65)
        steps = np.diff(field.value(np.repeat(panel.stretch, 65), times))
        at = np.abs(steps - np.median(steps)).argmax()
        if abs(steps[at]) <= least_jump:
            return
        start = times[at]
        stop = times[at + 1]
        sizes = [*sizes, steps[at]]
    if len(sizes) > 2 and abs(sizes[-1]) > 0.75 * abs(sizes[-3]):
        raise ValueError(
            f"The model's output jumps by {sizes[-1]:.3g} along a path, and not at a split of a "
            f"tree that can be read, so no gradient accounts for it. {WAY_OUT}. Or pass a tree "
            "model itself rather than a function of it, explain a smooth output such as a "
            "probability, or name the features that jump in discrete=. An SVM's votes and "
            "probabilities jump too, and are read only alone, calibrated, bagged, in a soft vote "
            "or under a smooth stack."
        )


def _unsettled(field: Field) -> ValueError:
    cause = "a wrong gradient= (it must be that of the explained output), " * field.has_gradient
    return ValueError(
        "The integral along a path does not settle on the change in the model's output. "
        f"The cause is {cause}jumps, noise or very fast swings. {WAY_OUT}, or a looser accuracy=."
    )
