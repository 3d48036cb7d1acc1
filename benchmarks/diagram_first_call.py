"""From `import tdaxai` to a first explanation, with numba's cache cold and warm."""

import os
import subprocess
import sys
import tempfile

SCRIPT = """
import time
import numpy as np
from sklearn import ensemble, linear_model, pipeline, svm
start = time.process_time()
import tdaxai as tx
clouds = np.random.default_rng(0).random((10, 60, 2))
steps = tx.Persistence("alpha"), tx.Landscape(), {estimator}
explainer = tx.DiagramExplainer(pipeline.make_pipeline(*steps).fit(clouds, np.arange(10)))
explainer.explain(clouds[0], tolerance=0.2)
explained = time.process_time()
explainer.cycles(clouds[0]).at(0, 0.1)
print(f"{{explained - start:.1f}} s, then cycles {{time.process_time() - explained:.1f}} s", end="")
"""

if __name__ == "__main__":
    for estimator in ("linear_model.Ridge()", "svm.SVR()", "ensemble.RandomForestRegressor(10)"):
        command = [sys.executable, "-c", SCRIPT.format(estimator=estimator)]
        with tempfile.TemporaryDirectory() as folder:
            for state in ("cold", "warm"):
                environment = os.environ | {"NUMBA_CACHE_DIR": folder}
                run = subprocess.run(command, env=environment, capture_output=True, check=True)
                print(f"{estimator}, {state}: {run.stdout.decode()}")
