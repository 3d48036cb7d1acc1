"""Charts of a run: the explanations that a stream has yielded so far."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from tdaxai.compiled import Floats, Ints
from tdaxai.explanation import Explanation
from tdaxai.plots.chart import Axis, Chart, Layer, Lines, Texts, blank, pairs, stride
from tdaxai.plots.credits import candidates_first, leaders, short_names
from tdaxai.plots.style import MUTED, NEUTRAL, SERIES, credit_colors, largest, series_colors

Run = Sequence[Explanation]
MAX_STEPS = 80
ROOM_PER_LETTER = 0.024  # as a share of the traces' width


def traces(run: Run, selected: int | None = None, n: int = 5) -> Chart:
    """The leading estimates with their bands. A pruned player's trace ends, in grey."""
    title = "Leading estimates"
    steps = _sampled_steps(run)
    if not steps:
        return blank(title, _why_nothing_was_sampled(run))
    result = steps[-1]
    players = leaders(candidates_first(result), n, selected)
    is_pruned = result.pruned[players]
    log_counts = np.log10([step.n_samples for step in steps])
    # Each of these has a row per player and a column per step.
    values = np.column_stack([step.values[players] for step in steps])
    lower = np.column_stack([step.lower[players] for step in steps])
    upper = np.column_stack([step.upper[players] for step in steps])
    finals = values[:, -1]

    longest_name = max(map(len, short_names(result, players[~is_pruned])), default=0)
    x = Axis.logarithmic("samples", log_counts, room=max(0.22, ROOM_PER_LETTER * longest_name))
    y = Axis.around("credit", values, lower[:, -1], upper[:, -1], [0], room=0.05)
    curves = []
    bands = []
    for slot, player in enumerate(players):
        end = _n_steps_as_candidate(steps, player)
        below = pairs(log_counts, lower[slot].clip(y.low, y.high))[:end]
        above = pairs(log_counts, upper[slot].clip(y.low, y.high))[:end]
        curves.append(pairs(log_counts, values[slot])[:end])
        bands.append(np.vstack([below, above[::-1]]))
    colors = np.where(is_pruned, NEUTRAL, credit_colors(finals, largest(result.values))).tolist()
    selected_slots = np.flatnonzero(players == selected)
    named = with_room_for_names(finals, y.span / 13, [*selected_slots, *np.flatnonzero(~is_pruned)])
    name_places = np.array([curves[slot][-1] for slot in named]).reshape(-1, 2)
    layers: dict[str, Layer] = {
        "bands": Lines(bands, colors, filled=True, opacity=0.18),
        "traces": Lines(curves, colors),
        "selected": Lines([curves[slot] for slot in selected_slots], width=2),
        "names": Texts(name_places, short_names(result, players[named])),
    }
    return Chart(title, x, y, layers)


def errors(runs: Mapping[str, Run], exact: Explanation | None = None) -> Chart:
    """Error against samples on log axes, beside 1/√n. Without exact values, the intervals' size."""
    title = "Uncertainty" if exact is None else "Error"
    curves = {}
    legend = {}
    for (name, run), color in zip(runs.items(), series_colors(len(runs)), strict=True):
        steps = _sampled_steps(run)
        counts = [step.n_samples for step in steps]
        sizes = np.array([_mean_error(step, exact) for step in steps])
        has_logarithm = np.isfinite(sizes) & (sizes > 0)
        if has_logarithm.any():
            curves[name] = np.log10(pairs(counts, sizes)[has_logarithm])
            legend[name] = color
    if not curves:
        return blank(title, _why_nothing_was_sampled(*runs.values()))

    log_counts, log_sizes = np.concatenate(list(curves.values())).T
    x = Axis.logarithmic("samples", log_counts)
    # The guide has slope -1/2, and passes through the start of the last curve.
    start_x, start_y = list(curves.values())[-1][0]
    guide_x = np.array([x.low, x.high])
    guide_y = start_y - (guide_x - start_x) / 2
    y = Axis.logarithmic("mean half-width" if exact is None else "mean error", log_sizes, guide_y)
    layers: dict[str, Layer] = {
        "guide": Lines([pairs(guide_x, guide_y)], MUTED, width=1, dashed=True),
        "runs": Lines(list(curves.values()), list(legend.values()), width=2),
    }
    return Chart(title, x, y, layers, legend | {"1/√n": MUTED})


