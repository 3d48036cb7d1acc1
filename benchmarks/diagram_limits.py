"""Time and memory of persistence and cycles against their estimates, and the delay of interrupts.

    python benchmarks/diagram_limits.py memory [alpha | cubical | rips] | cap | interrupts

Linux only. Each case runs alone in a fresh process, under a cap of 4 GB on its address space.
"""

import os
import resource
import signal
import subprocess
import sys
import time

import numpy as np
import psutil
from gudhi.sklearn import CubicalPersistence, RipsPersistence
from scipy.spatial.distance import cdist

import tdaxai as tx
from tdaxai import interrupts
from tdaxai.topology import costs
from tdaxai.topology.cycles import Cycles
from tdaxai.topology.diagram import read_diagram
from tdaxai.topology.gudhi_steps import transform_interruptibly

CAP = 4 * 2**30
RNG = np.random.default_rng(0)


def noise(*shape):
    return RNG.random(shape)


def gaussian(*shape):
    return RNG.normal(size=shape)


def circle(n_points):
    angles = 2 * np.pi * noise(n_points)
    return np.column_stack([np.cos(angles), np.sin(angles)])


def matrix(n_points):
    cloud = noise(n_points, 3)
    distances = np.empty((n_points, n_points), dtype=np.float32)
    for row, point in enumerate(cloud):
        distances[row] = cdist([point], cloud)
    return distances


# A case is a maker of samples with its arguments, the complex, the degrees, and other keywords.
MEMORY = [
    ((gaussian, 200_000, 2), "alpha", [0, 1], {}),
    ((gaussian, 40_000, 3), "alpha", [0, 1, 2], {}),
    ((gaussian, 6000, 4), "alpha", [0, 1, 2, 3], {}),
    ((gaussian, 200, 6), "alpha", [1], {}),
    ((gaussian, 50, 8), "alpha", [1], {}),
    ((gaussian, 28, 10), "alpha", [1], {}),
    ((noise, 2_000_000), "cubical", [0], {}),
    ((noise, 1000, 1000), "cubical", [0, 1], {}),
    ((noise, 80, 80, 80), "cubical", [0, 1, 2], {}),
    ((noise, 15, 15, 15, 15), "cubical", [0, 1, 2, 3], {}),
    ((noise, 4000, 3), "rips", [0], {"keep_infinite": True}),
    ((noise, 20_000, 3), "rips", [0], {"max_edge": 0.15}),
    ((noise, 2100, 3), "rips", [0, 1], {}),
    ((gaussian, 1500, 30), "rips", [1], {}),
    ((noise, 20_000, 3), "rips", [0, 1], {"max_edge": 0.12}),
    ((noise, 500, 3), "rips", [2], {}),
    ((noise, 20_000, 3), "rips", [2], {"max_edge": 0.07}),
    ((noise, 200, 3), "rips", [3], {}),
]
UNDER_CAP = [
    ((noise, 20_000, 3), "rips", [0, 1], {"max_edge": 0.05}),
    ((noise, 20_000, 3), "rips", [0, 1], {"max_edge": 0.001, "metric": "cosine"}),
    ((matrix, 20_000), "rips", [0, 1], {"max_edge": 0.05, "metric": "precomputed"}),
    ((noise, 20_000, 3), "rips", [1], {"max_edge": 0.5}),
    ((noise, 10_000, 3), "rips", [1], {}),
    ((gaussian, 300, 8), "alpha", [1], {}),
    ((noise, 320, 320, 320), "cubical", [1], {}),
    # The largest that are accepted.
    ((noise, 6500, 3), "rips", [1], {}),
    ((gaussian, 42_000, 4), "alpha", [0], {}),
    ((noise, 175, 175, 175), "cubical", [1], {}),
]


def describe(case):
    (make, *shape), complex_name, degrees, options = case
    return f"{complex_name} {degrees} on {make.__name__}{shape} {options or ''}"


def peak_bytes():
    with open("/proc/self/status") as status:  # noqa: PTH123
        [line] = [line for line in status if line.startswith("VmPeak")]
    return 1024 * int(line.split()[1])


