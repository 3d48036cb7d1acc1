"""One thing to explain: a diagram or an average of some, a class, and the model's own outputs."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from tdaxai.compiled import Bools, Floats
from tdaxai.explanation import Explanation
from tdaxai.landscapeshap.blocks import Block
from tdaxai.landscapeshap.game import BlackBoxGame
from tdaxai.landscapeshap.inputs.pipeline import KnownPipeline, OpaquePipeline
from tdaxai.landscapeshap.inputs.players import Players
from tdaxai.landscapeshap.sampled.incremental import Cells, coalition_features, flatten_blocks
from tdaxai.landscapeshap.trees.split_counts import Counts, read_counts, sums_along
from tdaxai.models.model import Model
from tdaxai.models.steps import dense, transform
from tdaxai.topology.diagram import Diagram, keep_rows

UNFAITHFUL = "The parsed model departs from the model's own output, so the model itself was called."


class Average(NamedTuple):
    """Diagrams whose features are averaged. A single diagram is an average of one."""

    parts: list[Players]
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
    def sources(self) -> Any:
        """The diagram of each player."""
        return np.repeat(np.arange(len(self.parts)), np.diff(self.starts))


@dataclass
class Problem:
    """A score column, with its values on the empty and on the whole diagram."""

    average: Average
    model: Model
    column: int
    empty: Floats
    whole: Floats
    notes: list[str] = field(default_factory=list, kw_only=True)

    @property
    def base_value(self) -> float:
        return float(self.empty[self.column])

    @property
    def prediction(self) -> float:
        return float(self.whole[self.column])

    def agrees(self, base_value: float, prediction: float, resolution: float = 0.0) -> bool:
        """Whether a parsed copy of the model gives the model's own outputs."""
        own = np.array([self.base_value, self.prediction])
        return self.model.agrees(np.array([base_value, prediction]), own, resolution)

    def result(self, values: Floats, method: str, n_unseen: int, **fields: Any) -> Explanation:
        """An explanation with these credits, known exactly."""
        diagram = self.average.diagram
        notes = list(self.notes)
        if n_unseen:
            notes.append(f"The model cannot see {n_unseen} of the {len(values)} points.")
        fields = {"base_value": self.base_value, "prediction": self.prediction} | fields
        return Explanation(
            **fields,
            values=values,
            lower=values,
            upper=values,
            method=method,
            **self.model.describe(self.column, len(self.whole)),
            notes=tuple(notes),
            points=diagram.points,
            dims=diagram.dims,
            sources=self.average.sources if len(self.average.parts) > 1 else None,
        )


@dataclass
class KnownProblem(Problem):
    """A problem whose featurizer has structure."""

    pipeline: KnownPipeline
    features: Floats
    selections: list[Any]

    @cached_property
    def blocks(self) -> list[Block]:
        shares = zip(self.selections, self.average.starts, self.average.weights, strict=False)
        return [block for share in shares for block in self.pipeline.blocks(*share)]

    @cached_property
    def cells(self) -> Cells:
        return flatten_blocks(self.blocks, self.average.starts[-1], self.pipeline.width)

    def has_its_features(self) -> bool:
        """Whether the cells add up to what the featurizer itself gives."""
        everyone = np.arange(len(self.cells.vectors))
        [copied] = coalition_features(self.cells, everyone, everyone[None] >= 0)
        return bool(np.abs(copied - self.features).max() <= 1e-6 * np.abs(self.features).max())

    @cached_property
    def counts(self) -> Counts | str:
        """The trees' splits as counts of points, or why they are not."""
        ensemble = self.pipeline.ensemble
        sources = self.pipeline.sources
        cells = self.cells
        if ensemble is None or ensemble.has_categories:
            return "some splits are not thresholds"
        if sources is None:
            return "a step before the trees does more than scale"
        if len(self.average.parts) > 1 or cells.vectors.shape[1]:
            return "the features are not the landscapes of one diagram"
        counts = read_counts(
            ensemble, cells, lambda x: dense(transform(self.model.steps, x)), sources
        )
        if counts is None:
            return "too many tents overlap"
        n = len(cells.vectors)
        everyone = np.ones((1, len(cells.vectors)), dtype=np.int64)
        sums = (
            sums_along(counts, ensemble.value, everyone, np.array([n]))[0, [0, n]] + ensemble.offset
        )
        ends = (sums if ensemble.link is None else ensemble.link(sums))[:, self.column]
        if not self.agrees(ends[0], ends[1], ensemble.resolution):
            return "their parsed copy departs from the model's own output"
        return counts


