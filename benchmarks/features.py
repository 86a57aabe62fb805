"""Time the features step on the credit demo, and check its suggestion: python benchmarks/features.py"""

import json
import shutil
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd

from vfl import Project


def timed(task: str, work: Callable[[], object]) -> None:
    start = time.perf_counter()
    work()
    print(json.dumps({"task": task, "seconds": round(time.perf_counter() - start, 3)}), flush=True)


def demo(folder: Path) -> None:
    """In a fresh process, so the first two figures include importing scikit-learn, and making workers and keys."""
    project = Project(folder)
    project.load(demo="credit")
    timed("host importances, 20 columns", project.host_importance)
    timed("information value, 33 guest columns, paillier", lambda: project.guest_worth("paillier"))
    timed("redundancy, 53 columns, shares", project.redundancy)
    timed("label-free offers", project.offers)
    timed("exact PCA, 44 columns, shares", project.pca)
    timed("paper's PCA, collaborator", lambda: project.pca(method="server"))
    timed("paper's PCA, peer to peer", lambda: project.pca(method="peers"))
    timed("suggestion", project.suggest_features)

    def toggle() -> None:
        project.select({"host": project.selection.host[1:]})
        project.estimate(project.features().selection)

    timed("toggle a column and redo the estimate", toggle)
    project.select(project.full_selection())
    choices = {
        "all columns": project.selection,
        "suggested": project.suggest_features().selection,
        "label-free offer, half of each guest's": project.offered_selection(),
    }
    for name, selection in choices.items():
        project.select(selection)
        report_auc(project, name)
    project.select(project.full_selection(), components=15)
    report_auc(project, "15 joint components", protection="shares")


def report_auc(project: Project, name: str, **options: str) -> None:
    run = project.train(**options)
    figures = {"selection": name, "columns": run.selection.size, "auc": round(run.federated["auc"], 4)}
    print(json.dumps(figures), flush=True)


def page(scratch: Path) -> None:
    """From a click in Chromium to its result on screen. A toggle counts once it is saved and the estimate redrawn."""
    sys.path.insert(0, str(Path(__file__).resolve().parents[1]))
    from tests.dashboard import chromium, serve, settle, visit

    Project(scratch / "page").load(demo="credit")
    with serve(scratch, scratch / "page") as address, chromium() as browser:
        tab = visit(browser, f"{address}/data")

        def click(task: str, target: str, then: str, text: str) -> None:
            settle(tab)
            shown = "([selector, text]) => document.querySelector(selector)?.innerText.includes(text)"
            timed(task, lambda: (tab.locator(target).first.click(), tab.wait_for_function(shown, arg=[then, text])))

        click("page: first visit, everything computed", ".st-key-step_features a", ".vfl-figures", "33 of 33")
        click("page: toggle a row", '[data-at="own age"]', ".vfl-figures", "19 of 20")
        click("page: toggle a tile", '[data-at="their bureau-01"]', ".vfl-figures", "32 of 33")
        click("page: select all", ".st-key-everything button:visible", ".vfl-figures", "20 of 20")
        click("page: suggest", ".st-key-suggest button:visible", ".st-key-page", "to see why")
        sorted_by = tab.locator('th[aria-sort="descending"] [data-at="sort0"]')
        timed("page: sort", lambda: (tab.locator('[data-at="sort0"]').click(), sorted_by.wait_for()))


def synthetic(folder: Path, rows: int, width: int) -> None:
    random, ids = np.random.default_rng(0), np.arange(rows)
    values = random.normal(size=(rows, 8)) @ random.normal(size=(8, width)) + 2 * random.normal(size=(rows, width))
    host, guest = (pd.DataFrame(half).add_prefix("c").assign(id=ids) for half in np.hsplit(values, 2))
    project = Project(folder)
    label = values[:, 0] + values[:, -1] + 4 * random.normal(size=rows) > 0
    project.load(host.assign(y=label), {"guest": guest}, id="id", label="y")
    timed(f"features, {rows:,} x {width}, shares", lambda: project.features(protection="shares"))


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        demo(Path(scratch, "demo"))
        project = Project(Path(scratch, "paillier"))
        project.load(demo="credit")
        project.host_importance()
        timed("redundancy, 53 columns, paillier", lambda: project.redundancy("paillier"))
        timed("exact PCA, 44 columns, paillier", lambda: project.pca(protection="paillier"))
        if shutil.which("chromium"):
            page(Path(scratch))
        synthetic(Path(scratch, "wide"), 5_000, 500)
        synthetic(Path(scratch, "long"), 200_000, 50)


if __name__ == "__main__":
    main()
