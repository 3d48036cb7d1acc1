"""CPU seconds from importing tdaxai to a first explanation, with numba's cache cold and warm.

OMP_NUM_THREADS=1 python benchmarks/paths_start.py
"""

import os
import subprocess
import sys
import tempfile

SCRIPT = """
import time
from sklearn.datasets import make_classification
from sklearn.ensemble import GradientBoostingClassifier, RandomForestClassifier
X, y = make_classification(3000, flip_y=0.2, random_state=0)
model = {model}(n_estimators=10, random_state=0).fit(X, y)
start = time.process_time()
import tdaxai as tx
tx.PathExplainer(model, X[:100], {settings}).explain(X[-1])
print(f"{{time.process_time() - start:.1f}}")
"""
CASES = {
    "straight": ("RandomForestClassifier", ""),
    "straight, through a link": ("GradientBoostingClassifier", "output='probability'"),
    "interventional, shallow trees": ("GradientBoostingClassifier", "path='interventional'"),
    "interventional, deep trees": ("RandomForestClassifier", "path='interventional'"),
}

if __name__ == "__main__":
    print("| Path | Cold, s | Warm, s |\n|---|--:|--:|")
    for name, (model, settings) in CASES.items():
        command = [sys.executable, "-c", SCRIPT.format(model=model, settings=settings)]
        with tempfile.TemporaryDirectory() as cache:
            options = {"env": os.environ | {"NUMBA_CACHE_DIR": cache}, "stderr": subprocess.DEVNULL}
            cold, warm = (subprocess.check_output(command, text=True, **options) for _ in range(2))
        print(f"| {name} | {cold.strip()} | {warm.strip()} |")
