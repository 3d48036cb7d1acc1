"""Random models and inputs through every explainer, against brute force on the user's object.

python benchmarks/differential.py 5000 --jobs 2
python benchmarks/differential.py 1 --first SEED
"""

import argparse
import re
import sys
import time
from collections import Counter
from pathlib import Path

import pandas as pd
from joblib import Parallel, delayed
from threadpoolctl import threadpool_limits

# This file has the name of the tests' package, which must be found first.
sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from differential.verdicts import OUTCOMES, run_case


def count_by(table, key):
    counts = pd.crosstab(table[key], table["outcome"]).reindex(columns=OUTCOMES, fill_value=0)
    counts["each credit checked"] = table.groupby(key)["checked"].sum()
    counts.loc["all"] = counts.sum()
    return counts.to_string()


def cause_of(reason):
    """A refusal's first words, without the numbers and the sample that it names."""
    reason = re.sub(r"Sample \d+[^:]*: |^\w+: ", "", reason)
    return re.sub(r"-?\d[\d.e+-]*", "#", reason)[:70]


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("n_cases", type=int, nargs="?", default=5000)
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--jobs", type=int, default=1)
    options = parser.parse_args()
    seeds = range(options.first, options.first + options.n_cases)
    started = time.perf_counter()
    verdicts = []
    for verdict in Parallel(options.jobs, return_as="generator")(map(delayed(run_case), seeds)):
        verdicts.append(verdict)
        if verdict.outcome in ("crashed", "wrong") or len(seeds) == 1:
            print(verdict, flush=True)
    print(f"\n{len(seeds):,} cases in {time.perf_counter() - started:.0f} s")
    table = pd.DataFrame(verdicts)
    for key in ("explainer", "library"):
        print(f"\n{count_by(table, key)}")
    refused = [verdict for verdict in verdicts if verdict.outcome == "refused"]
    causes = [(verdict.explainer, cause_of(verdict.reason)) for verdict in refused]
    print("\nRefusals")
    for cause, count in Counter(causes).most_common():
        print(f"{count:5}  {cause[0]}, as seed {refused[causes.index(cause)].seed}: {cause[1]}")
    for outcome in ("crashed", "wrong"):
        print(f"Seeds, {outcome}: {table.seed[table.outcome == outcome].tolist()}")


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
