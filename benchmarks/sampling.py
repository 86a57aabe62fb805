"""What a sample costs in AUC, and how quickly the page answers: python benchmarks/sampling.py accuracy|page

`accuracy` trains the default model on 2,100 suggested and 2,100 random rows, seed after seed. The gap is small,
so it needs many runs, and by default runs that model's protocol on shares. Both protections compute the same integers:
the output shows both on one sample, and `--paillier` uses Paillier throughout. `page` needs Playwright and Chromium.
"""

import argparse
import json
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd

from vfl import Project
from vfl.data.demos import load_demo
from vfl.models.least_squares import LeastSquares

BUDGET = 2_100
ROOT = Path(__file__).resolve().parents[1]


def say(**fields: object) -> None:
    print(json.dumps({name: round(v, 5) if isinstance(v, float) else v for name, v in fields.items()}), flush=True)


def load(folder: Path, name: str, split: int) -> Project:
    """Split 0 is the demo's own. The validation split follows the ids, so renaming them gives another."""
    demo, project = load_demo(name), Project(folder)

    def renamed(table: pd.DataFrame) -> pd.DataFrame:
        return table.assign(**{demo.id_column: f"{split}-" + table[demo.id_column].astype(str)}) if split else table

    project.load(
        renamed(demo.host),
        {guest: renamed(table) for guest, table in demo.guests.items()},
        id=demo.id_column,
        label=demo.label_column,
        positive=demo.positive,
        validation_share=demo.validation_share,
    )
    return project


def auc_on_paillier(project: Project) -> float:
    return project.train().federated["auc"]


def auc_on_shares(project: Project) -> float:
    with mock.patch("vfl.project.training.fit_task", lambda dataset, plan, *_: LeastSquares(dataset, plan)):
        return project.train(protection="shares").federated["auc"]


def accuracy(scratch: Path, name: str, seeds: int, splits: int, auc: Callable[[Project], float]) -> None:
    full, losses = [], np.empty((splits, seeds, 2))
    for split in range(splits):
        project = load(scratch / f"{name}-{split}", name, split)
        full.append(auc(project))
        for seed in range(seeds):
            for random in (False, True):
                project.sample(BUDGET, random=random, seed=seed)
                losses[split, seed, int(random)] = full[-1] - auc(project)
    # Draws on one split share its luck, so with several splits the error is over their means.
    suggested, random = (losses.mean(axis=1) if splits > 1 else losses[0]).T
    say(
        data=name,
        training_rows=project.dataset.training_rows,
        splits=splits,
        seeds=seeds,
        auc_on_all_rows=float(np.mean(full)),
        suggested_loses=float(suggested.mean()),
        random_loses=float(random.mean()),
        standard_error_of_difference=float(np.std(suggested - random, ddof=1) / len(random) ** 0.5),
    )
    say(data=name, one_sample_on_shares=auc_on_shares(project), on_paillier=auc_on_paillier(project))


def large_project(folder: Path, rows: int) -> Project:
    """Twenty host features (skewed amounts, counts and categories) around a few kinds of customer."""
    rng = np.random.default_rng(0)
    ids, kinds = rng.permutation(rows), rng.integers(0, 9, rows)
    numbers = rng.normal(size=(9, 17))[kinds] + rng.normal(size=(rows, 17))
    theirs = rng.normal(size=(rows, 3))
    host = {"id": ids, "y": (numbers[:, 0] + theirs.sum(axis=1) + rng.logistic(size=rows) > 2).astype(int)}
    host |= {f"amount_{index}": np.exp(numbers[:, index]) for index in range(12)}
    host |= {f"count_{index}": numbers[:, index].round() for index in range(12, 17)}
    for index in range(3):
        host[f"town_{index}"] = pd.Categorical.from_codes(kinds + rng.integers(0, 4, rows), list("abcdefghijkl"))
    guest = pd.DataFrame(theirs, columns=["a", "b", "c"]).assign(id=ids)
    project = Project(folder)
    project.load(pd.DataFrame(host), {"partner": guest}, id="id", label="y")
    return project


def timed(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def page(scratch: Path, project: Project) -> None:
    sys.path.insert(0, str(ROOT))
    from tests.dashboard import chromium, serve, settle, visit

    with serve(scratch, project.folder) as address, chromium() as browser:
        tab = visit(browser, f"{address}/data")
        glyphs, headline = tab.locator(".glyph"), ".vfl-finding h2"

        def until_changed(act: Callable[[], object]) -> float:
            settle(tab)
            before, changed = tab.locator(headline).inner_text(), "([s, t]) => document.querySelector(s).innerText != t"
            return timed(lambda: (act(), tab.wait_for_function(changed, arg=[headline, before])))

        def drag(height: float) -> float:
            bar = tab.get_by_role("slider", name="Ring 3", exact=True)
            bar.hover(position={"x": 8, "y": height})
            tab.mouse.down()
            return until_changed(tab.mouse.up)

        first = timed(lambda: (tab.locator(".st-key-step_sampling a").click(), glyphs.first.wait_for()))
        suggest = until_changed(tab.locator(".st-key-suggest button:visible").click)
        click = timed(lambda: (glyphs.nth(1).click(), tab.get_by_text("What sets cluster 2 apart").wait_for()))
        drags = [drag(height) for height in (20, 60, 100, 40, 80)]
    budget = project.dataset.training_rows // 5
    say(
        rows=project.dataset.aligned_rows,
        first_draw=first,
        suggest=suggest,
        click=click,
        drag_median=statistics.median(drags),
        drag_slowest=max(drags),
        api_from_cold=timed(lambda: Project(project.folder).sample(budget)),
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["accuracy", "page"])
    parser.add_argument("--seeds", type=int, default=60, help="draws on each split")
    parser.add_argument("--splits", type=int, default=1, help="validation splits, the demo's own first")
    parser.add_argument("--paillier", action="store_true")
    parser.add_argument("--rows", type=int, default=1_000_000, help="of the large table, for `page`")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        if args.part == "accuracy":
            for name in ("credit", "census"):
                accuracy(scratch, name, args.seeds, args.splits, auc_on_paillier if args.paillier else auc_on_shares)
        else:
            page(scratch, load(scratch / "demo", "credit", 0))
            page(scratch, large_project(scratch / "large", args.rows))


if __name__ == "__main__":
    main()
