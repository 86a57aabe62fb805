"""Time the credit demo with every party in its own server process, against the same work in one process.

    python benchmarks/network.py loopback|distant [--models default ...]
    python benchmarks/network.py alignment|failure

`distant` adds 50 ms to each round trip, and gives the host 100 Mbit/s each way for all its links together. Each model
trains once in a new project, so it pays for its survey and its encryption; processes are already started.
"""

import argparse
import json
import os
import signal
import tempfile
import time
from contextlib import ExitStack, closing
from itertools import count
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
from loopback import Proxy, Wire, federation

from vfl import PartyError, Project
from vfl.data.demos import load_demo
from vfl.progress import Progress, watching

MODELS = {
    "default": {},
    "logistic-shares": {"model": "logistic", "protection": "shares"},
    "boosting": {"model": "boosting", "iterations": 10},  # Fixed, since early stopping varies from run to run.
    "neural": {"model": "neural"},
}
ROUND_TRIP_SECONDS, BITS_A_SECOND = 0.05, 100e6
IDS = 100_000


def training(folder: Path, models: list[str], *, distant: bool) -> None:
    demo = load_demo("credit")
    options = {"id": demo.id_column, "label": demo.label_column, "validation_share": demo.validation_share}
    wires = [Wire(ROUND_TRIP_SECONDS / 2, BITS_A_SECOND / 8) for _ in range(2)]
    names = (f"host-{number}" for number in count())

    def train(model: str, where: str, rows: int | None = None) -> dict[str, float]:
        """As a new host, so that no key or ciphertext of an earlier run is reused."""
        project = Project(folder / (host := next(names)))
        with ExitStack() as proxies:
            parties = demo.guests | {"collaborator": True}
            if where != "one process":
                parties = {name: server.home.invite(host).read_text() for name, server in servers.items()}
            if where == "distant":
                for name, invitation in parties.items():
                    parties[name] = proxies.enter_context(closing(Proxy(invitation, *wires))).invitation
            helper = parties.pop("collaborator")
            project.load(demo.host.iloc[:rows], parties, collaborator=helper, allow=["embeddings"], **options)
            cpu = cpu_seconds()
            run = project.train(**MODELS[model])
            cpu = cpu_seconds() - cpu
        sent = {"rounds": run.traffic.rounds, "mb": run.traffic.bytes / 1e6}
        return {"seconds": run.seconds, "cpu": cpu, **sent, "auc": run.federated["auc"]}

    with federation(folder, demo.guests, demo.id_column) as servers:
        for name in demo.guests:
            policy = servers[name].home.policy_file
            policy.write_text(policy.read_text().replace("allow = []", 'allow = ["embeddings"]'))
        for model in models:
            # Imports and the start of worker processes would otherwise be charged to whichever run came first.
            train(model, "loopback", 1500)
            figures = {
                where: train(model, where) for where in (["distant"] if distant else ["loopback", "one process"])
            }
            if not distant:
                figures["ratio"] = figures["loopback"]["seconds"] / figures["one process"]["seconds"]
            show(model, figures)


def alignment(folder: Path) -> None:
    """100,000 ids at each party, half of them common, as in the peers' figures. The whole of `load` is timed."""
    host, guest = made_up(0), made_up(IDS // 2).drop(columns="y")
    with federation(folder, {"guest": guest}, "id") as servers:
        project = Project(folder / "project")
        for name, rows in (("first", host), ("again", host), ("1,000 ids", host.tail(1000))):
            start, cpu = time.perf_counter(), cpu_seconds()
            dataset = project.load(rows, {"guest": servers["guest"].invitation}, id="id", label="y")
            seconds, sent = time.perf_counter() - start, project.transcript()[-1].traffic.bytes
            show(
                f"elliptic curve, {name}",
                {"seconds": seconds, "cpu": cpu_seconds() - cpu, "common": dataset.aligned_rows, "mb": sent / 1e6},
            )


def failure(folder: Path) -> None:
    """From the signal, sent in the middle of training, to the error."""
    host = made_up(0).head(3000)
    with federation(folder, {"guest": host.drop(columns="y")}, "id") as servers:
        project, guest = Project(folder / "project"), servers["guest"]
        project.load(host, {"guest": guest.invitation}, id="id", label="y")
        for blow in (signal.SIGSTOP, signal.SIGKILL):
            struck: list[float] = []

            def strike(progress: Progress, blow: int = blow, struck: list[float] = struck) -> None:
                if progress.fraction > 0.3 and not struck:
                    os.killpg(guest.process.pid, blow)
                    struck.append(time.perf_counter())

            try:
                with watching(Progress(on_change=strike)):
                    project.train()
            except PartyError as error:
                show(blow.name, {"seconds": time.perf_counter() - struck[0], "error": str(error)})
            if blow == signal.SIGSTOP:
                os.killpg(guest.process.pid, signal.SIGCONT)


def cpu_seconds() -> float:
    """Of all parties and their workers."""
    host = psutil.Process()
    return sum(sum(process.cpu_times()[:2]) for process in [host, *host.children(recursive=True)])


def made_up(first: int) -> pd.DataFrame:
    rng = np.random.default_rng(first)
    table = pd.DataFrame(rng.normal(size=(IDS, 3)), columns=list("abc"))
    return table.assign(id=[f"id-{first + row}" for row in range(IDS)], y=rng.integers(0, 2, IDS))


def show(name: str, figures: dict) -> None:
    print(name, json.dumps(json.loads(json.dumps(figures), parse_float=lambda text: round(float(text), 3))), flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("what", choices=["loopback", "distant", "alignment", "failure"])
    parser.add_argument("--models", nargs="+", choices=list(MODELS), default=list(MODELS))
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        if args.what in ("loopback", "distant"):
            training(Path(scratch), args.models, distant=args.what == "distant")
        else:
            {"alignment": alignment, "failure": failure}[args.what](Path(scratch))
