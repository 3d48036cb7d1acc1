"""The diagram of one sample, and a weighted average of several."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from tdaxai.compiled import Bools, Ints
from tdaxai.topology.diagram import Diagram, DiagramLike, keep_rows


@dataclass(frozen=True)
class SampleDiagram:
    """One sample's diagram, ready to be explained.

    Attributes
    ----------
    diagram : Diagram
        The points in the user's order, with their degrees where those are known.
    source
        What the featurizer is given, in its own container and dtype.
    inner : Diagram
        The source as a `Diagram`.
    rows : ndarray
        The row of `diagram` behind each row of the source.
    n_data_steps : int
        How many of the user's own leading steps stand for the persistence step.
    """

    diagram: Diagram
    source: DiagramLike
    inner: Diagram
    rows: Ints
    n_data_steps: int = 0

    def keep(self, kept: Bools) -> "SampleDiagram":
        """The diagram with only the marked rows."""
        inside = kept[self.rows]
        return replace(
            self,
            diagram=self.diagram.take(kept),
            source=keep_rows(self.source, inside),
            inner=self.inner.take(inside),
            rows=(kept.cumsum() - 1)[self.rows[inside]],
        )

    def whole_source(self) -> DiagramLike:
        """The source, as a copy if it goes to a step that might write to it."""
        if isinstance(self.source, Diagram):
            return self.source
        return keep_rows(self.source, np.ones(len(self.rows), dtype=bool))

    def empty_source(self) -> DiagramLike:
        """The diagram of no points, in the source's form."""
        return keep_rows(self.source, np.zeros(len(self.rows), dtype=bool))


class Average(NamedTuple):
    """Diagrams whose features are averaged. A single diagram is an average of one."""

    parts: list[SampleDiagram]
    weights: Sequence[float] = (1.0,)

    @property
    def diagram(self) -> Diagram:
        """All points, one diagram after another."""
        if len(self.parts) == 1:
            return self.parts[0].diagram
        dims = [part.diagram.dims for part in self.parts if len(part.diagram)]
        labels = [own for own in dims if own is not None]
        points = np.concatenate([part.diagram.points for part in self.parts])
        return Diagram(points, np.concatenate(labels) if 0 < len(labels) == len(dims) else None)

    @property
    def starts(self) -> list[int]:
        """The first player of each diagram, and then the number of players."""
        starts = [0]
        for part in self.parts:
            starts.append(starts[-1] + len(part.diagram))
        return starts

    @property
    def sources(self) -> Ints:
        """The diagram of each player."""
        return np.repeat(np.arange(len(self.parts)), np.diff(self.starts))

    @property
    def visible(self) -> Bools:
        """The players that the featurizer is given."""
        visible = np.zeros(self.starts[-1], dtype=bool)
        for part, start in zip(self.parts, self.starts, strict=False):
            visible[start + part.rows] = True
        return visible

    def subsets(self, masks: Bools) -> list[list[DiagramLike]]:
        """For each diagram, its source cut down to each coalition."""
        return [
            [keep_rows(part.source, kept) for kept in masks.take(start + part.rows, axis=1)]
            for part, start in zip(self.parts, self.starts, strict=False)
        ]
