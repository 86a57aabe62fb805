"""Time regression under Paillier and alignment, beside the peers if their environments are given.

    python benchmarks/training.py [--shared ../shared] [--fate PYTHON] [--secretflow PYTHON] [--repeats 3]

Each first run is a new process and a new project, so it pays for keys, tables and worker start-up.
"""

import argparse
import json
import multiprocessing
import statistics
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import asdict
from pathlib import Path

import numpy as np
import pandas as pd
import peers

from vfl import Project
from vfl.data.demos import load_demo
from vfl.data.ids import digest_ids
from vfl.federation.alignment import align_guest, align_host
from vfl.federation.collaborator import Collaborator
from vfl.federation.endpoint import Endpoint
from vfl.federation.guest import Guest, Task
from vfl.federation.net import Net
from vfl.federation.policy import GuestPolicy
from vfl.federation.relay import Federation
from vfl.project.state import Run
from vfl.store.files import Vault

IDS = 100_000
# The paper's table 1: host features, guest features and rows.
EXPERIMENTS = {1: (20, 0, None), 2: (20, 30, None), 3: (13, 30, None), 4: (13, 21, None), 5: (13, 21, 2_100)}


def summary(run: Run) -> dict[str, float]:
    metrics = run.federated or run.local
    return {
        "seconds": run.seconds,
        "auc": metrics["auc"],
        "accuracy": metrics["accuracy"],
        "mb": run.traffic.bytes / 1e6,
    }


def peers_work(folder: Path, shared: Path) -> dict[str, dict[str, float]]:
    labelled, partner = peers.write_inputs(shared, folder)
    project = Project(folder / "project")
    project.load(pd.read_csv(labelled).head(15_000), {"partner": partner}, id="id", label="y", validation_share=1 / 3)
    return {"peers' work": summary(project.train())}


def demo_defaults(folder: Path, shared: Path) -> dict[str, dict[str, float]]:
    project = Project(folder)
    project.load(demo="credit")
    return {"demo, defaults": summary(project.train())}


def papers_experiments(folder: Path, shared: Path) -> dict[str, dict[str, float]]:
    """One guest holds 30 of the demo's partner columns, as in the paper. Experiment 2 comes first, and starts cold."""
    project, demo = Project(folder), load_demo("credit")
    partner = pd.merge(*demo.guests.values(), on=demo.id_column).iloc[:, :31]
    options = {"id": demo.id_column, "label": demo.label_column, "validation_share": demo.validation_share}
    dataset = project.load(demo.host, {"partner": partner}, **options)
    results = {"experiment 2": summary(project.train())}
    for number, (host, guests, rows) in EXPERIMENTS.items():
        if number != 2:
            best = sorted(project.guest_worth(), key=lambda feature: -feature.iv)[:guests]
            chosen = {guest.name: [one.id for one in best if one.guest == guest.name] for guest in dataset.guests}
            project.select(chosen | {"host": project.top_selection(host).host})
            if rows:
                project.sample(rows=rows)
            results[f"experiment {number}"] = summary(project.train(local_only=not guests))
    return results


class AlignOnly(Task, frozen=True):
    async def guest(self, net: Net, guest: Guest) -> None:
        await align_guest(net, digest_ids(guest.table))


def alignment(folder: Path, shared: Path) -> dict[str, dict[str, float]]:
    """From two lists of ids as text to the common rows, digests included."""
    ours, theirs = (pd.Series([f"id-{first + row}" for row in range(IDS)]) for first in (0, IDS // 2))
    guest = Guest(lambda: theirs, Vault(folder / "guest"), GuestPolicy())
    guest.held_bytes = lambda: 0
    federation = Federation({"guest": Endpoint(guest)}, Endpoint(Collaborator(Vault(folder / "collaborator"))))
    start = time.perf_counter()
    overlap = federation.run(AlignOnly(""), lambda net: align_host(net, digest_ids(ours)))
    seconds = time.perf_counter() - start
    assert np.array_equal(np.sort(overlap.rows), np.arange(IDS // 2, IDS))
    return {"align 100,000 ids": {"seconds": seconds}}


def in_new_process(job: Callable[[Path, Path], dict], shared: Path) -> dict:
    with tempfile.TemporaryDirectory() as folder, ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(run_and_stop, job, Path(folder), shared).result()


def run_and_stop(job: Callable[[Path, Path], dict], folder: Path, shared: Path) -> dict:
    from joblib.externals import loky

    try:
        return job(folder, shared)
    finally:
        loky.get_reusable_executor().shutdown()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--shared", type=Path, default=Path("../shared"))
    parser.add_argument("--fate", type=Path, help="the Python of FATE's environment")
    parser.add_argument("--secretflow", type=Path, help="the Python of SecretFlow's environment")
    parser.add_argument("--repeats", type=int, default=3)
    args = parser.parse_args()
    for job in (alignment, peers_work, demo_defaults, papers_experiments):
        repeats = [in_new_process(job, args.shared) for _ in range(args.repeats)]
        for name, figures in repeats[0].items():
            medians = {key: round(statistics.median(repeat[name][key] for repeat in repeats), 4) for key in figures}
            print(json.dumps({"job": name, **medians}), flush=True)
    for peer, python in ((peers.fate_logistic, args.fate), (peers.secretflow_cheetah, args.secretflow)):
        if python:
            print(json.dumps({"job": peer.__name__, **asdict(peer(args.shared, python))}), flush=True)


if __name__ == "__main__":
    main()
