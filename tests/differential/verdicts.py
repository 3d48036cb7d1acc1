"""Run a case and judge it: right, refused with a named cause, crashed or wrong."""

import traceback
import warnings
from pathlib import Path
from typing import NamedTuple

import numpy as np

import tdaxai
from differential.cases import draw_case

OUTCOMES = ["right", "refused", "crashed", "wrong"]
PACKAGE = Path(tdaxai.__file__).parent


class Verdict(NamedTuple):
    """`checked` says whether each credit was compared, and not only the ends and the sum."""

    seed: int
    explainer: str
    library: str
    outcome: str
    reason: str
    checked: bool
    story: str

    def __str__(self):
        return f"seed {self.seed}, {self.explainer}, {self.outcome}: {self.reason}\n  {self.story}"


def run_case(seed):
    with warnings.catch_warnings():
        # The libraries warn about tiny fits, and about their own deprecations.
        warnings.simplefilter("ignore")
        case = draw_case(seed)
        outcome, reason, checked = judge(case)
    story = "; ".join([*case.words, str(case.keywords)])
    return Verdict(seed, case.explainer, case.library, outcome, reason, checked, story)


def judge(case):
    """The outcome, its reason, and whether each credit was compared."""
    try:
        results = case.explain()
    except Exception as error:
        reason = f"{type(error).__name__}: {' '.join(str(error).split())[:300]}"
        return "refused" if _is_refusal(error) else "crashed", reason, False
    truths = [case.truth(at, result) for at, result in enumerate(results)]
    for result, truth in zip(results, truths, strict=True):
        if fault := _find_fault(case, result, truth):
            return "wrong", f"{fault} ({result.method}, {result.subject})", True
    return "right", "", all(truth.values is not None for truth in truths)


def _is_refusal(error):
    """Whether the package raised this on purpose, rather than tripping or passing an error on."""
    frame = traceback.extract_tb(error.__traceback__)[-1]
    path = Path(frame.filename)
    inner = error.__cause__ or error.__context__
    if path == PACKAGE / "batches.py" and inner is not None:  # which only adds a sample's number
        return _is_refusal(inner)
    is_ours = path.is_relative_to(PACKAGE) and frame.line.startswith("raise ")
    return is_ours and isinstance(error, ValueError | TypeError)


def _find_fault(case, result, truth):
    for name in ("output", "target"):
        if case.keywords.get(name, getattr(result, name)) != getattr(result, name):
            return f"{name} is {getattr(result, name)!r}"
    tolerance = case.precision * max(truth.size, 1.0)
    for name in ("prediction", "base_value"):
        if not abs(getattr(result, name) - getattr(truth, name)) <= tolerance:
            return f"{name} is {getattr(result, name):.8g}, not {getattr(truth, name):.8g}"
    order = slice(None) if case.labels is None else [result.columns.index(c) for c in case.labels]
    values = result.values[order]
    # Four half-widths of a 95% interval are not missed by chance in any number of cases.
    tolerance = tolerance + (0 if result.exact else 2 * (result.upper - result.lower)[order])
    change = truth.prediction - truth.base_value
    if not abs(values.sum() - change) <= np.sum(tolerance) + truth.slack:
        return f"the credits add up to {values.sum():.8g}, not {change:.8g}"
    if truth.values is None:
        return None
    if values.shape != truth.values.shape:
        return f"there are {len(values)} credits, not {len(truth.values)}"
    if not (np.abs(values - truth.values) <= tolerance + truth.slack).all():
        return f"the credits are {values.round(6)}, not {truth.values.round(6)}"
    return None
