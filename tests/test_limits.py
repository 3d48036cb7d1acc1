"""Input past the size limits is refused before it can exhaust a capped process."""

import os
import subprocess
import sys

import pytest

REQUESTS = """
import resource
import numpy as np, pytest, tdaxai as tx
from scipy import sparse

resource.setrlimit(resource.RLIMIT_DATA, (2**30, 2**30))
resource.setrlimit(resource.RLIMIT_CPU, (90, 90))
rng = np.random.default_rng(0)
bars, rows = np.sort(rng.random((300, 2))), rng.random((5, 60))
curved = lambda table: np.sin(table.sum(axis=1))
on_diagrams = tx.DiagramExplainer(curved, tx.Landscape().fit([bars]))
on_paths = tx.PathExplainer(curved, rows, path="interventional")
persist = lambda sample, *how, **more: tx.Persistence(*how, **more).fit_transform([sample])

for way_out, request in [
    ("Subsample", lambda: persist(rng.random((100_000, 3)), "rips")),
    ("Subsample", lambda: persist(rng.random((20_000, 3)), "rips")),
    ("Subsample", lambda: persist(rng.random((5000, 3)), "rips", 2)),
    ("Subsample", lambda: persist(rng.random((20_000, 3)), "rips", 2, max_edge=0.5)),
    ("reduce the dimension", lambda: persist(rng.random((2000, 30)), "alpha")),
    ("fewer layers", lambda: tx.Landscape(10**5, 10**5).fit([bars])),
    ("fewer features", lambda: tx.landscape_shapley(bars, np.arange(10**4), 10**4)),
    ("sampling", lambda: on_diagrams.explain(bars, method="exact")),
    ("sampling", lambda: tx.TopShapExplainer(curved, rows, method="exact").explain(rows[0])),
    ("sampling", lambda: on_paths.explain(rows[0], method="exact")),
    ("fewer rows", lambda: tx.TopShapExplainer(curved, sparse.eye_array(10**6))),
]:
    with pytest.raises(ValueError, match=way_out):
        request()
"""


@pytest.mark.skipif(sys.platform != "linux", reason="The cap on memory is Linux's.")
def test_requests_past_the_limits_are_refused_within_a_gigabyte():
    one_thread = os.environ | {"OPENBLAS_NUM_THREADS": "1"}
    run = subprocess.run([sys.executable, "-c", REQUESTS], env=one_thread, capture_output=True)
    assert run.returncode == 0, run.stderr.decode()
