"""The first few hundred cases. benchmarks/differential.py runs more, or one by its seed."""

import pytest

from differential.cases import EXPLAINERS
from differential.verdicts import run_case

CASES_EACH = 100


@pytest.mark.parametrize("explainer", EXPLAINERS)
def test_no_case_is_wrong_or_crashes(explainer):
    first = EXPLAINERS.index(explainer)
    seeds = range(first, CASES_EACH * len(EXPLAINERS), len(EXPLAINERS))
    verdicts = [run_case(seed) for seed in seeds]
    # Only a straight path has models that it cannot follow: those with jumps that it cannot read.
    allowed = ("right", "refused") if explainer == "straight" else ("right",)
    bad = [str(verdict) for verdict in verdicts if verdict.outcome not in allowed]
    assert not bad, "\n".join(bad)
    checked = [verdict for verdict in verdicts if verdict.checked]
    assert len(checked) >= CASES_EACH * (0.2 if explainer == "straight" else 0.9)
    assert {"scikit-learn", "xgboost", "lightgbm"} <= {verdict.library for verdict in checked}