def memory(index, stage):
    """One stage in this process, with the growth of its address space and the estimate."""
    (make, *shape), complex_name, degrees, options = MEMORY[int(index)]
    sample = make(*shape)
    step = tx.Persistence(complex_name, degrees, **options)
    small = sample[(slice(9),) * (sample.ndim if complex_name == "cubical" else 1)]
    step.filtration().classes(small, degrees, np.inf)
    step.fit_transform([small])
    if stage == "cycles":
        diagram = read_diagram(step.fit_transform([sample])[0])
    estimates = []
    costs.Cost.check = lambda cost: estimates.append(cost.n_bytes)
    interrupts.BRIEF_SECONDS = np.inf
    before = psutil.Process().memory_info().vms
    began = time.process_time()
    if stage == "bars":
        step.fit_transform([sample])
    elif len(diagram):
        Cycles(step.filtration(), sample, diagram)
    seconds = time.process_time() - began
    used = peak_bytes() - before
    estimate = max(estimates, default=0)
    print(f"  {stage}: {seconds:.1f} s, {used / 1e6:.0f} MB, estimated {estimate / 1e6:.0f} MB")


def under_cap(index):
    (make, *shape), complex_name, degrees, options = UNDER_CAP[int(index)]
    sample = make(*shape)
    step = tx.Persistence(complex_name, degrees, **options)
    began = time.monotonic()
    try:
        diagram = read_diagram(step.fit_transform([sample])[0])
        print(f"  {len(diagram):,} bars in {time.monotonic() - began:.1f} s")
        began = time.monotonic()
        cycles = Cycles(step.filtration(), sample, diagram)
        n_drawn = len(cycles.positions) + len(cycles.edges_until(np.inf))
        print(f"  cycles and {n_drawn:,} things to draw in {time.monotonic() - began:.1f} s")
    except ValueError as error:
        print(f"  refused in {time.monotonic() - began:.1f} s: {error}")
    print(f"  peak address space {peak_bytes() / 1e9:.1f} GB")


def long_calls():
    def ours(sample, *arguments, **options):
        return lambda: tx.Persistence(*arguments, **options).fit_transform([sample, sample])

    def gudhis(step, sample):
        return lambda: transform_interruptibly(step.fit([sample]), [sample])

    volume = noise(115, 115, 115)
    void = read_diagram([(0.5, 0.6, 2)])
    return {
        "Rips, 1,500 points on a circle": ours(circle(1500), "rips"),
        "Rips with a lambda": ours(noise(3000, 2), "rips", metric=lambda a, b: abs(a - b).sum()),
        "Alpha, 80 points in 8 dimensions": ours(gaussian(80, 8), "alpha"),
        "Cubical, 115³": ours(volume, "cubical"),
        "Its cycles": lambda: Cycles(tx.Persistence("cubical").filtration(), volume, void),
        "gudhi's Rips step": gudhis(RipsPersistence(1), circle(2000)),
        "gudhi's cubical step": gudhis(CubicalPersistence(1), volume),
    }


def interrupt_delays(after=4.0):
    """Another process sends the signal, since ripser lets no thread of this one run."""
    signal.signal(signal.SIGINT, signal.default_int_handler)
    for name, call in long_calls().items():
        due = time.time() + after
        script = f"import os, time; time.sleep({due} - time.time()); os.kill({os.getpid()}, 2)"
        with subprocess.Popen([sys.executable, "-c", script]):
            try:
                call()
                print(f"{name}: ended before the interrupt")
                time.sleep(after)
            except KeyboardInterrupt:
                delay = time.time() - due
        n_left = len(psutil.Process().children())
        print(f"{name}: returned after {delay:.2f} s, and left {n_left} processes")


def in_new_process(*arguments):
    subprocess.run([sys.executable, "-u", __file__, *map(str, arguments)], check=False)


if __name__ == "__main__":
    resource.setrlimit(resource.RLIMIT_AS, (CAP, CAP))
    match sys.argv[1:]:
        case ["memory", *complexes] if len(complexes) < 2:
            for index, case in enumerate(MEMORY):
                if complexes not in ([], [case[1]]):
                    continue
                print(describe(case), flush=True)
                in_new_process("memory", index, "bars")
                in_new_process("memory", index, "cycles")
        case ["memory", index, stage]:
            memory(index, stage)
        case ["cap"]:
            for index, case in enumerate(UNDER_CAP):
                print(describe(case), flush=True)
                in_new_process("cap", index)
        case ["cap", index]:
            under_cap(index)
        case ["interrupts"]:
            interrupt_delays()
        case _:
            sys.exit(__doc__)
