"""Problems posed by calling the user's own steps on the empty and on the whole diagram."""

from collections.abc import Hashable
from typing import NamedTuple

import numpy as np

from tdaxai.compiled import Bools, Floats
from tdaxai.landscapeshap.game import BlackBoxGame
from tdaxai.landscapeshap.inputs.known_steps import Step
from tdaxai.landscapeshap.inputs.own_steps import (
    Answers,
    OwnSteps,
    UndefinedFeaturesError,
    copy_of,
    take_rows,
)
from tdaxai.landscapeshap.inputs.pipeline import KnownPipeline
from tdaxai.landscapeshap.inputs.samples import Average
from tdaxai.landscapeshap.inputs.unions import as_numbers
from tdaxai.landscapeshap.problem import KnownProblem, Problem

EMPTY_IS_ZERO = "The features of an empty diagram are undefined, and count as 0."
NAN_IS_ZERO = "Some points alone give features that are undefined. Those count as 0."


class _Ends(NamedTuple):
    """The answers for the empty diagram and then each sample, and the samples' score columns."""

    answers: Answers
    columns: list[int]

    def notes(self, row: int) -> list[str]:
        """What counts as 0 in one sample's problem."""
        _, _, lacks_points, refused = self.answers
        if lacks_points[0] or lacks_points[row] or refused[0]:
            return [EMPTY_IS_ZERO]
        return [NAN_IS_ZERO] if refused[row] else []


def pose_known(
    pipeline: KnownPipeline, averages: list[Average], target: Hashable
) -> list[KnownProblem]:
    """Problems for several samples, with one call of each step for them all."""
    ends = _call_ends(pipeline.own, averages, target)
    features = as_numbers(ends.answers.features)
    scores = ends.answers.scores
    return [
        KnownProblem(
            average,
            pipeline.own,
            pipeline.model,
            ends.columns[row - 1],
            scores[0],
            scores[row],
            pipeline,
            features[row],
            notes=ends.notes(row),
        )
        for row, average in enumerate(averages, start=1)
    ]


def pose_opaque(
    steps: list[Step], output: str, average: Average, target: Hashable
) -> tuple[Problem, BlackBoxGame]:
    """The problem and its game, for steps that can only be called.

    Playing the game may add to the problem's notes.
    """
    own = OwnSteps.split(steps, output, max(average.parts, key=lambda part: len(part.rows)))
    if len(average.parts) > 1 and not own.featurizer:
        raise ValueError("An average is taken over features. Pass the featurizer as `featurizer`.")
    ends = _call_ends(own, [average], target)
    [column] = ends.columns
    empty, whole = ends.answers.scores
    problem = Problem(average, own, own.model, column, empty, whole, notes=ends.notes(1))
    problem.check_repeatable()

    return problem, called_game(problem, average.visible)


def called_game(problem: Problem, visible: Bools) -> BlackBoxGame:
    """The game in which the user's own steps are called on each coalition of the visible points."""
    average = problem.average

    def score(masks: Bools) -> Floats:
        answers = problem.own.answer(average, average.subsets(masks))
        has_gaps = answers.refused.any() or answers.lacks_points.any()
        if has_gaps and not {EMPTY_IS_ZERO, NAN_IS_ZERO} & set(problem.notes):
            problem.notes.append(NAN_IS_ZERO)
        return answers.scores[:, problem.column]

    identities = np.column_stack([average.diagram.to_array(), average.sources])
    return BlackBoxGame(score, problem.base_value, visible, identities)


def _call_ends(own: OwnSteps, averages: list[Average], target: Hashable) -> _Ends:
    batches = [
        [part.empty_source(), *(average.parts[index].whole_source() for average in averages)]
        for index, part in enumerate(averages[0].parts)
    ]
    try:
        answers = own.answer(averages[0], batches)
    except UndefinedFeaturesError:
        for average in averages:
            _refuse_infinite_bars(average)
        raise
    for row in np.flatnonzero(answers.refused[1:]):
        _refuse_infinite_bars(averages[row])
    rows = copy_of(take_rows(answers.features, slice(1, None)))
    return _Ends(answers, own.model.choose_columns(target, rows, answers.scores[1:]))


def _refuse_infinite_bars(average: Average) -> None:
    """Name an infinite bar, if there is one, as the cause of features that the model refuses."""
    points = average.diagram.points
    for row in np.flatnonzero(np.isinf(points[:, 1]) & average.visible):
        raise ValueError(
            f"Point {row} is the infinite bar ({points[row, 0]:g}, inf), and the featurizer gives "
            "NaN or inf for it. Drop it, as gudhi's DiagramSelector(use=True) does."
        ) from None
