"""Static figures of results."""

import base64
from collections.abc import Iterable, Mapping, Sequence
from html import escape

from tdaxai.explanation import Explanation, Explanations
from tdaxai.plots import batches, credits, diagrams, runs
from tdaxai.plots.data import data_chart
from tdaxai.plots.players import drawing_for
from tdaxai.plots.render import NotebookFigure, figure
from tdaxai.topology.cycles import Cycles

TABLE_ROWS = 5


def explanation(result: Explanation, cycles: Cycles | None = None, n: int = 3) -> NotebookFigure:
    """Draw the largest credits, beside the diagram or the top k's intervals.

    Parameters
    ----------
    result : Explanation
    cycles : Cycles or None
        From ``explainer.cycles(sample)``. With them, the first panel shows the data.
    n : int
        The number of leading points whose cycles are drawn in the data.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> import tdaxai as tx
    >>> result = tx.TopShapExplainer(lambda rows: rows @ [3, 1], [[0, 0]]).explain([2, 5])
    >>> [axes.get_title("left") for axes in tx.plots.explanation(result).axes]
    ['Largest credits', 'Intervals']
    """
    charts = drawing_for(result).explanation(result)
    if cycles is not None:
        charts.insert(0, data_chart(cycles, result, result.top[:n].tolist()))
    return figure(charts, result.describe(), notes=result.notes)


def heat_map(result: Explanation, cycles: Cycles) -> NotebookFigure:
    """Draw a diagram's credit spread over the data. This is a display, not a Shapley value.

    Parameters
    ----------
    result : Explanation
        For a diagram. The rough credits of a top-k result are left out.
    cycles : Cycles
        From ``explainer.cycles(sample)``.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> import tdaxai as tx
    >>> from sklearn.pipeline import make_pipeline
    >>> square = [(0, 0), (6, 0), (6, 6), (0, 6)]
    >>> featurizer = make_pipeline(tx.Persistence("alpha"), tx.Landscape()).fit([square])
    >>> explainer = tx.DiagramExplainer(lambda rows: rows.sum(axis=1), featurizer)
    >>> figure = tx.plots.heat_map(explainer.explain(square), explainer.cycles(square))
    >>> [axes.get_title("left") for axes in figure.axes]
    ['Data', 'Diagram']
    """
    charts = [data_chart(cycles, result, heat=True), diagrams.diagram(result)]
    return figure(charts, result.describe(), notes=result.notes)


def summary(results: Explanations) -> NotebookFigure:
    """Draw, for each class, where in the diagram credit lies, or which features carry it.

    Parameters
    ----------
    results : Explanations

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> import tdaxai as tx
    >>> explainer = tx.TopShapExplainer(lambda rows: rows @ [3, 1], [[0, 0]], k=None)
    >>> tx.plots.summary(explainer.explain_many([[2, 5], [1, 1]])).axes[0].get_title("left")
    'Mean absolute credit'
    """
    if not results:
        raise ValueError("There are no explanations to plot.")
    return figure(drawing_for(results[0]).summary(results))


def top_share(results: Mapping[str, Explanations], k: int | None = None) -> NotebookFigure:
    """Draw how often each feature is in the top k, for each named model and each class.

    Parameters
    ----------
    results : dict
        For each name, the `Explanations` of rows of one table.
    k : int or None
        Cut each result's `top` to this length.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> import tdaxai as tx
    >>> explainer = tx.TopShapExplainer(lambda rows: rows @ [3, 1], [[0, 0]], k=1)
    >>> figure = tx.plots.top_share({"linear": explainer.explain_many([[1, 5], [1, 1]])})
    """
    return figure([batches.top_shares(results, k)])


def compare(results: Mapping[str, Explanation]) -> NotebookFigure:
    """Draw named results for the same players: two models on one diagram, or any number on a row.

    Parameters
    ----------
    results : dict
        An `Explanation` for each name.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> import tdaxai as tx
    >>> explainer = tx.PathExplainer(lambda rows: rows[:, 0] ** 2 * rows[:, 1], [0, 0])
    >>> paths = ["straight", "interventional"]
    >>> figure = tx.plots.compare({path: explainer.explain([1, 1], path=path) for path in paths})
    """
    if not results:
        raise ValueError("There are no explanations to compare.")
    first, *others = results.values()
    if any(other.names != first.names for other in others):
        raise ValueError("These results have different points or features, so they do not compare.")
    return figure(drawing_for(first).comparison(results))


def convergence(
    streams: Mapping[str, Iterable[Explanation]], exact: Explanation | None = None
) -> NotebookFigure:
    """Draw named streams' errors against samples, and the first one's traces.

    Parameters
    ----------
    streams : dict
        For each name, what ``explainer.stream(sample)`` returns. Each is run to its end.
    exact : Explanation or None
        The true credits. Without them, the intervals' widths stand in for the errors.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> import tdaxai as tx
    >>> explainer = tx.TopShapExplainer(lambda rows: rows.prod(axis=1), [[0, 1, 2]], k=None)
    >>> stream = explainer.stream([3, 2, 1], method="plain", n_samples=200)
    >>> figure = tx.plots.convergence({"plain": stream}, exact=explainer.explain([3, 2, 1]))
    """
    finished = {name: list(stream) for name, stream in streams.items()}
    first = next(iter(finished.values()))
    charts = [runs.traces(first), runs.errors(finished, exact)]
    if exact is not None:
        charts.append(credits.agreement("Against exact", {"exact": exact, "estimate": first[-1]}))
    return figure(charts)


def candidates(results: Mapping[str, Sequence[Explanation]]) -> NotebookFigure:
    """Draw the candidates left against samples: a curve per row, and a colour per name.

    Parameters
    ----------
    results : dict
        For each name, finished top-k results.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> import numpy as np
    >>> import tdaxai as tx
    >>> rows = np.random.default_rng(0).normal(size=(50, 20))
    >>> explainer = tx.TopShapExplainer(lambda rows: rows @ 0.5 ** np.arange(20), rows, k=2)
    >>> figure = tx.plots.candidates({"linear": explainer.explain_many(rows[:3])})
    """
    return figure([runs.candidates(results)])


def to_html(result: Explanation) -> str:
    """Write a result as a notebook shows it: a picture, the leading credits and the notes.

    Parameters
    ----------
    result : Explanation

    Returns
    -------
    str
        HTML with the picture inside it. Names and notes are escaped.

    Examples
    --------
    >>> import tdaxai as tx
    >>> result = tx.TopShapExplainer(lambda rows: rows @ [3, 1], [[0, 0]]).explain([2, 5])
    >>> tx.plots.to_html(result)
    '<img alt="The prediction goes from 0 at the baseline to 11; exact (enumeration)." src=...'
    """
    drawn = figure(drawing_for(result).explanation(result), result.describe())
    png = base64.b64encode(drawn._repr_png_()).decode()
    picture = f'<img alt="{escape(result.describe())}" src="data:image/png;base64,{png}">'
    hidden = ["top", "rough", "pruned_at", "dim"]
    if not result.sampled:
        hidden += ["lower", "upper"]
    leading = result.to_frame().iloc[result.top[:TABLE_ROWS]].drop(columns=hidden, errors="ignore")
    table = leading.to_html(float_format="{:.4g}".format, border=0)
    notes = "".join(f"<p>{escape(note)}</p>" for note in result.notes)
    # Alone in an element, a dollar sign cannot start a formula.
    return picture + (table + notes).replace("$", "<span>$</span>")