def candidates(batches: Mapping[str, Sequence[Explanation]]) -> Chart:
    """The candidates left against samples: a curve per finished top-k result, by name."""
    title = "Candidates"
    legend = dict(zip(batches, series_colors(len(batches)), strict=True))
    curves = []
    colors = []
    for name, results in batches.items():
        for result in results:
            if result.pruned_at is not None and result.n_samples:
                curves.append(np.log10(_candidates_left(result.pruned_at, result.n_samples)))
                colors.append(legend[name])
    if not curves:
        return blank(title, "Nothing was pruned while sampling.")
    log_counts, log_left = np.concatenate(curves).T
    x = Axis.logarithmic("samples", log_counts)
    y = Axis.logarithmic("candidates", log_left)
    lines = Lines(curves, colors, width=2 if len(curves) == 1 else 1.2, opacity=0.85)
    return Chart(title, x, y, {"counts": lines}, legend if len(batches) > 1 else {})


def cost(run: Run, unpruned: Sequence[int]) -> Chart:
    """The model rows spent, and those that the same samples would have cost without pruning."""
    title = "Model rows"
    counts = np.array([step.n_samples for step in run])
    spent = [step.n_evaluations for step in run]
    if not counts.any():
        return blank(title, f"Exact after {spent[-1]:,} rows.")
    curves = [np.log10(pairs(counts, rows)[counts > 0]) for rows in (unpruned, spent)]
    legend = {"without pruning": MUTED, "spent": SERIES[0]}
    log_counts, log_rows = np.concatenate(curves).T
    x = Axis.logarithmic("samples", log_counts)
    y = Axis.logarithmic("rows", log_rows)
    lines = Lines(curves, list(legend.values()), width=2)
    note = f"{spent[-1]:,} rows spent, against {unpruned[-1]:,} without pruning."
    return Chart(title, x, y, {"rows": lines}, legend, note=note)


def with_room_for_names(heights: Floats, gap: float, slots: Iterable[int]) -> list[int]:
    """Those of the curves in `slots` whose names fit without covering an earlier one."""
    kept: list[int] = []
    for slot in slots:
        if (np.abs(heights[kept] - heights[slot]) > gap).all():
            kept.append(slot)
    return kept


def _why_nothing_was_sampled(*runs: Run) -> str:
    if any(run and not run[-1].exact and not run[-1].sampled for run in runs):
        return "Nothing was sampled: the result comes from numerical differentiation."
    return "Nothing was sampled: the result is exact. Choose a sampling method to see a run."


def _sampled_steps(run: Run) -> list[Explanation]:
    """Evenly spaced steps that drew samples, which end with the last of them."""
    backwards = [step for step in reversed(run) if step.n_samples]
    return backwards[:: stride(len(backwards), MAX_STEPS)][::-1]


def _n_steps_as_candidate(steps: Run, player: int) -> int:
    """How many of the steps came before a player was pruned, and at least one."""
    pruned_at = steps[-1].pruned_at
    if pruned_at is None or pruned_at[player] < 0:
        return len(steps)
    return max(sum(step.n_samples <= pruned_at[player] for step in steps), 1)


def _candidates_left(pruned_at: Ints, n_samples: int) -> Floats:
    """The corners of a staircase of (samples, candidates), with both at least 1 for log axes."""
    drops = np.sort(pruned_at[pruned_at >= 0])
    times = np.unique([1, *np.maximum(drops, 1), n_samples])
    n_left = np.maximum(len(pruned_at) - drops.searchsorted(times, side="right"), 1)
    return pairs(times.repeat(2)[1:], n_left.repeat(2)[:-1])


def _mean_error(step: Explanation, exact: Explanation | None) -> float:
    misses = step.upper - step.values if exact is None else np.abs(step.values - exact.values)
    return float(misses[~step.rough].mean())
