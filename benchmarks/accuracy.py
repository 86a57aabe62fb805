"""Default training against scikit-learn's logistic regression on the pooled columns of real tables.

    python benchmarks/accuracy.py [--shared ../shared] [--splits 5]

The host gets the first half of the columns and one guest the rest. Both models learn from the same training rows. New
ids make a new split. The reference standardises numbers and one-hot encodes text.
"""

import argparse
import json
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.datasets import load_breast_cancer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from vfl import Project

# File, label, the positive values, and columns that are not features.
TABLES = {
    "Pima diabetes": ("pca/pima_diabetes", "diabetes", ["pos"], []),
    "College": ("pca/college", "Private", ["Yes"], ["name"]),
    "Vehicle (cars)": ("pca/vehicle", "Class", ["saab", "opel"], []),
    "Glaucoma": ("pca/glaucomam", "Class", ["glaucoma"], []),
    "Musk": ("pca/musk1", "Class", [1], []),
    "Adult": ("adult", "income", [">50K"], ["split"]),
    "Credit, original columns": ("credit_default", "default.payment.next.month", [1], ["ID"]),
}
MOST_ROWS = 10_000


def real_tables(shared: Path) -> Iterator[tuple[str, pd.DataFrame, pd.Series]]:
    yield "Breast cancer", *load_breast_cancer(return_X_y=True, as_frame=True)
    for name, (file, label, positive, others) in TABLES.items():
        table = pd.read_csv(shared / "data" / f"{file}.csv.gz").head(MOST_ROWS)
        yield name, table.drop(columns=[label, *others]), table[label].isin(positive).astype(int)


def both_aucs(features: pd.DataFrame, labels: pd.Series, split: int) -> tuple[float, float]:
    ids, half = pd.Series([f"{split}-{row}" for row in range(len(labels))]), features.shape[1] // 2
    host, guest = features.iloc[:, :half].assign(id=ids, y=labels), features.iloc[:, half:].assign(id=ids)
    with tempfile.TemporaryDirectory() as folder:
        project = Project(folder)
        project.load(host, {"guest": guest}, id="id", label="y")
        ours = project.train().federated["auc"]
        held_back = ids.isin(project.validation_scores()["id"])
    pooled = pd.get_dummies(features)
    model = make_pipeline(StandardScaler(), LogisticRegression(max_iter=2000))
    model.fit(pooled[~held_back], labels[~held_back])
    return ours, roc_auc_score(labels[held_back], model.decision_function(pooled[held_back]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--shared", type=Path, default=Path("../shared"))
    parser.add_argument("--splits", type=int, default=5)
    args = parser.parse_args()
    for name, features, labels in real_tables(args.shared):
        ours, pooled = np.mean([both_aucs(features, labels, split) for split in range(args.splits)], axis=0).round(4)
        print(json.dumps({"table": name, "shape": features.shape, "vfl": ours, "pooled": pooled}), flush=True)


if __name__ == "__main__":
    main()
