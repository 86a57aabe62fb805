"""What valuing four guests costs beside one logistic training run, and how reliably the payments are fair.

python benchmarks/ledger.py [--seeds N] [--rows N] [--all-models]
"""

import argparse
import tempfile
import time

import numpy as np
import pandas as pd

from vfl import Project
from vfl.data.demos import load_demo


def timed(work):
    start = time.perf_counter()
    return work(), time.perf_counter() - start


def census(folder):
    """The census demo, with a copy of its tax office as the fourth guest."""
    demo, project = load_demo("census"), Project(folder)
    guests = demo.guests | {"copy": demo.guests["tax"]}
    project.load(demo.host, guests, id=demo.id_column, label=demo.label_column, allow=demo.allow)
    return project


def synthetic(folder, rows, seed):
    """A strong guest, two identical weaker ones, and one with noise."""
    rng, ids = np.random.default_rng(seed), np.arange(rows)
    values = {name: rng.normal(size=(rows, 4)) for name in ("host", "strong", "twin", "noise")}
    signal = sum(weight * values[name].sum(axis=1) for name, weight in (("host", 0.4), ("strong", 0.8), ("twin", 0.6)))
    tables = {name: pd.DataFrame(table).add_prefix(name).assign(id=ids) for name, table in values.items()}
    host, project = tables.pop("host").assign(y=signal + rng.logistic(size=rows) > 0), Project(folder)
    project.load(host, tables | {"copy": tables["twin"]}, id="id", label="y")
    return project


def compare(title, project, settings):
    print(f"\n{title}: {project.dataset.aligned_rows:,} rows, four guests")
    for model, protection in settings:
        run = project.train(model=model, protection=protection)
        _, valuing = timed(project.valuation)
        ledger, settling = timed(lambda: project.ledger(settle=True))
        print(
            f"  {model}, {protection}: training {run.seconds:.2f} s, valuing {valuing:.2f} s "
            f"({valuing / run.seconds:.2f}×), settling {1000 * settling:.0f} ms, paid {ledger.paid}"
        )
    page, writing = timed(project.report)
    print(f"  report: {writing:.2f} s, {len(page.encode()) / 1000:.0f} kB")


def fairness(seeds):
    payments = []
    for seed in range(seeds):
        with tempfile.TemporaryDirectory() as folder:
            project = synthetic(folder, 2000, seed)
            project.train(protection="shares")
            payments.append(project.ledger(settle=True, budget=1001).paid)
    paid = pd.DataFrame(payments)
    print(f"\nOf {seeds} tables of 2,000 rows:")
    print(f"  the noise guest got nothing in {(paid['noise'] == 0).sum()}")
    equal = (paid["twin"] == paid["copy"]) & (paid["twin"] > 0)
    print(f"  the identical guests got the same, above zero, in {equal.sum()}")
    print(f"  the strong guest got most in {(paid.idxmax(axis=1) == 'strong').sum()}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=50)
    parser.add_argument("--rows", type=int, default=300_000, help="of the large table")
    parser.add_argument("--all-models", action="store_true", help="also value boosted trees and the network")
    args = parser.parse_args()
    others = [("boosting", "shares"), ("neural", "shares")] * args.all_models
    with tempfile.TemporaryDirectory() as folder:
        compare("Census", census(f"{folder}/census"), [("logistic", "paillier"), ("logistic", "shares"), *others])
        compare("Synthetic", synthetic(f"{folder}/large", args.rows, 0), [("logistic", "shares")])
    fairness(args.seeds)


if __name__ == "__main__":
    main()
