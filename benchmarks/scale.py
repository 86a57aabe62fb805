"""Align and train (logistic, on shares) with 50 features, at 100,000 rows and at a million.

    python benchmarks/scale.py [--rows 100000 1000000]

Each size runs in a new process that holds every party, so the peak memory is that of all of them together. `align` is
the private intersection, the split and the fitting of bins; `load` adds reading both Parquet files and saving them.
"""

import argparse
import json
import multiprocessing
import resource
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd

from vfl import Project
from vfl.federation.relay import Federation

WIDTHS = {"host": 20, "guest": 30}


def write_tables(folder: Path, rows: int) -> None:
    rng = np.random.default_rng(rows)
    ids = pd.Series(np.arange(rows) * 7919 + 10**9).astype(str).radd("c")
    tables = {
        party: pd.DataFrame(rng.normal(size=(rows, width)).round(3)).add_prefix(party)
        for party, width in WIDTHS.items()
    }
    signal = sum(table.to_numpy() @ rng.normal(0, 0.25, table.shape[1]) for table in tables.values())
    tables["host"]["y"] = (signal + rng.logistic(size=rows) > 1).astype(int)
    for party, table in tables.items():
        table.assign(id=ids).sample(frac=1, random_state=rng).to_parquet(folder / f"{party}.parquet", index=False)


def measure(folder: Path) -> dict[str, float]:
    project, jobs, run_job = Project(folder / "project"), [], Federation.run

    def timed(*arguments: object) -> object:
        start, cpu = time.perf_counter(), time.process_time()
        result = run_job(*arguments)
        jobs.append((time.perf_counter() - start, time.process_time() - cpu))
        return result

    start = time.perf_counter()
    with mock.patch.object(Federation, "run", timed):
        project.load(folder / "host.parquet", {"guest": folder / "guest.parquet"}, id="id", label="y")
    load, cpu = time.perf_counter() - start, time.process_time()
    run = project.train(model="logistic", protection="shares")
    return {
        "align": sum(wall for wall, _ in jobs),
        "load": load,
        "train": run.seconds,
        "align_cpu": sum(cpu for _, cpu in jobs),
        "train_cpu": time.process_time() - cpu,
        "peak_gb": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9,
        "rounds": run.traffic.rounds,
        "sent_gb": run.traffic.bytes / 1e9,
        "auc": run.federated["auc"],
    }


def in_new_process(function, *arguments):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(function, *arguments).result()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--rows", nargs="+", type=int, default=[100_000, 1_000_000])
    results = []
    for rows in parser.parse_args().rows:
        with tempfile.TemporaryDirectory() as scratch:
            in_new_process(write_tables, Path(scratch), rows)
            results.append(in_new_process(measure, Path(scratch)))
        print(f"{rows:,} rows", json.dumps({name: round(value, 3) for name, value in results[-1].items()}), flush=True)
    growth = {name: round(results[-1][name] / results[0][name], 1) for name in results[0] if name != "auc"}
    print("growth", json.dumps(growth))
