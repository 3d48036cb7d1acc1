"""The pictures that depend on the kind of player: a `Drawing` for each kind of `Players`."""

from collections.abc import Mapping
from typing import Protocol

from tdaxai.explanation import Explanation, Explanations
from tdaxai.players import Columns, DiagramPoints, Players
from tdaxai.plots import batches, credits, diagrams, paths
from tdaxai.plots.chart import Chart


class Drawing(Protocol):
    """Chooses the charts for results with one kind of player."""

    def explanation(self, result: Explanation) -> list[Chart]:
        """The charts of one result."""

    def summary(self, results: Explanations) -> list[Chart]:
        """The charts of many samples' results."""

    def comparison(self, results: Mapping[str, Explanation]) -> list[Chart]:
        """The charts of named results for the same players."""


class ColumnsDrawing:
    """A table's features are named rows of bars."""

    def explanation(self, result: Explanation) -> list[Chart]:
        charts = [credits.waterfall(result)]
        if result.finalists is not None:
            charts.append(credits.intervals(result))
        return charts

    def summary(self, results: Explanations) -> list[Chart]:
        if all(result.finalists is not None for result in results):
            return [batches.top_shares({"": results})]
        return [batches.mean_credits(results)]

    def comparison(self, results: Mapping[str, Explanation]) -> list[Chart]:
        are_paths = set(results) <= set(paths.COLORS)
        return [credits.side_by_side(results, paths.colors_of(results) if are_paths else None)]


class DiagramPointsDrawing:
    """A diagram's points are dots in the birth-death plane."""

    def explanation(self, result: Explanation) -> list[Chart]:
        return [diagrams.diagram(result), credits.waterfall(result)]

    def summary(self, results: Explanations) -> list[Chart]:
        return diagrams.credit_maps(results)

    def comparison(self, results: Mapping[str, Explanation]) -> list[Chart]:
        charts = [diagrams.diagram(result, title=str(name)) for name, result in results.items()]
        if len(results) == 2:
            charts.append(credits.agreement("Agreement", results))
        return charts


DRAWINGS: dict[type[Players], Drawing] = {
    Columns: ColumnsDrawing(),
    DiagramPoints: DiagramPointsDrawing(),
}


def drawing_for(result: Explanation) -> Drawing:
    """The drawing for a result's kind of player."""
    return DRAWINGS[type(result.players)]