def linear_weights(problem: KnownProblem) -> Floats | None:
    """A weight per feature, if the model is affine and these give its own outputs."""
    affine = problem.pipeline.affine
    if affine is None:
        return None
    weights = affine.matrix[:, problem.column]
    offset = affine.offset[problem.column]
    return weights if problem.agrees(offset, offset + problem.features @ weights) else None


def pose_known(pipeline: KnownPipeline, averages: list[Average], target: Any) -> list[KnownProblem]:
    """Problems for several samples, with one call of each step for them all."""
    selections = [[pipeline.select(part) for part in average.parts] for average in averages]
    rows = pipeline.features([selection for group in selections for selection in group])
    if len(rows) > len(averages):
        groups = np.split(rows, np.cumsum([len(average.parts) for average in averages])[:-1])
        rows = np.array([a.weights @ group for a, group in zip(averages, groups, strict=True)])
    if not np.isfinite(rows.sum()):
        raise _undefined_features(averages[np.isfinite(rows).all(axis=1).argmin()].diagram)
    model = pipeline.model
    empty, *scores = model.scores(np.vstack([np.zeros(pipeline.width), rows]))
    columns = model.choose_columns(target, rows.copy(), np.array(scores))
    return [
        KnownProblem(average, model, column, empty, whole, pipeline, row, selection)
        for average, column, whole, row, selection in zip(
            averages, columns, scores, rows, selections, strict=True
        )
    ]


def pose_opaque(
    steps: list[Any], output: str, average: Average, target: Any
) -> tuple[Problem, BlackBoxGame]:
    """The problem and its game, for steps that can only be called."""
    starts = average.starts
    diagram = average.diagram
    everyone = np.ones((1, len(diagram)), dtype=bool)
    example = max(average.parts, key=lambda part: len(part.rows))
    pipeline = OpaquePipeline(steps, output, keep_rows(example.source, example.rows >= 0))
    if len(average.parts) > 1 and not pipeline.has_features:
        raise ValueError("An average is taken over features. Pass the featurizer as `featurizer`.")

    def features(masks: Bools) -> Any:
        shares = []
        for part, start in zip(average.parts, starts, strict=False):
            kept = masks.take(start + part.rows, axis=1)
            subsets = [keep_rows(part.source, mask) for mask in kept]
            shares.append(pipeline.features(subsets, kept.any(axis=1)))
        return shares[0] if len(shares) == 1 else np.tensordot(average.weights, shares, 1)

    model = pipeline.model
    notes = []
    is_endless = pipeline.has_features and np.isinf(diagram.points).any()
    if is_endless and not np.isfinite(features(everyone)).all():
        raise _undefined_features(diagram)
    try:
        empty = model.scores(features(~everyone))[0]
    except (ValueError, IndexError, ZeroDivisionError):
        if not pipeline.has_features:
            raise
        pipeline.fills_gaps = True
        empty = model.scores(features(~everyone))[0]
        notes.append("The features of an empty diagram are undefined, and count as 0.")
    whole = model.scores(features(everyone))
    [column] = model.choose_columns(target, features(everyone), whole)
    problem = Problem(average, model, column, empty, whole[0], notes=notes)
    visible = np.zeros(len(diagram), dtype=bool)
    for part, start in zip(average.parts, starts, strict=False):
        visible[start + part.rows] = True
    identities = np.column_stack([diagram.to_array(), average.sources])
    return problem, BlackBoxGame(
        lambda masks: model.scores(features(masks))[:, column],
        problem.base_value,
        visible,
        identities,
    )


def _undefined_features(diagram: Diagram) -> ValueError:
    endless = np.flatnonzero(np.isinf(diagram.points[:, 1]))
    if not len(endless):
        return ValueError("The featurizer gives NaN or inf for this diagram.")
    return ValueError(
        f"Point {endless[0]} is the infinite bar ({diagram.points[endless[0], 0]:g}, inf), and the "
        "featurizer gives NaN or inf for it. Drop it, as gudhi's DiagramSelector(use=True) does."
    )
