"""Time and judge the models on secret shares, through `Project`, with all parties in one process.

    python benchmarks/shares.py [--shared ../shared] [JOB ...]

Times include the local model, scoring the validation rows and saving the run. Each job takes under 90 s on two cores;
run `million` on its own for a true peak of memory. `peers.py` times SecretFlow on the work of `logistic` and `tree`.
"""

import argparse
import resource
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

from vfl import Project

SMALL_TABLES = {
    "pima_diabetes": "diabetes",
    "college": "Private",
    "musk1": "Class",
    "glaucomam": "Class",
    "vehicle": "Class",
    "glass": "Type",
    "vowel": "Class",
}
SPLITS = 5


def load(folder, table, label, host_columns, **options):
    table = table if "id" in table else table.assign(id=np.arange(len(table)))
    project = Project(tempfile.mkdtemp(dir=folder))
    guest = table.drop(columns=[label, *host_columns])
    project.load(table[["id", label, *host_columns]], {"guest": guest}, id="id", label=label, **options)
    return project


def train(title, project, **options):
    start = time.perf_counter()
    run = project.train(**options)
    seconds = time.perf_counter() - start
    print(
        f"{title}: {seconds:.2f} s, {len(run.losses)} losses, {run.traffic.rounds:,} rounds, "
        f"{run.traffic.bytes / 1e6:,.0f} MB, AUC {run.federated['auc']:.4f}, accuracy {run.federated['accuracy']:.4f}"
    )
    return run, seconds


def peers_work(folder, shared):
    """The peers' 15,000 rows and their 13 + 10 columns; 10,000 rows train."""
    table = pd.read_csv(shared / "data/credit_default.csv.gz").sample(frac=1, random_state=0)[:15_000]
    table = table.rename(columns={"ID": "id"})
    return load(folder, table, table.columns[-1], table.columns[1:14], validation_share=1 / 3)


def logistic(folder, shared):
    train("Exact logistic, 10,000 × (13 + 10), first run", peers_work(folder, shared), protection="shares")


def tree(folder, shared):
    peers_settings = {"iterations": 20, "depth": 3, "bins": 32, "learning_rate": 0.3}
    run, seconds = train("20 trees, depth 3, 32 bins", peers_work(folder, shared), model="boosting", **peers_settings)
    print(f"  {seconds / (len(run.losses) - 1):.3f} s a tree, with all set-up and scoring counted")


def demo(folder, shared):
    project = Project(tempfile.mkdtemp(dir=folder))
    project.load(demo="credit")
    train("Boosting on the credit demo", project, model="boosting")
    print(f"  peak memory {peak_gigabytes():.2f} GB")


def adult(folder, shared):
    """The standard split: the test rows are known to the guest, and are scored as new customers."""
    table = pd.read_csv(shared / "data/adult.csv.gz", na_values="?").rename_axis("id").reset_index()
    test = table.pop("split") == "test"
    host = table[["id", "income", "age", "sex", "race", "native-country"]]
    project = Project(tempfile.mkdtemp(dir=folder))
    guest = table.drop(columns=host.columns[1:])
    project.load(host[~test], {"guest": guest}, id="id", label="income", positive=">50K", validation_share=0.05)
    train("Boosting on Adult", project, model="boosting")
    scored = project.predict(host[test].drop(columns="income"))
    print(f"  accuracy on the standard test rows {np.mean(scored['prediction'].to_numpy() == host.income[test]):.4f}")


def pooled(folder, shared):
    """Half of the columns at each party. The ids set the split, so renumbering them gives another."""
    from sklearn.ensemble import HistGradientBoostingClassifier
    from sklearn.metrics import roc_auc_score

    for name, label in SMALL_TABLES.items():
        table = pd.read_csv(shared / f"data/pca/{name}.csv.gz").drop(columns="name", errors="ignore")
        table = table[table.groupby(label)[label].transform("size") >= 10]  # Glass has a class too small to load.
        features, results = table.drop(columns=label), []
        for split in range(SPLITS):
            ids = np.arange(len(table)) + split * len(table)
            project = load(
                folder, table.copy().assign(id=ids), label, features.columns[::2], kind=kind_of(table[label])
            )
            ours = project.train(model="boosting").federated["auc"]
            test = np.isin(ids, project.validation_scores()["id"].astype(int))
            model = HistGradientBoostingClassifier(random_state=0).fit(features[~test], table[label][~test])
            chances = model.predict_proba(features[test])
            each = [roc_auc_score(table[label][test] == name, chances[:, i]) for i, name in enumerate(model.classes_)]
            results.append((ours, np.mean(each)))
        ours, theirs = np.mean(results, axis=0)
        print(f"{name} ({len(table)} rows): AUC {ours:.4f}, pooled scikit-learn {theirs:.4f}, {ours - theirs:+.4f}")


def kind_of(labels):
    return "binary" if labels.nunique() == 2 else "multiclass"


def synthetic(rows, columns=50):
    rng = np.random.default_rng(0)
    common = rng.standard_normal((rows, 1), np.float32)
    values = rng.standard_normal((rows, columns), np.float32) + 0.5 * common
    signal = values @ rng.normal(0, 0.25, columns) + np.abs(values[:, -1]) + rng.logistic(size=rows)
    return pd.DataFrame(values).add_prefix("x").assign(y=(signal > 1.5).astype(int), id=np.arange(rows))


def million(folder, shared):
    for rows in (100_000, 1_000_000):
        table = synthetic(rows)
        project = load(folder, table, "y", table.columns[:25], validation_share=0.05)
        del table
        train(f"Exact logistic, {rows:,} × 50", project, protection="shares")
        print(f"  peak memory {peak_gigabytes():.2f} GB")


def scoring(folder, shared):
    table = synthetic(1_000_000, 20)
    host = table[["id", "y", *table.columns[:10]]]
    project = Project(tempfile.mkdtemp(dir=folder))
    project.load(host[:12_500], {"guest": table.drop(columns=host.columns[1:])}, id="id", label="y")
    train("100 trees of depth 4", project, model="boosting", iterations=100, depth=4)
    for rows in (100_000, 1_000_000):
        start = time.perf_counter()
        project.predict(host[:rows].drop(columns="y"))
        print(f"  scoring {rows:,} rows: {time.perf_counter() - start:.1f} s")


def peak_gigabytes():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6


JOBS = {job.__name__: job for job in (logistic, tree, demo, adult, pooled, scoring, million)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--shared", type=Path, default=Path("../shared"))
    parser.add_argument("jobs", nargs="*", metavar="JOB", help=f"{', '.join(JOBS)}; by default the first five")
    arguments = parser.parse_args()
    for job in arguments.jobs or list(JOBS)[:5]:
        with tempfile.TemporaryDirectory() as scratch:
            JOBS[job](scratch, arguments.shared)
