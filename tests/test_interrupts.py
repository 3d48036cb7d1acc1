"""Long compiled calls give the same results from a helper process, which an interrupt ends."""

import operator
import os
import signal
import subprocess
import sys
import time

import joblib
import numpy as np
import pandas as pd
import psutil
import pytest
import sklearn
from gudhi.sklearn import CechPersistence, CubicalPersistence, RipsPersistence
from scipy import sparse

from tdaxai import Persistence, interrupts
from tdaxai.interrupts import call_interruptibly
from tdaxai.topology.costs import Cost
from tdaxai.topology.cycles import Cycles
from tdaxai.topology.diagram import read_diagram
from tdaxai.topology.gudhi_steps import transform_interruptibly

CLOUD = np.random.default_rng(0).random((30, 3))
LONG = 60

# It has no main guard. Left alone, each call would take minutes.
SCRIPT = """
import os, signal, sys, time, joblib, numpy as np, psutil, tdaxai as tx
from gudhi.sklearn import RipsPersistence
from tdaxai.topology.gudhi_steps import transform_interruptibly

def has_helper():
    # Not any child: from Python 3.14 on, a pool of threads starts a resource tracker.
    processes = (each.info for each in psutil.process_iter(["ppid", "cmdline"]))
    return any(p["ppid"] == os.getpid() and "interrupts" in str(p["cmdline"]) for p in processes)

signal.signal(signal.SIGINT, signal.default_int_handler)
clouds = np.random.default_rng(0).normal(size=(2, 1000, 40))
calls = {
    "ripser": lambda: tx.Persistence("rips", 2).fit_transform(clouds),
    "threads": lambda: tx.Persistence("rips", 2, n_jobs=2).fit_transform(clouds),
    "gudhi": lambda: transform_interruptibly(RipsPersistence(3).fit(clouds), clouds),
}
try:
    with joblib.parallel_config(backend="threading"):
        calls[sys.argv[1]]()
except KeyboardInterrupt:
    while has_helper():
        time.sleep(0.05)
    print("interrupted")
    print(tx.Persistence("alpha", 0).fit_transform([[[0, 0], [2, 0]]])[0].tolist())
"""


@pytest.fixture
def always_long(monkeypatch):
    monkeypatch.setattr(interrupts, "BRIEF_SECONDS", -1)


def test_only_a_long_call_leaves_the_process_and_its_helper_is_used_again():
    assert call_interruptibly(os.getpid, seconds=0.1) == os.getpid()
    helper = call_interruptibly(os.getpid, seconds=LONG)
    assert os.getpid() != helper == call_interruptibly(os.getpid, seconds=LONG)


def test_an_idle_helper_that_died_is_replaced():
    helper = psutil.Process(call_interruptibly(os.getpid, seconds=LONG))
    helper.kill()
    helper.wait()
    assert call_interruptibly(os.getpid, seconds=LONG) != helper.pid


def test_errors_crashes_and_printing():
    with pytest.raises(ZeroDivisionError):
        call_interruptibly(operator.truediv, 1, 0, seconds=LONG)
    assert call_interruptibly(os.write, 1, b"noise", seconds=LONG) == 5
    cost = Cost("This complex", "Subsample.", 0, LONG)
    with pytest.raises(ValueError, match=r"This complex ran out of memory\. Subsample"):
        cost.run(os._exit, 1)
    with pytest.raises(ValueError, match="ran out of memory"):
        cost.run(bytearray, 2**60)


def test_a_worker_process_makes_the_call_itself():
    def same_process():
        return call_interruptibly(os.getpid, seconds=LONG) == os.getpid()

    assert all(joblib.Parallel(2)(joblib.delayed(same_process)() for _ in range(2)))


@pytest.mark.parametrize(
    "options",
    [
        {"complex": "alpha"},
        {"complex": "cubical"},
        {"complex": "rips"},
        {"complex": "rips", "max_edge": 0.6, "metric": lambda a, b: np.abs(a - b).sum()},
    ],
)
def test_a_helper_finds_the_same_bars_and_cycles(options, monkeypatch):
    def compute():
        step = Persistence(dims=[0, 1], **options)
        [diagram] = step.fit_transform([CLOUD])
        cycles = Cycles(step.filtration(), CLOUD, read_diagram(diagram))
        outlines = [cycles.at(row, np.inf).cells.tolist() for row in range(len(cycles))]
        return diagram.tolist(), [cycle.cells.tolist() for cycle in cycles], outlines

    here = compute()
    monkeypatch.setattr(interrupts, "BRIEF_SECONDS", -1)
    assert compute() == here


@pytest.mark.parametrize(
    ("step", "sample"),
    [
        (RipsPersistence([0, 1]), CLOUD),
        (RipsPersistence([0, 1], input_type="lower distance matrix"), [[], [1], [2, 3]]),
        (RipsPersistence([0], input_type="distance coo_matrix"), sparse.coo_matrix(np.eye(4, k=1))),
        (CechPersistence([0, 1]), CLOUD),
        (CubicalPersistence([0, 1]), CLOUD),
    ],
)
def test_gudhis_steps_give_the_same_output_in_the_same_container(step, sample, always_long):
    with sklearn.config_context(transform_output="pandas"):
        expected = step.fit([sample]).transform([sample])
        found = transform_interruptibly(step, [sample])
    assert type(found) is type(expected)
    np.testing.assert_equal(*(pd.DataFrame(each).to_numpy().tolist() for each in (found, expected)))


def has_busy_helper(process):
    return any(helper.cpu_times().user > 2 for helper in process.children())


@pytest.mark.skipif(sys.platform == "win32", reason="Windows cannot signal one process.")
@pytest.mark.parametrize("call", ["ripser", "threads", "gudhi"])
def test_an_interrupt_ends_the_work_and_the_program_goes_on(call, tmp_path):
    script = tmp_path / "script.py"
    script.write_text(SCRIPT)
    with psutil.Popen([sys.executable, script, call], stdout=subprocess.PIPE, text=True) as process:
        try:
            while not has_busy_helper(process):
                assert process.poll() is None
                time.sleep(0.1)
            process.send_signal(signal.SIGINT)
            output, _ = process.communicate(timeout=30)
        finally:
            if process.poll() is None:
                for each in (*process.children(), process):
                    each.kill()
    assert output.splitlines() == ["interrupted", "[[0.0, 1.0]]"]
