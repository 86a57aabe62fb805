"""Time reading a party's file, digesting ids and writing scores: python benchmarks/reading.py [--rows N]"""

import argparse
import json
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd

from vfl.data.export import to_csv
from vfl.data.ids import digest_ids
from vfl.data.tables import load_table

IDS = 100_000


def customers(rows: int) -> pd.DataFrame:
    """An id, a label and 48 features: amounts (some missing), counts, categories and dates."""
    random = np.random.default_rng(0)
    days = pd.date_range("2000-01-01", periods=9_000).strftime("%Y-%m-%d")
    towns = [f"Town {number}" for number in range(200)]
    columns = {"id": random.permutation(rows) + 10**9, "label": random.integers(0, 2, rows)}
    for number in range(24):
        columns[f"amount_{number}"] = np.where(random.random(rows) < 0.05, np.nan, random.gamma(2, 900, rows).round(2))
    columns |= {f"count_{number}": random.poisson(4, rows) for number in range(14)}
    for kind, values, count in (("town", towns, 8), ("date", days, 2)):
        for number in range(count):
            columns[f"{kind}_{number}"] = pd.Categorical.from_codes(random.integers(0, len(values), rows), values)
    return pd.DataFrame(columns)


def report(task: str, work: Callable[[], object]) -> None:
    start = time.perf_counter()
    work()
    print(json.dumps({"task": task, "seconds": round(time.perf_counter() - start, 3)}), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    rows = parser.parse_args().rows
    frame = customers(rows)

    numbers = pd.Series(np.arange(IDS) + 10**9).astype("str")
    for style, ids in {"numeric": numbers, "lettered": "CUST-" + numbers, "e-mail": numbers + "@Example.org"}.items():
        report(f"digest {IDS:,} {style} ids", lambda ids=ids: digest_ids(ids))

    scores = pd.DataFrame(
        {"id": frame["id"].astype("str"), "prediction": "yes", "probability": frame["amount_0"] / 1e5}
    )
    report(f"write {rows:,} scores as CSV", lambda: to_csv(scores))

    plain = to_csv(frame)
    files = {
        "CSV": plain,
        "CSV with semicolons and decimal commas": plain.translate(bytes.maketrans(b",.", b";,")),
        "CSV with NA for missing": plain.replace(b",,", b",NA,"),
        "Parquet": frame.to_parquet(),
    }
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "customers")
        for style, data in files.items():
            path.write_bytes(data)
            report(
                f"load {rows:,} x {frame.shape[1]} {style}",
                lambda: load_table(path, owner="bank", id_column="id", label_column="label"),
            )


if __name__ == "__main__":
    main()
