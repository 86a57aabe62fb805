"""Check federated PCA against scikit-learn, and redo Cheung and Yu's tables: python benchmarks/pca.py [SHARED]"""

import argparse
import json
import tempfile
import time
import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.decomposition import PCA
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import StandardScaler

from vfl import Project
from vfl.features import spectra

# Each table's label, and the paper's number of columns at each party. It does not say which columns they are.
TABLES = {
    "boston": ("medv", [5, 4, 4]),
    "glaucomam": ("Class", [15, 47]),
    "ozone": ("V4", [5, 5]),
    "pima_diabetes": ("diabetes", [4, 4]),
    "seeds": ("variety", [4, 3]),
    "vehicle": ("Class", [7, 7, 4]),
    "college": ("Private", [4, 6, 7]),
    "musk1": ("Class", [55, 55, 56]),
    "vowel": ("Class", [4, 4]),
    "glass": ("Type", [4, 3]),
}


def say(**figures: object) -> None:
    print(json.dumps(figures), flush=True)


def federation(folder: str, blocks: list[np.ndarray]) -> Project:
    ids = np.arange(len(blocks[0]))
    host, *guests = (pd.DataFrame(block).add_prefix("c").assign(id=ids) for block in blocks)
    project, named = Project(folder), {f"guest{place}": guest for place, guest in enumerate(guests)}
    project.load(host.assign(y=ids % 2), named, id="id", label="y", allow=["components"])
    return project


def column_bias(blocks: list[np.ndarray]) -> dict[str, list[float]]:
    """The least and the most that a column's projected length differs from that under unsplit PCA, in percent."""
    pooled, own = np.hstack(blocks), [spectra.left_vectors(block) for block in blocks]
    count = max(spectra.components_needed(pairs.values) for pairs in own)
    own = [pairs.leading(count) for pairs in own]

    def lengths(matrix: np.ndarray, vectors: np.ndarray) -> np.ndarray:
        return np.linalg.norm(spectra.orthonormal(vectors).T @ matrix, axis=0)

    found = {
        "isolated": np.concatenate([lengths(block, pairs.vectors) for block, pairs in zip(blocks, own, strict=True)]),
        "federated": lengths(pooled, spectra.merge(own)),
    }
    unsplit = lengths(pooled, spectra.left_vectors(pooled).leading(count).vectors)
    biases = {name: 100 * np.abs(length / unsplit - 1) for name, length in found.items()}
    return {name: [round(bias.min(), 2), round(bias.max(), 1)] for name, bias in biases.items()}


def table_three(folder: Path) -> None:
    for name, (label, widths) in TABLES.items():
        values = pd.read_csv(folder / f"{name}.csv.gz").drop(columns=label).select_dtypes("number").to_numpy(float)
        values, cuts = values[:, -sum(widths) :], np.cumsum(widths)[:-1]
        scaled = StandardScaler().fit_transform(values)
        with tempfile.TemporaryDirectory() as scratch:
            project = federation(scratch, np.hsplit(values, cuts))
            exact = project.pca().explained_variance_ratio
            server, peers = (project.pca(method=mode).explained_variance_ratio for mode in ("server", "peers"))
            compared = project.compare_pca()
        say(
            table=name,
            exact_error=float(f"{np.abs(exact - PCA().fit(scaled).explained_variance_ratio_).max():.1e}"),
            modes_differ=float(f"{np.abs(server - peers).max():.1e}"),
            variance_bias={title: round(100 * compared.bias(curve), 1) for title, curve in compared.curves.items()},
            standardised=column_bias(np.hsplit(scaled, cuts)),
            raw=column_bias(np.hsplit(values, cuts)),
        )


def table_four(path: Path) -> None:
    """Each class is a party. Five images in six train; pixels are scaled to 0..1 and, as in the paper, not centred."""
    frame = pd.read_csv(path)
    pixels, labels = frame.filter(like="pixel").to_numpy() / 255, frame["label"].to_numpy()
    training = frame.groupby("label").cumcount().to_numpy() % 6 > 0
    train, test, answers = pixels[training], pixels[~training], labels[training]

    def accuracy(learned: np.ndarray, *checked: np.ndarray) -> float:
        scaler = StandardScaler().fit(learned)
        model = LogisticRegression(C=0.1, max_iter=1000, tol=1e-3).fit(scaler.transform(learned), answers)
        return round(float(np.mean([model.score(scaler.transform(one), labels[~training]) for one in checked])), 3)

    say(table="fashion", features="all pixels", accuracy=accuracy(train, test))
    classes, unsplit = (
        [spectra.left_vectors(train[answers == label].T) for label in range(10)],
        spectra.left_vectors(train.T),
    )
    for count in (1, 10, max(spectra.components_needed(pairs.values) for pairs in classes)):
        own = [pairs.leading(count) for pairs in classes]
        bases = {
            "unsplit": unsplit.leading(count).vectors,
            "federated": spectra.merge(own),
            "plain_average": spectra.merge(own, weighted=False),
        }
        figures = {name: accuracy(train @ basis, test @ basis) for name, basis in bases.items()}
        one_basis = np.mean([accuracy(train @ pairs.vectors, test @ pairs.vectors) for pairs in own])
        # Each party projects its own images. A test image's class is unknown, so every party's basis is tried in turn.
        apart = np.empty((len(train), count))
        for label, pairs in enumerate(own):
            apart[answers == label] = train[answers == label] @ pairs.vectors
        isolated = accuracy(apart, *(test @ pairs.vectors for pairs in own))
        say(table="fashion", components=count, isolated=isolated, one_partys_basis=round(one_basis, 3), **figures)


def scaling() -> None:
    for rows in (25_000, 100_000, 400_000):
        values = np.random.default_rng(0).normal(size=(rows, 30))
        with tempfile.TemporaryDirectory() as scratch:
            project = federation(scratch, np.hsplit(values, 3))
            for method in ("exact", "server"):
                tracemalloc.start()
                start = time.perf_counter()
                project.pca(method=method)
                seconds, peak = time.perf_counter() - start, tracemalloc.get_traced_memory()[1]
                tracemalloc.stop()
                say(method=method, rows=rows, columns=30, seconds=round(seconds, 2), peak_megabytes=round(peak / 1e6))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shared", nargs="?", type=Path, default=Path("../shared"), help="the folder that holds data/")
    data = parser.parse_args().shared / "data"
    table_three(data / "pca")
    table_four(data / "fashion_mnist.csv.gz")
    scaling()


if __name__ == "__main__":
    main()
