"""Static figures of results."""

import base64
from collections.abc import Iterable, Mapping, Sequence
from html import escape
from typing import Any

import numpy as np
import pandas as pd

from tdaxai.explanation import Explanation, Explanations
from tdaxai.plots import credits, diagrams, paths, runs
from tdaxai.plots.data import data_chart
from tdaxai.plots.render import NotebookFigure, figure
from tdaxai.topology.cycles import Cycles

TABLE_ROWS = 5


def explanation(result: Explanation, cycles: Cycles | None = None, n: int = 3) -> NotebookFigure:
    """The largest credits, beside the diagram or the top k's intervals.

    Given `explainer.cycles(sample)`, the data comes first, with the cycles of the top `n` points.
    """
    charts = [credits.waterfall(result)]
    if result.points is not None:
        charts.insert(0, diagrams.diagram(result))
    elif result.finalists is not None:
        charts.append(credits.intervals(result))
    if cycles is not None:
        charts.insert(0, data_chart(cycles, result, result.top[:n].tolist()))
    return figure(charts, result.describe())


def heat_map(result: Explanation, cycles: Cycles) -> NotebookFigure:
    """All credit spread over the data, beside the diagram. A display, not a Shapley value."""
    charts = [data_chart(cycles, result, heat=True), diagrams.diagram(result)]
    return figure(charts, result.describe())


def summary(results: Explanations) -> NotebookFigure:
    """For each class, where in the diagram credit lies, or which features carry it."""
    if not results:
        raise ValueError("There are no explanations to plot.")
    if results[0].points is not None:
        return figure(diagrams.credit_maps(results))
    if results[0].finalists is not None:
        return top_share({"": results})
    means = {g[0].subject: np.abs(g.values).mean(axis=0) for g in results.by_target().values()}
    table = pd.DataFrame(means, index=list(map(str, results[0].names)))
    return figure([credits.grouped_bars("Mean absolute credit", "credit", table)])


def top_share(results: Mapping[str, Explanations], k: int | None = None) -> NotebookFigure:
    """How often each feature is in the top k, for each named model and each class."""
    shares = pd.concat({name: each.top_share(k) for name, each in results.items()}, axis=1)
    one_subject = shares.columns.get_level_values(1).nunique() == 1
    shares.columns = [
        name if name and one_subject else f"{name} {subject}".strip()
        for name, subject in shares.columns
    ]
    return figure([credits.grouped_bars("In the top k", "share of rows", shares, n=8)])


def compare(results: Mapping[str, Explanation]) -> NotebookFigure:
    """Named results for the same players: two models on one diagram, or any number on one row."""
    first, *others = results.values()
    if any(other.names != first.names for other in others):
        raise ValueError("These results have different points or features, so they do not compare.")
    if first.points is None:
        table = pd.DataFrame({name: each.values for name, each in results.items()})
        colors = (
            {n: paths.color_of(n) for n in results} if set(results) <= set(paths.COLORS) else None
        )
        table.index = pd.Index(first.names, tupleize_cols=False)
        return figure([credits.grouped_bars("Credits", "credit", table, colors)])
    charts = [diagrams.diagram(each, title=str(name)) for name, each in results.items()]
    if len(others) == 1:
        charts.append(credits.agreement("Agreement", results))
    return figure(charts)


def convergence(
    streams: Mapping[str, Iterable[Explanation]], exact: Explanation | None = None
) -> NotebookFigure:
    """Named streams' errors against samples, and the first one's traces and final estimate."""
    finished = {name: list(stream) for name, stream in streams.items()}
    first = next(iter(finished.values()))
    charts = [runs.traces(first), runs.errors(finished, exact)]
    if exact is not None:
        charts.append(credits.agreement("Against exact", {"exact": exact, "estimate": first[-1]}))
    return figure(charts)


def candidates(results: Mapping[str, Sequence[Explanation]]) -> NotebookFigure:
    """The candidates left against samples, a curve per row and a colour per named model."""
    return figure([runs.candidates(results)])


def to_html(result: Explanation) -> str:
    """A picture, the leading credits and the notes, as a notebook shows an explanation."""
    picture = base64.b64encode(explanation(result)._repr_png_()).decode()
    table: Any = result.to_frame().iloc[result.top[:TABLE_ROWS]]
    hidden = ["top", "rough", "pruned_at", "dim", *["lower", "upper"] * result.exact]
    table = table.drop(columns=hidden, errors="ignore")
    notes = "".join(f"<p>{escape(note)}</p>" for note in result.notes)
    rows = table.to_html(float_format="{:.4g}".format, border=0)
    # Alone in an element, a dollar sign cannot start a formula.
    text = (rows + notes).replace("$", "<span>$</span>")
    return f'<img alt="{escape(result.describe())}" src="data:image/png;base64,{picture}">{text}'
