"""Charts of a run: the explanations that a stream has yielded so far."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from tdaxai.compiled import Floats
from tdaxai.explanation import Explanation
from tdaxai.plots.chart import Axis, Chart, Layer, Lines, Texts, blank, pairs
from tdaxai.plots.credits import leaders, short_names
from tdaxai.plots.style import MUTED, NEUTRAL, credit_colors, largest, series_colors

Run = Sequence[Explanation]
MAX_STEPS = 80
NOT_SAMPLED = "Nothing was sampled: the result is exact. Choose a sampling method to see a run."


def traces(run: Run, selected: int | None = None, n: int = 5) -> Chart:
    """The leading estimates with their bands. A pruned player's trace ends, in grey."""
    run = _sampled(run)
    title = "Leading estimates"
    if not run:
        return blank(title, NOT_SAMPLED)
    result = run[-1]
    pruned_at = np.full(len(result.values), -1) if result.pruned_at is None else result.pruned_at
    players = leaders(np.lexsort([-np.abs(result.values), pruned_at >= 0]), n, selected)
    counts = np.array([step.n_samples for step in run])
    values, lower, upper = (
        np.array([getattr(step, name)[players] for step in run]).T
        for name in ("values", "lower", "upper")
    )
    x = Axis.logarithmic("samples", np.log10(counts), room=0.22)
    y = Axis.around("credit", values, lower[:, -1], upper[:, -1], [0], room=0.05)
    curves = []
    bands = []
    for slot, end in enumerate(pruned_at[players]):
        alive = (counts <= end) | (end < 0)
        alive[0] = True
        at = np.log10(counts[alive])
        edges = np.clip([lower[slot], upper[slot]], y.low, y.high)
        curves.append(pairs(at, values[slot, alive]))
        bands.append(np.vstack([pairs(at, edges[0, alive]), pairs(at, edges[1, alive])[::-1]]))
    colors = credit_colors(values[:, -1], largest(result.values))
    colors = np.where(pruned_at[players] >= 0, NEUTRAL, colors).tolist()
    lit = np.flatnonzero(players == selected)
    named = readable(
        values[:, -1], (y.high - y.low) / 13, [*lit, *np.flatnonzero(pruned_at[players] < 0)]
    )
    layers: dict[str, Layer] = {
        "bands": Lines(bands, colors, filled=True, opacity=0.18),
        "traces": Lines(curves, colors),
        "selected": Lines([curves[slot] for slot in lit], width=2),
        "names": Texts([curves[slot][-1] for slot in named], short_names(result, players[named])),
    }
    return Chart(title, x, y, layers)


def errors(runs: Mapping[str, Run], exact: Explanation | None = None) -> Chart:
    """Error against samples on log axes, beside 1/√n. Without exact values, the intervals' size."""
    title = "Error" if exact else "Uncertainty"
    curves = {}
    for name, run in runs.items():
        steps = _sampled(run)
        sizes = np.array([_error(step, exact) for step in steps])
        kept = np.isfinite(sizes) & (sizes > 0)
        if kept.any():
            curves[name] = np.log10(pairs([step.n_samples for step in steps], sizes)[kept])
    if not curves:
        return blank(title, NOT_SAMPLED)
    legend = {n: c for n, c in zip(runs, series_colors(len(runs)), strict=True) if n in curves}
    every = np.concatenate(list(curves.values()))
    (start, height) = list(curves.values())[-1][0]
    x = Axis.logarithmic("samples", every[:, 0])
    guide = pairs([x.low, x.high], height - (np.array([x.low, x.high]) - start) / 2)
    y = Axis.logarithmic("mean error" if exact else "mean half-width", every[:, 1], guide[:, 1])
    layers: dict[str, Layer] = {
        "guide": Lines([guide], MUTED, width=1, dashed=True),
        "runs": Lines(list(curves.values()), list(legend.values()), width=2),
    }
    return Chart(title, x, y, layers, legend | {"1/√n": MUTED})


def candidates(runs: Mapping[str, Sequence[Explanation]]) -> Chart:
    """The candidates left against samples: a curve per finished top-k result, by name."""
    title = "Candidates"
    curves = []
    colors = []
    legend = dict(zip(runs, series_colors(len(runs)), strict=True))
    for name, results in runs.items():
        for result in results:
            if result.pruned_at is not None and result.n_samples:
                drops = np.sort(result.pruned_at[result.pruned_at >= 0])
                times = np.unique([1, *np.maximum(drops, 1), result.n_samples])
                left = len(result.values) - drops.searchsorted(times, side="right")
                curves.append(
                    np.log10(pairs(times.repeat(2)[1:], np.maximum(left, 1).repeat(2)[:-1]))
                )
                colors.append(legend[name])
    if not curves:
        return blank(title, "Nothing was pruned while sampling.")
    every = np.concatenate(curves)
    x = Axis.logarithmic("samples", every[:, 0])
    y = Axis.logarithmic("candidates", every[:, 1])
    lines = Lines(curves, colors, width=2 if len(curves) == 1 else 1.2, opacity=0.85)
    return Chart(title, x, y, {"counts": lines}, legend if len(runs) > 1 else {})


def cost(run: Run, unpruned: Sequence[int]) -> Chart:
    """The model rows spent, and those that the same samples would have cost without pruning."""
    title = "Model rows"
    counts = np.array([step.n_samples for step in run])
    if not counts.any():
        return blank(title, f"Exact after {run[-1].n_evaluations:,} rows.")
    spent = np.array([step.n_evaluations for step in run])
    curves = [np.log10(pairs(counts, rows)[counts > 0]) for rows in (np.array(unpruned), spent)]
    legend = {"without pruning": MUTED, "spent": series_colors(1)[0]}
    every = np.concatenate(curves)
    x = Axis.logarithmic("samples", every[:, 0])
    y = Axis.logarithmic("rows", every[:, 1])
    note = f"{spent[-1]:,} rows spent, against {unpruned[-1]:,} without pruning."
    return Chart(title, x, y, {"rows": Lines(curves, list(legend.values()), 2)}, legend, note=note)


def _sampled(run: Run) -> list[Explanation]:
    steps = [step for step in run if step.n_samples]
    return steps[::-1][:: -(-len(steps) // MAX_STEPS) or 1][::-1]


def _error(step: Explanation, exact: Explanation | None) -> float:
    misses = step.upper - step.values if exact is None else np.abs(step.values - exact.values)
    return float(misses[~step.rough].mean())


def readable(heights: Floats, gap: float, slots: Iterable[int]) -> list[int]:
    """Those of the curves in `slots` whose names fit without covering an earlier one."""
    kept: list[int] = []
    for slot in slots:
        if (np.abs(heights[kept] - heights[slot]) > gap).all():
            kept.append(slot)
    return kept
