"""The split network's accuracy, time and memory: python benchmarks/neural.py [census | clicks | scoring]

census   Adult's standard test split, without noise and at ε = 0.8, δ = 1e-6 (the noise is fresh in every run)
clicks   a synthetic click log of 500,000 rows, whose id-like columns have 100,000 distinct values
scoring  a million rows through a trained network
"""

import argparse
import json
import resource
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

from vfl import Project
from vfl.data.demos import load_demo

CLICK_COLUMNS = {
    "host": {"hour": 24, "position": 7, "advert": 2_000, "campaign": 100_000},
    "publisher": {"site": 100_000, "domain": 5_000, "topic": 25, "app": 100_000, "app_kind": 30},
    "carrier": {"device": 100_000, "address": 100_000, "model": 8_000, "connection": 4, "region": 60},
}


def show(task: str, **figures: float | None) -> None:
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (1e9 if sys.platform == "darwin" else 1e9 / 1024)
    rounded = {name: value and round(value, 4) for name, value in (figures | {"peak_gb": peak}).items()}
    print(json.dumps({"task": task} | rounded), flush=True)


def census(folder: Path, repeats: int) -> None:
    project, truth = Project(folder), load_demo("census").pool_labels.to_numpy()
    project.load(demo="census")
    for epsilon in [*[0.8] * repeats, "none"]:
        run = project.train(model="neural", epsilon=epsilon)
        accuracy = float(np.mean(project.predict()["prediction"].to_numpy() == truth))
        show("census", epsilon=run.epsilon, accuracy=accuracy, seconds=run.seconds, sent_gb=run.traffic.bytes / 1e9)


def click_tables(rows: int) -> dict[str, pd.DataFrame]:
    """Every value occurs at least once, and the other rows follow Zipf's law. Each value has an effect on the click."""
    random, tables, signal = np.random.default_rng(0), {}, np.full(rows, -2.0)
    for party, columns in CLICK_COLUMNS.items():
        tables[party] = pd.DataFrame({"id": np.arange(rows)})
        for name, distinct in columns.items():
            odds = 1 / np.arange(1, distinct + 1) ** 1.1
            codes = random.choice(distinct, rows, p=odds / odds.sum())
            codes[random.permutation(rows)[:distinct]] = np.arange(min(rows, distinct))
            signal += random.normal(0, 0.35, distinct)[codes]
            tables[party][name] = pd.Categorical.from_codes(codes, [f"{name}-{code:x}" for code in range(distinct)])
    tables["host"]["click"] = (signal + random.logistic(size=rows) > 0).astype(int)
    return tables


def clicks(folder: Path, rows: int) -> None:
    files = {party: folder / f"{party}.csv" for party in CLICK_COLUMNS}
    for party, table in click_tables(rows).items():
        table.to_csv(files[party], index=False)
    project, start = Project(folder / "project"), time.perf_counter()
    project.load(files.pop("host"), files, id="id", label="click", allow=["embeddings"])
    show("clicks: load", rows=rows, seconds=time.perf_counter() - start)
    run = project.train(model="neural")
    show(
        "clicks: train", epsilon=run.epsilon, local_auc=run.local["auc"], auc=run.federated["auc"], seconds=run.seconds
    )


def scoring(folder: Path, rows: int) -> None:
    random = np.random.default_rng(0)
    tables = {
        party: pd.DataFrame(random.normal(size=(rows, 5)).round(3)).add_prefix(party).assign(id=np.arange(rows))
        for party in ("host", "a", "b", "c")
    }
    pool = tables.pop("host")
    known = pool[:10_000].assign(y=(pool["host0"] + tables["a"]["a0"] > 0).astype(int))
    project = Project(folder)
    project.load(known, tables, id="id", label="y", allow=["embeddings"])
    project.train(model="neural", iterations=10)
    start = time.perf_counter()
    answers = project.predict(pool)
    show("scoring", rows=int((answers["source"] == "federated").sum()), seconds=time.perf_counter() - start)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("task", nargs="?", choices=["census", "clicks", "scoring"], default="census")
    parser.add_argument("--rows", type=int, help="for clicks and scoring")
    parser.add_argument("--repeats", type=int, default=3, help="of the private census run")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        if args.task == "census":
            census(Path(folder), args.repeats)
        elif args.task == "clicks":
            clicks(Path(folder), args.rows or 500_000)
        else:
            scoring(Path(folder), args.rows or 1_000_000)


if __name__ == "__main__":
    main()
