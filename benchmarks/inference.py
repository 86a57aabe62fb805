"""The gate against the paper's routing rule, or the time to route and score a large pool.

python benchmarks/inference.py calls
python benchmarks/inference.py speed [--rows N]
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

from vfl import Project
from vfl.data.demos import load_demo
from vfl.data.export import write_table

# Adult's first seven columns, less its sampling weight. The demo's host has only age, sex, race and country.
ADULT_FIRST_HALF = ["age", "employer_type", "education", "education_level", "marital_status", "occupation"]


def show(**fields: object) -> None:
    print(json.dumps({name: round(v, 4) if isinstance(v, float) else v for name, v in fields.items()}), flush=True)


def fewest_calls(risks: np.ndarray, agrees: np.ndarray, hit_rate: float) -> int:
    """Skipping the least risky first, for as long as the skipped rows reach the hit rate."""
    rates = agrees[np.argsort(risks, kind="stable")].cumsum() / np.arange(1, len(risks) + 1)
    return len(risks) - 1 - int(np.flatnonzero(rates >= hit_rate).max(initial=-1))


def compare(name: str, project: Project, rows: pd.DataFrame) -> None:
    """Hit rates are observed on the pool, by asking the guests about every row afterwards."""
    project.train()
    pool = project.pool(rows)
    alike = pool.table.features.groupby(list(pool.table.features), dropna=False, observed=True).ngroup()
    for threshold in (None, "balanced"):
        local, federated, rule = (
            project.predict(pool, route=r, threshold=threshold) for r in ("local", "all", "nearest")
        )
        agrees, skipped = (local["prediction"] == federated["prediction"]).to_numpy(), rule["source"] == "local"
        hit_rate, calls = float(agrees[skipped].mean()), int((~skipped).sum())
        decision = project.decision(threshold=threshold)
        level = fewest_calls(pool.router(decision).risks, agrees, hit_rate)
        promised = project.predict(pool, hit_rate=hit_rate, threshold=threshold)["source"] == "local"
        # Knowing the pool's answers, but treating rows with equal host features alike: no such gate can do better.
        floor = fewest_calls(1 - pd.Series(agrees).groupby(alike).transform("mean").to_numpy(), agrees, hit_rate)
        show(
            data=name,
            threshold=decision.threshold,
            hit_rate_with_no_calls=float(agrees.mean()),
            rule_skipped=float(skipped.mean()),
            rule_hit_rate=hit_rate,
            rule_calls=calls,
            gate_calls=level,
            ratio=level / calls,
            ratio_with_hindsight=floor / calls,
            ratio_when_promised=int((~promised).sum()) / calls,
            hit_rate_when_promised=float(agrees[promised].mean()),
        )


def calls(folder: Path) -> None:
    show(data="credit, in the paper", rule_skipped=0.546, rule_hit_rate=0.94)
    for name in ("credit", "census"):
        project = Project(folder / name)
        project.load(demo=name)
        compare(f"{name} demo", project, load_demo(name).pool)

    demo, project = load_demo("census"), Project(folder / "halves")
    id, label = demo.id_column, demo.label_column
    adult = pd.concat([demo.host, demo.pool]).merge(demo.guests["employment"], on=id).merge(demo.guests["tax"], on=id)
    own, labelled = adult[[id, label, *ADULT_FIRST_HALF]], adult[label].notna()
    project.load(own[labelled], {"rest": adult.drop(columns=[label, *ADULT_FIRST_HALF])}, id=id, label=label)
    compare("Adult, first half of the columns at the host", project, own[~labelled])


def speed(folder: Path, most: int) -> None:
    """The credit demo's pool, repeated under new ids that both guests hold."""
    demo = load_demo("credit")
    id, copies = demo.id_column, np.resize(np.arange(len(demo.pool)), most)
    new_ids = np.arange(most) + 10**6

    def repeated(table: pd.DataFrame) -> pd.DataFrame:
        return table.set_index(id).loc[demo.pool[id]].iloc[copies].set_axis(pd.Index(new_ids, name=id)).reset_index()

    project = Project(folder / "speed")
    guests = {name: pd.concat([table, repeated(table)]) for name, table in demo.guests.items()}
    project.load(demo.host, guests, id=id, label=demo.label_column, validation_share=demo.validation_share)
    project.train()
    rows, file = repeated(demo.pool), folder / "pool.csv"
    write_table(rows, file)
    for route in ("gate", "nearest", "all"):
        start = time.perf_counter()
        Project(project.folder).predict(rows, route=route)
        middle = time.perf_counter()
        options = ["--rows", file, "--out", folder / "scores.csv", "--route", route]
        subprocess.run(
            [sys.executable, "-m", "vfl", "predict", project.folder, *options], check=True, capture_output=True
        )
        show(rows=most, route=route, python_seconds=middle - start, command_seconds=time.perf_counter() - middle)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("what", choices=["calls", "speed"])
    parser.add_argument("--rows", type=int, default=100_000)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        if args.what == "calls":
            calls(Path(folder))
        else:
            speed(Path(folder), args.rows)


if __name__ == "__main__":
    main()
