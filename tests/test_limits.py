"""Under a cap on memory, input either runs or is refused before it can exhaust the process."""

import os
import subprocess
import sys

import gudhi
import numpy as np
import pytest

from tdaxai.topology import costs
from tdaxai.topology.alpha import count_simplices

CAPPED = """
import resource
import numpy as np, pytest, tdaxai as tx
from scipy import sparse
from tdaxai.topology.cycles import Cycles
from tdaxai.topology.diagram import read_diagram
from tdaxai.topology.filtrations import Filtration

resource.setrlimit(resource.RLIMIT_DATA, (2**30, 2**30))
resource.setrlimit(resource.RLIMIT_CPU, (90, 90))
rng = np.random.default_rng(0)
"""

REQUESTS = """
bar = read_diagram([(0, 1, 1)])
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
    ("GB of memory.*Subsample", lambda: persist(rng.random((6000, 3)), "rips")),
    ("reduce the dimension", lambda: persist(rng.random((300, 8)), "alpha")),
    ("GB of memory.*reduce the dimension", lambda: persist(rng.random((1000, 6)), "alpha")),
    ("GB of memory.*Downscale", lambda: persist(np.zeros((320, 320, 320), np.uint8), "cubical")),
    ("GB of memory.*Downscale", lambda: persist(np.broadcast_to(0, (2000,) * 3), "cubical")),
    ("GB of memory.*Downscale", lambda: Cycles(Filtration("cubical"), np.zeros((4000,) * 2), bar)),
    ("GB of memory.*fewer layers", lambda: tx.Landscape(1000, 1000).fit_transform([bars] * 500)),
    ("fewer layers", lambda: tx.Landscape(10**5, 10**5).fit([bars])),
    ("fewer features", lambda: tx.landscape_shapley(bars, np.arange(10**4), 10**4)),
    ("GB of memory.*fewer features", lambda: tx.landscape_shapley(bars, np.arange(10**5), 1)),
    ("sampling", lambda: on_diagrams.explain(bars, method="exact")),
    ("sampling", lambda: tx.TopShapExplainer(curved, rows, method="exact").explain(rows[0])),
    ("sampling", lambda: on_paths.explain(rows[0], method="exact")),
    ("fewer rows", lambda: tx.TopShapExplainer(curved, sparse.eye_array(10**6))),
]:
    with pytest.raises(ValueError, match=way_out):
        request()
"""


# One n × n array in single precision would take 1.6 GB.
LARGE_RING = """
angles = np.linspace(0, 2 * np.pi, 20_000, endpoint=False)
ring = np.column_stack([np.cos(angles), np.sin(angles)])
step = tx.Persistence("rips", dims=[1], max_edge=0.002)
[diagram] = step.fit_transform([ring])
np.testing.assert_allclose(diagram, [(angles[1], np.inf, 1)], rtol=1e-5)
cycles = Cycles(step.filtration(), ring, read_diagram(diagram))
assert len(cycles[0].support) == len(cycles.positions) == 20_000
assert 5000 < len(cycles.edges_until(0.002)) <= 10_000
"""


@pytest.mark.skipif(sys.platform != "linux", reason="The cap on memory is Linux's.")
@pytest.mark.parametrize("script", [REQUESTS, LARGE_RING], ids=["refused", "sparse Rips runs"])
def test_within_a_gigabyte(script):
    one_thread = os.environ | {"OPENBLAS_NUM_THREADS": "1"}
    command = [sys.executable, "-c", CAPPED + script]
    run = subprocess.run(command, env=one_thread, capture_output=True)
    assert run.returncode == 0, run.stderr.decode()


@pytest.mark.parametrize("shape", [(500, 1), (2000, 2), (500, 3), (150, 4), (40, 6), (18, 10)])
def test_the_estimate_of_an_alpha_complex_is_a_close_upper_bound(shape):
    cloud = np.random.default_rng(1).normal(size=shape)
    n_simplices = gudhi.AlphaComplex(points=cloud).create_simplex_tree().num_simplices()
    assert n_simplices <= count_simplices(*shape) <= 2.5 * n_simplices


def test_a_containers_limit_counts(tmp_path, monkeypatch):
    limit = tmp_path / "memory.max"
    monkeypatch.setattr(costs, "CONTAINER_LIMITS", [limit])
    cost = costs.Cost("This", "Subsample.", 2 * costs.NEGLIGIBLE_BYTES)
    limit.write_text("max\n")
    cost.check()
    limit.write_text("100000000\n")
    with pytest.raises(ValueError, match=r"This would need about 0\.2 GB"):
        cost.check()
